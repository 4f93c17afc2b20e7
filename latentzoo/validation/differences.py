"""Test whether two sets of draws have the same means and spreads, within Monte Carlo error."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from latentzoo.inference.results.diagnostics import MAX_RHAT, MIN_ESS, ess, rhat, varies
from latentzoo.validation.report import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Names = list[tuple[str, str]]


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Report):
    """The result of `compare`, and of other checks that compare draws.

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

    def plot(self) -> "Figure":
        """Plot each quantity's ``bias`` and ``spread_ratio``, and mark those that differ."""
        from latentzoo.plots import checks

        return checks.comparison(self)


def index_of(names: Names) -> pd.MultiIndex:
    """Return the index of a table with a row for each quantity."""
    return pd.MultiIndex.from_tuples(names, names=["variable", "position"])


def name_of(quantity: tuple[str, str]) -> str:
    """Return a quantity's name as it is written."""
    return f"{quantity[0]}[{quantity[1]}]" if quantity[1] else quantity[0]


def compare_draws(
    a: np.ndarray,
    b: np.ndarray,
    names: Names,
    level: float,
    *,
    unsettled: str = "",
    doubt: str = "",
    independent: bool = False,
) -> Comparison:
    """Compare (chain, draw, quantity) arrays.

    `unsettled` is a reason why nothing can be concluded, and `doubt` one why they cannot agree.
    Draws that are known to be `independent` need no estimate of their effective number.
    """
    moving = varies(a) | varies(b) | ~np.isclose(a[0, 0], b[0, 0], rtol=1e-9, atol=0)
    a, b = a[..., moving], b[..., moving]
    # Absolute deviations measure spread with far lighter tails than squared ones would.
    centre = (a.mean(axis=(0, 1)) + b.mean(axis=(0, 1))) / 2
    means, spreads = (
        _difference(x, y, independent) for x, y in ((a, b), (abs(a - centre), abs(b - centre)))
    )
    limits = [
        -stdtrit(x["freedom"], level / (2 * 2 * max(1, moving.sum()))) for x in (means, spreads)
    ]
    table = pd.DataFrame(
        {
            "mean_first": a.mean(axis=(0, 1)),
            "mean_second": b.mean(axis=(0, 1)),
            "sd_first": a.std(axis=(0, 1)),
            "sd_second": b.std(axis=(0, 1)),
            "z_mean": means["z"],
            "z_spread": spreads["z"],
            "r_hat": 1.0 if independent else np.fmax(rhat(a), rhat(b)),
            "ess": np.minimum(means["ess"], spreads["ess"]),
        },
        index_of(names)[moving],
    )
    table.insert(4, "bias", (table["mean_second"] - table["mean_first"]) / table["sd_first"])
    table.insert(5, "spread_ratio", table["sd_second"] / table["sd_first"])
    settled = (table["r_hat"] <= MAX_RHAT) & (table["ess"] >= MIN_ESS)
    table["differs"] = settled & ((abs(means["z"]) > limits[0]) | (abs(spreads["z"]) > limits[1]))
    constants = ~varies(a) & ~varies(b) & (min(a.shape[1], b.shape[1]) >= MIN_ESS)  # and unequal
    settled, table["differs"] = settled | constants, table["differs"] | constants
    resolution, count = float(np.max(limits[0] * means["error"], initial=0)), len(table)

    verdict = "inconclusive"
    if not unsettled and table["differs"].any():
        errors = table.loc[table["differs"], ["z_mean", "z_spread"]].abs().max(axis=1)
        verdict = "disagree"
        reason = (
            f"{len(errors):,} of {count:,} quantities differ by more than Monte Carlo error "
            f"allows. The worst is {name_of(errors.idxmax())}, "
            f"by {errors.max():.1f} standard errors."
        )
    elif table.empty or table["ess"].isna().any():
        reason = "There are too few draws to measure Monte Carlo error."
    elif not settled.all():
        reason = (
            f"{unsettled} {(~settled).sum():,} of {count:,} quantities have not converged (largest "
            f"R-hat {table['r_hat'].max():.2f}, smallest ESS {table['ess'].min():,.0f}; wanted at "
            f"most {MAX_RHAT} and at least {MIN_ESS}).{' Take more draws.' * (not unsettled)}"
        ).strip()
    elif not (reason := unsettled or doubt):
        verdict = "agree"
        reason = (
            f"The means and spreads of {count:,} quantities match within Monte Carlo error, at "
            f"level {100 * level:.2g}% over all of them. A difference of {resolution:.2f} "
            "standard deviations in any mean would have counted."
        )
    return Comparison(verdict, reason, table, resolution)


def _difference(a: np.ndarray, b: np.ndarray, independent: bool) -> dict[str, np.ndarray]:
    """Test the difference of two chains' means, with the variance pooled as the null allows."""
    sizes = np.array(
        [np.full(x.shape[2], x[..., 0].size) if independent else ess(x) for x in (a, b)]
    )
    error = np.sqrt((1 / sizes).sum(axis=0))  # in posterior standard deviations
    deviation = np.sqrt((a.var(axis=(0, 1)) + b.var(axis=(0, 1))) / 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        z = (b.mean(axis=(0, 1)) - a.mean(axis=(0, 1))) / (deviation * error)
    # An estimated ESS has relative variance near 10 / ESS, as a variance does with ESS / 5 degrees
    # of freedom. Satterthwaite's rule combines the two.
    freedom = error**4 / (5 / sizes**3).sum(axis=0)
    return {"z": z, "error": error, "freedom": freedom, "ess": sizes.min(axis=0)}
