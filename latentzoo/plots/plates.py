"""Plate diagrams, drawn from a model's declarations by NumPyro and PyMC themselves."""

import shutil
from typing import Any

from latentzoo.data.checks import check_choice
from latentzoo.data.extras import import_extra
from latentzoo.inference.engines import BACKENDS
from latentzoo.inference.protocols import Declared, lacking


def plate_diagram(model: Any, data: Any, y: Any, backend: str) -> Any:
    """Return a ``graphviz.Digraph``; see `Model.plate_diagram`."""
    check_choice("backend", backend, BACKENDS)
    if lacking(model, Declared):
        raise ValueError(f"{type(model).__name__} is not a probability model, so it has no diagram")
    import_extra("graphviz", extra="notebooks", purpose="A plate diagram")
    if not shutil.which("dot"):
        raise RuntimeError(
            "A plate diagram needs Graphviz's program `dot`: run `sudo apt install graphviz`, "
            "`brew install graphviz` or `conda install graphviz`"
        )
    if is_example := data is None:
        model, simulation = model.checking_case(0)
        data = simulation.data
    model, data, _ = model.prepare(data, y, None)
    if backend == "numpyro":
        import numpyro

        graph = numpyro.render_model(model.to_numpyro(data), render_distributions=True)
    else:
        import pymc as pm

        graph = pm.model_to_graphviz(model.to_pymc(data))
        if is_example:
            graph.attr(label="Sizes are those of a small example.", fontsize="10")
    graph.attr(rankdir="LR")  # downward arrows would cross the plates' labels
    return graph
