"""Every check of every model in the zoo, at one level over them all."""

import dataclasses
import functools
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import Any

import pandas as pd

from latentzoo import models as zoo
from latentzoo.data.checks import check_choice
from latentzoo.inference import NUTS, Gibbs
from latentzoo.inference.engines import is_exact
from latentzoo.inference.protocols import lacking
from latentzoo.inference.runtime.executors import as_executor
from latentzoo.inference.runtime.monitor import monitor
from latentzoo.kernels.isolation import isolated
from latentzoo.validation.calibration import calibrate
from latentzoo.validation.cross import cross_check
from latentzoo.validation.densities import check_densities
from latentzoo.validation.enumeration import check_exact
from latentzoo.validation.joint import geweke
from latentzoo.validation.protocols import Enumerable
from latentzoo.validation.report import LEVEL, Report, worst

CASES: dict[str, dict[str, Any]] = {
    "lda": {
        "sampled priors": zoo.LDA(3, eta=None),
        "seeded": zoo.LDA(3, alpha=1, seed_words=[[0]]),
    },
    "hdp": {
        "truncated": zoo.HDP(4),
        "untruncated": zoo.HDP(),
    },
    "plsa": {"": zoo.PLSA(2)},
    "unigram": {"": zoo.Unigram()},
    "unigram-mixture": {"": zoo.UnigramMixture(2, eta=1)},
    "hmm": {
        "categorical": zoo.HMM(2, "categorical"),
        "gaussian": zoo.HMM(2, "gaussian"),
        "multinomial, stop": zoo.HMM(2, "multinomial", stop=True),
        "poisson, stationary": zoo.HMM(2, "poisson", stationary=True),
    },
    "hdp-hmm": {"poisson": zoo.HDPHMM(emission="poisson")},
    "gaussian-mixture": {"diagonal": zoo.GaussianMixture(2, covariance="diagonal")},
    "markov-chain": {"order 2": zoo.MarkovChain(2)},
    "maxent": {"": zoo.MaxEnt()},
    "memm": {"by step": zoo.MEMM(), "by sequence": zoo.MEMM(normalise="sequence")},
}


def _two_chains(engine: Any) -> Any:
    return dataclasses.replace(engine, chains=2) if isinstance(engine, Gibbs | NUTS) else engine


