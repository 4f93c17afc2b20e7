"""Exact posteriors of tiny discrete problems, and a test of a Gibbs sampler against them."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from latentzoo.data.checks import check_probability, whole_number
from latentzoo.inference.runtime.chains import chain_key
from latentzoo.kernels.isolation import isolated
from latentzoo.models.base import resolve_seed
from latentzoo.validation.differences import Comparison, Names, compare_draws
from latentzoo.validation.protocols import Enumerable, Latents, need
from latentzoo.validation.report import LEVEL

MAX_STATES = 100_000
_SWEEPS = 5  # between draws


def _latents(model: Any, data: Any) -> Latents:
    need(model, Enumerable, "enumeration")
    if (latents := model.latents(data)) is None:
        raise ValueError(f"{model!r} cannot be enumerated: its parameters do not integrate out")
    return Latents(*latents)


def _partitions(count: int, start: tuple[int, ...] = (0,)) -> Iterator[tuple[int, ...]]:
    if len(start) == count:
        yield start
    else:
        for label in range(max(start) + 2):
            yield from _partitions(count, (*start, label))


@isolated
def enumerate_posterior(model: Any, data: Any) -> pd.Series:
    """Return the posterior probability of every value of the discrete latent variables.

    Hyperparameters must be fixed, and there may be at most 100,000 values. Where the labels have no
    limit, the values are partitions, numbered in order of appearance. ``attrs["log_evidence"]``
    holds the log probability of the data.

    Examples
    --------
    >>> import latentzoo as lz
    >>> enumerate_posterior(lz.LDA(2, alpha=1, eta=1), [["a", "b"]]).round(3).tolist()
    [0.286, 0.214, 0.214, 0.286]
    """
    model, data, _ = model.prepare(data, None, None)
    name, count, size = _latents(model, data)
    if count > (9 if size is None else np.log(MAX_STATES + 1) / np.log(max(size, 2))):
        raise ValueError(f"{count:,} latent variables have over {MAX_STATES:,} values")
    states = list(
        _partitions(count) if size is None else itertools.product(range(size), repeat=count)
    )
    logs = np.array([model.collapsed_log_joint(data, {name: np.array(one)}) for one in states])
    posterior = pd.Series(softmax(logs), pd.MultiIndex.from_tuples(states), name="probability")
    posterior.attrs["log_evidence"] = float(np.logaddexp.reduce(logs))
    return posterior


@isolated
def check_exact(
    model: Any,
    data: Any = None,
    *,
    method: str | None = None,
    draws: int = 4000,
    seed: int | None = None,
    level: float = LEVEL,
) -> Comparison:
    """Test a Gibbs sampler against `enumerate_posterior`, by default on the tiny checking case.

    It compares how often each pair of items shares a label, how many labels are in use, and how
    often each item has a label that the prior sets apart. In the table, "first" is independent
    draws from the exact posterior, ten for each of the sampler's.

    Examples
    --------
    >>> import latentzoo as lz
    >>> check_exact(lz.LDA(2, alpha=0.5), draws=500, seed=0).verdict
    'agree'
    """
    need(model, Enumerable, "check_exact")
    check_probability("level", level)
    seed, draws = resolve_seed(seed), whole_number("draws", draws, least=20)
    if data is None:
        model, simulation = model.checking_case(seed, tiny=True)
        data = simulation.data
    model, data, _ = model.prepare(data, None, None)
    exact, name = enumerate_posterior(model, data), _latents(model, data).name
    picked = np.random.default_rng(seed).choice(len(exact), 10 * draws, p=exact.to_numpy())

    sampler, key, visited = model.gibbs_sampler(data, method, None), chain_key(seed, 0), []
    state = sampler.step(sampler.init(key, None), key, range(done := 20 * _SWEEPS))
    for first in range(done, done + draws * _SWEEPS, _SWEEPS):
        state, draw = sampler.draw(sampler.step(state, key, range(first, first + _SWEEPS)), True)
        visited.append(draw.snapshot[name])

    groups = model.labels.groups
    (a, names), (b, _) = (
        _events(states, groups)
        for states in (np.array(list(exact.index))[picked], np.array(visited))
    )
    # The normal approximation fails for rare events, so those are left out.
    common = draws * a.var(axis=0) > 25
    impossible = (a.var(axis=0) == 0) & (b.var(axis=0) > 0)
    kept = common | impossible
    names = list(itertools.compress(names, kept))
    return compare_draws(a[None][..., kept], b[None][..., kept], names, level)


def _events(states: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, Names]:
    pairs = itertools.combinations(range(states.shape[1]), 2)
    events = {("together", f"{i}, {j}"): states[:, i] == states[:, j] for i, j in pairs}
    events["labels_in_use", ""] = 1 + np.count_nonzero(np.diff(np.sort(states)), axis=1)
    for group in np.unique(groups)[1:]:
        events |= {
            ("in_group", f"{i}, {group}"): x for i, x in enumerate(groups[states.T] == group)
        }
    return np.column_stack(list(events.values())).astype(float), list(events)
