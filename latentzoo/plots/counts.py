"""How many topics or states: by held-out perplexity, and by a nonparametric posterior."""

from typing import Any

from matplotlib.figure import Figure

from latentzoo.inference.results.modes import MINOR
from latentzoo.plots import canvas
from latentzoo.plots.canvas import INK, finish, percent, short
from latentzoo.plots.colours import colour

_MARKERS = "osD^vP"
_LINE = 110  # letters across a legend


def num_labels(fit: Any) -> Figure:
    """Draw the posterior of the number of labels in use, and of those that are not minor."""
    noun = f"{fit.model.labels.dim}s"
    figure, grid = canvas.panels(2, 2, 2.8)
    titles = f"Occupied {noun}", f"Those with over {MINOR:.0%} of the data"
    for axes, share, title in zip(grid, (0.0, MINOR), titles, strict=True):
        counts = fit._count_labels(share)
        axes.bar(counts.index, counts, color=canvas.GREY)
        axes.set_xlim(counts.index.min() - 1.5, counts.index.max() + 1.5)
        axes.set(xlabel=f"number of {noun}", ylabel="posterior probability")
        canvas.heading(axes, title)
        canvas.time_axis(axes, False, 8, whole=True)
        percent(axes.yaxis, 6)
    grid[1].sharey(grid[0])
    grid[0].set_ylim(0, 1.05 * max(axes.dataLim.ymax for axes in grid))
    return finish(figure, f"The number of {noun}")


def choice(report: Any) -> Figure:
    """Draw each kind of candidate's perplexity and coherence against its number of topics."""
    table = report.table.sort_values("num_topics", kind="stable")
    kinds = table.index.str.replace(r", K=\d+( \(\d+\))?$", "", regex=True)
    figure, (left, right) = canvas.panels(2, 2, 3.2)
    entries: list[tuple[Any, str]] = []
    for number, (kind, own) in enumerate(table.groupby(kinds, sort=False)):
        style: Any = {"color": colour(number), "marker": _MARKERS[number % len(_MARKERS)]}
        style |= {"markersize": 4, "linewidth": 1.2}
        left.errorbar(own["num_topics"], own["perplexity"], own["standard_error"], **style)
        (line,) = right.plot(own["num_topics"], own["coherence"], **style)
        entries.append((line, short(kind, _LINE - 20)))
    chosen = table.loc[report.verdict]
    for axes, column in (left, "perplexity"), (right, "coherence"):
        (ring,) = axes.plot(chosen["num_topics"], chosen[column], "o", ms=12, mfc="none", mec=INK)
        axes.set_xlabel("number of topics")
        axes.margins(0.08)
        canvas.time_axis(axes, False, 6, whole=True)
    left.set_ylabel("perplexity (lower is better)")
    right.set_ylabel("NPMI coherence (higher is better)")
    entries.append((ring, f"chosen: {short(report.verdict, _LINE - 20)}"))
    columns = _LINE // (max(len(label) for _, label in entries) + 10)
    canvas.legend(figure, entries, columns)
    figure.set_figheight(figure.get_figheight() + 0.2 * ((len(entries) - 1) // columns))
    return finish(figure, "Held-out perplexity, with standard errors, and coherence")
