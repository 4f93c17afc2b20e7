"""Multiply JAX arrays by sparse features, with a gradient that is a second product."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.experimental.sparse import BCSR
from scipy import sparse

# JAX's product takes as long for 2 labels as for 20. SciPy's by columns is up to five times as
# fast for a few, once there are enough cells to pay for calling out to it.
_FEW_LABELS, _MANY_CELLS = 10, 100_000


def _in_scipy(_: Any, result: Any, *buffers: Any) -> None:
    out, *entries, coef = map(np.asarray, (result, *buffers))
    out[...] = sparse.csc_array(tuple(entries), (len(out), len(coef))) @ coef


def _by_columns(matrix: BCSR, transposed: BCSR, coef: Any) -> Any:
    result = jax.ShapeDtypeStruct((matrix.shape[0], coef.shape[1]), coef.dtype)
    entries = transposed.data, transposed.indices, transposed.indptr
    return buffer_callback(_in_scipy, result, vmap_method="sequential")(*entries, coef)


def _times(matrix: BCSR, transposed: BCSR, coef: Any) -> Any:
    if coef.shape[1] > _FEW_LABELS or matrix.nse < _MANY_CELLS:
        return matrix @ coef
    return jax.lax.platform_dependent(
        matrix, transposed, coef, cpu=_by_columns, default=lambda own, _, coef: own @ coef
    )


# JAX's own gradient scatters, which takes many times as long.
_product = jax.custom_vjp(_times)
_product.defvjp(
    lambda matrix, transposed, coef: (_times(matrix, transposed, coef), (matrix, transposed)),
    lambda pair, cotangent: (None, None, _times(pair[1], pair[0], cotangent)),
)


def multiplier(*matrices: Any) -> Callable[[Any], Any]:
    """Return the function that multiplies a JAX array by the product of SciPy CSR matrices."""
    if len(matrices) == 1 and np.prod(matrices[0].shape) <= max(10**5, 2 * matrices[0].nnz):
        return functools.partial(jnp.matmul, matrices[0].toarray())
    pairs = [(matrix, matrix.T.tocsr()) for matrix in reversed(matrices)]

    def multiply(coef: Any) -> Any:
        for pair in pairs:
            parts = ((x.data.astype(coef.dtype), x.indices, x.indptr) for x in pair)
            coef = _product(
                *(BCSR(one, shape=x.shape) for one, x in zip(parts, pair, strict=True)), coef
            )
        return coef

    return multiply
