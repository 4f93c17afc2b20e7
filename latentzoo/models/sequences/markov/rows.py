"""A chain's probabilities, held sparsely, and where they lead in the long run."""

import functools
from bisect import bisect_right
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from latentzoo.models.sequences.markov.contexts import Contexts
from latentzoo.models.sequences.shared import graphs

_MOST_DENSE = 2000


class Rows(NamedTuple):
    """The next state's distribution in each context: `listed`, plus `even` for every state.

    A last row stands for all the contexts that have no number.
    """

    listed: Any  # sparse (context, state)
    even: np.ndarray  # (context,)

    @classmethod
    def from_counts(cls, counts: Any, extra: float) -> "Rows":
        """Normalise counts after adding `extra` to each. A row with nothing in it is uniform."""
        totals = counts.sum(axis=1) + extra * counts.shape[1]
        scale = 1 / np.maximum(totals, 1e-300)
        even = np.where(totals > 0, extra * scale, 1 / counts.shape[1])
        return cls(sparse.csr_array(sparse.diags_array(scale) @ counts), even)

    @classmethod
    def from_table(cls, table: np.ndarray) -> "Rows":
        """Take a row of probabilities for every possible context."""
        listed = sparse.csr_array(np.vstack([table, np.zeros(table.shape[1])]))
        return cls(listed, np.append(np.zeros(len(table)), 1 / table.shape[1]))

    def table(self, contexts: Any = slice(-1)) -> np.ndarray:
        """Return some rows in full."""
        return self.listed[contexts].toarray() + self.even[contexts, None]

    def at(self, contexts: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the probability of each move."""
        return cells(self.listed, contexts, targets) + self.even[contexts]

    def mix(self, weights: np.ndarray) -> np.ndarray:
        """Return the next state's distribution, given weights on all the numbered contexts."""
        weights = np.insert(weights, weights.shape[-1], 0, axis=-1)
        return weights @ self.listed + weights @ self.even[:, None]

    def walk(self, contexts: Contexts, start: tuple[int, ...], lengths: list[int], rng: Any) -> Any:
        """Draw sequences that follow on from a history. Returns their states, end to end."""
        size, listed = self.listed.shape[1], self.listed

        @functools.lru_cache(2**18)
        def row(history: tuple[int, ...]) -> tuple[list[float], list[int]]:
            number = contexts.find(np.array([history], int))[0]
            span = slice(*listed.indptr[number : number + 2])
            sums = np.cumsum([*listed.data[span], self.even[number] * size])
            return (sums / sums[-1]).tolist(), listed.indices[span].tolist()

        states = []
        for length in lengths:
            history = start
            for chance, anywhere in zip(
                rng.random(length).tolist(), rng.integers(size, size=length).tolist(), strict=True
            ):
                sums, targets = row(history)
                place = bisect_right(sums, chance)
                states.append(targets[place] if place < len(targets) else anywhere)
                history = (*history, states[-1] + 1)[1:]
        return np.array(states)


def cells(matrix: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return some entries of a sparse matrix."""
    return np.ravel(matrix[rows, columns]) if len(rows) else np.zeros(0)


def between_contexts(rows: Rows, successors: np.ndarray | None) -> Any:
    """Return the chain over contexts as a sparse matrix, given each (context, state)'s successor.

    At order 1 those are not needed, and `even` passes through the last row, to keep this sparse.
    """
    if successors is None:
        size = rows.listed.shape[1]
        even = np.append(rows.even[:-1] * size, 0)[:, None]
        listed = sparse.vstack([rows.listed[:-1], np.full((1, size), 1 / size)])
        return sparse.hstack([sparse.csr_array((size + 2, 1)), listed, even], format="csr")
    sources = np.repeat(np.arange(len(successors)), successors.shape[1])
    return sparse.csr_array(
        (rows.table().ravel(), (sources, successors.ravel())), (len(successors),) * 2
    )


def stationary(matrix: Any) -> np.ndarray:
    """Return the stationary distribution of an irreducible sparse chain."""
    from scipy.sparse import linalg  # slow to import

    size = matrix.shape[0]
    if size <= _MOST_DENSE:
        return np.maximum(graphs.stationary(np, matrix.toarray(), size), 0)
    # Iteration suits chains that mix fast, as words do; factorising suits those that do not.
    system = linalg.LinearOperator((size, size), lambda x: x - x @ matrix + x.mean(), dtype=float)
    weights, failed = linalg.gmres(system, np.full(size, 1 / size), rtol=1e-12, maxiter=20)
    if failed:
        rest = (sparse.eye_array(size) - matrix.T).tocsc()[1:]
        weights = np.append(1, linalg.spsolve(rest[:, 1:], -rest[:, [0]].toarray()))
    return np.maximum(weights, 0) / weights.sum()
