"""Which states a model treats alike, and what about it does not depend on their numbering."""

from collections.abc import Collection, Iterable

import numpy as np
import xarray as xr

from latentzoo.models.sequences.shared.dynamics import Dynamics


def exchangeable_groups(dynamics: Dynamics, anchored: Collection[int]) -> np.ndarray:
    """Group the states: two are exchangeable if neither is anchored and a swap changes no prior."""
    priors = [prior.concentration for prior in dynamics.priors]
    groups = np.arange(len(priors[0]))

    def survives(prior: np.ndarray, i: int, j: int) -> bool:
        if prior.ndim == 1:
            return prior[i] == prior[j]
        swap = np.arange(prior.shape[1])
        swap[[i, j]] = j, i
        rows_match = (prior[i] == prior[j, swap]).all()
        return rows_match and (prior[:, i] == prior[swap[: len(prior)], j]).all()

    leaders: list[int] = []
    for state in sorted(set(groups.tolist()) - set(anchored)):
        alike = (first for first in leaders if all(survives(p, first, state) for p in priors))
        groups[state] = next(alike, state)
        leaders += [state] * int(groups[state] == state)
    return groups


def label_free(draws: xr.Dataset, label: str, by_state: Iterable[str]) -> xr.Dataset:
    """Return summaries over the states of the dynamics, and of the parameters in `by_state`."""
    weights = draws["initial" if "transition" in draws else "weights"]
    quantities = {"concentration": (weights**2).sum(label)}
    if "transition" in draws:
        moves, both = draws["transition"], [label, "next_state"]
        weights = moves.mean(label).rename(next_state=label)
        quantities["staying"] = moves.where(moves[label] == moves["next_state"]).sum(both)
        quantities["move_concentration"] = (moves**2).sum(both)
    for name in (name for name in by_state if name in draws):
        quantities[f"{name}_weighted"] = (weights * draws[name]).sum(label)
        if label in draws[name].dims:
            quantities[f"{name}_least"] = draws[name].min(label)
            quantities[f"{name}_most"] = draws[name].max(label)
    return xr.Dataset(quantities)
