"""NUTS and VI on a model's NumPyro declaration, in 64-bit mode."""

import contextlib
import functools
import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import optax
from numpyro import distributions as dist
from numpyro.infer import TraceMeanField_ELBO, init_to_uniform
from numpyro.infer.hmc import hmc
from numpyro.infer.util import constrain_fn, potential_energy, unconstrain_fn

from latentzoo.inference.ascent import START_CONCENTRATION, START_SCALE, ascend
from latentzoo.inference.chains import (
    TURN_SECONDS,
    Chain,
    Options,
    Schedule,
    chain_key,
    row,
    run_chains,
    stack,
)
from latentzoo.inference.log_gamma import reparameterise
from latentzoo.inference.numpyro_dirichlet import unwrap
from latentzoo.inference.programs import Program, compiled, separate
from latentzoo.inference.protocols import Arrays, Declared, Draw

_BATCH = 32


class _Site(NamedTuple):
    shape: tuple[int, ...]
    free_shape: tuple[int, ...]
    bijection: Any
    event_dim: int
    is_dirichlet: bool
    plate: Any  # the outermost, as NumPyro's frame, or None


def _latent_sites(declaration: Callable[..., Any]) -> dict[str, _Site]:
    """Find the latent variables' shapes and supports without computing anything."""
    sites = {}

    def trace() -> None:
        seeded = numpyro.handlers.seed(declaration, 0)
        started = numpyro.handlers.substitute(seeded, substitute_fn=init_to_uniform)
        for name, site in numpyro.handlers.trace(started).get_trace().items():
            if site["type"] == "sample" and not site["is_observed"]:
                fn = site["fn"]
                bijection = dist.biject_to(fn.support)
                is_dirichlet = isinstance(unwrap(fn), dist.Dirichlet)
                free_shape = bijection.inverse_shape(fn.shape())
                plate = next(iter(site["cond_indep_stack"]), None)
                shapes = fn.shape(), free_shape
                sites[name] = _Site(*shapes, bijection, fn.event_dim, is_dirichlet, plate)

    with jax.enable_x64(True):
        jax.eval_shape(trace)
    return sites


def _unconstrained(declaration: Callable[..., Any], starts: Sequence[Arrays]) -> list[Arrays]:
    with jax.enable_x64(True):
        if not any(starts):
            return [{} for _ in starts]
        convert = compiled(lambda values: unconstrain_fn(declaration, (), {}, values), starts[0])
        return [jax.device_get(convert(start)) for start in starts]


def _variances_near(potential: Callable[..., Any], point: Any) -> Any:
    """Guess each coordinate's variance from the curvature at a point that is near a mode.

    Without this, most of a run's gradients go on the warm-up's first hundred sweeps.
    """
    places, nudges = np.tile(np.arange(len(point)), 2), np.repeat([1e-3, -1e-3], len(point))
    slopes = jax.lax.map(
        lambda x: jax.grad(potential)(point.at[x[0]].add(x[1]))[x[0]], (places, nudges)
    )
    curvature = jnp.subtract(*slopes.reshape(2, -1)) / 2e-3
    return 1 / jnp.where(jnp.isfinite(curvature) & (curvature > 1), curvature, 1)


