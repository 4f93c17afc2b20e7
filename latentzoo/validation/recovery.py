"""Does a fit find the parameters that its data were drawn from?"""

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from latentzoo.data.checks import whole_number
from latentzoo.inference import Fit
from latentzoo.inference.engines import of_fixed_length
from latentzoo.inference.results.intervals import tails
from latentzoo.inference.results.modes import MINOR
from latentzoo.kernels.isolation import isolated
from latentzoo.models import Simulation
from latentzoo.models.base import resolve_seed
from latentzoo.validation.protocols import Checkable, need
from latentzoo.validation.quantities import case_seeds, draw_case
from latentzoo.validation.report import ShortReport

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MIN_OVERLAP = 0.8
_PROB = 0.9
_MOST_DRAW_NUMBERS = 2**24


@dataclass(frozen=True, repr=False, eq=False)
class Recovery(ShortReport):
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
    points : DataFrame
        A row for each number behind ``coverage``: its ``variable``, its topic or state as
        ``label`` (or -1), its ``truth`` and ``estimate``, and the ``lower`` and ``upper`` ends.
    """

    truth: xr.Dataset
    matches: pd.Series
    overlap: pd.Series
    points: pd.DataFrame

    def plot(self) -> "Figure":
        """Plot `points`: each parameter's estimates and intervals against the truth."""
        from latentzoo.plots import checks

        return checks.recovery(self)


