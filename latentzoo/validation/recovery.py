"""Does a fit find the parameters that its data were drawn from?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from latentzoo.inference import Fit
from latentzoo.inference.relabel import match, reorder
from latentzoo.models import Simulation
from latentzoo.validation.report import Report

MIN_OVERLAP = 0.8
_PROB = 0.9
_MOST_DRAW_NUMBERS = 2**24


@dataclass(frozen=True, repr=False, eq=False)
class Recovery(Report):
    """The result of `recover`.

    Attributes
    ----------
    verdict : {"recovered", "not recovered"}
    table : DataFrame
        For each parameter, the ``rmse`` and ``max_error`` of its posterior mean, and the
        ``coverage`` of its 90% intervals.
    truth : Dataset
        The true parameters, renumbered to match the fit.
    matches, overlap : Series
        For each of the fit's labels, the simulation's label that it matches, and their overlap.
    """

    truth: xr.Dataset
    matches: pd.Series
    overlap: pd.Series

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.table.round(3).to_string()}"


def recover(fit: Fit, simulation: Simulation) -> Recovery:
    """Measure how near a fit comes to the parameters that generated its data.

    The verdict is "recovered" if every topic or state overlaps the true one by at least 80%.
    That takes enough data as well as a right engine; `compare` tests the engine.

    Examples
    --------
    >>> import latentzoo as lz
    >>> model = lz.LDA(3, alpha=0.2, eta=0.2)
    >>> sim = model.simulate(num_docs=100, doc_length=50, vocab_size=30, seed=0)
    >>> lz.recover(model.fit(sim.data, seed=1), sim).verdict
    'recovered'
    """
    if not isinstance(fit, Fit) or not isinstance(simulation, Simulation):
        raise ValueError("recover takes a fit, then the simulation that its data came from")
    if not fit.data.same_as(simulation.data):
        raise ValueError("the fit is not of this simulation's data")
    model, labels = fit.model, fit.model.labels
    fitted, simulated = fit.params.sizes[labels.dim], simulation.params.sizes[labels.dim]
    if fitted != simulated:
        raise ValueError(f"the fit has {fitted} {labels.dim}s, but the simulation {simulated}")

    for dim, size in fit.params.sizes.items():
        if simulation.params.sizes.get(dim) != size:
            raise ValueError(f"the fit and the simulation differ in their dimension {dim!r}")

    estimate, truth = (
        {name: params[name].values for name in model.variables}
        for params in (fit.params, simulation.params)
    )
    # A fit may find a topic under a label that its priors set apart; that is still finding it.
    order = match(labels.signature(truth)[None], labels.signature(estimate), 0 * labels.groups)[0]
    truth = reorder(model, truth, order)
    overlap = pd.Series(labels.overlap(estimate, truth), fit.stability.index, name="overlap")
    carriers = [dim for dim in labels.dims if dim in fit.params.dims]
    renumbered = simulation.params.isel(dict.fromkeys(carriers, order))
    renumbered = renumbered.assign_coords({dim: fit.params[dim] for dim in carriers})

    rows, chains = {}, fit.summarised_chains
    for name, true in truth.items():
        fits = 200 * true.size <= _MOST_DRAW_NUMBERS
        select = {} if fits else model.probe(fit.data)
        most = _MOST_DRAW_NUMBERS // (true.size * len(chains)) if fits else None
        draws = fit.draws.get([name], select, chains=chains, max_draws=most, min_draws=200)[name]
        lower, upper = np.quantile(draws.values, [(1 - _PROB) / 2, (1 + _PROB) / 2], axis=(0, 1))
        inside = renumbered[name].isel(select, missing_dims="ignore").values
        error = np.abs(estimate[name] - true)
        rows[name] = {
            "rmse": np.sqrt(np.mean(error**2)),
            "max_error": error.max(),
            "coverage": np.mean((lower <= inside) & (inside <= upper)),
        }
    found = int((overlap >= MIN_OVERLAP).sum())
    reason = (
        f"{found} of {fitted} {labels.dim}s overlap the true ones by {MIN_OVERLAP:.0%} or more; "
        f"the lowest overlap is {overlap.min():.0%}."
    )
    verdict = "recovered" if found == fitted else "not recovered"
    matches = pd.Series(order, overlap.index, name="match")
    return Recovery(verdict, reason, pd.DataFrame(rows).T, renumbered, matches, overlap)
