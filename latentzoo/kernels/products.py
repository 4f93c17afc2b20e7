"""Long products as a mantissa and an exponent, which is far cheaper than adding logarithms."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

ONE = np.float64(1), np.int64(0)


def multiply(product: tuple[Array, Array], factor: Array) -> tuple[Array, Array]:
    """Multiply a product by a positive factor."""
    bits = lax.bitcast_convert_type(product[0] * factor, np.int64)
    mantissa = lax.bitcast_convert_type(bits & (1 << 52) - 1 | 1023 << 52, np.float64)
    return mantissa, product[1] + (bits >> 52) - 1023


def log_of(product: tuple[Array, Array]) -> Array:
    """Return a product's logarithm."""
    return jnp.log(product[0]) + product[1] * np.log(2)
