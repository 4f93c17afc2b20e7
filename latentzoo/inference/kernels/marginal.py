"""The message passes as traceable functions, for use inside other JAX programs.

They call out to `passes`. So they run in float64 whatever the caller's precision, are compiled once
for all models, and keep their speed whatever program surrounds them.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.experimental.buffer_callback import buffer_callback

from latentzoo.inference.kernels.messages import Links
from latentzoo.inference.kernels.passes import Impossible, Steps


def _as_numpy(links: Links, table: Any) -> tuple[Links, Callable[[slice], np.ndarray]]:
    logs = np.asarray(table, float)
    wide = (None if part is None else np.asarray(part, float) for part in links)
    return Links(*wide), lambda span: logs[:, span]


def value_and_counts(steps: Steps, links: Links, table: Any) -> tuple[Any, Links, np.ndarray]:
    """Return `log_likelihood` and its gradients, the expected counts, for concrete arrays."""
    links, rows = _as_numpy(links, table)
    try:
        total, weights, counts = steps.expected_counts(links, rows)
    except Impossible:
        return -np.inf, jax.tree.map(np.zeros_like, links), np.zeros(table.shape)
    return total, counts, weights


def draw_states(steps: Steps, links: Links, table: Any, seed: Any) -> np.ndarray:
    """Return `sample_states` for concrete arrays."""
    return steps.path(*_as_numpy(links, table), key=int(np.asarray(seed)))[1]


def _call_out(function: Callable[..., Any], like: Any, *args: Any) -> Any:
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), like)

    def in_place(_: Any, outputs: Any, *args: Any) -> None:
        values = function(*jax.tree.map(np.asarray, args))
        for output, value in zip(*map(jax.tree.leaves, (outputs, values)), strict=True):
            np.asarray(output)[...] = value

    def by_copy(*args: Any) -> Any:
        return jax.tree.map(lambda value, x: np.asarray(value, x.dtype), function(*args), shapes)

    # Copying costs 200 microseconds a call, but only a CPU's buffers can be read directly.
    return lax.platform_dependent(
        *args,
        cpu=buffer_callback(in_place, shapes, vmap_method="sequential"),
        default=functools.partial(jax.pure_callback, by_copy, shapes, vmap_method="sequential"),
    )


def _with_counts(steps: Steps, links: Links, table: Array) -> Any:
    like = jax.ShapeDtypeStruct((), table.dtype), links, table
    total, *counts = _call_out(functools.partial(value_and_counts, steps), like, links, table)
    return total, counts


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def log_likelihood(steps: Steps, links: Links, table: Array) -> Array:
    """Return the log of the summed weight of all paths, given a (state, step) table.

    The gradient comes from one backward pass, and is zero at a log weight of ``-inf``.
    """
    return _with_counts(steps, links, table)[0]


log_likelihood.defvjp(
    _with_counts, lambda _, counts, cotangent: tuple(jax.tree.map(cotangent.__mul__, counts))
)


def sample_states(steps: Steps, links: Links, table: Array, seed: Array) -> Array:
    """Draw a path in proportion to its weight, from the stream that an integer `seed` names."""
    like = jax.ShapeDtypeStruct((steps.count,), np.int32)
    arguments = lax.stop_gradient((links, table))
    return _call_out(functools.partial(draw_states, steps), like, *arguments, seed)
