"""What the page says about whether to trust a fit."""

from typing import Any

import numpy as np

from latentzoo.inference.engines import EM, MAP, NUTS, VI, Gibbs, Given
from latentzoo.inference.results.diagnostics import ESS_A_CHAIN, MIN_DRAWS, TRUSTED_RHAT
from latentzoo.inference.results.fit import Fit
from latentzoo.inference.results.trust import facts_and_advice
from latentzoo.plots.report import charts


def summary(fit: Fit) -> dict[str, Any]:
    """Return the labelled facts and the advice of the fit's printed form."""
    if isinstance(fit.engine, Given):
        return {"facts": [("model", repr(fit))], "advice": ""}
    facts, advice = facts_and_advice(fit)
    advice = f"{advice} {fit._note()}".strip()
    return {"facts": [("model", repr(fit.model)), *facts.items()], "advice": advice}


def checks(fit: Fit) -> dict[str, Any] | None:
    """Return the run's trace, and for a sampler each variable's worst R-hat and ESS."""
    rows: list[tuple[Any, ...]] = []
    if isinstance(fit.engine, Gibbs | NUTS):
        name, unit, traces = "Log joint", "draw", []
        if "lp" in fit.sample_stats:
            each = fit.sample_stats["lp"].values
            traces = [("faint", values) for values in np.delete(each, fit.best_chain, axis=0)]
            traces.append(("line", each[fit.best_chain]))
        if fit.draws.count >= MIN_DRAWS:
            worst = fit.diagnostics.groupby("variable", sort=False).agg(
                count=("ess", "size"), r_hat=("r_hat", "max"), ess=("ess", "min")
            )
            rows = list(worst.itertuples())
    elif isinstance(fit.engine, VI):
        name, unit, traces = "Evidence lower bound", "step", [("line", fit.elbo)]
    elif isinstance(fit.engine, EM | MAP):
        name, unit, traces = "Objective", "iteration", [("line", fit.history)]
    else:
        return None
    count = len(traces[0][1]) if traces else 0
    return {
        "chart": charts.lines(f"{name} at each {unit}", traces) if count else None,
        "ticks": [(at, f"{step:,}") for at, step in charts.step_ticks(count)] if count else [],
        "best_chain": fit.best_chain if len(traces) > 1 else None,
        "rows": rows,
        "divergences": fit.divergences if isinstance(fit.engine, NUTS) else None,
        "most_r_hat": TRUSTED_RHAT,
        "least_ess": ESS_A_CHAIN * len(fit.chains),
    }
