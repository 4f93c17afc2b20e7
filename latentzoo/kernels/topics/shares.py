"""Share each non-zero count among the topics: the E-step of PLSA and of variational LDA.

The count of word w in document d goes to topic k in proportion to ``left[d, k] right[w, k]``. A
`Rule` makes a document's weights from its counts, so that it can settle before the words are
counted. Tables have a row for each document or word, and are padded with columns of zeros.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy import sparse

from latentzoo.kernels.xla import (
    Compiled,
    get,
    get_run,
    pad,
    padded_size,
    put,
    scratch,
    to_device,
    whole,
)

U32 = np.uint32
_LANES, _BLOCK = 4, 16
FLOOR = 1e-100  # of a weight, so that the product of two is never zero

Rule = Callable[[Array, Array], Array]
"""Turns counts, their prior included, into weights, given one more number."""


def plain(counts: Array, _: Array) -> Array:
    """Take the counts as they are. Words can be counted only after one round, with no prior."""
    return counts


def power(counts: Array, exponent: Array) -> Array:
    """Raise the counts to a power."""
    return jnp.exp(exponent * jnp.log(counts))


def geometric(counts: Array, _: Array) -> Array:
    """Return ``exp(digamma(counts))`` to 7 digits, in a tenth of the time of XLA's own."""
    z, pair = counts + 3.5, counts * (counts + 3)
    inverse = 1 / (z * z)
    series = inverse * (1 / 24 - inverse * (7 / 960 - inverse * (31 / 8064)))
    steps = (2 * counts + 3) * (2 * pair + 2) / (pair * (pair + 2))  # 1/x + ... + 1/(x + 3)
    return jnp.where(counts > 0, z * jnp.exp(series - steps) + FLOOR, 0)


def table(values: np.ndarray) -> np.ndarray:
    """Pad an (item, topic) array, to one of a few shapes so that compilations are shared."""
    rows, columns = values.shape
    padded = scratch(_height(rows), -(-columns // _LANES) * _LANES)
    padded[:rows, :columns], padded[rows:], padded[:, columns:] = values, 0, 0
    return padded


def _height(rows: int) -> int:
    return max(256, padded_size(rows << 10) >> 10)


def _total(values: Array) -> Array:
    first, *rest = jnp.split(values, len(values) // _LANES)
    return sum(rest, first).sum()


def _by_document(rule: Rule, cells: Any, left: Array, right: Array, numbers: Array) -> Any:
    counts, words, offsets = cells
    prior, (number, rounds, tolerance, num_docs) = numbers[:-4], numbers[-4:]

    def document(doc: Array, carry: Any) -> Any:
        all_counts, all_weights, totals, rows = carry
        begin, end = get(offsets, doc), get(offsets, doc + 1)

        def update(carry: Any) -> Any:
            done, _, before, _, totals, rows = carry
            weights = rule(before + prior, number)

            # XLA gives a short row scalar code, but a block of rows a vectorised product.
            def block(index: Array, carry: Any) -> Any:
                own, totals, rows = carry
                first = begin + index * _BLOCK
                size = jnp.minimum(end - first, _BLOCK)
                rows = lax.fori_loop(
                    U32(0), size, lambda i, x: put(x, i, get(right, get(words, first + i))), rows
                )
                sums = jnp.maximum(rows @ weights, FLOOR**2)
                ratios = get_run(counts, first, _BLOCK) / sums
                own += jnp.where(np.arange(_BLOCK, dtype=U32) < size, ratios, 0) @ rows
                return own, lax.dynamic_update_slice_in_dim(totals, sums, first, 0), rows

            start = jnp.zeros_like(prior), totals, rows
            own, totals, rows = lax.fori_loop(
                U32(0), (end - begin + _BLOCK - 1) // _BLOCK, block, start
            )
            return (
                done + 1,
                _total(abs(own * weights - before)),
                own * weights,
                weights,
                totals,
                rows,
            )

        start = jnp.zeros(()), jnp.full((), jnp.inf), get(left, doc), prior, totals, rows
        _, _, own, weights, totals, rows = lax.while_loop(
            lambda c: (c[0] < rounds) & (c[1] > tolerance), update, start
        )
        all_weights = None if rule is plain else put(all_weights, doc, weights)
        return put(all_counts, doc, own), all_weights, totals, rows

    weights = None if rule is plain else jnp.zeros_like(left)
    start = jnp.zeros_like(left), weights, jnp.ones_like(counts), jnp.ones((_BLOCK, len(prior)))
    return lax.fori_loop(U32(0), num_docs.astype(U32), document, start)[:3]


def _pass(rule: Rule, cells: Any, *rest: Array) -> Any:
    by_doc, weights, totals = whole(functools.partial(_by_document, rule))(cells, *rest)
    return by_doc, weights, cells[0] / totals, (cells[0] * jnp.log(totals)).sum()


compiled_pass = Compiled(_pass, static_argnums=(0,))


class Update(NamedTuple):
    """How a pass treats each document.

    Its weights are ``rule(counts + prior, number)``. Its counts are updated `rounds` times, or
    until they move by no more than `tolerance` in all.
    """

    rule: Rule = plain
    number: float = 1.0
    prior: Any = ()
    rounds: int = 1
    tolerance: float = 0.0

    def packed(self, width: int, num_docs: int) -> np.ndarray:
        """Return the padded prior, the other numbers and `num_docs`, as one argument."""
        numbers = np.zeros(width + 4)
        numbers[: len(self.prior)] = self.prior
        numbers[-4:] = self.number, self.rounds, self.tolerance, num_docs
        return numbers


ONCE = Update()


class Shares(NamedTuple):
    """The expected counts."""

    by_doc: np.ndarray
    by_word: Any  # None unless asked for
    left: np.ndarray  # the documents' weights that gave them
    log_total: float  # the sum over the tokens of the log of their summed weights


class Cells:
    """A SciPy CSR matrix of counts, documents by words, laid out for the kernel."""

    def __init__(self, matrix: Any) -> None:
        self.shape, self.num_tokens = matrix.shape, int(matrix.data.sum())
        counts, words = (np.pad(x, (0, _BLOCK)) for x in (matrix.data, matrix.indices))
        self._arrays = to_device((pad(counts, np.float64), pad(words), pad(matrix.indptr)))
        self._pattern = matrix.indices, matrix.indptr

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_arrays": jax.device_get(self._arrays)}

    def share(
        self, left: np.ndarray, right: np.ndarray, update: Update = ONCE, *, by_word: bool = True
    ) -> Shares:
        """Share out the counts, given a `table` of documents' counts and one of words' weights."""
        rule, numbers = update.rule, update.packed(left.shape[1], self.shape[0])
        by_doc, used, ratios, log_total = compiled_pass(rule, self._arrays, left, right, numbers)
        used, sums = left if used is None else np.asarray(used), None
        if by_word:  # SciPy adds to scattered rows in half the time that XLA does
            entries = np.asarray(ratios)[: len(self._pattern[0])], *self._pattern
            sums = sparse.csc_array(entries, (len(right), self.shape[0])) @ used[: self.shape[0]]
            sums = np.multiply(sums, right, out=scratch(*right.shape))
        return Shares(np.asarray(by_doc), sums, used, float(log_total))


_weights = Compiled(lambda rule, x, number, scale: rule(x, number) * scale, static_argnums=(0,))


def weights(rule: Rule, counts: np.ndarray, number: float = 1.0, scale: Any = 1.0) -> np.ndarray:
    """Apply a rule to a whole table, and multiply each column by its `scale`."""
    return np.asarray(_weights(rule, counts, float(number), scale))
