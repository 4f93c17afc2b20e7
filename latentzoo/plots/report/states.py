"""States over time, and a mixture's components along each feature."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latentzoo.data import Sequences, Table
from latentzoo.plots.report import charts
from latentzoo.plots.report.tables import MOST_SHOWN

_MOST_FEATURES, _CLOSE_UP, _BARS = 4, 200, 40
_WORK = 10_000_000  # steps, times states, times draws


def _probabilities(fit: Any) -> tuple[Any, int]:
    """Return (step, state) probabilities, and the most draws that they average over."""
    data = fit.data
    if hasattr(fit, "stationary"):  # a Markov chain's states are observed
        codes = data.codes(fit.model.states)
        seen, shape = np.flatnonzero(codes >= 0), (len(codes), len(fit.model.states))
        return sparse.csr_array((np.ones(len(seen)), (seen, codes[seen])), shape), 1
    draws = int(np.clip(_WORK // (data.num_steps * fit.model.size), len(fit.chains), 1000))
    verb = fit.predict_proba if isinstance(data, Table) else fit.smooth
    whole = np.asarray(verb(data.by_step(), max_draws=draws))
    return whole, min(draws, fit.draws.count * len(fit.summarised_chains))


def _times(data: Sequences, count: int) -> charts.Ticks:
    """Label steps by the data's own times if one sequence has them, or else by number."""
    places, steps = zip(*charts.step_ticks(count), strict=True)
    labels: Any = [f"{step:,}" for step in steps]
    if data.index is not None and len(data) == 1 and data.roles[0] is None:
        times = data.index.get_level_values(-1)[list(steps)]
        labels = times.map("{:.10g}".format) if times.dtype.kind == "f" else times.astype(str)
    return list(zip(places, labels, strict=True))


def _features(data: Sequences) -> list[tuple[str, np.ndarray]]:
    if data.symbols is not None:
        return []
    width = data.values.shape[1]
    names = data.features or (["value"] if width == 1 else [f"feature {n}" for n in range(width)])
    return list(zip(map(str, names), data.values.T[:_MOST_FEATURES], strict=False))


def _over_time(data: Sequences, shares: np.ndarray, observed: bool) -> dict[str, Any]:
    count = len(shares)
    edges, breaks = charts.bins(count), data.offsets[(data.offsets > 0) & (data.offsets < count)]
    return {
        "title": "" if count == data.num_steps else f"The first {count} steps",
        "charts": [
            charts.lines(name, [("line", values[:count].astype(float))], ranges=True)
            for name, values in (_features(data) if observed else [])
        ],
        "areas": [charts.steps(state) for state in charts.means(shares, edges).T],
        "ticks": _times(data, count),
        "breaks": (breaks * charts.WIDTH / count).round(1).tolist() if len(breaks) <= 50 else [],
    }


def _along(name: str, values: np.ndarray, shares: np.ndarray) -> dict[str, Any]:
    limits, seen = charts.span(values), np.isfinite(values)
    counts = np.array(
        [np.histogram(values[seen], _BARS, limits, weights=w[seen])[0] for w in shares.T]
    )
    return {
        "title": name,
        "charts": [],
        "areas": [charts.steps(row / max(counts.max(), 1e-300)) for row in counts],
        "ticks": charts.round_ticks(*limits),
        "breaks": [],
    }


def series(fit: Any, *, with_observations: bool) -> dict[str, Any] | None:
    """Return a strip for each of the most used states, under the data that they explain."""
    data, is_chain = fit.outline, hasattr(fit, "stationary")
    if not data.num_steps:
        return None
    every, draws = _probabilities(fit)
    totals = every.sum(axis=0) / every.sum()
    numbers = np.sort(np.argsort(-totals, kind="stable")[:MOST_SHOWN])
    shares = every[:, numbers].astype(np.float32).toarray() if is_chain else every[:, numbers]
    names = pd.Index(fit.model.states) if is_chain else fit.params.indexes[fit.model.label]

    is_mixture = isinstance(data, Table)
    if not with_observations and (is_mixture or is_chain):
        panels = []
    elif is_mixture:
        panels = [_along(name, values, shares) for name, values in _features(data)]
    else:
        lengths = [data.num_steps, _CLOSE_UP][: 1 + (data.num_steps > charts.MOST_POINTS)]
        panels = [_over_time(data, shares[:length], with_observations) for length in lengths]
    return {
        "kind": "chain" if is_chain else "mixture" if is_mixture else "hidden",
        "label": fit.model.labels.dim,
        "states": list(zip(numbers.tolist(), names[numbers], totals[numbers], strict=True)),
        "num_states": len(totals),
        "stability": fit.stability.to_numpy() if len(fit.chains) > 1 else None,
        "panels": panels,
        "draws": draws,
        "run": data.num_steps / charts.MOST_POINTS,
        "num_sequences": 1 if is_mixture else len(data),
        "features_left": max(0, data.values.shape[1] - _MOST_FEATURES) * with_observations,
        "observed": with_observations and (is_chain or data.symbols is None),
    }
