"""Run notebooks and store their outputs: ``python notebooks/refresh.py [NOTEBOOK]...``.

With no arguments it runs them all.
"""

import re
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = sorted(Path(__file__).parent.glob("*.ipynb"))


def execute(path: Path) -> nbformat.NotebookNode:
    """Run a notebook in an empty folder. Progress bars are dropped, and a warning is an error."""
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        options = {"record_timing": False, "store_widget_state": False, "coalesce_streams": True}
        NotebookClient(notebook, timeout=900, **options).execute(cwd=folder)
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        printed = "".join(out.text for out in cell.outputs if out.get("name") == "stderr")
        if re.search(r"\w*Warning: (?!.*(ArviZ is undergoing|link to a BLAS))", printed, re.DOTALL):
            raise RuntimeError(f"{path.name} gave a warning:\n{printed}")
        cell.outputs = [out for out in cell.outputs if out.get("name") != "stderr"]
    return notebook


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or NOTEBOOKS):
        nbformat.write(execute(path), path)
        print(f"{path.name}: {path.stat().st_size // 1000} kB")
