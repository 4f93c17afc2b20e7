"""What every check returns."""

import textwrap
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """A verdict, the reason for it in plain words, and the table it was drawn from."""

    verdict: str
    reason: str
    table: pd.DataFrame

    def __repr__(self) -> str:
        return f"Verdict: {self.verdict}\n{textwrap.fill(self.reason, 88)}"
