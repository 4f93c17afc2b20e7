"""Figures of a fitted topic model. `TopicTables` and `TopicFit` document the arguments."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from latentzoo.data.checks import whole_number
from latentzoo.inference.results.modes import STABLE
from latentzoo.plots import canvas
from latentzoo.plots.canvas import GREY, INK, PALE, finish, label_rows, percent, short
from latentzoo.plots.colours import PALETTE, colour, ink_on

MOST_TOPICS, MOST_ROWS = 100, 100
_DOCS, _NAME_WORDS = 25, 4
_LABELLED = 0.04  # the share of a bar that has room for a topic's number
_MARK = "\N{DAGGER}"
_ROW = 0.19  # inches


def _chosen(fit: Any, topics: Any) -> tuple[list[int], str]:
    """Return the topics to show, and words for the title if some have been left out unasked."""
    count = fit.params.sizes["topic"]
    if topics is None:
        note = f" (the first {MOST_TOPICS} of {count:,} topics)" * (count > MOST_TOPICS)
        return list(range(min(count, MOST_TOPICS))), note
    listed = topics if pd.api.types.is_list_like(topics) else [topics]
    chosen = [whole_number("each topic", k, least=0, most=count - 1) for k in listed]
    whole_number("the number of topics", len(chosen), most=MOST_TOPICS)
    return chosen, ""


def _number(fit: Any, topic: int) -> str:
    """Return a topic's number, marked if the topic does not recur across chains."""
    return f"{topic}{_MARK * bool(fit.stability.iloc[topic] < STABLE)}"


def _finish(fit: Any, figure: Figure, title: str, topics: Any) -> Figure:
    """Give the figure its title, with a key to the mark if any of these topics has it."""
    key = f"\n{_MARK} does not recur across chains" * bool(
        (fit.stability.iloc[topics] < STABLE).any()
    )
    return finish(figure, title + key)


def _name(number: str, words: list[Any], width: int) -> str:
    """Name a topic by its number and as many whole top words as there is room for."""
    options = [f"{number}: {' '.join(map(str, words[:n]))}" for n in range(len(words), 0, -1)]
    return short(next((name for name in options if short(name, width) == name), options[-1]), width)


def _names(fit: Any, width: int) -> list[str]:
    lists = enumerate(fit._word_lists(_NAME_WORDS))
    return [_name(_number(fit, topic), words, width) for topic, words in lists]


def _bars(axes: Axes, table: pd.DataFrame, column: str, fill: str) -> None:
    """Draw a bar for each row, and any interval with a white edge, which shows on a dark bar."""
    rows = range(len(table))
    axes.barh(rows, table[column], color=fill, height=0.75)
    if "lower" in table and table["lower"].notna().all():
        edge = [withStroke(linewidth=2.4, foreground="white")]
        axes.hlines(rows, table["lower"], table["upper"], INK, linewidth=1.2, path_effects=edge)


def top_words(fit: Any, num_words: int, topics: Any, prob: float) -> Figure:
    """Draw a panel of bars for each topic."""
    chosen, note = _chosen(fit, topics)
    table, column = fit.top_words(num_words, prob=prob), fit._word_column
    has_intervals = "lower" in table and table["lower"].notna().all()
    rows = table["rank"].max()
    figure, grid = canvas.panels(len(chosen), 4, _ROW * 0.85 * rows + 0.6)
    for axes, topic in zip(grid, chosen, strict=True):
        own = table[table["topic"] == topic]
        _bars(axes, own, column, colour(topic))
        label_rows(axes, own["word"], 15)
        axes.locator_params(axis="x", nbins=2)
        if column == "probability":
            percent(axes.xaxis, 2)
        weight = float(fit.params["topic_weights"][topic])
        canvas.heading(axes, f"Topic {_number(fit, topic)} ({weight:.1%})", "right")
    intervals = f", with {100 * prob:g}% intervals" * int(has_intervals)
    return _finish(fit, figure, f"Top words by {column}{intervals}{note}", chosen)


