"""Say in plain words whether to trust a fit."""

import textwrap
from typing import Any

import numpy as np

from latentzoo.inference.diagnostics import MAX_RHAT, MIN_DRAWS, MIN_ESS
from latentzoo.inference.engines import EM, MAP, VI, Direct, Gibbs, Given

STABLE = 0.7
SAME_HEIGHT = 0.5  # nats between restarts that count as one optimum
MAX_DRIFT = 0.005  # a real corpus's log joint creeps up for thousands of sweeps, but by less


def describe(fit: Any) -> str:
    """Return what was fitted, how the run ended, and what can be trusted."""
    if isinstance(fit.engine, Given):
        return f"{fit.model!r}, with given parameters"
    facts, advice = facts_and_advice(fit)
    lines = (f"  {name + ':':8}{fact}" for name, fact in facts.items())
    return "\n".join([repr(fit.model), *lines, textwrap.fill(advice, 88)])


def facts_and_advice(fit: Any) -> tuple[dict[str, str], str]:
    """Return an engine's data, settings and ending, and what can be trusted."""
    if isinstance(fit.engine, EM | MAP):
        ending, advice = f"{fit.ended} after {len(fit.history) - 1:,} iterations", _maximised(fit)
    elif isinstance(fit.engine, Direct):
        ending, advice = fit.ended, fit.advice
    elif isinstance(fit.engine, VI):
        ending, advice = f"{fit.ended} after {len(fit.elbo):,} steps", _approximate(fit)
    else:
        chains = f"{len(fit.chains)} chain{'s' * (len(fit.chains) > 1)}"
        ending, advice = f"{fit.ended}, with {chains} of {_taken(fit):,} draws", _sampled(fit)
    data = fit.describe_data()
    return {"data": data, "engine": f"{fit.engine!r}, seed {fit.seed}", "ended": ending}, advice


def _taken(fit: Any) -> int:
    return fit.engine.schedule.draws_after(min(chain.sweeps for chain in fit.chains))


def _next(fit: Any, otherwise: str) -> str:
    unfinished = fit.ended == "interrupted" and fit.engine.resumable and not fit.is_shared
    return "Finish it with resume()." if unfinished else otherwise


def _is_drifting(log_joint: np.ndarray) -> bool:
    """Tell whether the first and last tenths of a trace differ by more than creep and noise."""
    size = max(2, len(log_joint) // 10)
    change = abs(log_joint[-size:].mean() - log_joint[:size].mean())
    noise = log_joint[len(log_joint) // 2 :].std()
    return bool(change > max(MAX_DRIFT * abs(log_joint.mean()), 3 * noise))


def _maximised(fit: Any) -> str:
    point = (
        "Trust this fit as a point estimate only: it carries no uncertainty about the parameters."
    )
    tempered, is_map = getattr(fit.engine, "tempered", False), getattr(fit.engine, "map", True)
    objective = "held-out " * tempered + ("log posterior density" if is_map else "log-likelihood")
    if not fit.converged:
        longer = _next(fit, "Allow more iterations.")
        return f"Do not trust this fit yet: its {objective} was still rising. {longer}"
    if tempered:
        return f"{point} Held-out tokens chose a temperature of {fit.temperature:.2f}."
    heights, reached = fit.chains[0].state.get("restarts", ()), ""
    if len(heights) > 1:
        found = int((heights >= heights.max() - SAME_HEIGHT).sum())
        reached = f", reached by {found} of {len(heights)} restarts"
        reached += ", so more restarts may find a higher one" * (found == 1)
    return f"{point} Its {objective} is {fit.history[-1]:,.4f}{reached}."


def _approximate(fit: Any) -> str:
    if not fit.converged:
        longer = _next(fit, "Allow it more steps.")
        return f"Do not trust this fit yet: the ELBO was still rising. {longer}"
    return (
        "Trust this fit as an approximation only. The ELBO stopped rising, but VI finds one mode "
        "and its intervals can be too narrow. Compare it with an exact engine to see by how much."
    )


def _sampled(fit: Any) -> str:
    label = fit.model.labels.dim
    is_gibbs = isinstance(fit.engine, Gibbs) and not fit.is_shared
    longer = _next(fit, "Continue it with resume(draws=...)." if is_gibbs else "Take more draws.")
    if not _taken(fit):
        return f"Do not trust this fit yet: it stopped during warm-up. {longer}"
    if fit.draws.count < MIN_DRAWS:
        return f"Do not trust this fit yet: it has too few draws to be checked. {longer}"
    if fit.divergences:
        return (
            f"Do not trust this fit: NUTS diverged {fit.divergences:,} times, so it may have "
            "missed part of the posterior. Raise target_accept, or use less extreme priors."
        )
    stats = fit.chains[fit.best_chain].stats  # a user's sampler need not report its log joint
    if "lp" in stats and _is_drifting(stats["lp"]):
        return (
            "Do not trust this fit yet: its log joint was still drifting after the warm-up, so the "
            "results include unsettled draws. Fit again with a longer warmup."
        )
    if len(fit.summarised_chains) < len(fit.chains):
        stable = int((fit.stability >= STABLE).sum())
        opening = "Trust this fit in part" if stable else f"Do not trust this fit's {label}s"
        return (
            f"{opening}. The chains settled on different solutions, as is usual with real data, "
            f"and {stable} of {len(fit.stability)} {label}s recur across them (stability of "
            f"{STABLE} or more). Summaries come from chain {fit.best_chain}, the most probable, "
            "and intervals cover only its solution. Predictive scores use every chain."
        )
    table = fit.diagnostics
    figures = f"largest R-hat {table['r_hat'].max():.2f}, smallest ESS {table['ess'].min():,.0f}"
    if table.empty:
        figures = "every draw is independent"
    if not fit.converged:
        return (
            f"Do not trust the intervals yet: the run is too short to have converged ({figures}; "
            f"wanted at most {MAX_RHAT} and at least {MIN_ESS}). {longer}"
        )
    if len(fit.chains) == 1:
        return (
            f"Trust this fit in part. The chain looks settled ({figures}), but one chain cannot "
            f"show whether others would find different {label}s."
        )
    return f"You can trust this fit: the chains agree and have converged ({figures})."
