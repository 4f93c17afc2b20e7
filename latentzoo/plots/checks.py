"""Figures of the validators' reports."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from latentzoo.inference.results.diagnostics import MAX_RHAT, MIN_ESS
from latentzoo.plots import canvas
from latentzoo.plots.canvas import ALARM, GREY, PALE, finish, label_rows, short
from latentzoo.plots.colours import colour
from latentzoo.validation import compare

_MANY = 2000  # marks, beyond which a vector file holds them as one image
_MARKS: dict[str, Any] = {
    "within Monte Carlo error": {"marker": "o", "color": colour(0), "alpha": 0.6, "mew": 0},
    "differs": {"marker": "x", "color": ALARM},
    "too few draws to test": {"marker": "o", "color": GREY, "markerfacecolor": "none"},
}


def _agreement(tables: dict[str, pd.DataFrame], title: str, resolution: float) -> Figure:
    """Draw a row of points for each table of `compare`: one for each quantity."""
    if all(table.empty for table in tables.values()):
        raise ValueError("no quantity varies, so there is nothing to plot")
    figure = canvas.new_figure(0.34 * len(tables) + 1.8)
    left, right = figure.subplots(1, 2, sharey=True)
    marks: dict[str, Any] = {}
    for axes, column, same in (left, "bias", 0), (right, "spread_ratio", 1):
        axes.axvline(same, color=GREY, linewidth=1)
        for row, table in enumerate(tables.values()):
            settled = (table["r_hat"] <= MAX_RHAT) & (table["ess"] >= MIN_ESS)
            kinds = np.select([table["differs"], settled], [1, 0], 2)
            # Steps of the golden ratio spread any number of points evenly about the row.
            y = row + 0.6 * ((np.arange(len(table)) * 0.618 + 0.5) % 1 - 0.5)
            for kind, (label, style) in enumerate(_MARKS.items()):
                if (own := kinds == kind).any():
                    more = {"markersize": 4, "linestyle": "", "rasterized": len(y) > _MANY}
                    (marks[label],) = axes.plot(table[column][own], y[own], **style, **more)
        reach = max(0.25, *(abs(end - same) for end in axes.get_xlim()))
        reach = max(reach, 1.2 * resolution) if np.isfinite(resolution) else reach
        axes.set_xlim(max(same - reach, -0.05 if same else -np.inf), same + reach)
        axes.locator_params(axis="x", nbins=6)
    entries = [(marks[label], label) for label in _MARKS if label in marks]
    if np.isfinite(resolution):
        band = left.axvspan(-resolution, resolution, color=PALE, alpha=0.6, linewidth=0, zorder=0)
        entries.append((band, "may be too small to detect"))
    label_rows(left, list(tables), 34)
    right.tick_params(axis="y", length=0)
    left.set_xlabel("difference of means, in standard deviations")
    right.set_xlabel("ratio of standard deviations")
    canvas.legend(figure, entries, 4)
    return finish(figure, title)


def comparison(report: Any) -> Figure:
    """Draw the second fit against the first, with a row for each variable."""
    tables = dict(iter(report.table.groupby("variable", sort=False)))
    return _agreement(tables, f"The second against the first: {report.verdict}", report.resolution)


def cross_check(report: Any) -> Figure:
    """Draw every other engine against the first exact one, with a row for each."""
    first = next(iter(report.comparisons))[0]
    tables = {
        name: (report.comparisons.get((first, name)) or compare(report.fits[first], fit)).table
        for name, fit in report.fits.items()
        if name != first
    }
    title = f"Each engine against {short(first, 24)} (verdict on the exact ones: {report.verdict})"
    return _agreement(tables, title, report.table["resolution"].max())


def recovery(report: Any) -> Figure:
    """Draw a panel for each parameter, of its estimates and intervals against the truth."""
    groups = report.points.groupby("variable", sort=False)
    figure, grid = canvas.panels(len(groups), 3, 2.8)
    for axes, (name, own) in zip(grid, groups, strict=True):
        colours = [GREY if label < 0 else colour(label) for label in own["label"]]
        style: Any = {"rasterized": len(own) > _MANY, "color": colours}
        axes.vlines(own["truth"], own["lower"], own["upper"], alpha=0.35, linewidth=1, **style)
        axes.scatter(own["truth"], own["estimate"], 20 if len(own) < 50 else 6, zorder=3, **style)
        ends = [*axes.get_xlim(), *axes.get_ylim()]
        limits = min(ends), max(ends)
        axes.plot(limits, limits, color=GREY, linewidth=0.8, zorder=0)
        axes.set(xlim=limits, ylim=limits, xlabel="truth", ylabel="estimate")
        axes.locator_params(nbins=4)
        covered = f": {report.table.loc[name, 'coverage']:.0%} covered"
        canvas.heading(axes, name + covered * int((own["lower"] < own["upper"]).any()))
    intervals = " and 90% intervals" * int((report.points["lower"] < report.points["upper"]).any())
    return finish(figure, f"Estimates{intervals} against the truth: {report.verdict}")


def calibration(report: Any) -> Figure:
    """Draw a panel for each variable, of its quantities' rank ECDFs less the uniform one."""
    if report.ranks.empty:
        raise ValueError(f"there are no ranks to plot. {report.reason}")
    ranks, size = report.ranks.dropna(), len(report.band)
    x = np.arange(size + 1) / size
    lower, upper = (np.append(0, report.band[end]) - x for end in ("lower", "upper"))
    groups = report.table.groupby("variable", sort=False)
    figure, grid = canvas.panels(len(groups), 3, 2.1)
    for axes, (name, own) in zip(grid, groups, strict=True):
        axes.fill_between(x, lower, upper, color=PALE, linewidth=0)
        for quantity, outside in own["outside"].sort_values(kind="stable").items():
            counts = np.bincount(ranks[quantity].astype(int), minlength=size)
            gaps = np.append(0, counts.cumsum()) / len(ranks) - x
            style: Any = {"color": ALARM, "linestyle": "--"} if outside else {"color": colour(0)}
            axes.plot(x, gaps, linewidth=1, alpha=1 if outside or len(own) < 5 else 0.4, **style)
        axes.set(xlim=(0, 1), xticks=[0, 0.5, 1], xlabel="rank of the truth among the draws")
        axes.set_ylabel("ECDF less uniform" * axes.get_subplotspec().is_first_col())  # type: ignore[union-attr]
        axes.locator_params(axis="y", nbins=4)
        canvas.heading(axes, short(name, 30))
    entries = [
        (Patch(color=PALE), "band for all the quantities"),
        (Line2D([], [], color=colour(0)), "inside"),
        (Line2D([], [], color=ALARM, linestyle="--"), "outside"),
    ]
    canvas.legend(figure, entries, 3)
    return finish(figure, f"Calibration over {len(ranks):,} replicates: {report.verdict}")
