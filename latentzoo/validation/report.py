"""What every check returns."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from latentzoo.data.display import Displayed

LEVEL = 0.01
_GOOD = ("agree", "recovered", "calibrated", "improves", "close", "consistent")


@dataclass(frozen=True, repr=False, eq=False)
class Report(Displayed):
    """A verdict, the reason for it in plain words, and the table it was drawn from."""

    verdict: str
    reason: str
    table: pd.DataFrame

    @property
    def passed(self) -> bool:
        """Whether the verdict is the good one. "inconclusive" is not."""
        return self.verdict in _GOOD

    def __repr__(self) -> str:
        return f"Verdict: {self.verdict}\n{textwrap.fill(self.reason, 88)}"


@dataclass(frozen=True, repr=False, eq=False)
class ShortReport(Report):
    """A report whose table is short enough to print."""

    def __repr__(self) -> str:
        return (
            f"{super().__repr__()}\n{self.table.to_string(float_format='{:.4g}'.format, na_rep='')}"
        )


def worst(verdicts: Iterable[str]) -> str:
    """Return the verdict on several comparisons together."""
    return min(verdicts, key=["disagree", "inconclusive", "agree"].index)
