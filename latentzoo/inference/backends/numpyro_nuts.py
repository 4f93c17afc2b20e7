"""NUTS on a model's NumPyro declaration, in 64-bit mode."""

import functools
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc import hmc
from numpyro.infer.util import constrain_fn, potential_energy

from latentzoo.inference.backends.log_gamma import reparameterise
from latentzoo.inference.backends.numpyro_sites import latent_sites, tracing, unconstrained
from latentzoo.inference.backends.programs import Program, separate
from latentzoo.inference.protocols import Arrays, Declared, Draw
from latentzoo.inference.runtime.chains import (
    Chain,
    Options,
    Schedule,
    chain_key,
    prefixed,
    row,
    run_chains,
    stack,
    unprefixed,
)
from latentzoo.inference.runtime.executors import TURN_SECONDS
from latentzoo.kernels.isolation import call_isolated

_BATCH = 32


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


@functools.lru_cache(8)
def _compiled_kernel(shapes: Any, size: int, *settings: Any) -> tuple[Any, Any]:
    begin, advance = _kernel(*settings)
    # `begin` stores the kernel's settings in a closure, so it is traced before `advance`.
    first = jax.jit(begin).lower(shapes, np.zeros(size), np.zeros(2, np.uint32))
    with ThreadPoolExecutor(1) as helper:
        compiling = helper.submit(call_isolated, first.compile)
        rest = jax.jit(advance).lower(shapes, first.out_info, 0).compile()
        return compiling.result(), rest


@dataclass
class _State:
    kernel: Any  # NumPyro's, in NumPy arrays, after the last of `ahead`
    ahead: list[tuple[Arrays, Arrays]]  # the values and statistics of sweeps that were run early
    current: Any = None
    batch: int = 1


class _Compiled:
    """A declaration's kernel, ready to run."""

    def __init__(
        self,
        declaration: Callable[..., Any],
        starts: dict[int, Arrays],
        warmup: int,
        target_accept: float,
    ) -> None:
        self._starts = dict(
            zip(starts, unconstrained(declaration, [*starts.values()]), strict=True)
        )
        self._shapes = {name: site.free_shape for name, site in latent_sites(declaration).items()}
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
            programs, self.constants = zip(*pairs, strict=True)
            shapes = jax.tree.map(
                lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type),
                self.constants,
            )
            settings = warmup, target_accept, any(starts.values())
            self.begin, self.advance = _compiled_kernel(shapes, size, *programs, *settings)

    def start(self, key: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a chain's first point and random key."""
        rng, given = np.random.default_rng(key), self._starts.get(key, {})
        free = [given.get(name, rng.uniform(-1, 1, shape)) for name, shape in self._shapes.items()]
        return np.concatenate(free, axis=None), rng.integers(2**32, size=2, dtype=np.uint32)


class _NoUTurn:
    """NumPyro's NUTS kernel as a `Sampler`. Unlike ``MCMC.run``, it can be used from threads.

    A call into a compiled model can cost as much as a sweep, so sweeps are run several at a time.
    """

    snapshot_bytes = 0

    def __init__(self, model: Declared, data: Any, *settings: Any) -> None:
        self._problem: Any = model, data, *settings
        self._ready: _Compiled | None = None

    def __reduce__(self) -> Any:
        return _NoUTurn, self._problem  # another process compiles for itself

    @property
    def _compiled(self) -> _Compiled:
        if self._ready is None:
            model, data, *settings = self._problem
            declaration = reparameterise(model.to_numpyro(data))
            with tracing:
                self._ready = self._ready or _Compiled(declaration, *settings)
        return self._ready

    def init(self, key: int, saved: Arrays | None) -> _State:
        compiled = self._compiled
        if saved is None:
            with jax.enable_x64(True):
                kernel = compiled.begin(compiled.constants, *compiled.start(key))
            return _State(jax.device_get(kernel), [])
        shape = compiled.begin.out_tree
        leaves = [saved[f"kernel.{n}"] for n in range(shape.num_leaves)]
        values, stats = unprefixed("values", saved), unprefixed("stats", saved)
        *ahead, current = ((row(values, i), row(stats, i)) for i in range(len(stats["lp"])))
        return _State(jax.tree.unflatten(shape, leaves), ahead, current)

    def step(self, state: _State, key: int, sweeps: range) -> _State:
        for _ in sweeps:
            if not state.ahead:
                compiled, began = self._compiled, time.monotonic()
                with jax.enable_x64(True):
                    results = compiled.advance(compiled.constants, state.kernel, state.batch)
                state.kernel, (values, stats) = jax.tree.map(np.array, results)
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

    def save(self, state: _State) -> Arrays:
        leaves = {str(n): leaf for n, leaf in enumerate(jax.tree.leaves(state.kernel))}
        values, stats = map(stack, zip(*state.ahead, state.current, strict=True))
        return prefixed("kernel", leaves) | prefixed("values", values) | prefixed("stats", stats)


def nuts(
    model: Declared,
    data: Any,
    schedule: Schedule,
    starts: Sequence[Arrays],
    target_accept: float,
    options: Options,
) -> tuple[list[Chain], str]:
    """Return the chains, and how the run ended."""
    by_key = {chain_key(options.seed, number): start for number, start in enumerate(starts)}
    sampler = _NoUTurn(model, data, by_key, schedule.warmup, target_accept)
    return run_chains("NUTS", sampler, schedule, len(starts), options)
