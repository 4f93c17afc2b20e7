"""Arithmetic that the NumPyro and PyMC forms of the HMM likelihood share. `xp` is their library."""

from typing import Any

import numpy as np

from latentzoo.kernels.hmm.messages import Links
from latentzoo.kernels.hmm.passes import Steps
from latentzoo.kernels.hmm.tables import ruled_out
from latentzoo.models.sequences.shared.simplex import ROUNDING

HALF_LOG_2PI = 0.5 * np.log(2 * np.pi)
NOT_PROBABILITIES = (
    "initial, and each row of transition with its stop, must be probabilities that sum to 1"
)


def steps_of(lengths: Any, num_states: int) -> Steps:
    """Check one length, or a list of them."""
    counts = np.atleast_1d(lengths)
    if counts.dtype.kind not in "iu" or counts.ndim > 1 or not counts.size or counts.min() < 1:
        raise ValueError(
            "lengths must be the number of steps, or a list with one for each sequence"
        )
    return Steps(np.cumsum([0, *counts.tolist()]), num_states)


def check_shapes(steps: Steps, initial: Any, transition: Any, stop: Any) -> None:
    """Raise a ValueError unless the shapes, in which None is an unknown size, fit the steps."""
    size = steps.num_states
    for name, shape, core, many in (
        ("initial", initial, (size,), len(steps.offsets) - 1),
        ("transition", transition, (size, size), steps.count),
        ("stop", stop, (size,), None),
    ):
        choices = [core, (many, *core)] if many else [core]
        if shape is not None and not any(
            len(shape) == len(choice)
            and all(n in (None, m) for n, m in zip(shape, choice, strict=True))
            for choice in choices
        ):
            raise ValueError(
                f"{name} must have shape {' or '.join(map(str, choices))}, not {shape}"
            )


def are_improper(xp: Any, steps: Steps, initial: Any, transition: Any, stop: Any) -> Any:
    """Tell whether any of the rows is not a probability distribution. None is passed over."""
    wrong = xp.zeros(()) > 0
    if initial is not None:
        wrong |= (initial < 0).any() | (abs(initial.sum(axis=-1) - 1) > ROUNDING).any()
    if transition is not None:
        ends = xp.zeros(()) if stop is None else stop
        rows = (transition < 0).any(axis=-1) | (ends < 0)
        rows |= abs(transition.sum(axis=-1) + ends - 1) > ROUNDING
        if transition.ndim == 3:  # nothing leads out of a sequence's last step
            rows &= (steps.edges[1:] == 0)[:, None]
        wrong |= rows.any()
    return wrong


def _log(xp: Any, probabilities: Any) -> Any:
    """Return logs whose gradient is zero, not NaN, at a structural zero."""
    zero = (probabilities <= 0) & (probabilities >= 0)  # in PyTensor, == is not elementwise
    return xp.where(zero, -np.inf, xp.log(xp.where(zero, 1.0, probabilities)))


def known_bias(steps: Steps, states: Any) -> np.ndarray:
    """Check any known states, and return what they add to the table."""
    if states is None:
        return np.zeros((1, 1))
    states, size = np.asarray(states), steps.num_states
    if states.shape != (steps.count,) or not np.isin(states, np.arange(-1, size)).all():
        raise ValueError(f"states must hold a number from -1 to {size - 1} for each step")
    return ruled_out(states, size)


def links_and_bias(xp: Any, steps: Steps, given: Any, bias: Any) -> tuple[Links, Any]:
    """Take initial, transition and stop probabilities to logs.

    Also returns `bias`, with what a start for each sequence adds to the table.
    """
    (initial, transition, stop), size = given, steps.num_states
    first = _log(xp, initial)
    if initial.ndim == 2:
        owner = np.repeat(np.arange(len(steps.offsets) - 1), np.diff(steps.offsets))
        bias = bias + xp.where(np.diff(owner, prepend=-1) > 0, first[owner].T, 0)
        first = xp.zeros(size)
    moves = None if transition is None else _log(xp, transition)
    return Links(first, moves, xp.zeros(size) if stop is None else _log(xp, stop)), bias


def seen_covariances(covariances: Any, seen: Any, identity: Any) -> Any:
    """Make each missing feature independent, with variance 1, given (step, 1, feature) `seen`."""
    both = seen[..., :, None] * seen[..., None, :]
    return covariances * both + identity * (1 - both)


def seen_shares(probabilities: Any, seen: Any) -> Any:
    """Return a multinomial's probabilities among the symbols whose counts are seen."""
    kept = probabilities * seen + 1e-30 * (1 - seen)
    return kept / kept.sum(axis=-1, keepdims=True)
