"""Start a user's NumPyro inference from one of our fits."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
from numpyro.infer import init_to_median

from latentzoo.inference.backends.log_gamma import free_coordinates
from latentzoo.inference.backends.numpyro_dirichlet import unwrap


def _start(site: dict[str, Any], *, params: Any) -> Any:
    if site["type"] != "sample" or site["is_observed"]:
        return None
    name = site["name"].removesuffix("_free")
    if name not in params:
        return init_to_median(site)
    value = jnp.asarray(params[name].values)
    if value.shape != site["fn"].shape():
        raise ValueError(
            f"{name} has the shape {value.shape} in the fit, but {site['fn'].shape()} in the "
            "model; give both the same data, and build a guide on the model without batch_size"
        )
    if name != site["name"]:
        # The sum of the gamma variables is free, so it starts at its prior mean.
        concentration = unwrap(site["fn"]).concentration
        total = jnp.broadcast_to(concentration, value.shape).sum(axis=-1, keepdims=True)
        logs = jnp.log(jnp.maximum(value * total, jnp.finfo(value.dtype).tiny))
        return free_coordinates(jnp, logs, concentration)
    return value


def init_to_fit(fit: Any) -> Callable[..., Any]:
    """Return a NumPyro initialisation strategy that starts from a fit's ``params``.

    Pass it as an autoguide's ``init_loc_fn`` or a kernel's ``init_strategy``, with or without
    `latentzoo.reparameterise`. Variables that the fit lacks start at their prior medians.
    """
    return partial(_start, params=fit.params)
