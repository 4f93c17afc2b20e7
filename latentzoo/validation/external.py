"""Read another sampler's ArviZ result as a fit of one of our models."""

from typing import Any

import numpy as np
import xarray as xr

from latentzoo.inference import NUTS, Fit
from latentzoo.inference.engines import complete
from latentzoo.inference.protocols import Arrays
from latentzoo.inference.runtime.chains import Chain, row


def posterior(result: Any) -> xr.Dataset:
    """Return the draws of an InferenceData, a DataTree or a Dataset."""
    group = getattr(result, "posterior", result)
    draws = group.to_dataset() if isinstance(group, xr.DataTree) else group
    if not isinstance(draws, xr.Dataset) or not {"chain", "draw"} <= set(draws.dims):
        raise ValueError(f"compare takes fits and ArviZ results, not a {type(result).__name__}")
    return draws.transpose("chain", "draw", ...)


def stats(result: Any) -> Arrays:
    """Return the (chain, draw) log joint and divergences, if the result has them."""
    group = getattr(result, "sample_stats", {})
    return {name: group[name].values for name in ("lp", "diverging") if name in group}


def as_fit(result: Any, model: Any, data: Any) -> Fit:
    """Return a fit as it is, or draws as an aligned fit with the derived parameters added."""
    if isinstance(result, Fit):
        return result
    (model, data, _), draws = model.prepare(data, None, None), posterior(result)
    coords, values = model.coords(data), {}
    for name, array in draws.items():
        dims = model.variables.get(name)
        if dims is not None:
            if set(array.dims[2:]) == set(dims):
                array = array.transpose("chain", "draw", *dims)
                named = [d for d in dims if d in array.coords and d not in model.labels.dims]
                array = array.sel(
                    {d: coords[d] for d in named if set(coords[d]) == set(array[d].values)}
                )
            shape = tuple(len(coords[dim]) for dim in dims)
            if [n for n in array.shape[2:] if n > 1] != [n for n in shape if n > 1]:
                raise ValueError(f"{name} must have the shape {shape}, not {array.shape[2:]}")
        values[str(name)] = np.asarray(array, float)
    count = draws.sizes["chain"]
    chains = [Chain(row(values, n), row(stats(result), n), {}) for n in range(count)]
    try:
        chains = complete(model, data, chains, 0)
    except KeyError as error:
        raise ValueError(f"the result has no draws of {error}") from None
    engine = NUTS(draws=draws.sizes["draw"], warmup=0, chains=count)  # it stands for any MCMC
    return model.fit_type(model, data, engine, 0, chains, "completed")
