"""VI on a model's NumPyro declaration, in 64-bit mode."""

import contextlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import optax
from jax.flatten_util import ravel_pytree
from numpyro import distributions as dist
from numpyro.infer import TraceMeanField_ELBO

from latentzoo.inference.backends.ascent import START_CONCENTRATION, START_SCALE, ascend
from latentzoo.inference.backends.log_gamma import reparameterise
from latentzoo.inference.backends.numpyro_sites import Site, latent_sites, tracing, unconstrained
from latentzoo.inference.backends.programs import compiled
from latentzoo.inference.protocols import Arrays
from latentzoo.inference.runtime.chains import Chain, Options, chain_key, stack
from latentzoo.kernels.topics.gammas import log_gamma_draws


def _simplices(log_gammas: dict[str, Any]) -> dict[str, Any]:
    limits = np.finfo(float)
    return {
        name: jax.nn.softmax(x).clip(limits.tiny, 1 - limits.eps) for name, x in log_gammas.items()
    }


def _with_gradients(log_gammas: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
    """Make drawn log-gamma variables move with their shapes (Figurnov and others, 2018).

    They are drawn by NumPy, because JAX's sampler takes seconds to compile for each site.
    """
    if not log_gammas:
        return {}
    logs, unravel = ravel_pytree(log_gammas)
    shapes = jnp.exp(ravel_pytree({name: params[name][0] for name in log_gammas})[0])
    fixed, values = jax.lax.stop_gradient(shapes), jnp.exp(logs).clip(np.finfo(float).tiny)
    slopes = jax.lax.map(lambda pair: jax.lax.random_gamma_grad(*pair), (fixed, values)) / values
    return unravel(logs + (shapes - fixed) * slopes)


def vi(
    model: Any,
    data: Any,
    start: Arrays,
    max_steps: int,
    draws: int,
    options: Options,
    batch_size: int | None = None,
) -> tuple[Chain, str]:
    """Fit Dirichlet factors to simplices and transformed normals to the rest, then draw.

    In batches the simplices are large, and get normal factors in log-gamma coordinates, because a
    gamma variable's gradient is slow to compute.
    """
    declaration = batched = model.to_numpyro(data)
    if batch_size is not None:
        declaration = reparameterise(declaration)
        batched = reparameterise(model.to_numpyro(data, batch_size=batch_size))
    with tracing:
        sites, (given,) = latent_sites(declaration), unconstrained(declaration, [start])
        batch_sites = sites if batch_size is None else latent_sites(batched)
    rng = np.random.default_rng(chain_key(options.seed, 0))
    params = {}
    for name, site in sites.items():
        shape = site.shape if site.is_dirichlet else site.free_shape
        params[name] = rng.normal(0, 0.3, shape), np.full(() if site.is_dirichlet else shape, -2.0)
    for name, free in given.items():
        if sites[name].is_dirichlet:
            free = np.log(START_CONCENTRATION * start[name] + 0.5)
        params[name] = free, np.full_like(params[name][1], np.log(START_SCALE))

    def guide(params: Any, wanted: dict[str, Site]) -> dict[str, Any]:
        values, plates = {}, {}
        for name, (shape, _, bijection, event_dim, is_dirichlet, frame) in wanted.items():
            (location, log_scale), plate = params[name], contextlib.nullcontext(slice(None))
            if shape != sites[name].shape:
                if frame.name not in plates:
                    plates[frame.name] = numpyro.plate(frame.name, len(location), shape[0])
                plate = plates[frame.name]
            with plate as rows:
                if is_dirichlet:
                    factor = dist.Dirichlet(jnp.exp(location))
                else:
                    if shape != sites[name].shape:
                        location, log_scale = location[rows], log_scale[rows]
                    factor = dist.Normal(location, jnp.exp(log_scale))
                    factor = dist.TransformedDistribution(factor, bijection)
                values[name] = numpyro.sample(name, factor.to_event(event_dim - factor.event_dim))
        return values

    def loss(params: Any, key: Any, log_gammas: Arrays) -> Any:
        simplices = _simplices(_with_gradients(log_gammas, params))
        own = numpyro.handlers.substitute(lambda: guide(params, batch_sites), simplices)
        return TraceMeanField_ELBO().loss(key, {}, batched, own)

    adam, moments = optax.scale_by_adam(b2=0.99), None

    def update(params: Any, moments: Any, noise: Any, step_size: Any) -> Any:
        value, gradient = jax.value_and_grad(loss)(params, *noise)
        direction, moments = adam.update(gradient, moments)
        return jax.tree.map(lambda p, d: p - step_size * d, params, direction), moments, -value

    def sample(params: Any, key: Any, log_gammas: Arrays) -> dict[str, Any]:
        own = numpyro.handlers.substitute(guide, _simplices(log_gammas))
        values = numpyro.handlers.seed(own, key)(params, sites)
        trace = numpyro.handlers.trace(numpyro.handlers.substitute(declaration, values)).get_trace()
        values |= {name: s["value"] for name, s in trace.items() if s["type"] == "deterministic"}
        return {name: value for name, value in values.items() if not name.endswith("_free")}

    def new_noise() -> tuple[np.ndarray, Arrays]:
        names = (name for name, site in sites.items() if site.is_dirichlet)
        log_gammas = {n: log_gamma_draws(rng, np.exp(np.asarray(params[n][0]))) for n in names}
        return rng.integers(2**32, size=2, dtype=np.uint32), log_gammas

    def step(step_size: float) -> float:
        nonlocal params, moments
        params, moments, bound = climb(params, moments, new_noise(), step_size)
        return float(bound)

    with jax.enable_x64(True):
        with tracing:
            moments, noise = compiled(adam.init, params)(params), new_noise()
            climb = compiled(update, params, moments, noise, 0.1)
            draw = compiled(sample, params, *noise)
        elbo, ended = ascend(step, max_steps, options.progress)
        trace = stack([jax.device_get(draw(params, *new_noise())) for _ in range(draws)])
    return Chain(trace, stats={}, means={}, state={"elbo": elbo}), ended
