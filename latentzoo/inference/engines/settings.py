"""Checks on the options that engines share."""

from numbers import Real
from typing import Any

import numpy as np

from latentzoo.data.checks import settle, whole_number


def check_counts(engine: Any, **least: int) -> None:
    """Check that each named option is a whole number of at least this."""
    for name, limit in least.items():
        settle(engine, **{name: whole_number(name, getattr(engine, name), least=limit)})


def check_tolerance(engine: Any) -> None:
    """Check that the tolerance is finite, and zero or more."""
    if not isinstance(engine.tolerance, Real) or not 0 <= float(engine.tolerance) < np.inf:
        raise ValueError(f"tolerance must be zero or more, not {engine.tolerance!r}")
    settle(engine, tolerance=float(engine.tolerance))
