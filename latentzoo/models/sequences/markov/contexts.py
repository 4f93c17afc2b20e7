"""Number the histories that a chain's next state depends on.

A history holds the last `order` states, oldest first, each as its position plus one. A zero stands
for a place before the start of the sequence, so the history of all zeros leads to `initial`.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np


class Moves(NamedTuple):
    """The steps that a chain scores: those with no gap at them or in their history."""

    steps: np.ndarray
    histories: np.ndarray  # (move, order)
    targets: np.ndarray
    sequences: np.ndarray


def moves_of(codes: np.ndarray, offsets: np.ndarray, order: int) -> Moves:
    """Find the moves in sequences of codes, in which -1 is a gap."""
    sequences = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    depth = np.arange(len(codes)) - offsets[sequences]
    histories, whole = np.zeros((len(codes), order), np.int32), codes >= 0
    for lag in range(1, order + 1):
        earlier = np.roll(codes, lag).astype(np.int32)
        histories[:, order - lag] = np.where(depth >= lag, earlier + 1, 0)
        whole &= (depth < lag) | (earlier >= 0)
    steps = np.flatnonzero(whole)
    return Moves(steps, histories[steps], codes[steps].astype(np.int64), sequences[steps])


def count_all(num_states: int, order: int) -> int:
    """Return the number of possible histories."""
    return sum(num_states**length for length in range(order + 1))


def list_all(num_states: int, order: int) -> np.ndarray:
    """Return every possible history, in the order that `Contexts` numbers them."""
    states = range(1, num_states + 1)
    short = (itertools.product(*[[0]] * (order - n), *[states] * n) for n in range(order + 1))
    return np.array(list(itertools.chain.from_iterable(short)), np.int32)


def spelt(histories: np.ndarray, states: tuple[Any, ...]) -> list[str]:
    """Return each history's name, in which ``^`` is a place before the start."""
    names = ["^", *map(str, states)]
    return [" ".join(names[n] for n in row) for row in histories.tolist()]


class Contexts:
    """Numbers distinct histories in sorted order, a place at a time so that no key overflows."""

    def __init__(self, histories: np.ndarray, num_states: int) -> None:
        self._base, self._levels = num_states + 1, []
        numbers = np.zeros(len(histories) + 1, np.int64)
        for column in histories.T:  # with the history of zeros, which is therefore number 0
            keys, numbers = np.unique(
                numbers * self._base + np.append(0, column), return_inverse=True
            )
            self._levels.append(keys)
        self.count = len(self._levels[-1]) if self._levels else 1

    def find(self, histories: np.ndarray) -> np.ndarray:
        """Return each history's number, or `count` if it is not among those numbered."""
        numbers, found = np.zeros(len(histories), np.int64), np.ones(len(histories), bool)
        for keys, column in zip(self._levels, histories.T, strict=True):
            wanted = numbers * self._base + column
            numbers = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
            found &= keys[numbers] == wanted
        return np.where(found, numbers, self.count)


def successors(histories: np.ndarray, num_states: int) -> np.ndarray:
    """Return the number of the history that follows each (history, state), given all of them."""
    states = np.tile(np.arange(num_states) + 1, len(histories))
    longer = np.column_stack([histories.repeat(num_states, axis=0), states])
    return Contexts(histories, num_states).find(longer[:, 1:]).reshape(-1, num_states)


class Tally(NamedTuple):
    """Data as a chain sees them."""

    moves: Moves
    contexts: Contexts
    counts: Any  # sparse (context, state), with an empty last row for contexts that have no number

    def given_the_others(self, logs: np.ndarray) -> np.ndarray:
        """Return each move's log probability given all other steps, under each table of logs.

        A state matters to its own move and to the next `order`, so every state is tried there.
        """
        (steps, histories, targets, sequences), find = self.moves, self.contexts.find
        order, size = histories.shape[1], logs.shape[-1]
        own, result, later = find(histories), np.empty((len(logs), len(steps))), []
        for lag in range(1, order + 1):
            move = np.minimum(steps.searchsorted(steps + lag), len(steps) - 1)
            follows = (steps[move] == steps + lag) & (sequences[move] == sequences)
            changed = np.repeat(histories[move[follows], None], size, axis=1)
            changed[..., order - lag] = np.arange(size) + 1
            contexts = find(changed.reshape(-1, order)).reshape(changed.shape[:2])
            later.append((follows, contexts, targets[move[follows], None]))
        for table, row in zip(logs, result, strict=True):
            weights = table[own]
            for follows, contexts, reached in later:
                weights[follows] += table[contexts, reached]
            row[:] = weights[np.arange(len(own)), targets] - np.logaddexp.reduce(weights, axis=1)
        return result
