"""Simulation-based calibration (Talts and others, 2018; Modrak and others, 2023)."""

import dataclasses
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from latentzoo.data.checks import check_probability, whole_number
from latentzoo.inference import EM, MAP, NUTS, Gibbs
from latentzoo.inference.engines import check_supported, of_fixed_length
from latentzoo.inference.runtime.chains import stack
from latentzoo.inference.runtime.executors import results, workers
from latentzoo.kernels.isolation import isolated
from latentzoo.models.base import resolve_seed
from latentzoo.validation.bands import ecdf_band
from latentzoo.validation.differences import Names, index_of, name_of
from latentzoo.validation.protocols import Checkable, need
from latentzoo.validation.quantities import case_seeds, draw_case, measure, true_values
from latentzoo.validation.report import LEVEL, Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRAWS, _FEWEST_DRAWS, _MOST_CORRELATION = 99, 9, 0.15


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Report):
    """The result of `calibrate`.

    Attributes
    ----------
    verdict : {"calibrated", "miscalibrated", "inconclusive"}
    table : DataFrame
        For each quantity: its ``mean_rank`` from 0 to 1, which is high if the draws are too low;
        the ``coverage`` of the central half of the ranks, which is low if they are too narrow;
        ``excess``, the ECDF's greatest distance from uniform over the band's; and ``outside``.
    ranks : DataFrame
        The rank of the truth among the draws, by replicate and quantity. NaN marks a failure.
    band : DataFrame
        For each rank, the ``lower`` and ``upper`` limits on the share of replicates up to it.
    failures : dict
        The error of each replicate that raised one.
    """

    ranks: pd.DataFrame
    band: pd.DataFrame
    failures: dict[int, str]

    def plot(self) -> "Figure":
        """Plot how far each quantity's ECDF of ranks is from uniform, inside `band`."""
        from latentzoo.plots import checks

        return checks.calibration(self)


class _Replicate(NamedTuple):
    truth: np.ndarray  # (quantity,)
    draws: np.ndarray  # (draw, quantity)
    names: Names
    diverged: bool


