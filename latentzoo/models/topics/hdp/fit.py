"""A fitted HDP, which shows its live topics only."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentzoo.inference.protocols import Arrays
from latentzoo.inference.results.modes import MINOR
from latentzoo.inference.runtime.chains import Chain
from latentzoo.models.topics.hdp import sticks
from latentzoo.models.topics.shared.fit import TopicFit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LIVE_SHARE = 0.999


def _widened(model: Any, values: Arrays, size: int) -> Arrays:
    """Add topics that were never used."""
    result = dict(values)
    for name, array in values.items():
        if "topic" in (dims := model.variables.get(name, ())):
            widths, axis = [(0, 0)] * array.ndim, dims.index("topic") - len(dims)
            widths[axis] = 0, size - array.shape[axis]
            filler = 1 / array.shape[-1] if name == "topic_word" else 0
            result[name] = (
                np.pad(array, widths, constant_values=filler) if widths[axis][1] else array
            )
    return result


class HDPFit(TopicFit):
    """A fitted hierarchical Dirichlet process.

    Results show the live topics: the largest, which together hold 99.9% of the tokens.
    """

    def __init__(
        self,
        model: Any,
        data: Any,
        engine: Any,
        seed: int,
        chains: Sequence[Chain],
        *rest: Any,
        **options: Any,
    ) -> None:
        if model.max_topics is None:  # each chain has chosen its own room
            size = max(chain.trace["topic_weights"].shape[1] for chain in chains)
            model = dataclasses.replace(model, room=size)
            chains = [
                dataclasses.replace(
                    one,
                    trace=_widened(model, one.trace, size),
                    snapshots=_widened(model, one.snapshots, size),
                    means=_widened(model, one.means, size),
                )
                for one in chains
            ]
        super().__init__(model, data, engine, seed, chains, *rest, **options)

    @cached_property
    def _shown(self) -> slice:
        shares = np.cumsum(self._all_params["topic_weights"].values)
        return slice(int(shares.searchsorted(LIVE_SHARE)) + 1)

    def _document_shares(self) -> np.ndarray:
        """Return each document's proportions among the live topics."""
        live = super()._document_shares()
        if self._is_blend and self.ended != "interrupted":
            return live
        return (live + 1e-300) / (live + 1e-300).sum(axis=1, keepdims=True)

    def num_topics(self, min_share: float = 0.0) -> pd.Series:
        """Return the posterior probability of each number of topics, over all the chains.

        A topic counts in a draw if it holds more than `min_share` of the tokens: by default, any.
        """
        return self._count_labels(min_share)

    def plot_num_topics(self) -> "Figure":
        """Plot `num_topics`, of all occupied topics and of those with over 1% of the tokens."""
        from latentzoo.plots import counts

        return counts.num_labels(self)

    def _note(self) -> str:
        below = self.num_topics().cumsum()
        low, middle, high = below.index[below.searchsorted([0.05, 0.5, 0.95])]
        major = int((self.params["topic_weights"] > MINOR).sum())
        note = (
            f"About {middle} topics are occupied ({low} to {high} in 90% of draws), and {major} "
            f"hold over {MINOR:.0%} of the tokens."
        )
        gamma, sizes = float(self.params["gamma"]), [len(self.model.topic_groups())]
        sizes += [len(c.state["stick_order"]) for c in self.chains if "stick_order" in c.state]
        if 2 * (min(sizes) - middle) < sticks.enough(0, gamma):
            advice = "a larger max_topics" if self.model.max_topics else "a longer warmup"
            note += f" The truncation at {min(sizes)} limits that number; try {advice}."
        return note
