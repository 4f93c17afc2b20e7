"""What all figures share: the figure itself, its panels, and labels that stay text."""

import io
import unicodedata
from typing import Any, Literal

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from latentzoo.plots.fonts import families_for

WIDTH = 9.0  # inches, which fill a notebook's column
SMALL, NORMAL = 8.5, 10.0  # points
INK, GREY, PALE, ALARM = "#222222", "#777777", "#dddddd", "#d55e00"


class Plot(Figure):
    """A figure that pyplot does not know of, so a notebook shows it only as a cell's value."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def new_figure(height: float, width: float = WIDTH) -> Figure:
    """Return an empty figure of this many inches."""
    return Plot(figsize=(width, height), layout=ConstrainedLayoutEngine(w_pad=0.08, h_pad=0.06))


def panels(count: int, columns: int, height: float, **options: Any) -> tuple[Figure, list[Axes]]:
    """Return a figure with `count` panels, in rows of `height` inches and at most `columns`."""
    rows = -(-count // columns)
    columns = -(-count // rows)
    figure = new_figure(rows * height + 0.5, min(WIDTH, 1.5 + 5 * columns))
    grid = figure.add_gridspec(rows, columns)
    return figure, [figure.add_subplot(grid[n], **options) for n in range(count)]


def short(label: Any, width: int) -> str:
    """Return a label on one line, cut to `width` letters. An East Asian one counts as two."""
    text = " ".join("".join(c if c.isprintable() else " " for c in str(label)).split())
    ends = np.cumsum([1 + (unicodedata.east_asian_width(c) in "WF") for c in text])
    return text if not text or ends[-1] <= width else f"{text[: ends.searchsorted(width)]}…"


def heading(axes: Axes, text: str, side: Literal["center", "right"] = "center") -> None:
    """Name a panel. Giving the height saves matplotlib from measuring every label to find it."""
    axes.set_title(text, fontsize=SMALL + 0.5, loc=side, y=1)


def label_rows(axes: Axes, labels: Any, width: int = 30) -> None:
    """Name the rows 0, 1, ... from the top down."""
    axes.set_yticks(range(len(labels)), [short(label, width) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def percent(axis: Any, ticks: int = 4) -> None:
    """Write an axis's shares as percentages."""
    axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")


def time_axis(axes: Axes, is_date: bool, ticks: int, whole: bool = False) -> None:
    """Give the horizontal axis about this many ticks, of dates or of numbers."""
    if is_date:
        locator = dates.AutoDateLocator(minticks=2, maxticks=ticks + 2)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(ticks, integer=whole, steps=[1, 2, 5, 10]))
        axes.ticklabel_format(axis="x", useOffset=False)


def legend(figure: Figure, entries: list[tuple[Any, str]], columns: int) -> None:
    """Put a legend of (artist, label) pairs under the figure."""
    # Some versions of matplotlib drop a label that starts with an underscore, so set them after.
    box = figure.legend(
        [artist for artist, _ in entries],
        ["label"] * len(entries),
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize=SMALL,
    )
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set_text(label)


def finish(figure: Figure, title: str) -> Figure:
    """Style a figure that has not been drawn yet. Its words stay text, in fonts that have them."""
    figure.suptitle(title, fontsize=NORMAL + 1)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=SMALL)
        for axis in axes.xaxis, axes.yaxis:
            axis.label.set_fontsize(SMALL + 0.5)
            axis.get_offset_text().set_fontsize(SMALL)
            if not axis.get_label_text():
                axis.set_label_coords(0, 0)  # or else matplotlib measures the ticks to place it
    texts = [text for text in figure.findobj(Text) if text.get_text()]
    families, undrawable = families_for(text.get_text() for text in texts)
    marks = dict.fromkeys(map(ord, undrawable), "\ufffd")
    for text in texts:
        text.set(parse_math=False, usetex=False, fontfamily=families)
    for text in texts if marks else ():
        text.set_text(text.get_text().translate(marks))
    for axes in figure.axes if marks else ():
        for axis in axes.xaxis, axes.yaxis:  # tick labels are written again at every draw
            if any(labels := [tick.label1.get_text() for tick in axis.majorTicks]):
                axis.set_ticklabels(labels[: len(axis.get_majorticklocs())])
    return figure
