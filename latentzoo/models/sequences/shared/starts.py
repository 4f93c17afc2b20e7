"""Check the parameters that a user gives a state model, to hold or to start from."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from latentzoo.data.checks import check_choice
from latentzoo.inference.protocols import Arrays
from latentzoo.inference.results.relabel import best_order, reorder
from latentzoo.models.sequences.shared import given, symmetry
from latentzoo.models.sequences.shared.shapes import FEATURES


def checked(model: Any, values: Mapping[str, Any], *, whole: bool) -> Arrays:
    """Return some parameters, or if `whole` all of them, in inner form."""
    dynamics, shapes, params = model.dynamics, model.shapes, {}
    for name, value in values.items():
        check_choice("each parameter", name, model.variables)
        coords = {dim: shapes.labels[dim] for dim in model.variables[name]}
        params[name] = given.as_array(name, value, coords)
    if whole:
        optional = {"initial"} if getattr(dynamics, "is_stationary", False) else set()
        if absent := [name for name in model.variables if name not in {*params, *optional}]:
            raise ValueError(f"values are also needed for {', '.join(absent)}")
    params = shapes.inner(params)
    own = {name: params.pop(name) for name in model.emission.variables if name in params}
    found = {name: model.emission.check(name, value) for name, value in own.items()}
    found |= dynamics.check(dynamics.start(0.5, 0.1) | params) if params else {}
    stated = params.get("initial") if whole else None
    if stated is not None and not np.allclose(found["initial"], stated, atol=0.01):
        raise ValueError("initial is not the stationary distribution of transition; leave it out")
    return found


def from_fit(model: Any, fit: Any) -> tuple[dict[str, Any], Mapping[str, Any]]:
    """Return the symbols and names that a model leaves open, from a fit; and its parameters."""
    before = fit.model
    if not isinstance(before, type(model)):
        raise ValueError(f"init must be a fit of a {type(model).__name__}")
    coords = {k: v for k, v in before.emission.coords.items() if k not in FEATURES}
    emission = model.emission.with_coords(coords) if coords else model.emission
    states = model.states or (before.states if before.size == model.size else None)
    wanted = [name for name in fit.params if name in model.variables]
    return {"emission": emission, "states": states}, fit.params[wanted]


def matched(model: Any, init: Arrays, values: np.ndarray, known: Any) -> Arrays:
    """Renumber starting values so that each state explains the steps that bear its name."""
    labelled = (known >= 0) & ~np.isnan(values).all(axis=1)
    if not model.emission.variables.keys() <= init.keys() or not labelled.any():
        return init
    logs = np.maximum(model.emission.log_density(init, values[labelled]), -1e6)
    groups = symmetry.exchangeable_groups(model.dynamics, ())
    order = best_order((logs @ np.eye(model.size)[known[labelled]]).T, groups)
    shown = {name: value.reshape(model.shapes.shape(name)) for name, value in init.items()}
    return model.shapes.inner(reorder(model, shown, order))
