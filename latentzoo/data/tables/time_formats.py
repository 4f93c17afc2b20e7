"""List the ``strptime`` formats that a date or a time of day could have been written in."""

import calendar
import itertools
import re
from typing import Any

ISO = "ISO8601"

_CLOCK = re.compile(
    r"(?<![\d+])\d\d?:\d\d(?P<seconds>:\d\d)?(?P<fraction>[.,]\d+)?(?P<half> ?[AaPp][Mm])?"
    r"(?P<zone> ?(?:Z|[+-]\d\d:?\d\d))?"
)
_PARTS = re.compile(r"(\0|[0-9]+|[A-Za-z]+)")
_NAMES: dict[str, Any] = {
    "%b": calendar.month_abbr,
    "%B": calendar.month_name,
    "%a": calendar.day_abbr,
    "%A": calendar.day_name,
}
_FILLERS = ("\0", "t", "at", "of", "st", "nd", "rd", "th", "utc", "gmt")
# The orders in which people write the day, the month by number (m) or name (b), and the year.
_ORDERS = "dmY mdY Ymd dmy mdy ymd mY Ym dm md dbY bdY Ybd dby bdy bY Yb by db bd b".split()  # noqa: SIM905
_LONGEST = 60


def of_text(text: str) -> list[str]:
    """Return the formats that have the shape of `text`. Its values may still rule some out.

    Examples
    --------
    >>> of_text("9/30/2024 1:05 PM")
    ['%d/%m/%Y %I:%M %p', '%m/%d/%Y %I:%M %p']
    """
    if re.match(r"\d{4}-\d|\d{8}T\d", text):
        return [ISO]
    if len(text) > _LONGEST:
        return []
    clock = _CLOCK.search(text)
    pieces = _PARTS.split(_CLOCK.sub("\0", text, 1).replace("%", "%%"))
    if sum(piece.isdigit() for piece in pieces) > 3:
        return []
    choices = [_readings(piece) if at % 2 else [piece] for at, piece in enumerate(pieces)]
    formats = []
    for reading in itertools.product(*choices):
        format = "".join(reading)
        order = "".join(re.findall("%([dmYyb])", format.replace("%B", "%b")))
        # With dots between its numbers, a date never starts with the month or a short year.
        is_foreign = order in ("mdY", "mdy", "ymd", "md") and re.search(r"%[dm]\.%", format)
        if (order in _ORDERS and not is_foreign) or (clock and not order):
            formats.append(format.replace("\0", _clock_format(clock) if clock else ""))
    return formats


def _readings(piece: str) -> list[str]:
    if piece.isdigit():
        return {1: ["%d", "%m"], 2: ["%d", "%m", "%y"], 4: ["%Y"]}.get(len(piece), [])
    # "May" is its own abbreviation, and so has two readings.
    named = [code for code, names in _NAMES.items() if piece.title() in list(names)]
    return named or [piece] * (piece.lower() in _FILLERS)


def _clock_format(clock: re.Match[str]) -> str:
    format = "%I:%M" if clock["half"] else "%H:%M"
    format += ":%S" if clock["seconds"] else ""
    format += f"{clock['fraction'][0]}%f" if clock["fraction"] else ""
    for part, code in (("half", "%p"), ("zone", "%z")):
        format += " " * clock[part].startswith(" ") + code if clock[part] else ""
    return format


def has_year(format: str) -> bool:
    """Tell whether times in a format are dates, and not places in a day or a year."""
    return format in (ISO, "mixed") or bool(re.search("%[YyGcx]", format))
