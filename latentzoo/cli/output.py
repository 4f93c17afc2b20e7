"""Print a command's result, for people or as JSON."""

import json
import math
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import latentzoo as lz
from latentzoo.cli.common import option

Json = Annotated[bool, typer.Option("--json", help="Give the result as JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace --out if it exists.")]


def _plain(value: Any) -> Any:
    """Turn tables into lists of records, and what JSON cannot hold into null or text."""
    import numpy as np
    import pandas as pd

    from latentzoo.data.csv_export import flat

    if isinstance(value, pd.DataFrame):
        value = flat(value).to_dict("records")
    if isinstance(value, np.ndarray | np.generic | pd.Index):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items() if not callable(item)}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int | str):
        return value
    return None if pd.isna(value) is True else getattr(value, "isoformat", value.__str__)()


def as_json(value: Any) -> str:
    """Return a result as one line of standard JSON."""
    return json.dumps(_plain(value), ensure_ascii=False)


def note(message: str) -> None:
    """Say something, in one line, that is not a result."""
    print(f"latentzoo: {' '.join(message.splitlines())}", file=sys.stderr)


def print_report(report: Any, json: bool, **more: Any) -> None:
    """Print a check's verdict, its reason and its table."""
    result = {"verdict": report.verdict, "reason": report.reason, **more, "table": report.table}
    print(as_json(result) if json else repr(report))


def _is_same(path: str | Path, target: Path) -> bool:
    try:
        return Path(path).expanduser().samefile(target)
    except (OSError, RuntimeError):  # it was not a file's name
        return False


def check_out(out: Path, overwrite: bool, context: typer.Context) -> None:
    """Refuse, before any work is done, a path that cannot be written or that the command reads."""
    from latentzoo.data.outputs import check_writable

    if (target := check_writable(out, overwrite=True)).exists():
        for name, given in context.params.items():
            if name != "out" and isinstance(given, str | Path) and _is_same(given, target):
                raise ValueError(f"--out would overwrite {out}, which this command reads")
    check_writable(out, overwrite=overwrite)


def check_result(out: Path, overwrite: bool, context: typer.Context) -> None:
    """Refuse what `check_out` does, and to write anything but a fit over a fit."""
    from latentzoo.inference.results.storage import header_of

    if out.is_file() and header_of(out):
        raise ValueError(f"--out would overwrite {out}, which is a saved fit")
    check_out(out, overwrite, context)


class Destination:
    """The options that say where a table goes, and in what form."""

    def __init__(
        self,
        context: typer.Context,
        out: Annotated[Path | None, option("Write the result here instead of printing it.")] = None,
        overwrite: Overwrite = False,
        json: Json = False,
    ) -> None:
        if out is not None:
            check_result(out, overwrite, context)
        self._out, self._overwrite, self._json = out, overwrite, json

    def write(self, result: Any, *, every_digit: bool = False) -> None:
        """Write a table as CSV or JSON, and a mapping always as JSON."""
        from latentzoo.data.outputs import writing

        if not (self._json or isinstance(result, Mapping)):
            digits = None if every_digit else _number
            lz.write_csv(result, self._out, overwrite=self._overwrite, float_format=digits)
        elif self._out is None:
            print(as_json(result))
        else:
            with writing(self._out, overwrite=self._overwrite) as file:
                file.write(f"{as_json(result)}\n".encode())


def _number(value: float) -> str:
    return f"{value:.6g}" if abs(value) < 1 else f"{value:.15g}"