def _shorter(engine: Any) -> Any:
    """Return an engine for a calibration replicate, which needs far fewer draws than `compare`."""
    if isinstance(engine, Gibbs | NUTS):
        return dataclasses.replace(engine, draws=engine.draws // 4, warmup=min(engine.warmup, 200))
    return engine


def _checks(kind: Any, quick: bool, approximate: bool) -> dict[tuple[str, str], Callable[..., Any]]:
    """Return the checks that apply to a model, by their name and their engine's."""
    model, simulation = kind.checking_case(0, tiny=True)
    engines = model.checking_engines()
    exact = {name: engine for name, engine in engines.items() if is_exact(engine)}
    checks: dict[tuple[str, str], Callable[..., Any]] = {}
    if not quick:
        wanted = {n: _two_chains(x) for n, x in (engines if approximate else exact).items()}
        checks["agreement", ""] = functools.partial(cross_check, kind, wanted, progress=False)
        own = [n for n, engine in exact.items() if not isinstance(engine, NUTS)] or list(exact)[:1]
        for name in own:
            checks["calibration", name] = functools.partial(
                calibrate, kind, _shorter(exact[name]), replicates=60, progress=False
            )
    if any(isinstance(engine, NUTS) for engine in exact.values()):
        checks["densities", ""] = functools.partial(
            check_densities, kind, draws=300 if quick else 1000
        )
    for name, engine in exact.items():
        if isinstance(engine, Gibbs) and "geweke" not in model.skipped_checks:
            checks["geweke", name] = functools.partial(
                geweke, kind, method=engine.method, rounds=1500 if quick else 2000
            )
        if (
            isinstance(engine, Gibbs)
            and not lacking(model, Enumerable)
            and model.latents(simulation.data)
        ):
            checks["enumeration", name] = functools.partial(
                check_exact, kind, method=engine.method, draws=1000 if quick else 4000
            )
    return checks


@isolated
def _run(check: Callable[..., Any], seed: int, level: float) -> list[dict[str, Any]]:
    began = time.perf_counter()
    try:
        report = check(seed=seed, level=level)
    except Exception as error:  # it fails, and the other checks are still reported
        report = Report("error", f"{type(error).__name__}: {error}", pd.DataFrame())
    row = {"verdict": report.verdict, "passed": report.passed, "reason": report.reason}
    rows = [row | {"seconds": time.perf_counter() - began}]
    for name, fit in getattr(report, "fits", {}).items():
        own = [one.verdict for pair, one in report.comparisons.items() if name in pair]
        figures = report.engines.loc[name].to_dict()
        verdict = worst(own) if is_exact(fit.engine) else "approximate"
        rows.append(
            {
                "engine": name,
                "verdict": verdict,
                "passed": verdict in ("agree", "approximate"),
                **figures,
            }
        )
    return rows


@isolated
def check_zoo(
    names: Iterable[str] = (),
    *,
    quick: bool = False,
    seed: int = 0,
    level: float = LEVEL,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> "Matrix":
    """Run every check that applies to each of these models, or to them all.

    The verdict is "agree" only if every check passes, at `level` over the whole table. `quick`
    keeps to short runs of the checks that fit nothing: densities, Geweke's test and enumeration.
    Approximate engines are run on each model's first variant only.
    An `executor` must use processes, because PyMC cannot be shared by threads.
    """
    names = [names] if isinstance(names, str) else list(names) or list(CASES)
    for name in names:
        check_choice("the model", name, CASES)
    jobs = {
        (name, variant, *key): check
        for name in names
        for number, (variant, kind) in enumerate(CASES[name].items())
        for key, check in _checks(kind, quick, approximate=not number).items()
    }
    rows, run = [], functools.partial(_run, seed=seed, level=level / len(jobs))
    with monitor("Checks", len(jobs), "check", progress) as watch:
        for key, found in zip(
            jobs, (as_executor(executor).map if executor else map)(run, jobs.values()), strict=True
        ):
            rows += [
                dict(zip(("model", "variant", "check", "engine"), key, strict=True)) | row
                for row in found
            ]
            watch.bar.update()
            if watch.interrupted:
                raise KeyboardInterrupt
    table = pd.DataFrame(rows)
    wrong = table[~table["passed"] & table["reason"].notna()]
    if wrong.empty:
        reason = f"All {len(jobs)} checks pass, at level {100 * level:g}% over them all."
        return Matrix("agree", reason, table)
    verdict = (
        "inconclusive" if wrong["verdict"].isin(["inconclusive", "error"]).all() else "disagree"
    )
    reasons = (
        f"{x.model} {x.variant}, {x.check} {x.engine}: {x.reason}" for x in wrong.itertuples()
    )
    return Matrix(
        verdict, f"{len(wrong)} of {len(jobs)} checks do not pass. {' '.join(reasons)}", table
    )


class Matrix(Report):
    """The result of `check_zoo`, whose table has a row for each check and each engine."""

    def grid(self) -> pd.DataFrame:
        """Return the models by the engines and the other checks."""
        table = self.table[(self.table["check"] != "agreement") | (self.table["engine"] != "")]
        is_engine = table["check"] == "agreement"
        kinds = table["engine"].str.replace(r"^(Gibbs|Direct).*", "Gibbs, Direct", regex=True)
        kinds = kinds.str.replace(r"^(EM|MAP).*", "EM, MAP", regex=True)
        cells = table["verdict"].where(~table["passed"], "pass")
        if "bias" in table:
            rough = table["bias"].map("{:.2f}".format) + table["spread_ratio"].map(
                " / {:.2f}".format
            )
            cells = cells.where(
                table["verdict"] != "approximate", rough.str.removesuffix(" / 0.00")
            )
        rows = (table["model"] + " " + table["variant"]).str.strip().rename("model")
        columns = kinds.where(is_engine, table["check"]).rename(None)
        grid = cells.groupby([rows, columns], sort=False).agg(", ".join).unstack(fill_value="-")
        order = sorted(grid, key=lambda c: (c.islower(), c[0] in "EV", c[0] == "E", c))
        return grid.loc[rows.unique(), order].rename_axis(columns=None)

    def __repr__(self) -> str:
        return f"{self.grid().to_string()}\n\n{super().__repr__()}"
