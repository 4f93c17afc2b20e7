"""The HTML that notebook displays are made of. Whatever is not `Markup` is escaped.

No colour is set for text or background, so a display follows the notebook's theme.
"""

from numbers import Integral, Real
from typing import Any

import pandas as pd
from markupsafe import Markup, escape

from latentzoo.plots.colours import colour

MOST_ROWS, MOST_COLUMNS, _MOST_LETTERS = 20, 12, 120
_CELL = Markup(
    '<{tag} style="text-align:{side};padding:2px 8px;border:none;'
    'border-bottom:1px solid #8884">{content}</{tag}>'
)


def card(title: str, *parts: Markup) -> str:
    """Return a titled box. Its classes keep MathJax from reading dollar signs as mathematics."""
    box = Markup(
        '<div class="tex2jax_ignore mathjax_ignore" style="border-left:3px solid #8888;'
        'padding:2px 12px;max-width:60em;overflow-x:auto"><b>{}</b>{}</div>'
    )
    return str(box.format(title, Markup("").join(parts)))


def paragraph(text: str) -> Markup:
    """Return a paragraph, or nothing for no text."""
    return Markup('<p style="margin:6px 0">{}</p>').format(text) if text else Markup("")


def facts(pairs: dict[str, Any]) -> Markup:
    """Return a line for each name and value."""
    line = Markup('<div><span style="opacity:0.75">{}:</span> {}</div>')
    lines = Markup("").join(line.format(name, _text(value, 400)) for name, value in pairs.items())
    return Markup('<div style="margin:6px 0">{}</div>').format(lines)


def folded(summary: str, text: str) -> Markup:
    """Return preformatted text that shows on a click."""
    box = Markup('<details><summary style="cursor:pointer">{}</summary><pre>{}</pre></details>')
    return box.format(summary, text)


def swatch(number: int, name: Any) -> Markup:
    """Return a topic's or state's name, after a square of its colour."""
    return Markup('<span style="color:{}">■</span>&nbsp;{}').format(colour(number), _text(name))


def _text(value: Any, most: int = _MOST_LETTERS) -> Markup:
    if isinstance(value, Markup):
        return value
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return Markup("")
    if isinstance(value, Real) and not isinstance(value, Integral):
        number = float(value)
        return escape(f"{number:.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}")
    text = " ".join(str(value)[: 4 * most].split())
    return escape(text if len(text) <= most else f"{text[:most]}…")


def table(frame: pd.DataFrame, total: int | None = None, *, coloured: bool = False) -> Markup:
    """Return the top left of a table that has `total` rows, and say what is left out."""
    shown = frame.iloc[:MOST_ROWS, :MOST_COLUMNS]
    if shown.empty:
        return Markup("")
    levels = shown.index.nlevels
    sides = ["left"] * levels + ["right" if x.kind in "iuf" else "left" for x in shown.dtypes]

    def line(values: list[Any], tag: str) -> Markup:
        pairs = zip(values, sides, strict=True)
        cells = (_CELL.format(tag=tag, side=side, content=_text(x)) for x, side in pairs)
        return Markup("<tr>{}</tr>").format(Markup("").join(cells))

    rows = []
    for number, (name, *values) in enumerate(shown.itertuples(name=None)):
        names = [swatch(number, name)] if coloured else list(name) if levels > 1 else [name]
        rows.append(line(names + values, "td"))
    sizes = (len(shown), total or len(frame), "rows"), (shown.shape[1], frame.shape[1], "columns")
    cuts = " and ".join(f"{few} of {many:,} {noun}" for few, many, noun in sizes if few < many)
    whole = Markup(
        '<table style="border-collapse:collapse;margin:6px 0;width:auto;table-layout:auto">'
        "<thead>{}</thead><tbody>{}</tbody></table>"
    )
    head = line([*shown.index.names, *shown.columns], "th")
    return whole.format(head, Markup("").join(rows)) + paragraph(cuts and f"The first {cuts}.")