def documents(fit: Any, docs: Any) -> Figure:
    """Draw a stacked bar for each document."""
    corpus, filled = fit.data, np.flatnonzero(fit.data.lengths)
    if docs is None:
        rows = filled[np.unique(np.linspace(0, len(filled) - 1, _DOCS).astype(int))]
    else:
        listed = docs if pd.api.types.is_list_like(docs) else [docs]
        whole_number("the number of documents", len(listed), most=MOST_ROWS)
        rows = np.array([fit._position(doc) for doc in listed])
    shares = fit.params["doc_topic"].values[rows]
    few = shares.shape[1] <= len(PALETTE)
    shown = np.where(few | (shares >= _LABELLED), shares, 0)
    starts, used = shown.cumsum(axis=1) - shown, np.flatnonzero(shown.any(axis=0))

    figure = canvas.new_figure(1.2 * _ROW * len(rows) + 1.2 + 0.2 * few * -(-len(used) // 3))
    axes = figure.subplots()
    style: Any = {"height": 0.85, "edgecolor": "white", "linewidth": 0.6}
    entries: list[tuple[Any, str]] = []
    words = fit._word_lists(_NAME_WORDS)
    for topic in used.tolist():
        at, fill, number = np.flatnonzero(shown[:, topic]), colour(topic), _number(fit, topic)
        bars = axes.barh(at, shown[at, topic], left=starts[at, topic], color=fill, **style)
        entries += [(bars, _name(number, words[topic], 32))] * few
        for row in at[shown[at, topic] >= _LABELLED]:
            share = shown[row, topic]
            label = number if few or share < 0.16 else _name(number, words[topic], int(80 * share))
            place = starts[row, topic] + share / 2, row
            axes.text(*place, label, ha="center", va="center", fontsize=7.5, color=ink_on(fill))
    if not few:
        total = shown.sum(axis=1)
        axes.barh(range(len(rows)), 1 - total, left=total, color=PALE, **style)
        entries.append((Patch(color=PALE), f"topics with under {_LABELLED:.0%} of the document"))
    label_rows(axes, [corpus.ids[row] for row in rows], 24)
    axes.set(xlim=(0, 1), xlabel="share of the document", ylabel="document")
    percent(axes.xaxis, 5)
    canvas.legend(figure, entries, 3)
    note = f", in {len(rows)} of {len(corpus):,} documents" * (len(rows) < len(corpus))
    return _finish(fit, figure, f"Shares of the topics{note}", used)


def prevalence(fit: Any, by: Any, topics: Any, bins: int | None, prob: float) -> Figure:
    """Draw a panel for each topic: a line in a band, or for categories points with intervals."""
    chosen, note = _chosen(fit, topics)
    table = fit.prevalence(by, bins=bins, prob=prob)
    groups = table.loc[table["topic"] == 0].index
    if is_categorical := isinstance(groups, pd.CategoricalIndex):
        whole_number(f"the number of categories in {groups.name!r}", len(groups), most=MOST_ROWS)
    height = _ROW * 0.85 * len(groups) + 0.6 if is_categorical else 1.7
    figure, grid = canvas.panels(len(chosen), 3, height if len(chosen) > 2 else max(height, 3))
    names, is_date = _names(fit, 28), isinstance(groups, pd.DatetimeIndex)
    for axes, topic in zip(grid, chosen, strict=True):
        own, fill = table[table["topic"] == topic], colour(topic)
        if is_categorical:
            _bars(axes, own, "share", fill)
            label_rows(axes, groups, 22)
            axes.tick_params(labelleft=axes.get_subplotspec().is_first_col())  # type: ignore[union-attr]
            percent(axes.xaxis, 3)
        else:
            x = dates.date2num(groups.tz_localize(None)) if is_date else groups.to_numpy(float)
            axes.fill_between(x, own["lower"], own["upper"], color=fill, alpha=0.3, linewidth=0)
            axes.plot(x, own["share"], color=fill, linewidth=1.2, marker="o", markersize=2)
            axes.set_ylim(bottom=0)
            canvas.time_axis(axes, is_date, 4, whole=bool((x % 1 == 0).all()))
            percent(axes.yaxis)
        canvas.heading(axes, names[topic])
    intervals = f", with {100 * prob:g}% intervals" * int(table["lower"].notna().all())
    return _finish(fit, figure, f"Mean share by {short(groups.name, 24)}{intervals}{note}", chosen)


def stability(fit: Any, topics: Any) -> Figure:
    """Draw a bar for each topic, and the line past which a topic counts as recurring."""
    if len(fit.chains) < 2:
        raise ValueError("stability compares chains, and this fit has one; use Gibbs(chains=4)")
    if fit.has_shared_start:
        raise ValueError("chains that all began at init cannot show stability; fit without it")
    (chosen, note), names = _chosen(fit, topics), _names(fit, 38)
    figure = canvas.new_figure(_ROW * len(chosen) + 1.5, 7.5)
    axes = figure.subplots()
    axes.barh(range(len(chosen)), fit.stability.iloc[chosen], 0.75, color=list(map(colour, chosen)))
    line = axes.axvline(STABLE, color=GREY, linestyle="--", linewidth=1)
    label_rows(axes, [names[topic] for topic in chosen], 38)
    axes.set(xlim=(0, 1), xlabel="mean overlap between the chains' versions of the topic")
    percent(axes.xaxis, 5)
    canvas.legend(figure, [(line, "a topic that passes this line recurs")], 1)
    return _finish(fit, figure, f"Stability across {len(fit.chains)} chains{note}", chosen)
