"""Options and habits that the commands share."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

_INTERRUPTED = 130


def option(help: str, panel: str | None = None) -> Any:
    """Describe an option."""
    return typer.Option(help=help, rich_help_panel=panel)


Out = Annotated[Path, option("Where to save the fit, as netCDF.")]
Seed = Annotated[int, option("The same seed gives the same result.")]
Encoding = Annotated[str, option("The text encoding.", "Reading")]
Draws = Annotated[int | None, option("Draws a chain; 1000 by default.", "Sampling")]
Warmup = Annotated[int | None, option("Sweeps of warm-up; 500 by default.", "Sampling")]
Thin = Annotated[int | None, option("Sweeps a draw.", "Sampling")]
Chains = Annotated[int | None, option("4 by default.", "Sampling")]


def given(**options: Any) -> dict[str, Any]:
    """Return the options that the user set."""
    return {name: value for name, value in options.items() if value is not None}


def check_out(out: Path) -> None:
    """Refuse, before any work is done, to save a fit over anything but an earlier one."""
    from latentzoo.inference.storage import check_writable, is_saved_fit

    target = check_writable(out)
    if target.exists() and target.stat().st_size and not is_saved_fit(target):
        raise ValueError(f"{out} exists and is not a saved fit; choose another --out")


def finish(fit: Any, out: Path, show: Callable[[Any], None]) -> None:
    """Save and print a new fit."""
    fit.save(out)
    show(fit)
    if fit.ended == "interrupted":
        raise typer.Exit(_INTERRUPTED)


def write_csv(table: Any, out: Path | None) -> None:
    """Write a DataFrame in which no text can run as a spreadsheet's formula."""
    table = table.reset_index(allow_duplicates=True)
    for position, kind in enumerate(table.dtypes):
        if kind.kind not in "iufbM":
            table.isetitem(position, table.iloc[:, position].map(_as_text))
    table.rename(columns=_as_text).to_csv(out or sys.stdout, index=False, float_format=_number)


def _number(value: float) -> str:
    return f"{value:.6g}" if abs(value) < 1 else f"{value:.15g}"


def _as_text(label: Any) -> Any:
    risky = isinstance(label, str) and label.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
    return f"'{label}" if risky else label
