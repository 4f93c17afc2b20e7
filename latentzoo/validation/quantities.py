"""The label-free quantities and the log-likelihood, from plain arrays of draws."""

from typing import Any

import numpy as np
import xarray as xr

from latentzoo.inference.protocols import Arrays, Selection
from latentzoo.inference.results.diagnostics import flatten
from latentzoo.models import Simulation
from latentzoo.validation.differences import Names


def case_seeds(seed: int, count: int, stream: int = 0) -> list[int]:
    """Return unrelated seeds, the first of which do not depend on how many there are."""
    return np.random.SeedSequence([seed, stream]).generate_state(count).tolist()


def draw_case(model: Any, shape: dict[str, Any], seed: int) -> tuple[Any, Simulation]:
    """Return data of this shape, or else a checking case, and the model with the same priors."""
    if not shape:
        return model.checking_case(seed)
    simulation = model.simulate(**shape, seed=seed)
    return simulation.model or model, simulation


def true_values(model: Any, simulation: Simulation) -> Arrays:
    """Return a simulation's parameters."""
    return {name: simulation.params[name].values for name in model.variables}


def measure(
    model: Any, draws: Arrays, log_likelihood: Any, select: Selection | None = None
) -> tuple[np.ndarray, Names]:
    """Return (draw, quantity) values and their names, with the log-likelihood as the last."""
    dataset = xr.Dataset(
        {
            name: (("chain", "draw", *dims), draws[name][None])
            for name, dims in model.variables.items()
        }
    )
    dataset = dataset.assign_coords({dim: np.arange(size) for dim, size in dataset.sizes.items()})
    dataset = dataset.isel(select or {})
    dataset = dataset.assign_coords({dim: np.arange(dataset.sizes[dim]) for dim in select or ()})
    likelihood = ("chain", "draw"), np.asarray(log_likelihood)[None]
    values, names = flatten(model.label_free(dataset).assign(log_likelihood=likelihood))
    return values[0], names
