"""The verbs of a fitted Markov chain."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import logsumexp

from latentzoo.data import Sequences
from latentzoo.data.checks import sequence_lengths, whole_number
from latentzoo.inference.engines import EM, NUTS, VI, Direct
from latentzoo.inference.protocols import Arrays
from latentzoo.models.base import Simulation, resolve_seed
from latentzoo.models.sequences.markov import rows as chains
from latentzoo.models.sequences.markov.contexts import Contexts, Tally, moves_of
from latentzoo.models.sequences.markov.rows import Rows, cells
from latentzoo.models.sequences.shared import forecasts, graphs
from latentzoo.models.sequences.shared.series_fit import SeriesFit, observations
from latentzoo.models.sequences.shared.simplex import log

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_AVERAGED = 10_000  # probabilities; a larger chain's n-step results use its posterior mean
_MOST_DRAWS, _MOST_POWERED = 1000, 1100


def _occurrences(*keys: np.ndarray) -> np.ndarray:
    """Return how many times each combination of keys has come up before."""
    return pd.Series(keys[0]).groupby(list(keys)).cumcount().to_numpy()


class MarkovFit(SeriesFit):
    """A fitted Markov chain. Verbs take data as ``fit`` does, and by default the training data."""

    _units: ClassVar[tuple[str, ...]] = ("observation", "sequence")

    @cached_property
    def _tally(self) -> Tally:
        tally, kept = self.model.tally(self.outline), self.summaries
        if self.has_data:
            return tally
        if not self.model.is_dense and self.model.order > 1:
            tally = tally._replace(contexts=Contexts(kept["histories"], len(self._states)))
        places = tally.contexts.find(kept["histories"]), kept["targets"]
        shape = tally.contexts.count + 1, len(self._states)
        return tally._replace(counts=sparse.csr_array((kept["counts"] * 1.0, places), shape))

    def _summarise(self) -> Arrays:
        (_, histories, targets, _), contexts, _ = self._tally
        keys = contexts.find(histories) * len(self._states) + targets
        _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
        own = {"histories": histories[firsts], "targets": targets[firsts], "counts": counts}
        return super()._summarise() | own

    @cached_property
    def _states(self) -> pd.Index:
        return pd.Index(self.model.states, name="state")

    @cached_property
    def _rows(self) -> Rows:
        """The point summary."""
        if isinstance(self.engine, Direct):
            return Rows.from_counts(self._tally.counts, self.model.concentration)
        if isinstance(self.engine, EM):
            return self.model.maximum(self._tally.counts, self.engine.map)
        return Rows.from_table(self.model.joined({k: v.values for k, v in self.params.items()}))

    def _tables(self, draws: xr.Dataset | None = None) -> np.ndarray:
        """Return draws of the (context, state) probabilities, with the chains end to end."""
        if draws is None:
            most = max(1, _MOST_DRAWS // len(self.chains))
            draws = self.draws.get(list(self.model.variables), max_draws=most)
        self.model.need_dense("this")
        return self.model.joined({k: np.concatenate(v.values) for k, v in draws.items()})

    @cached_property
    def _is_spelt(self) -> bool:
        """Whether every state is one letter, so that a string is a sequence of them."""
        return all(isinstance(state, str) and len(state) == 1 for state in self.model.states)

    def _checked(self, data: Any) -> Sequences:
        if np.isscalar(data) and not (isinstance(data, str) and self._is_spelt):
            data = [data]  # a lone state
        return super()._checked(data)

    def _score(self, data: Any, skip_unknown: bool) -> tuple[float, int]:
        data = self._checked(data)
        codes = data.codes(self.model.states, skip_unknown=skip_unknown)
        _, histories, targets, sequences = moves_of(codes, data.offsets, self.model.order)
        contexts = self._tally.contexts.find(histories)
        if isinstance(self.engine, NUTS | VI):
            each = [
                np.bincount(sequences, log(table)[contexts, targets]) for table in self._tables()
            ]
            total = (logsumexp(each, axis=0) - np.log(len(each))).sum()
        elif isinstance(self.engine, Direct):
            # Polya's urn: with the probabilities integrated out, a sequence's earlier moves count.
            counts, prior = self._tally.counts, self.model.concentration
            same = Contexts(histories, len(self._states)).find(histories)
            above = cells(counts, contexts, targets) + _occurrences(sequences, same, targets)
            below = counts.sum(axis=1)[contexts] + _occurrences(sequences, same)
            total = np.log((above + prior) / (below + prior * len(self._states))).sum()
        else:
            total = log(self._rows.at(contexts, targets)).sum()
        return float(total), len(targets)

    def score(self, data: Any = None, *, skip_unknown: bool = False) -> float:
        """Return the sum over sequences of each one's log predictive probability.

        Steps at a gap, or within `order` after one, are left out. A state that the model does not
        have is an error, or with `skip_unknown` a gap.
        """
        return self._score(data, skip_unknown)[0]

    def probability(self, data: Any) -> float:
        """Return the probability of a sequence, ``exp(score(data))``."""
        return float(np.exp(self.score(data)))

    def cross_entropy(self, data: Any = None, *, skip_unknown: bool = False) -> float:
        """Return minus `score`, in bits for each step scored: the log of the perplexity."""
        total, count = self._score(data, skip_unknown)
        if not count:
            raise ValueError("no step can be scored: each is a gap or unknown, or follows one")
        return float(-total / count / np.log(2))

    def _history(self, codes: np.ndarray) -> tuple[int, ...]:
        recent = codes[max(0, len(codes) - self.model.order) :].astype(int)
        if (recent < 0).any():
            raise ValueError(f"the last {self.model.order} states must be known, not gaps")
        return (*[0] * (self.model.order - len(recent)), *(recent + 1).tolist())

    def _endings(self, data: Any) -> tuple[Sequences, list[tuple[int, ...]]]:
        """Return the history that each sequence ends with."""
        data = self._checked(data)
        parts = np.split(data.codes(self.model.states), data.offsets[1:-1])
        return data, list(map(self._history, parts))

    def _averaged(self, steps: int) -> list[Rows]:
        few = (
            self.model.is_dense and self._rows.listed.shape[0] * len(self._states) <= _MOST_AVERAGED
        )
        if steps > 1 and few and self.draws.count > 1:
            return list(map(Rows.from_table, self._tables()))
        return [self._rows]

    def _ahead(self, rows: Rows, contexts: np.ndarray, steps: int) -> np.ndarray:
        """Return (context, step, state) probabilities."""
        shares = [rows.table(contexts)]
        if steps > 1 and self.model.order != 1:
            moves = chains.between_contexts(rows, self.model.successors)
            weights = (contexts[:, None] == np.arange(moves.shape[0])).astype(float)
        for _ in range(steps - 1):
            weights = (
                np.insert(shares[-1], 0, 0, axis=1) if self.model.order == 1 else weights @ moves
            )
            shares.append(rows.mix(weights))
        return np.stack(shares, axis=1)

    def forecast(self, data: Any = None, *, steps: int = 1) -> Any:
        """Return a DataFrame of each state's probability at each of the next `steps` steps.

        Only a sequence's last `order` states matter, and `data` may be just one state.
        """
        whole_number("steps", steps, most=10**8 // len(self._states))
        (data, histories), each = self._endings(data), self._averaged(steps)
        found = self._tally.contexts.find(np.array(histories, int))
        contexts, which = np.unique(found, return_inverse=True)
        shares: Any = sum(self._ahead(rows, contexts, steps) for rows in each) / len(each)
        return forecasts.tables(data, [shares[n] for n in which], self._states)

    def transition_matrix(self, steps: int = 1) -> pd.DataFrame:
        """Return the probability of each state `steps` steps after each state, or each context."""
        self.model.need_dense("a whole matrix")
        small = len(self.model.successors) <= _MOST_POWERED
        whole_number("steps", steps, most=2**40 if small else 10_000)
        total: Any = 0
        each = self._averaged(steps)
        for rows in each:
            moves, table = chains.between_contexts(rows, self.model.successors), rows.table()
            if small:
                table = np.linalg.matrix_power(moves.toarray(), steps - 1) @ table
            for _ in range(0 if small else steps - 1):
                table = moves @ table
            total = total + table / table.sum(axis=1, keepdims=True) / len(each)
        if not self.model.order:
            return pd.DataFrame(
                np.tile(total, (len(self._states), 1)),
                self._states,
                self._states.rename("next_state"),
            )
        dim = self.model.variables["transition"][0]
        return pd.DataFrame(
            total[1:], self.model.coords()[dim].rename(dim), self._states.rename("next_state")
        )

    def plot_transitions(self, *, states: Any = None) -> "Figure":
        """Plot `transition_matrix`, or its part for the listed `states`."""
        from latentzoo.plots import transitions

        return transitions.matrix(self.transition_matrix(), states)

    def closed_classes(self) -> pd.DataFrame:
        """Return a row for each set of states that the chain of `params` never leaves.

        Each has its ``states``, its ``period`` and its own ``stationary`` distribution. A state in
        none of them is transient.
        """
        rows, through_even = self._rows, self.model.order == 1
        moves = chains.between_contexts(rows, None if through_even else self.model.successors)
        found = []
        for members in graphs.closed_classes(moves):
            within, weights = moves[members][:, members], np.zeros(len(rows.even))
            weights[members] = chains.stationary(within)
            shares = rows.mix(weights[:-1] / weights[:-1].sum())
            # A row with an even part can stay where it is.
            period = 1 if rows.even[members].any() else graphs.period(within)
            reached = rows.mix(np.isin(np.arange(len(weights) - 1), members)) > 0
            distribution = pd.Series(shares, self._states, name="stationary")
            found.append((self._states[reached].tolist(), period, distribution))
        return pd.DataFrame(found, columns=["states", "period", "stationary"])

    def stationary(self) -> pd.Series:
        """Return the long-run share of time in each state, for the chain of `params`.

        A periodic chain has these shares without ever settling; ``attrs["period"]`` says so. With
        several closed classes there is no one answer, and the error lists them.
        """
        classes = self.closed_classes()
        if len(classes) > 1:
            listed = "; ".join(str(states[:5]) for states in classes["states"][:5])
            raise ValueError(
                f"the chain is reducible, with {len(classes):,} closed classes ({listed}), so its "
                "long run depends on its start; closed_classes() gives each one's distribution"
            )
        shares = classes["stationary"][0]
        shares.attrs["period"] = int(classes["period"][0])
        return shares

    def sample(
        self,
        num_steps: Any,
        *,
        num_sequences: int | None = None,
        after: Any = None,
        seed: int | None = None,
    ) -> Simulation:
        """Draw sequences from `params`: from the start, or to follow the states in `after`."""
        lengths, rng = (
            sequence_lengths(num_steps, num_sequences),
            np.random.default_rng(resolve_seed(seed)),
        )
        history = (0,) * self.model.order if after is None else self._endings(after)[1][-1]
        states = self._rows.walk(self._tally.contexts, history, lengths, rng)
        return Simulation(self.model.sequences(states, lengths), self.params, xr.Dataset())

    @property
    def num_parameters(self) -> int:
        """The number of free parameters in the contexts that occur in the data."""
        return int((self._tally.counts.sum(axis=1) > 0).sum()) * (len(self._states) - 1)

    def _maximised(self) -> tuple[float, int]:
        return self._score(None, False)

    def _by_move(self, values: Any, draws: xr.Dataset | None = None) -> xr.Dataset:
        return observations(values, {"time": self._tally.moves.steps}, draws)

    def _observed(self) -> xr.Dataset:
        self._checked(None)
        return self._by_move(self._tally.moves.targets)

    def _log_likelihood(self, draws: xr.Dataset, unit: bool | str) -> xr.Dataset:
        logs, moves = log(self._tables(draws)), self._tally.moves
        if unit != "sequence":
            return self._by_move(self._tally.given_the_others(logs), draws)
        contexts, count = self._tally.contexts.find(moves.histories), len(self.data)
        totals = [
            np.bincount(moves.sequences, table[contexts, moves.targets], count) for table in logs
        ]
        return observations(totals, {"sequence": range(count)}, draws)

    def _posterior_predictive(self, draws: xr.Dataset) -> xr.Dataset:
        rng, start = np.random.default_rng(self.seed), (0,) * self.model.order
        rest = self._tally.contexts, start, self.data.lengths.tolist(), rng
        drawn = [Rows.from_table(table).walk(*rest) for table in self._tables(draws)]
        return self._by_move(np.array(drawn)[:, self._tally.moves.steps], draws)
