"""Separate a traced function from the arrays that it closes over, so that it compiles only once.

A declaration holds its data, so each fit is a new function to JAX. Two `Program`s are equal if they
do the same operations, and so serve as one static argument whatever the data.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.extend import core

from latentzoo.kernels.forks import refuse_after_fork

# Rules for differentiating and batching, which are closures. A program is only ever evaluated.
_RULES = {"jvp_jaxpr_fun", "fwd_jaxpr_thunk", "bwd", "out_trees", "rule"}


def _describe(value: Any) -> Any:
    """Return a hashable value that holds all that affects a result."""
    if isinstance(value, core.Jaxpr | core.ClosedJaxpr):
        return _structure(getattr(value, "jaxpr", value)), _describe(getattr(value, "consts", ()))
    if isinstance(value, tuple | list):
        return tuple(map(_describe, value))
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        return value.dtype, _describe(jax.random.key_data(value))
    if isinstance(value, np.ndarray | jax.Array):
        return value.shape, value.dtype, np.asarray(value).tobytes()
    return value


def _structure(jaxpr: Any) -> Any:
    numbers: dict[Any, int] = {}

    def name(atoms: Any) -> Any:
        return tuple(
            (
                atom.aval,
                _describe(atom.val if isinstance(atom.val, jax.Array) else np.asarray(atom.val)),
            )
            if isinstance(atom, core.Literal)
            else (atom.aval, numbers.setdefault(atom, len(numbers)))
            for atom in atoms
        )

    inputs = name([*jaxpr.constvars, *jaxpr.invars])
    steps = tuple(
        (
            step.primitive,
            name([*step.invars, *step.outvars]),
            tuple((key, _describe(x)) for key, x in step.params.items() if key not in _RULES),
        )
        for step in jaxpr.eqns
    )
    return inputs, steps, name(jaxpr.outvars)


class Program:
    """``program(constants, *args)`` does what the traced function did."""

    def __init__(self, jaxpr: Any, results: Any) -> None:
        self._jaxpr, self._results = jaxpr, results
        self._key = _structure(jaxpr), results
        self._hash = hash(self._key)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self._key == other._key

    def __call__(self, constants: Any, *args: Any) -> Any:
        flat = jax.core.eval_jaxpr(self._jaxpr, constants, *jax.tree.leaves(args))
        return jax.tree.unflatten(self._results, flat)


def separate(function: Callable[..., Any], *args: Any) -> tuple[Program, tuple[Any, ...]]:
    """Trace a function at arguments of these shapes. Returns its program and its constants."""
    refuse_after_fork()
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
    return Program(closed.jaxpr, jax.tree.structure(shapes)), jax.device_put(tuple(closed.consts))


@functools.lru_cache(8)
def _jitted(program: Program) -> Callable[..., Any]:
    return jax.jit(program.__call__)


def compiled(function: Callable[..., Any], *args: Any) -> Callable[..., Any]:
    """Return `function` for arguments like these, compiled once for all equal programs."""
    program, constants = separate(function, *args)
    return functools.partial(_jitted(program), constants)