def _kernel(
    slope: Program, values: Program, warmup: int, target_accept: float, near_mode: bool
) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return functions that start a chain and advance it, given both programs' constants."""

    def potential_given(constants: Any) -> Callable[..., Any]:
        @jax.custom_jvp
        def potential(point: Any) -> Any:
            return evaluate(constants, point)[0]

        @potential.defjvp
        def _(points: Any, tangents: Any) -> Any:
            energy, gradient = evaluate(constants, points[0])
            return energy, gradient @ tangents[0]

        return potential

    evaluate = jax.jit(slope)
    start, transition = hmc(potential_fn_gen=potential_given)

    def begin(constants: Any, point: Any, key: Any) -> Any:
        scales = _variances_near(potential_given(constants[0]), point) if near_mode else None
        options = {"target_accept_prob": target_accept, "inverse_mass_matrix": scales}
        state = start(point, warmup, rng_key=key, model_args=constants[:1], **options)
        return jax.tree.map(lambda x: jnp.asarray(x, jnp.result_type(x)), state)  # not weak

    def advance(constants: Any, state: Any, count: Any) -> Any:
        def report(state: Any) -> Any:
            return values(constants[1], state.z), {
                "lp": -state.potential_energy,
                "energy": state.energy,
                "diverging": state.diverging,
                "n_steps": state.num_steps,
                "acceptance_rate": state.accept_prob,
                "step_size": state.adapt_state.step_size,
            }

        def sweep(i: Any, carry: Any) -> Any:
            state = transition(carry[0], model_args=constants[:1])
            return state, jax.tree.map(lambda rows, x: rows.at[i].set(x), carry[1], report(state))

        rows = jax.tree.map(
            lambda x: jnp.zeros((_BATCH, *x.shape), x.dtype), jax.eval_shape(report, state)
        )
        return jax.lax.fori_loop(0, count, sweep, (state, rows))

    return begin, advance


_compiling = threading.Lock()


@functools.lru_cache(8)
def _compiled_kernel(shapes: Any, size: int, *settings: Any) -> tuple[Any, Any]:
    begin, advance = _kernel(*settings)
    # `begin` stores the kernel's settings in a closure, so it is traced before `advance`.
    first = jax.jit(begin).lower(shapes, np.zeros(size), np.zeros(2, np.uint32))
    with ThreadPoolExecutor(1) as helper:
        compiling = helper.submit(first.compile)
        rest = jax.jit(advance).lower(shapes, first.out_info, 0).compile()
        return compiling.result(), rest


@dataclass
class _State:
    kernel: Any  # NumPyro's, after the last of `ahead`
    ahead: list[tuple[Arrays, Arrays]]  # the values and statistics of sweeps that were run early
    current: Any = None
    batch: int = 1


