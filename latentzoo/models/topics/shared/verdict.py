"""Say which topics can be relied on when the chains differ, and what would help."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from latentzoo.inference.engines import Gibbs
from latentzoo.inference.results import trust
from latentzoo.inference.results.modes import STABLE

_MOST_LISTED = 12
_MOST_CREEP = 0.005  # of the log joint
_FULL_SEARCH = 350  # sweeps of warm-up


def listed(numbers: Iterable[int]) -> str:
    """Write rising numbers in words, with runs as ranges.

    >>> listed([0, 1, 2, 3, 5, 8, 9])
    '0-3, 5, 8 and 9'
    """
    parts: list[str] = []
    for _, pairs in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        parts += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else map(str, run)
    if len(parts) > _MOST_LISTED:
        parts = [*parts[:_MOST_LISTED], "others"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def topics_named(numbers: np.ndarray) -> str:
    """Return, for example, "topic 3" or "topics 3 and 4"."""
    return f"topic{'s' * (len(numbers) > 1)} {listed(numbers.tolist())}"


def _has_searched(fit: Any) -> bool:
    return not isinstance(fit.engine, Gibbs) or fit.engine.warmup >= _FULL_SEARCH


def _what_would_help(fit: Any) -> str:
    if not _has_searched(fit):
        return "A warmup of 500 searches longer, and makes more topics recur."
    return (
        "More draws will not change this. More chains make the estimates steadier, and fewer "
        "topics usually recur better."
    )


def on_drift(fit: Any, advice: str) -> str:
    """Return the verdict on a drifting topic fit.

    On a large corpus the log joint creeps up for thousands of sweeps. If it does no more than that
    after a full search, independent chains still show which topics recur.
    """
    heights = fit.sample_stats["lp"].values
    is_creep = np.ptp(heights, axis=1).max() < _MOST_CREEP * abs(heights.mean())
    if not (is_creep and _has_searched(fit) and (fit.stability >= STABLE).any()):
        return trust.on_drift(advice)
    creep = "The log joint was still drifting slowly, so estimates may yet shift a little."
    return f"{_which_recur(fit)} {creep} {advice}"


def on_differing_chains(fit: Any) -> str:
    """Return the verdict on a topic fit whose chains are not all in one mode."""
    advice = _what_would_help(fit) if (fit.stability < STABLE).any() else ""
    return f"{_which_recur(fit)} {trust.next_step(fit, advice)}".strip()


def _which_recur(fit: Any) -> str:
    recurs = fit.stability.to_numpy() >= STABLE
    count, others = int(recurs.sum()), np.flatnonzero(~recurs)
    if fit.consensus.is_pooled and not fit.consensus.is_one_mode:  # as in a file of format 1
        basis = (
            f"Estimates and intervals come from chain {fit.best_chain} alone; fit again, or "
            "resume with more draws, for ones that span the chains."
        )
    else:
        basis = (
            "Each topic is the mean of the chains that found it, and its intervals include their "
            "disagreement."
        )
    if not len(others):
        return (
            f"You can rely on all {count} topics: each recurs across independent chains (stability "
            f"of {STABLE} or more), though the chains differ in detail. {basis}"
        )
    if not count:
        return (
            f"Do not trust this fit's topics: none recurs across independent chains (stability of "
            f"{STABLE} or more). Predictions still hold."
        )
    return (
        f"You can rely on {count} of the {len(recurs)} topics, which recur across independent "
        f"chains (stability of {STABLE} or more) and hold "
        f"{fit.params['topic_weights'].values[recurs].sum():.0%} of the tokens. Another seed may "
        f"not find {topics_named(others)}. {basis}"
    )


def on_slow_chains(fit: Any, shortfall: str) -> str:
    """Return the verdict on a topic fit whose chains share one mode but have not converged."""
    others = np.flatnonzero(fit.stability < STABLE)
    which = f"all but {topics_named(others)}" if len(others) else "all the topics"
    if len(others) == len(fit.stability):
        return f"Do not trust this fit yet: the chains share one mode, but {shortfall}"
    return (
        f"You can rely on {which}: the chains share one mode. For exact posterior intervals, "
        f"though, {shortfall}"
    )
