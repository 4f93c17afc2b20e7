"""New data like the training data, for predictive checks."""

from typing import Any

import numpy as np

from latentzoo.inference.protocols import Arrays
from latentzoo.kernels.hmm.blocks import Weights
from latentzoo.models import discrepancies as measures
from latentzoo.models.sequences.emissions import Categorical
from latentzoo.models.sequences.shared.observations import Observations


def prior_path(seen: Observations, links: Weights, key: int, *, labelled: bool) -> np.ndarray:
    """Draw states with no evidence but the lengths, and if `labelled` the known states."""
    nothing = np.broadcast_to(0.0, (seen.steps.num_states, seen.steps.num_rows))

    def table(span: slice) -> np.ndarray:
        return nothing[:, span] + (seen.ruled_out(span) if labelled else 0)

    return seen.steps.path(links, table, key)[1]


def discrepancies(
    model: Any, seen: Observations, params: Arrays, rng: np.random.Generator
) -> tuple[dict[str, float], dict[str, float]]:
    """Measure the data with states drawn from their posterior, and then a replica with its own."""
    links, offsets = model.dynamics.links(params), seen.steps.offsets
    states = seen.steps.path(links, seen.table(params), int(rng.integers(2**63)))[1]
    fresh = prior_path(seen, links, int(rng.integers(2**63)), labelled=False)
    new = np.where(
        np.isnan(seen.each), np.nan, model.emission.sample(params, fresh, rng, seen.each)
    )

    def measure(states: np.ndarray, values: np.ndarray) -> dict[str, float]:
        if not model.dynamics.linked:
            return measures.shapes(values)
        found = measures.dwell_times(states, offsets, model.states or range(model.size))
        symbolic = isinstance(model.emission, Categorical)
        return found | measures.autocorrelations(values, offsets, symbolic)

    return measure(states, seen.each), measure(fresh, new)
