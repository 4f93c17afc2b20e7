"""Collapsed Gibbs sweeps over the states of a categorical HMM (Goldwater and Griffiths, 2007).

With all probabilities integrated out, a step's state k has weight::

    (n[before, k] + a[before, k])
    (n[k, after] + a[k, after] + [before = k = after]) / (n[k] + a[k] + [before = k])
    (m[symbol, k] + b) / (m[k] + V b)

The counts leave the step out. Number K stands for the start as a row and the stop as a column.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from latentzoo.kernels import streams
from latentzoo.kernels.xla import Compiled, add, get, pad, put, whole

U32 = np.uint32


class Chain(NamedTuple):
    """What stays the same from sweep to sweep. Arrays over steps are padded."""

    symbols: Any  # (step,) V where the symbol is missing
    edges: Any  # (step + 1,) whether a sequence starts here
    free: Any  # the steps whose states are not given
    num_free: Any
    move_prior: Any  # (K + 1, K + 1), flattened; the last column is zero if there is no stop
    row_prior: Any  # (K + 1,) its row sums
    symbol_prior: Any
    stops: Any


class Tally(NamedTuple):
    """The states and their counts."""

    states: Any  # (step,)
    moves: Any  # (K + 1, K + 1), flattened
    departures: Any  # (K + 1,) its row sums
    emitted: Any  # (V + 1, K), flattened; the last row counts missing symbols
    spoken: Any  # (K,) its column sums, without the last row


def _sweeps(tally: Tally, chain: Chain, key: Array, first: Array, stop: Array) -> Array:
    size = len(tally.spoken)
    width, num_symbols = U32(size + 1), len(tally.emitted) // size - 1

    def visit(i: Array, carry: Any) -> Any:
        tally, sums, key = carry
        t = get(chain.free, i)
        symbol, is_first, is_last = (
            get(chain.symbols, t),
            get(chain.edges, t),
            get(chain.edges, t + 1),
        )
        seen, leaves = symbol < num_symbols, ~is_last | chain.stops
        # The cond makes these reads come before the write to `states`.
        before, old, after = lax.cond(
            is_first,
            lambda: (U32(size), get(tally.states, t), get(tally.states, t + 1)),
            lambda: tuple(get(tally.states, u) for u in (t - 1, t, t + 1)),
        )
        after = jnp.where(is_last, U32(size), after)

        def count(tally: Tally, state: Any, change: float) -> Tally:
            moves = add(tally.moves, before * width + state, change)
            departures = add(tally.departures, before, change)
            return Tally(
                tally.states,
                add(moves, state * width + after, change * leaves),
                add(departures, state, change * leaves),
                add(tally.emitted, symbol * size + state, change),
                add(tally.spoken, state, change * seen),
            )

        tally = count(tally, old, -1.0)

        def weigh(k: Array, carry: Any) -> Any:
            def move(cell: Array) -> Array:
                return get(tally.moves, cell) + get(chain.move_prior, cell)

            onward = move(k * width + after) + ((before == k) & (k == after))
            onward /= get(tally.departures, k) + get(chain.row_prior, k) + (before == k)
            emit = get(tally.emitted, symbol * size + k) + chain.symbol_prior
            emit /= get(tally.spoken, k) + num_symbols * chain.symbol_prior
            weight = move(before * width + k) * jnp.where(leaves, onward, 1)
            total = carry[0] + weight * jnp.where(seen, emit, 1)
            return total, put(carry[1], k, total)

        total, sums = lax.fori_loop(U32(0), U32(size), weigh, (jnp.zeros(()), sums))
        target = streams.uniform(key, t) * total
        new = lax.while_loop(
            lambda k: (get(sums, k) <= target) & (k < size - 1), lambda k: k + 1, U32(0)
        )
        tally = count(tally, new, 1.0)
        return tally._replace(states=put(tally.states, t, new)), sums, key

    def sweep(number: Array, tally: Tally) -> Tally:
        carry = tally, jnp.zeros(size), streams.fold(key, number)
        return lax.fori_loop(U32(0), chain.num_free, visit, carry)[0]

    return lax.fori_loop(first, stop, sweep, tally).states


compiled_sweeps = Compiled(whole(_sweeps))


def prepare(
    symbols: np.ndarray,
    offsets: np.ndarray,
    free: np.ndarray,
    moves: np.ndarray,
    symbol_prior: float,
) -> Chain:
    """Describe the data and priors. `free` masks the steps to sample, and `moves` is (K+1, K+1)."""
    edges = np.zeros(len(symbols) + 1, bool)
    edges[offsets] = True
    return Chain(
        symbols=pad(np.append(symbols, 0)),
        edges=pad(edges, bool),
        free=pad(np.flatnonzero(free)),
        num_free=U32(free.sum()),
        move_prior=moves.ravel(),
        row_prior=moves.sum(axis=1),
        symbol_prior=np.float64(symbol_prior),
        stops=moves[:, -1].any(),
    )


def sweeps(
    chain: Chain,
    states: np.ndarray,
    moves: np.ndarray,
    emitted: np.ndarray,
    key: int,
    numbers: range,
) -> np.ndarray:
    """Return the states after the numbered sweeps, given their (K+1, K+1) and (V+1, K) counts."""
    counts = moves.ravel(), moves.sum(axis=1), emitted.ravel(), emitted[:-1].sum(axis=0)
    tally = Tally(pad(np.append(states, 0)), *(np.asarray(part, float) for part in counts))
    result = compiled_sweeps(tally, chain, np.uint64(key), U32(numbers.start), U32(numbers.stop))
    return np.asarray(result)[: len(states)].astype(np.intp)
