"""The E-step of PLSA and of variational LDA, for all the non-zero counts at once."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from latentzoo.kernels import gpu
from latentzoo.kernels.topics.shares import FLOOR, ONCE, Cells, Rule, Shares, Update

_GROUP = 16
LEAST_CELLS = 200_000  # below this, moving the tables costs more than the CPU's whole step


def _tree(offsets: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
    """Plan sums over each item's members, a group at a time. An index past the end adds nothing.

    The first (group, member) array indexes the terms, and each other one the sums before it.
    """
    levels: list[np.ndarray] = []
    while not levels or len(members) >= len(offsets):
        groups = np.maximum(1, -(-np.diff(offsets) // _GROUP))
        ends = np.append(0, np.cumsum(groups))
        shifts = np.repeat(ends[:-1] * _GROUP - offsets[:-1], np.diff(offsets))
        level = np.full(ends[-1] * _GROUP, len(members), np.int32)
        level[np.arange(len(members)) + shifts] = members
        levels.append(level.reshape(-1, _GROUP))
        offsets, members = ends, np.arange(ends[-1])
    return levels


class _Matrix(NamedTuple):
    counts: Any
    docs: Any
    words: Any
    by_doc: list[Any]
    by_word: list[Any]


def _sums(tree: list[Array], ratios: Array, items: Array, table: Array, height: int) -> Array:
    """Return ``ratios[:, None] * table[items]``, summed as `tree` plans."""

    def take(values: Array, index: Array) -> Array:
        return values.at[index].get(mode="fill", fill_value=0)

    sums = (take(ratios, tree[0])[..., None] * table[take(items, tree[0])]).sum(axis=1)
    for level in tree[1:]:
        sums = take(sums, level).sum(axis=1)
    return jnp.pad(sums, [(0, height - len(sums)), (0, 0)])


@functools.partial(jax.jit, static_argnums=(0, 1))
def _pass(
    rule: Rule, by_word: bool, cells: _Matrix, left: Array, right: Array, numbers: Array
) -> Any:
    prior, (number, rounds, tolerance, _) = numbers[:-4], numbers[-4:]

    def totals(weights: Array) -> Array:
        return jnp.maximum((weights[cells.docs] * right[cells.words]).sum(axis=1), FLOOR**2)

    def update(carry: Any) -> Any:
        done, moving, before, weights = carry
        weights = jnp.where(moving, rule(before + prior, number), weights)
        ratios = cells.counts / totals(weights)
        own = weights * _sums(cells.by_doc, ratios, cells.words, right, len(left))
        return done + 1, abs(own - before).sum(axis=1, keepdims=True) > tolerance, own, weights

    is_real = (jnp.arange(len(left)) < len(cells.by_doc[-1]))[:, None]
    start = 0, is_real, left, jnp.zeros_like(left)
    _, _, own, weights = lax.while_loop(lambda c: (c[0] < rounds) & c[1].any(), update, start)
    sums, each = None, totals(weights)
    if by_word:
        sums = right * _sums(cells.by_word, cells.counts / each, cells.docs, weights, len(right))
    return own, sums, weights, (cells.counts * jnp.log(each)).sum()


class ResidentCells:
    """A matrix of counts on the device. It is made and used as `Cells` is."""

    def __init__(self, matrix: Any) -> None:
        self.shape, self.num_tokens = matrix.shape, int(matrix.data.sum())
        docs = np.repeat(np.arange(self.shape[0], dtype=np.int32), np.diff(matrix.indptr))
        by_word = np.append(0, np.cumsum(np.bincount(matrix.indices, minlength=self.shape[1])))
        trees = (
            _tree(matrix.indptr, np.arange(matrix.nnz)),
            _tree(by_word, np.argsort(matrix.indices, kind="stable")),
        )
        arrays = matrix.data.astype(np.int32), docs, matrix.indices.astype(np.int32)
        self._matrix = jax.device_put(_Matrix(*arrays, *trees))

    def share(
        self, left: np.ndarray, right: np.ndarray, update: Update = ONCE, *, by_word: bool = True
    ) -> Shares:
        """See `Cells.share`."""
        numbers = update.packed(left.shape[1], self.shape[0])
        with jax.enable_x64(True):
            results = _pass(update.rule, by_word, self._matrix, left, right, numbers)
            by_doc, sums, weights, log_total = jax.device_get(results)
        return Shares(by_doc, sums, weights, float(log_total))


def cells_for(matrix: Any) -> Cells | ResidentCells:
    """Lay a matrix out for many steps: on a GPU, if there is one and the matrix is large."""
    return (ResidentCells if matrix.nnz >= LEAST_CELLS and gpu.is_present() else Cells)(matrix)
