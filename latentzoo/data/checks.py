"""Checks on the options that users pass."""

from collections.abc import Collection
from numbers import Integral
from typing import Any


def whole_number(name: str, value: Any, *, least: int = 1, most: int | None = None) -> int:
    """Return `value` as an int, or raise a ValueError that names the option and its range."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or int(value) < least or (most is not None and int(value) > most):
        limits = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {limits}, not {value!r}")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Raise a ValueError that lists the choices unless `value` is one of them."""
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
