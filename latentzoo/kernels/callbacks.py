"""Call NumPy code from a JAX program on any device.

``jax.pure_callback`` first puts its arguments on a device of JAX's CPU platform, and with
``JAX_PLATFORMS=cuda`` there is none. The call beneath it passes NumPy arrays, and needs none.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import mlir

_call = Primitive("latentzoo_numpy_callback")
_call.multiple_results = True


@_call.def_impl
def _outside_jit(*leaves: Any, **params: Any) -> Any:
    with jax.disable_jit(False):
        return jax.jit(functools.partial(_call.bind, **params))(*leaves)


@_call.def_abstract_eval
def _result_types(*_: Any, results: Any, **__: Any) -> Any:
    return [jax.core.ShapedArray(result.shape, result.dtype) for result in results]


def _lower(context: Any, *operands: Any, function: Any, arguments: Any, results: Any) -> Any:
    def on_leaves(*leaves: Any) -> tuple[Any, ...]:
        return tuple(jax.tree.leaves(function(*jax.tree.unflatten(arguments, leaves))))

    types = context.avals_in, context.avals_out
    return mlir.emit_python_callback(
        context, on_leaves, None, operands, *types, has_side_effect=False, returns_token=False
    )[0]


mlir.register_lowering(_call, _lower, cacheable=False)


def numpy_callback(function: Callable[..., Any], shapes: Any, *args: Any) -> Any:
    """Return ``function(*args)``, which must be pure and give NumPy arrays of these `shapes`.

    Under ``vmap`` it is called once for each member of the batch. It has no gradient.
    """
    results, structure = jax.tree.flatten(shapes)
    leaves, arguments = jax.tree.flatten(args)
    call = functools.partial(
        _call.bind, function=function, arguments=arguments, results=tuple(results)
    )
    return jax.tree.unflatten(structure, jax.custom_batching.sequential_vmap(call)(*leaves))