@isolated
def recover(fit: Fit, simulation: Simulation) -> Recovery:
    """Measure how near a fit comes to the parameters that generated its data.

    The verdict is "recovered" if every topic or state overlaps the true one by at least 80%.
    That takes enough data as well as a right engine; `compare` tests the engine. Where a
    model chooses its own number of them, only true ones with 1% of the data are looked for.

    Examples
    --------
    >>> import latentzoo as lz
    >>> model = lz.LDA(3, alpha=0.2, eta=0.2)
    >>> sim = model.simulate(num_docs=100, doc_length=50, vocab_size=30, seed=0)
    >>> lz.recover(model.fit(sim.data, lz.Gibbs(draws=100), seed=1), sim).verdict
    'recovered'
    """
    if not isinstance(fit, Fit) or not isinstance(simulation, Simulation):
        raise ValueError("recover takes a fit, then the simulation that its data came from")
    if not fit.data.same_as(simulation.data):
        raise ValueError("the fit is not of this simulation's data")
    need(fit.model, Checkable, "recover")
    model, labels, params = fit.model, fit.model.labels, fit.params
    own, true = _matches(fit, simulation)
    carriers = [dim for dim in labels.dims if dim in params.dims]
    estimate = params.isel(dict.fromkeys(carriers, own))
    truth = simulation.params.isel(dict.fromkeys(carriers, true))
    truth = truth.assign_coords({dim: estimate[dim] for dim in carriers})
    arrays = ({str(name): x.values for name, x in one.items()} for one in (estimate, truth))
    overlap = pd.Series(labels.overlap(*arrays), fit.stability.index[own], name="overlap")

    rows, points = {}, []
    for name in (n for n in model.variables if n in truth and truth[n].dims == estimate[n].dims):
        size = params[name].size * len(labels.groups) // max(1, len(fit.stability))
        fits = 200 * size <= _MOST_DRAW_NUMBERS
        select = {} if fits else model.probe(fit.data)
        mean = params[name].isel(select, missing_dims="ignore")
        limits = fit.quantiles(name, tails(_PROB), size * mean.size // params[name].size, **select)
        ends = xr.DataArray(limits, dims=("end", *mean.dims))
        lower, upper = ends.isel(dict.fromkeys(carriers, own), missing_dims="ignore").values
        inside = truth[name].isel(select, missing_dims="ignore").values
        mean = estimate[name].isel(select, missing_dims="ignore")
        label = xr.DataArray(own, dims=labels.dim) if labels.dim in mean.dims else xr.DataArray(-1)
        columns = {"label": label.broadcast_like(mean).transpose(*mean.dims), "truth": inside}
        columns |= {"estimate": mean, "lower": lower, "upper": upper}
        points.append(
            pd.DataFrame({"variable": name} | {k: np.ravel(v) for k, v in columns.items()})
        )
        error = np.abs(estimate[name].values - truth[name].values)
        rows[name] = {
            "rmse": np.sqrt(np.mean(error**2)),
            "max_error": error.max(),
            "coverage": np.mean((lower <= inside) & (inside <= upper)),
        }
    found, wanted = int((overlap >= MIN_OVERLAP).sum()), len(_wanted(labels, simulation))
    reason = (
        f"{found} of {wanted} {labels.dim}s overlap the true ones by {MIN_OVERLAP:.0%} or more; "
        f"the lowest overlap is {overlap.min():.0%}."
    )
    verdict = "recovered" if found == wanted else "not recovered"
    matches = pd.Series(true, overlap.index, name="match")
    table, numbers = pd.DataFrame(rows).T, pd.concat(points, ignore_index=True)
    return Recovery(verdict, reason, table, truth, matches, overlap, numbers)


def _wanted(labels: Any, simulation: Simulation) -> np.ndarray:
    if labels.shares in simulation.params:
        return np.flatnonzero(simulation.params[labels.shares].values >= MINOR)
    return np.arange(simulation.params.sizes[labels.dim])


def _matches(fit: Fit, simulation: Simulation) -> tuple[np.ndarray, np.ndarray]:
    """Return labels of the fit, and the true labels that they match.

    A fit may find a topic under a label that its priors set apart; that is still finding it.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    labels, sizes = fit.model.labels, simulation.params.sizes
    for dim, size in fit.params.sizes.items():
        if dim == labels.dim and labels.shares is None and sizes.get(dim, size) != size:
            raise ValueError(f"the fit has {size} {dim}s, but the simulation {sizes[dim]}")
        if dim not in sizes or (dim not in labels.dims and sizes[dim] != size):
            raise ValueError(f"the fit and the simulation differ in their dimension {dim!r}")
    wanted = _wanted(labels, simulation)
    own, true = (
        labels.signature({str(name): x.values for name, x in params.items()})
        for params in (fit.params, simulation.params)
    )
    true = true[wanted]
    distances = (own**2).sum(axis=1)[:, None] - 2 * own @ true.T + (true**2).sum(axis=1)
    found, matched = linear_sum_assignment(distances)
    return found, wanted[matched]


@isolated
def recovery_curve(
    model: Any, engine: Any = None, *, replicates: int = 3, seed: int | None = None, **shape: Any
) -> ShortReport:
    """Show how `recover`'s errors and coverage change as the data grow.

    `shape` holds the arguments of ``model.simulate``, one of which is a list of sizes. The table
    has a row for each size and parameter, averaged over the replicates. The verdict is "improves"
    if, from the first size to the last, the error falls for every parameter that keeps its shape.

    Examples
    --------
    >>> import latentzoo as lz
    >>> chain = lz.MarkovChain(states=3)
    >>> recovery_curve(chain, num_sequences=[10, 1000], num_steps=5, seed=0).verdict
    'improves'
    """
    varied = [name for name, value in shape.items() if np.ndim(value)]
    if len(varied) != 1 or len(shape[varied[0]]) < 2:
        raise ValueError("give one of simulate's arguments as a list of at least two sizes")
    name, sizes, tables, shapes = varied[0], sorted(set(shape[varied[0]])), {}, {}
    seeds = case_seeds(resolve_seed(seed), whole_number("replicates", replicates))
    for size, own in itertools.product(sizes, seeds):
        settled, simulation = draw_case(model, shape | {name: size}, own)
        used = of_fixed_length(
            engine or settled.default_engine(settled.check_data(simulation.data))
        )
        fit = settled.fit(simulation.data, used, seed=own + 1, progress=False)
        tables[size, own], shapes[size] = recover(fit, simulation).table, fit.params.sizes
    table = (
        pd.concat(tables, names=[name, "seed", "variable"])
        .groupby([name, "variable"], sort=False)
        .mean()
    )
    grown = {d for d, n in shapes[sizes[0]].items() if shapes[sizes[-1]][d] != n} - {
        *fit.model.labels.dims
    }
    ratios = table.loc[sizes[-1], "rmse"] / table.loc[sizes[0], "rmse"]
    ratios = ratios[[not grown & set(fit.model.variables[v]) for v in ratios.index]].dropna()
    reason = f"From {name}={sizes[0]} to {sizes[-1]}, the error is multiplied by " + ", ".join(
        f"{ratio:.2f} for {variable}" for variable, ratio in ratios.items()
    )
    return ShortReport(
        "improves" if (ratios < 1).all() else "does not improve", f"{reason}.", table
    )