class _NoUTurn:
    """NumPyro's NUTS kernel as a `Sampler`. Unlike ``MCMC.run``, it can be used from threads.

    A call into a compiled model can cost as much as a sweep, so sweeps are run several at a time.
    """

    snapshot_bytes = 0

    def __init__(
        self,
        declaration: Callable[..., Any],
        starts: dict[int, Arrays],
        warmup: int,
        target_accept: float,
    ) -> None:
        with _compiling:  # NumPyro's handlers are a global stack
            self._starts = dict(
                zip(starts, _unconstrained(declaration, [*starts.values()]), strict=True)
            )
            self._shapes = {
                name: site.free_shape for name, site in _latent_sites(declaration).items()
            }
            *cuts, size = np.cumsum([math.prod(shape) for shape in self._shapes.values()]).tolist()

            def named(point: Any) -> dict[str, Any]:  # one vector compiles faster than many
                pieces = zip(self._shapes.items(), jnp.split(point, cuts), strict=True)
                return {name: piece.reshape(shape) for (name, shape), piece in pieces}

            def energy(point: Any) -> Any:
                return potential_energy(declaration, (), {}, named(point))

            def values(point: Any) -> Any:
                return constrain_fn(declaration, (), {}, named(point), return_deterministic=True)

            with jax.enable_x64(True):
                pairs = (separate(f, np.zeros(size)) for f in (jax.value_and_grad(energy), values))
                programs, self._constants = zip(*pairs, strict=True)
                shapes = jax.tree.map(
                    lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type),
                    self._constants,
                )
                settings = warmup, target_accept, any(starts.values())
                self._begin, self._advance = _compiled_kernel(shapes, size, *programs, *settings)

    def _start(self, key: int) -> tuple[np.ndarray, np.ndarray]:
        rng, given = np.random.default_rng(key), self._starts.get(key, {})
        free = [given.get(name, rng.uniform(-1, 1, shape)) for name, shape in self._shapes.items()]
        return np.concatenate(free, axis=None), rng.integers(2**32, size=2, dtype=np.uint32)

    def init(self, key: int, saved: Arrays | None) -> _State:
        with jax.enable_x64(True):
            return _State(self._begin(self._constants, *self._start(key)), [])

    def step(self, state: _State, key: int, sweeps: range) -> _State:
        for _ in sweeps:
            if not state.ahead:
                began = time.monotonic()
                with jax.enable_x64(True):
                    state.kernel, rows = self._advance(self._constants, state.kernel, state.batch)
                values, stats = jax.tree.map(np.array, rows)
                state.ahead = [
                    (row(values, i), row(stats, i)) for i in reversed(range(state.batch))
                ]
                quick = time.monotonic() - began < TURN_SECONDS / 4
                state.batch = min(2 * state.batch, _BATCH) if quick else -(-state.batch // 2)
            state.current = state.ahead.pop()
        return state

    def draw(self, state: _State, snapshot: bool) -> tuple[_State, Draw]:
        values, stats = state.current
        return state, Draw({name: value.copy() for name, value in values.items()}, stats, {})

    def means(self, state: Any) -> Arrays:
        return {}

    def save(self, state: Any) -> Arrays:
        return {}


def nuts(
    model: Declared,
    data: Any,
    schedule: Schedule,
    starts: Sequence[Arrays],
    target_accept: float,
    options: Options,
) -> tuple[list[Chain], str]:
    """Return the chains, and how the run ended."""
    declaration = reparameterise(model.to_numpyro(data))
    by_key = {chain_key(options.seed, number): start for number, start in enumerate(starts)}
    sampler = _NoUTurn(declaration, by_key, schedule.warmup, target_accept)
    return run_chains("NUTS", sampler, schedule, [None] * len(starts), options)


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
    gamma variable and its gradient take a hundred times as long to draw.
    """
    declaration = batched = model.to_numpyro(data)
    if batch_size is not None:
        declaration = reparameterise(declaration)
        batched = reparameterise(model.to_numpyro(data, batch_size=batch_size))
    with _compiling:
        sites, (given,) = _latent_sites(declaration), _unconstrained(declaration, [start])
        batch_sites = sites if batch_size is None else _latent_sites(batched)
    rng = np.random.default_rng(chain_key(options.seed, 0))
    params = {}
    for name, site in sites.items():
        shape = site.shape if site.is_dirichlet else site.free_shape
        params[name] = rng.normal(0, 0.3, shape), np.full(() if site.is_dirichlet else shape, -2.0)
    for name, free in given.items():
        if sites[name].is_dirichlet:
            free = np.log(START_CONCENTRATION * start[name] + 0.5)
        params[name] = free, np.full_like(params[name][1], np.log(START_SCALE))

    def guide(params: Any, wanted: dict[str, _Site]) -> dict[str, Any]:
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

    def loss(params: Any, key: Any) -> Any:
        return TraceMeanField_ELBO().loss(key, {}, batched, lambda: guide(params, batch_sites))

    adam, moments = optax.scale_by_adam(b2=0.99), None

    def update(params: Any, moments: Any, key: Any, step_size: Any) -> Any:
        value, gradient = jax.value_and_grad(loss)(params, key)
        direction, moments = adam.update(gradient, moments)
        return jax.tree.map(lambda p, d: p - step_size * d, params, direction), moments, -value

    def sample(params: Any, key: Any) -> dict[str, Any]:
        values = numpyro.handlers.seed(guide, key)(params, sites)
        trace = numpyro.handlers.trace(numpyro.handlers.substitute(declaration, values)).get_trace()
        values |= {name: s["value"] for name, s in trace.items() if s["type"] == "deterministic"}
        return {name: value for name, value in values.items() if not name.endswith("_free")}

    def new_key() -> np.ndarray:
        return rng.integers(2**32, size=2, dtype=np.uint32)

    def step(step_size: float) -> float:
        nonlocal params, moments
        params, moments, bound = climb(params, moments, new_key(), step_size)
        return float(bound)

    with jax.enable_x64(True):
        with _compiling:
            moments, key = compiled(adam.init, params)(params), np.zeros(2, np.uint32)
            climb, draw = compiled(update, params, moments, key, 0.1), compiled(sample, params, key)
        elbo, ended = ascend(step, max_steps, options.progress)
        trace = stack([jax.device_get(draw(params, new_key())) for _ in range(draws)])
    return Chain(trace, stats={}, means={}, state={"elbo": elbo}), ended
