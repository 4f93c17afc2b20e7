"""Simulate, fit under every engine, and report on agreement, recovery and cost."""

import dataclasses
import itertools
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentzoo.data.checks import check_probability
from latentzoo.inference import NUTS, Fit, Gibbs
from latentzoo.inference.engines import is_exact, of_fixed_length
from latentzoo.kernels.isolation import isolated
from latentzoo.models import Simulation
from latentzoo.models.base import resolve_seed
from latentzoo.validation.agreement import compare
from latentzoo.validation.differences import Comparison
from latentzoo.validation.protocols import Checkable, need
from latentzoo.validation.quantities import case_seeds, draw_case
from latentzoo.validation.recovery import recover
from latentzoo.validation.report import LEVEL, ShortReport, worst

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LONGER = 4


@dataclass(frozen=True, repr=False, eq=False)
class CrossCheck(ShortReport):
    """The result of `cross_check`.

    Attributes
    ----------
    verdict : {"agree", "disagree", "inconclusive"}
        Of the exact engines.
    table : DataFrame
        For each pair of exact engines, `compare`'s ``verdict`` and ``resolution``, and the
        ``largest_z``.
    engines : DataFrame
        For each engine: the ``seconds`` it took, compiling included; `recover`'s lowest ``overlap``
        and mean ``coverage``; and its median ``bias`` and ``spread_ratio`` against the first.
    comparisons, fits : dict
    simulation : Simulation
    """

    engines: pd.DataFrame
    comparisons: dict[tuple[str, str], Comparison]
    fits: dict[str, Fit]
    simulation: Simulation

    def plot(self) -> "Figure":
        """Plot every engine's bias and spread against the first, approximate engines included."""
        from latentzoo.plots import checks

        return checks.cross_check(self)

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n\n{self.engines.to_string(float_format='{:.2f}'.format)}"


def _longer(engine: Any) -> Any:
    if isinstance(engine, Gibbs):
        return dataclasses.replace(
            engine, thin=_LONGER * engine.thin, warmup=_LONGER * engine.warmup
        )
    if isinstance(engine, NUTS):
        accept = 1 - (1 - engine.target_accept) / _LONGER
        return dataclasses.replace(engine, draws=_LONGER * engine.draws, target_accept=accept)
    return engine


@isolated
def cross_check(
    model: Any,
    engines: Mapping[str, Any] | list[Any] | None = None,
    *,
    seed: int | None = None,
    level: float = LEVEL,
    progress: bool | None = None,
    **shape: Any,
) -> CrossCheck:
    """Draw data from a model, fit them under every engine, and test that the exact ones agree.

    If a comparison is inconclusive, the exact engines are run once more, four times as long. Each
    of the two attempts has half of the `level`.

    Parameters
    ----------
    model
    engines : list or mapping from names, optional
        By default the model's `checking_engines`.
    seed, level, progress
    **shape
        Arguments for ``model.simulate``. With none, the model's checking case is used instead: a
        small one of the same kind, with priors under which NUTS converges.

    Examples
    --------
    >>> import latentzoo as lz
    >>> samplers = [lz.Gibbs(draws=300, thin=3, method=way) for way in ("blocked", "collapsed")]
    >>> model = lz.HMM(2, "categorical")
    >>> lz.cross_check(model, samplers, seed=0, num_steps=6, num_symbols=2).verdict
    'agree'
    """
    need(model, Checkable, "cross_check")
    check_probability("level", level)
    seed = resolve_seed(seed)
    model, simulation = draw_case(model, shape, seed)
    engines = model.checking_engines() if engines is None else engines
    if not isinstance(engines, Mapping):
        engines = {f"{n}: {type(engine).__name__}": engine for n, engine in enumerate(engines)}
    exact = [name for name, engine in engines.items() if is_exact(engine)]
    if len(exact) < 2:
        raise ValueError("cross_check needs two exact engines; with one, use calibrate or geweke")

    fits, seconds, pairs = {}, {}, list(itertools.combinations(exact, 2))
    for attempt, wanted in enumerate([engines, {name: _longer(engines[name]) for name in exact}]):
        for (name, engine), own in zip(
            wanted.items(), case_seeds(seed, len(wanted), attempt), strict=True
        ):
            began = time.perf_counter()
            fits[name] = model.fit(
                simulation.data, of_fixed_length(engine), seed=own, progress=progress
            )
            seconds[name] = time.perf_counter() - began
        reports = {
            (a, b): compare(fits[a], fits[b], level=level / 2 / len(pairs)) for a, b in pairs
        }
        verdicts = {report.verdict for report in reports.values()}
        if "disagree" in verdicts or verdicts == {"agree"}:
            break

    table = pd.DataFrame(
        [
            (one.verdict, one.resolution, one.table[["z_mean", "z_spread"]].abs().max(axis=None))
            for one in reports.values()
        ],
        pd.MultiIndex.from_tuples(pairs, names=["first", "second"]),
        ["verdict", "resolution", "largest_z"],
    )
    rows = {}
    for name, fit in fits.items():
        found = recover(fit, simulation)
        row = {
            "seconds": seconds[name],
            "overlap": found.overlap.min(),
            "coverage": found.table["coverage"].mean(),
        }
        rows[name] = row | {"bias": 0.0, "spread_ratio": 1.0}
        if name != exact[0]:
            each = (reports.get((exact[0], name)) or compare(fits[exact[0]], fit)).table
            rows[name] |= each[["bias", "spread_ratio"]].abs().median().to_dict()
    costs = pd.DataFrame.from_dict(rows, orient="index")
    costs.loc[[name for name, fit in fits.items() if fit.draws.count == 1], "coverage"] = np.nan

    verdict = worst(verdicts)
    reason = (
        f"{', '.join(exact)} agree on {model!r}, at level {100 * level:.2g}% over all pairs. A "
        f"difference of {table['resolution'].max():.2f} standard deviations would have counted."
    )
    if verdict != "agree":
        (a, b), report = next(item for item in reports.items() if item[1].verdict == verdict)
        reason = f"{a} against {b}: {report.reason}"
    return CrossCheck(verdict, reason, table, costs, reports, fits, simulation)
