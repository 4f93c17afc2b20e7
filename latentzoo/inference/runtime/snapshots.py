"""Keep evenly spaced snapshots of a chain's latent state, within a memory budget.

A chain holds 64 MiB of small snapshots, or 16 MiB of large ones but at least 16, or 4 if each is
over 16 MiB. When it is full it drops every other one, so what it holds does not depend on how long
it meant to run.
"""

import numpy as np

from latentzoo.inference.protocols import Arrays


def _capacity(snapshot_bytes: int) -> int:
    budget = 2**26 if snapshot_bytes <= 2**16 else 2**24
    least = 16 if snapshot_bytes <= 2**24 else 4
    return max(least, budget // max(1, snapshot_bytes) // 2 * 2)


def held_bytes(draws: int, snapshot_bytes: int) -> int:
    """Return the most memory that a chain of this many draws gives to snapshots."""
    return min(draws, _capacity(snapshot_bytes)) * snapshot_bytes


def _stride(draw: int, snapshot_bytes: int) -> int:
    return 1 << (draw // _capacity(snapshot_bytes)).bit_length()


def is_wanted(draw: int, snapshot_bytes: int) -> bool:
    """Tell whether to take a snapshot at this draw.

    >>> [draw for draw in range(14, 22) if is_wanted(draw, 10**7)]
    [14, 15, 16, 18, 20]
    """
    return draw % _stride(draw, snapshot_bytes) == 0


class Snapshots:
    """One chain's snapshots, in arrays that are allocated once and thinned in place."""

    def __init__(self, snapshot_bytes: int) -> None:
        self.draws: list[int] = []
        self._bytes = snapshot_bytes
        self._arrays: Arrays = {}

    def add(self, draw: int, snapshot: Arrays) -> None:
        """Keep the snapshot of a wanted draw."""
        if not self._arrays:  # pages that are never written take no memory
            rows = _capacity(self._bytes)
            self._arrays = {k: np.empty((rows, *v.shape), v.dtype) for k, v in snapshot.items()}
        if len(self.draws) > 1 and self.draws[1] < _stride(draw, self._bytes):
            self.draws = self.draws[::2]
            for array in self._arrays.values():
                for row in range(1, len(self.draws)):
                    array[row] = array[2 * row]
        for name, array in self._arrays.items():
            array[len(self.draws)] = snapshot[name]
        self.draws.append(draw)

    def arrays(self) -> Arrays:
        """Return the snapshots, with a row for each of `draws`."""
        return {name: array[: len(self.draws)] for name, array in self._arrays.items()}
