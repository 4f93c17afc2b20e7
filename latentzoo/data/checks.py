"""Checks on the options that users pass."""

import re
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

UNSTORABLE = re.compile("[\0\ud800-\udfff]")
"""The characters that netCDF cannot hold in a label: NUL, and half of a surrogate pair."""


def printable(cell: Any) -> Any:
    """Replace half of a surrogate pair, as in an emoji cut short, which pandas cannot hold."""
    is_plain = not isinstance(cell, str) or cell.isascii()
    return cell if is_plain else cell.encode(errors="replace").decode()


def whole_number(name: str, value: Any, *, least: int = 1, most: int | None = None) -> int:
    """Return `value` as an int, or raise a ValueError that names the option and its range."""
    whole = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not whole or int(value) < least or (most is not None and int(value) > most):
        limits = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {limits}, not {value!r}")
    return int(value)


def settle(value: Any, **options: Any) -> None:
    """Store checked options on a frozen dataclass."""
    for name, option in options.items():
        object.__setattr__(value, name, option)


def check_probability(name: str, value: Any) -> None:
    """Raise a ValueError unless `value` is strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must be between 0 and 1, not {value!r}")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Raise a ValueError that lists the choices unless `value` is one of them."""
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_storable(what: str, labels: Iterable[Any]) -> None:
    """Refuse, before any work is done on them, labels that a saved fit could not hold."""
    texts = [label for label in labels if isinstance(label, str)]
    if UNSTORABLE.search("".join(texts)):
        odd = next(filter(UNSTORABLE.search, texts))
        raise ValueError(f"the {what} {odd!a} holds a NUL or half of a surrogate pair; remove it")


def sequence_lengths(num_steps: Any, num_sequences: int | None, stops: bool = False) -> list[int]:
    """Check the lengths to simulate: one for all sequences, or one for each.

    If a sequence `stops` by itself there can be none, and zeros stand in.
    """
    count = (
        None if num_sequences is None else whole_number("num_sequences", num_sequences, most=10**7)
    )
    if stops:
        if num_steps is not None:
            raise ValueError("with a stop state the lengths are drawn too; give num_sequences only")
        return [0] * (count or 1)
    if not isinstance(num_steps, Iterable):
        return [whole_number("num_steps", num_steps)] * (count or 1)
    lengths = [whole_number("num_steps", length) for length in num_steps]
    if not lengths or count not in (None, len(lengths)):
        raise ValueError("num_steps must be one number, or one for each sequence")
    return lengths
