"""The figure of a transition matrix."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from latentzoo.plots import canvas
from latentzoo.plots.canvas import INK, finish, label_rows, short
from latentzoo.plots.colours import colour

_MOST_STATES = 100


def matrix(table: pd.DataFrame, states: Any) -> Figure:
    """Draw a table of the probabilities of moves, whose first columns are the model's states."""
    square = table.index.equals(table.columns[: len(table)])
    numbers = np.arange(len(table) if square else table.shape[1])
    extra = list(range(len(numbers), table.shape[1]))
    if states is not None:
        listed = list(states) if pd.api.types.is_list_like(states) else [states]
        numbers = table.columns[: len(numbers)].get_indexer(listed)
        if not listed or numbers.min() < 0:
            raise ValueError(f"states must be some of the model's, such as {table.columns[0]!r}")
        own = {"^", *map(str, listed)}
        rows = numbers if square else [set(name.split()) <= own for name in table.index]
        table = table.iloc[rows, [*numbers, *extra]]
    if max(table.shape) > _MOST_STATES + len(extra):
        raise ValueError(
            f"{len(table):,} rows are too many to read; choose some states with states=[...]"
        )

    height, width = table.shape
    cell, tall = np.clip([6 / width, 6 / max(table.shape)], 0.16, 0.65).tolist()  # inches
    labels = [short(name, 16) for name in table.columns]
    upright = max(map(len, labels)) * 0.09 + 0.05 < cell and all(map(str.isascii, labels))
    size = height * tall + (1.3 if upright else 2.1), max(4.5, width * cell + 2.4)
    figure = canvas.new_figure(*size)
    axes = figure.subplots()
    image = axes.imshow(table.to_numpy(), cmap="Greys", vmin=0, vmax=1, aspect="auto")
    label_rows(axes, table.index, 20)
    axes.set_xticks(range(width), labels, rotation=0 if upright else 90)
    axes.set(xlabel="to", ylabel="from", xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
    axes.tick_params(length=0, pad=13)
    _mark_states(axes, numbers, square)
    numbered = cell >= 0.33
    for (row, column), share in np.ndenumerate(table) if numbered else ():
        ink = "white" if share > 0.55 else INK
        size_of_text = 7.5 if cell < 0.45 else 9
        axes.text(
            column, row, f"{share:.2f}", ha="center", va="center", color=ink, size=size_of_text
        )
    if not numbered:
        figure.colorbar(image, shrink=min(1, 2.5 / size[0]), aspect=15)
    return finish(figure, "Transition probabilities")


def _mark_states(axes: Axes, numbers: np.ndarray, rows_too: bool) -> None:
    """Put each state's colour between its label and the matrix."""
    places, edge = np.arange(len(numbers)), np.zeros(len(numbers))
    style: Any = {"c": list(map(colour, numbers)), "marker": "s", "s": 36, "clip_on": False}
    below = offset_copy(axes.get_xaxis_transform(), axes.get_figure(), y=-6, units="points")  # type: ignore[arg-type]
    axes.scatter(places, edge, transform=below, **style)
    if rows_too:
        left = offset_copy(axes.get_yaxis_transform(), axes.get_figure(), x=-6, units="points")  # type: ignore[arg-type]
        axes.scatter(edge, places, transform=left, **style)
