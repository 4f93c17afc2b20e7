"""Do two fits describe the same posterior?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from latentzoo.data.checks import check_probability
from latentzoo.inference import EM, NUTS, VI, Fit, Gibbs
from latentzoo.inference.diagnostics import MAX_RHAT, MIN_ESS, ess, flatten, rhat, varies
from latentzoo.inference.relabel import align_draws
from latentzoo.validation.protocols import Checkable
from latentzoo.validation.report import Report

LEVEL = 0.01
STATIONARY_RHAT = 1.1
_MOST_ALIGNED = 1000  # beyond this many parameters, only those in the model's probe are compared


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Report):
    """The result of `compare`.

    Attributes
    ----------
    verdict : {"agree", "disagree", "inconclusive"}
    table : DataFrame
        A row for each quantity: both means and standard deviations, the second fit's ``bias`` in
        the first's standard deviations, its ``spread_ratio``, both differences in Monte Carlo
        standard errors (``z_mean``, ``z_spread``), the worse ``r_hat`` and ``ess``, and
        whether it ``differs``.
    resolution : float
        The smallest difference of means, in posterior standard deviations, that would have counted
        as significant whichever quantity it was in.
    """

    resolution: float


def compare(first: Fit, second: Fit, *, level: float = LEVEL) -> Comparison:
    """Test whether two fits of the same data describe the same posterior.

    The means and spreads of label-free quantities, and of parameters aligned to one reference, are
    compared in Monte Carlo standard errors, at `level` over all the comparisons together. To hold
    1% over several reports, divide it among them.

    - "disagree": a quantity that has converged in both fits differs, and neither fit is drifting
      or split between modes.
    - "agree": none differs, and all have R-hat at most 1.05 and ESS at least 100 in both fits.
    - "inconclusive": otherwise.

    Examples
    --------
    >>> import latentzoo as lz
    >>> docs = [[0, 0, 1], [1, 2], [2, 2, 0]]
    >>> first = lz.LDA(2, alpha=0.5, eta=0.5).fit(docs, seed=0)
    >>> lz.compare(first, lz.LDA(2, alpha=0.5, eta=5).fit(docs, seed=1)).verdict
    'disagree'
    """
    if not isinstance(first, Fit) or not isinstance(second, Fit):
        raise ValueError("compare takes two fits")
    check_probability("level", level)
    if not first.data.same_as(second.data):
        raise ValueError("the two fits are of different data, so their posteriors must differ")
    free = [_label_free(fit, first.model) for fit in (first, second)]
    aligned = _aligned(first, second)
    shared = [name for name in free[0] if name in free[1]]
    (a, names), (b, _) = (
        flatten(one[shared].assign(more)) for one, more in zip(free, aligned, strict=True)
    )
    moving = varies(a) | varies(b)
    a, b = a[..., moving], b[..., moving]
    index = pd.MultiIndex.from_tuples(names, names=["variable", "position"])[moving]

    # Absolute deviations measure spread with far lighter tails than squared ones would.
    centre = (a.mean(axis=(0, 1)) + b.mean(axis=(0, 1))) / 2
    means, spreads = _difference(a, b), _difference(np.abs(a - centre), np.abs(b - centre))
    tail = level / (2 * 2 * max(1, len(index)))
    limits = [-stdtrit(test["freedom"], tail) for test in (means, spreads)]
    table = pd.DataFrame(
        {
            "mean_first": a.mean(axis=(0, 1)),
            "mean_second": b.mean(axis=(0, 1)),
            "sd_first": a.std(axis=(0, 1)),
            "sd_second": b.std(axis=(0, 1)),
            "z_mean": means["z"],
            "z_spread": spreads["z"],
            "r_hat": np.maximum(rhat(a), rhat(b)),
            "ess": np.minimum(means["ess"], spreads["ess"]),
        },
        index,
    )
    table.insert(4, "bias", (table["mean_second"] - table["mean_first"]) / table["sd_first"])
    table.insert(5, "spread_ratio", table["sd_second"] / table["sd_first"])
    settled = (table["r_hat"] <= MAX_RHAT) & (table["ess"] >= MIN_ESS)
    table["differs"] = settled & ((abs(means["z"]) > limits[0]) | (abs(spreads["z"]) > limits[1]))
    resolution = float(np.max(limits[0] * means["error"], initial=0))

    stationary = _is_stationary(first, free[0]) and _is_stationary(second, free[1])
    divergences = first.divergences + second.divergences
    verdict, reason = _judge(table, settled, resolution, stationary, divergences, level)
    if verdict == "disagree" and any(_is_one_chain(fit) for fit in (first, second)):
        reason += " A fit of one chain may only be in another mode; more chains would tell."
    if isinstance(first.engine, VI) or isinstance(second.engine, VI):
        reason += (
            " VI is an approximation, so some difference is expected. Against the first fit, the "
            f"second has a median bias of {table['bias'].abs().median():.2f} standard deviations "
            f"and {table['spread_ratio'].median():.2f} times the spread."
        )
    elif isinstance(second.engine, EM) and not isinstance(first.engine, EM):
        reason += (
            " EM gives one point, which lies a median of "
            f"{table['bias'].abs().median():.2f} standard deviations from the first fit's means."
        )
    return Comparison(verdict, reason, table, resolution)


def _difference(a: np.ndarray, b: np.ndarray) -> dict[str, np.ndarray]:
    """Test the difference of two chains' means, with the variance pooled as the null allows."""
    sizes = np.array([ess(a), ess(b)])
    error = np.sqrt((1 / sizes).sum(axis=0))  # in posterior standard deviations
    deviation = np.sqrt((a.var(axis=(0, 1)) + b.var(axis=(0, 1))) / 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        z = (b.mean(axis=(0, 1)) - a.mean(axis=(0, 1))) / (deviation * error)
    # An estimated ESS has relative variance near 10 / ESS, as a variance does with ESS / 5 degrees
    # of freedom. Satterthwaite's rule combines the two.
    freedom = error**4 / (5 / sizes**3).sum(axis=0)
    return {"z": z, "error": error, "freedom": freedom, "ess": sizes.min(axis=0)}


def _judge(
    table: pd.DataFrame,
    settled: pd.Series,
    resolution: float,
    stationary: bool,
    divergences: int,
    level: float,
) -> tuple[str, str]:
    count = len(table)
    if stationary and table["differs"].any():
        errors = table.loc[table["differs"], ["z_mean", "z_spread"]].abs().max(axis=1)
        variable, position = errors.idxmax()
        return "disagree", (
            f"{len(errors):,} of {count:,} quantities differ by more than Monte Carlo error "
            f"allows. The worst is {variable}{position and f'[{position}]'}, by "
            f"{errors.max():.1f} standard errors."
        )
    if table.empty or table["ess"].isna().any():
        return "inconclusive", "There are too few draws to measure Monte Carlo error."
    if not settled.all():
        return "inconclusive", (
            f"{(~settled).sum():,} of {count:,} quantities have not converged (largest R-hat "
            f"{table['r_hat'].max():.2f}, smallest ESS {table['ess'].min():,.0f}; wanted at most "
            f"{MAX_RHAT} and at least {MIN_ESS}). The chains are too short, or in different modes."
        )
    if not stationary:
        return "inconclusive", "A fit is still drifting, or its chains are in different modes."
    if divergences:
        return "inconclusive", f"NUTS diverged {divergences:,} times; raise its target_accept."
    return "agree", (
        f"The means and spreads of {count:,} quantities match within Monte Carlo error, at level "
        f"{100 * level:g}% over all of them. A difference of {resolution:.2f} posterior standard "
        "deviations in any mean would have counted."
    )


def _is_one_chain(fit: Fit) -> bool:
    return len(fit.chains) == 1 and isinstance(fit.engine, Gibbs | NUTS)


def _is_stationary(fit: Fit, label_free: xr.Dataset) -> bool:
    """Tell whether a whole fit has settled. One noisy quantity can look settled when it has not."""
    if not isinstance(fit.engine, Gibbs | NUTS):
        return fit.converged
    log_joint = fit.sample_stats["lp"].values[..., None]
    return all(
        (rhat(values[..., varies(values)]) <= STATIONARY_RHAT).all()
        for values in (flatten(label_free)[0], log_joint)
    )


def _label_free(fit: Fit, chooser: Checkable) -> xr.Dataset:
    draws = fit.draws.get(list(fit.model.variables), chooser.probe(fit.data))
    return fit.model.label_free(draws)


def _aligned(first: Fit, second: Fit) -> list[xr.Dataset]:
    """Relabel every draw of both fits by one rule, so that equal posteriors stay equal."""
    model, fits = first.model, (first, second)
    groups = [fit.model.labels.groups for fit in fits]
    if len(groups[0]) != len(groups[1]) or not all(fit.draws.all_fit_in_memory for fit in fits):
        return [xr.Dataset(), xr.Dataset()]
    names = [name for name in model.variables if name in second.model.variables]
    sets = [fit.draws.get(names) for fit in fits]
    pooled = {
        name: np.concatenate([np.concatenate(one[name].values) for one in sets]) for name in names
    }
    pooled = align_draws(model, pooled, groups[0] * np.array_equal(*groups))
    cut = sets[0].sizes["chain"] * sets[0].sizes["draw"]
    few = sum(values[0].size for values in pooled.values()) <= _MOST_ALIGNED
    select = {} if few else model.probe(first.data)
    return [
        one.copy(data={n: pooled[n][part].reshape(one[n].shape) for n in names}).isel(select)
        for one, part in zip(sets, (slice(cut), slice(cut, None)), strict=True)
    ]
