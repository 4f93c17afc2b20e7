"""Checks that engines agree with each other, and with the truth behind simulated data."""

from latentzoo.validation.agreement import compare
from latentzoo.validation.recovery import recover

__all__ = ["compare", "recover"]
