"""Plain forms of what the kernels compute, which share no code with them, for checking."""

import itertools
from typing import Any

import numpy as np
from scipy.special import logsumexp

from latentzoo.inference.protocols import Arrays
from latentzoo.kernels.hmm.messages import Links
from latentzoo.models.dirichlet import log_polya
from latentzoo.models.sequences.shared.observations import Observations


def log_likelihood(seen: Observations, points: list[Arrays], links: list[Links]) -> np.ndarray:
    """Return the log-likelihood at each point, given its log links."""
    rows, everything = seen.rows_of(np.arange(seen.steps.count)), slice(seen.steps.num_rows)
    table = np.array([seen.table(point)(everything)[:, rows] for point in points])
    initial, final = np.array([x.initial for x in links]), np.array([x.final for x in links])
    if links[0].transition is None:
        return logsumexp(initial[..., None] + table, axis=1).sum(axis=1)
    moves, total = np.array([x.transition for x in links]), np.zeros(len(points))
    for begin, end in itertools.pairwise(seen.steps.offsets):
        paths = initial + table[..., begin]
        for step in range(begin + 1, end):
            paths = np.logaddexp.reduce(paths[..., None] + moves, axis=1) + table[..., step]
        total += np.logaddexp.reduce(paths + final, axis=1)
    return total


def collapsed_log_joint(model: Any, seen: Observations, states: np.ndarray) -> float:
    """Return the log probability of a categorical HMM's symbols and states."""
    if seen.known is not None and ((seen.known >= 0) & (seen.known != states)).any():
        return -np.inf
    offsets, (moves, initial) = seen.steps.offsets, model.dynamics.priors
    following, firsts, steps = np.roll(states, -1), states[offsets[:-1]], seen.seen_steps()
    following[offsets[1:] - 1] = model.size
    made = following < moves.concentration.shape[1]
    emission = np.full((model.size, len(model.emission.symbols)), model.emission.concentration)
    return (
        log_polya(initial.concentration[None], 0 * firsts, firsts)
        + log_polya(moves.concentration, states[made], following[made])
        + log_polya(emission, states[steps], seen.each[steps, 0].astype(int))
    )
