"""The HMM likelihood as a PyMC distribution."""

from typing import Any

import jax
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point, support_point
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.abstract import _logprob
from pymc.util import check_dist_not_registered
from pytensor.raise_op import Assert, CheckAndRaise

from latentzoo.models.sequences.shared import weights
from latentzoo.models.sequences.shared.pymc_ops import LogLikelihood, SampleStates


class HiddenMarkovRV(pm.SymbolicRandomVariable):
    """Takes what each state would emit at each step, a seed, the table's bias, and the links."""

    _print_name = "HiddenMarkov", r"\operatorname{HiddenMarkov}"
    likelihood: LogLikelihood


class HiddenMarkov(pm.Distribution):
    """Sequences from a hidden Markov model, laid end to end, with the states summed out.

    Its gradient is one forward-backward pass. A value is (step,) or (step, feature). NaN in
    `observed` is a gap, which is summed out and not imputed. Part of a vector may be missing if the
    emission is a scalar distribution, a multivariate normal or a multinomial.

    Parameters
    ----------
    initial : tensor, shape (state,) or (sequence, state)
    transition : tensor, shape (state, state) or (step, state, state), or None
        Entry t leads out of step t, so that of a sequence's last step is not used. None, with
        lengths of 1, is a mixture.
    emission : unnamed distribution, from ``.dist()``
        Of shape (state,) or (step, state), followed by the features if there are any.
    lengths : int or list of int, optional
        By default the whole value is one sequence.
    stop : tensor, shape (state,), optional
        The probability of ending in each state. Samples are then given their lengths.
    states : array, shape (step,), optional
        Known states, with -1 where unknown. The density is then joint with them.
    validate_args : bool
        Whether to check that the probabilities sum to 1: at once if they are constants, and
        otherwise whenever they are computed.

    Examples
    --------
    >>> chain = HiddenMarkov.dist([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], pm.Normal.dist([0, 3]), 3)
    >>> print(f"{pm.logp(chain, [0.1, np.nan, 2.9]).eval():.4f}")
    -4.1891
    """

    rv_type = HiddenMarkovRV

    def __new__(
        cls,
        name: str,
        initial: Any,
        transition: Any,
        emission: Any,
        *args: Any,
        observed: Any = None,
        **options: Any,
    ) -> Any:
        if observed is not None and not isinstance(observed, pt.TensorVariable):
            values = np.ma.filled(np.ma.asarray(observed, float), np.nan)
            options |= {"shape": values.shape, "has_gaps": np.isnan(values).any()}
            if str(getattr(emission, "dtype", "")).startswith("int") and (values % 1 > 0).any():
                raise ValueError("a discrete emission needs whole numbers")
            observed = pt.constant(values) if options["has_gaps"] else observed
        elif observed is not None:
            values = observed.eval()
            options |= {"shape": values.shape, "has_gaps": values.dtype.kind == "f"}
        return super().__new__(
            cls, name, initial, transition, emission, *args, observed=observed, **options
        )

    @classmethod
    def dist(
        cls,
        initial: Any,
        transition: Any,
        emission: Any,
        lengths: Any = None,
        *,
        stop: Any = None,
        states: Any = None,
        shape: Any = None,
        has_gaps: bool = False,
        validate_args: bool = True,
    ) -> Any:
        """Return the unnamed distribution. Independent features need `shape`, (step, feature)."""
        if not hasattr(getattr(getattr(emission, "owner", None), "op", None), "ndim_supp"):
            raise ValueError("emission must be a distribution made with .dist()")
        check_dist_not_registered(emission)
        shape = (
            []
            if shape is None
            else [_as_int(n) for n in (shape if isinstance(shape, tuple | list) else [shape])]
        )
        given: Any = [
            None if x is None else pt.as_tensor(x).astype("float64")
            for x in (initial, transition, stop)
        ]
        size = given[0].type.shape[-1] or _as_int(given[0].shape[-1])
        steps = weights.steps_of(shape[:1] if lengths is None else lengths, size)
        if shape and shape[0] != steps.count:
            raise ValueError(f"the lengths add up to {steps.count}, but there are {shape[0]} steps")
        weights.check_shapes(steps, *(None if x is None else x.type.shape for x in given))
        if validate_args:
            given[0] = _checked_start(steps, (initial, transition, stop), given)
        links, bias = weights.links_and_bias(pt, steps, given, weights.known_bias(steps, states))

        features = [] if emission.owner.op.ndim_supp else shape[1:]
        if features and (emission.ndim < 2 or emission.type.shape[-2] not in (None, 1, size)):
            raise ValueError(
                f"for values of shape {tuple(shape)}, emission must have shape (state, feature); "
                "for one feature, pass a vector of values, with several subjects' series end to "
                "end and a list of their lengths"
            )
        inputs = [
            change_dist_size(emission, (steps.count, size, *features)),
            pm.Uniform.dist(0, 2.0**53),
            pt.broadcast_to(pt.as_tensor(bias).astype("float64"), (size, steps.count)),
            *(part for part in links if part is not None),
        ]
        offers, seed, *rest = inner = [value.type() for value in inputs]
        linked = transition is not None
        drawn = offers[np.arange(steps.count), SampleStates(steps, linked)(*rest, seed)]
        drawn = drawn.astype("float64") if has_gaps else drawn
        dims = [
            ",".join(f"d{i}_{axis}" for axis in range(x.ndim))
            for i, x in enumerate([*inner, drawn])
        ]
        signature = f"({'),('.join(dims[:-1])})->({dims[-1]})"
        op = HiddenMarkovRV(inner, [drawn], extended_signature=signature)
        op.likelihood = LogLikelihood(steps, linked)
        return op(*inputs)


