"""The message passes as traceable functions, for use inside other JAX programs.

They call out to `passes`, which suits any size, precision and device, at about 200 microseconds a
call. That would be most of a small problem's gradient, so there the plain pass is traced in place.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental.buffer_callback import buffer_callback

from latentzoo.kernels.callbacks import numpy_callback
from latentzoo.kernels.hmm import blocks
from latentzoo.kernels.hmm.arithmetic import PLAIN, finite
from latentzoo.kernels.hmm.blocks import Packed, Weights
from latentzoo.kernels.hmm.messages import Links
from latentzoo.kernels.hmm.passes import Impossible, Steps
from latentzoo.kernels.hmm.tables import LARGEST_LOG, LEAST_WEIGHT
from latentzoo.kernels.xla import is_safe_to_embed


def _as_numpy(links: Links, table: Any) -> tuple[Weights, Callable[[slice], np.ndarray]]:
    logs = np.asarray(table, float)
    return Weights.of(links), lambda span: logs[:, span]


def value_and_counts(steps: Steps, links: Links, table: Any) -> tuple[Any, Links, np.ndarray]:
    """Return `log_likelihood` and its gradients, the expected counts, for concrete arrays."""
    try:
        total, weights, counts = steps.on_cpu.expected_counts(*_as_numpy(links, table))
    except Impossible:
        return -np.inf, jax.tree.map(np.zeros_like, links), np.zeros(table.shape)
    return total, counts, weights


def draw_states(steps: Steps, links: Links, table: Any, seed: Any) -> np.ndarray:
    """Return `sample_states` for concrete arrays."""
    return steps.on_cpu.path(*_as_numpy(links, table), key=int(np.asarray(seed)))[1]


class _Callback:
    """Equal for equal sequences, so that programs that call out can share a compilation."""

    def __init__(
        self, function: Callable[..., Any], steps: Steps, shapes: Any, in_place: bool
    ) -> None:
        self._function, self._steps, self._shapes, self._in_place = (
            function,
            steps,
            shapes,
            in_place,
        )
        self._key = function, steps.offsets.tobytes(), steps.num_states, in_place

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Callback) and (self._key, self._shapes) == (
            other._key,
            other._shapes,
        )

    def __call__(self, *args: Any) -> Any:
        values = self._function(self._steps, *jax.tree.map(np.asarray, args[2 * self._in_place :]))
        if not self._in_place:
            return jax.tree.map(lambda value, x: np.asarray(value, x.dtype), values, self._shapes)
        for output, value in zip(*map(jax.tree.leaves, (args[1], values)), strict=True):
            np.asarray(output)[...] = value
        return None


def _call_out(function: Callable[..., Any], steps: Steps, like: Any, *args: Any) -> Any:
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), like)
    in_place, by_copy = (_Callback(function, steps, shapes, way) for way in (True, False))
    # Copying doubles the cost of a call, but only a CPU's buffers can be read directly.
    return lax.platform_dependent(
        *args,
        cpu=buffer_callback(in_place, shapes, vmap_method="sequential"),
        default=functools.partial(numpy_callback, by_copy, shapes),
    )


def _called_out(steps: Steps, links: Links, table: Array) -> Any:
    like = jax.ShapeDtypeStruct((), table.dtype), links, table
    return _call_out(value_and_counts, steps, like, links, table)


def _plain_pass(steps: Steps, links: Links, table: Array) -> Any:
    """Return whether plain arithmetic is exact, and `value_and_counts` if it is."""
    size, moves = steps.num_states, links.transition
    constant = moves is not None and moves.ndim == 2
    with jax.enable_x64(True):
        rows = [links.initial, links.final, np.zeros((2, size)), *[moves] * constant]
        logs = jnp.vstack(rows, dtype=np.float64)
        stepwise = None if constant or moves is None else moves.astype(np.float64)
        shift = finite(table.max(axis=0).astype(np.float64))
        control = np.array([steps.count, 0, 0], np.uint64)
        packed = Packed(logs, stepwise, jnp.exp(table - shift), steps.edges[None], control)
        small, totals, weights = blocks.traced(PLAIN, "counts", True, packed, None)
        largest = jnp.maximum(logs.max(), 0 if stepwise is None else stepwise.max())
        counts = small[1 + size :]
        moves = None if moves is None else counts[size:-size].reshape(moves.shape)
        results = (
            (jnp.log(totals) + shift).sum(),
            Links(counts[:size], moves, counts[-size:]),
            weights,
        )
        exact = (small[0] > LEAST_WEIGHT) & (largest < LARGEST_LOG)
        return exact, jax.tree.map(lambda part: part.astype(table.dtype), results)


def _in_place(steps: Steps, links: Links, table: Array) -> Any:
    exact, plain = _plain_pass(steps, links, table)
    # Passing `plain` through the cond would make XLA copy it at every step of its loop.
    unused = jax.tree.map(jnp.zeros_like, plain)
    other = lax.cond(exact, lambda: unused, lambda: _called_out(steps, links, table))
    return jax.tree.map(functools.partial(jnp.where, exact), plain, other)


def _with_counts(steps: Steps, links: Links, table: Array) -> Any:
    anywhere = on_cpu = functools.partial(_called_out, steps)
    if is_safe_to_embed(max(part.size for part in jax.tree.leaves((links, table)))):
        on_cpu = jax.custom_batching.sequential_vmap(functools.partial(_in_place, steps))
    total, *counts = lax.platform_dependent(links, table, cpu=on_cpu, default=anywhere)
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
    return _call_out(draw_states, steps, like, *arguments, seed)