def _one_chain(engine: Any) -> Any:
    """Return the engine with one chain, as long as each of its own, that keeps few draws."""
    if isinstance(engine, Gibbs):
        thin = max(1, engine.draws * engine.thin // _DRAWS)
        return dataclasses.replace(
            engine, chains=1, draws=min(engine.draws * engine.thin, _DRAWS), thin=thin
        )
    return dataclasses.replace(
        engine, **{"chains": 1} if isinstance(engine, NUTS) else {"draws": _DRAWS}
    )


def _replicate(
    engine: Any, shape: dict[str, Any], seeds: tuple[int, int], model: Any
) -> _Replicate:
    model, simulation = draw_case(model, shape, seeds[0])
    fit = model.fit(simulation.data, of_fixed_length(engine), seed=seeds[1], progress=False)
    drawn = fit.draws.get(list(model.variables), max_draws=_DRAWS + 1)
    draws = {name: drawn[name].values[0] for name in model.variables}
    (truth, names), (values, _) = (
        measure(fit.model, x, fit.model.log_likelihood(fit.data, x), fit.model.probe(fit.data))
        for x in (stack([true_values(model, simulation)]), draws)
    )
    if np.isnan(values).any():
        raise ValueError("some draws are NaN")
    return _Replicate(truth[0], values, names, bool(fit.divergences))


def _attempt(*arguments: Any) -> _Replicate | str:
    try:
        return _replicate(*arguments)
    except Exception as error:  # the report lists it
        return f"{type(error).__name__}: {error}"


@isolated
def calibrate(
    model: Any,
    engine: Any = None,
    *,
    replicates: int = 200,
    seed: int | None = None,
    level: float = LEVEL,
    executor: Executor | None = None,
    progress: bool | None = None,
    **shape: Any,
) -> Calibration:
    """Test that, over data sets drawn from the prior, the truth looks like one more posterior draw.

    Each replicate ranks the true label-free quantities, and the true log-likelihood, among one
    chain's draws, with ties broken at random. Draws are thinned until they are nearly independent.
    The ranks' ECDFs must all stay inside bands that hold together with probability ``1 - level``.

    Parameters
    ----------
    model
    engine : Gibbs, NUTS, VI or Direct, optional
        By default the first of the model's `checking_engines`.
    replicates : int
    seed, level, executor, progress
    **shape
        Arguments for ``model.simulate``. With none, the model's checking case is used instead.

    Examples
    --------
    >>> import latentzoo as lz
    >>> lz.calibrate(lz.MarkovChain(), replicates=40, seed=0).verdict
    'calibrated'
    """
    need(model, Checkable, "calibrate")
    check_probability("level", level)
    seed, count = resolve_seed(seed), whole_number("replicates", replicates, least=10)
    example = draw_case(model, shape, seed)[0]  # a wrong shape is an error, not a failure
    engine = next(iter(example.checking_engines().values())) if engine is None else engine
    check_supported(example, engine)
    if isinstance(engine, EM | MAP):
        raise ValueError(f"{type(engine).__name__} gives one point, so it cannot be calibrated")

    # Only NumPyro's NUTS spends most of a small fit outside Python, where threads can help.
    threads = None if isinstance(engine, NUTS) and engine.backend == "numpyro" else 1
    seeds = zip(case_seeds(seed, count), case_seeds(seed, count, 1), strict=True)
    with workers(executor, model, threads) as pool:
        futures = [pool.submit(_attempt, _one_chain(engine), shape, pair) for pair in seeds]
        found = dict(enumerate(results(futures, "Calibration", "replicate", progress)))
    failures = {number: one for number, one in found.items() if isinstance(one, str)}
    done = {number: one for number, one in found.items() if number not in failures}
    return _judge(done, failures, level, np.random.default_rng(seed))


def _thinning(draws: np.ndarray) -> int | None:
    """Return the least lag at which no quantity's autocorrelation is large, over the replicates."""
    spread = draws.std(axis=1, keepdims=True)
    moving = spread > 1e-12 * np.abs(draws).max(axis=1, keepdims=True)
    scaled = (draws - draws.mean(axis=1, keepdims=True)) / np.where(moving, spread, np.inf)
    for lag in range(1, draws.shape[1] // _FEWEST_DRAWS + 1):
        if (scaled[:, lag:] * scaled[:, :-lag]).mean(axis=(0, 1)).max() < _MOST_CORRELATION:
            return lag
    return None


def _judge(
    done: dict[int, _Replicate], failures: dict[int, str], level: float, rng: np.random.Generator
) -> Calibration:
    count, nothing = len(done) + len(failures), pd.DataFrame()
    example = next(iter(failures.values()), "")
    failed = f"{len(failures):,} of {count:,} replicates failed, the first with {example}."
    if not done:
        return Calibration("inconclusive", failed, nothing, nothing, nothing, failures)
    first = next(iter(done.values()))
    names = [name for name in first.names if all(name in one.names for one in done.values())]
    at = [[one.names.index(name) for name in names] for one in done.values()]
    truth = np.array([one.truth[i] for one, i in zip(done.values(), at, strict=True)])[:, None]
    draws = np.array([one.draws[:, i] for one, i in zip(done.values(), at, strict=True)])
    lag = _thinning(np.nan_to_num(draws, neginf=-1e100))
    draws = draws[:, :: lag or max(1, draws.shape[1] // _FEWEST_DRAWS)]
    tied = np.isclose(draws, truth, rtol=1e-9, atol=0)
    ranks = ((draws < truth) & ~tied).sum(axis=1) + rng.integers(tied.sum(axis=1) + 1)

    size = draws.shape[1] + 1
    lower, upper = (limits[:, None] for limits in ecdf_band(count, size, level / len(names)))
    expected = count * np.arange(1, size + 1)[:, None] / size
    below = (ranks[None] <= np.arange(size)[:, None, None]).sum(axis=1)
    # A failed replicate could have had any rank, so it is given the benefit of the doubt.
    over, under = below - expected, expected - below - len(failures)
    excess = np.maximum(over / (upper - expected + 0.5), under / (expected - lower + 0.5)).max(
        axis=0
    )
    shares = (ranks + rng.random(ranks.shape)) / size
    columns = {
        "mean_rank": shares.mean(axis=0),
        "coverage": (abs(shares - 0.5) < 0.25).mean(axis=0),
    }
    table = pd.DataFrame({**columns, "excess": excess, "outside": excess > 1}, index_of(names))

    verdict = "inconclusive"
    if lag is None:
        reason = "The draws are too few, or too correlated, to be ranked. Use a longer chain."
    elif table["outside"].any():
        worst = table.loc[quantity := table["excess"].idxmax()]
        verdict = "miscalibrated"
        reason = (
            f"The ranks of {table['outside'].sum():,} of {len(table):,} quantities are not "
            f"uniform. The worst is {name_of(quantity)}, with a mean rank of "
            f"{worst['mean_rank']:.2f} and "
            f"{worst['coverage']:.0%} of its ranks in the central half; both should be a half."
        )
    elif failures:
        reason = "The other replicates look calibrated, but failures are seldom a fair sample."
    else:
        verdict = "calibrated"
        reason = (
            f"Over {count:,} replicates, the ranks of {len(table):,} quantities among "
            f"{size - 1} "
            f"draws are uniform, at level {100 * level:.2g}% over all of them. An ECDF that "
            f"strayed by {(upper - expected).max() / count:.2f} would have counted."
        )
    if diverged := sum(one.diverged for one in done.values()):
        reason += f" NUTS diverged in {diverged:,} replicates, which are among those ranked."
    band = pd.DataFrame({"lower": lower[:, 0], "upper": upper[:, 0]}).rename_axis("rank") / count
    all_ranks = pd.DataFrame(ranks, list(done), table.index).reindex(
        pd.RangeIndex(count, name="replicate")
    )
    return Calibration(
        verdict, f"{failed} {reason}" if failures else reason, table, all_ranks, band, failures
    )