def _checked_start(steps: Any, arguments: Any, tensors: Any) -> Any:
    """Return `initial`, with a check on all the probabilities unless that can be made now."""
    if any(isinstance(x, pt.Variable) for x in jax.tree.leaves(arguments)):
        proper = ~weights.are_improper(pt, steps, *tensors)
        return CheckAndRaise(ValueError, weights.NOT_PROBABILITIES)(tensors[0], proper)
    arrays = (None if x is None else np.asarray(x, float) for x in arguments)
    if weights.are_improper(np, steps, *arrays):
        raise ValueError(weights.NOT_PROBABILITIES)
    return tensors[0]


def _as_int(size: Any) -> int:
    return int(size.eval(mode="FAST_COMPILE") if isinstance(size, pt.TensorVariable) else size)


@_support_point.register(HiddenMarkovRV)
def _first_state_support_point(op: Any, rv: Any, emission: Any, *_: Any) -> Any:
    return support_point(emission)[:, 0]


def _normal_logs(law: Any, value: Any, gaps: Any) -> Any:
    """Return a multivariate normal's (step, state) log densities of the features that are seen.

    PyMC's own form solves a system for each step, which takes thirty times as long.
    """
    means, covariances = law.owner.op.dist_params(law.owner)
    which: Any = slice(None)
    seen = 1.0 - gaps
    if isinstance(gaps, np.ndarray) and covariances.type.broadcastable[0]:
        seen, which = np.unique(seen, axis=0, return_inverse=True)
        which = which.ravel() if len(seen) > 1 else slice(None)
    if not isinstance(seen, np.ndarray) or not seen.all():
        covariances = weights.seen_covariances(covariances, seen, pt.eye(value.shape[-1]))
    deviations = pt.where(gaps, 0, value - means)
    squares = deviations[..., None] * pt.linalg.inv(covariances)[which] * deviations[..., None, :]
    variances = (covariances * pt.eye(value.shape[-1])).sum(axis=-1)  # keep `det` in range
    sizes = pt.log(pt.linalg.det(covariances / variances[..., None])) + pt.log(variances).sum(-1)
    return -0.5 * (squares.sum(axis=(-2, -1)) + sizes[which]) - weights.HALF_LOG_2PI * (~gaps).sum(
        axis=-1
    )


def _other_logs(law: Any, value: Any, gaps: Any) -> Any:
    """Return (step, state) log densities, or (step, state, feature), that are zero at a gap."""
    kind, known = law.owner.op, isinstance(gaps, np.ndarray)
    if known and not gaps.any():
        return pm.logp(law, value.astype(law.dtype))
    if isinstance(kind, pm.Multinomial):
        counts = pt.where(gaps, 0, value).astype(law.dtype)
        shares = weights.seen_shares(kind.dist_params(law.owner)[1], 1.0 - gaps)
        return pm.logp(pm.Multinomial.dist(counts.sum(axis=-1), shares), counts)
    whole = gaps.all(axis=-1) if kind.ndim_supp else gaps
    filled = pt.where(whole[..., None] if kind.ndim_supp else whole, support_point(law), value)
    return pt.where(whole, 0, pm.logp(law, filled.astype(law.dtype)))


@_logprob.register(HiddenMarkovRV)
def _log_density(
    op: Any, values: Any, law: Any, seed: Any, bias: Any, *links: Any, **_: Any
) -> Any:
    (value,) = values
    if value.ndim >= law.ndim:  # a batch of values; `law` has the states for its extra dimension
        each = (value[i] for i in range(value.type.shape[0] or _as_int(value.shape[0])))
        return pt.stack([_log_density(op, [one], law, seed, bias, *links) for one in each])
    op.likelihood.compile_now(links)
    if not isinstance(value, pt.TensorConstant):
        fixed = Assert("a HiddenMarkov's lengths are fixed when it is made; make a new model")
        value = fixed(value, pt.eq(value.shape[0], op.likelihood.steps.count))
    gaps = np.isnan(value.data) if isinstance(value, pt.TensorConstant) else pt.isnan(value)
    log_densities = _normal_logs if isinstance(law.owner.op, pm.MvNormal) else _other_logs
    logs = log_densities(law, value[:, None], gaps[:, None])
    return op.likelihood(logs.sum(axis=tuple(range(2, logs.ndim))).T + bias, *links)[0]
