"""Say in plain words whether to trust a fit."""

import textwrap
from typing import Any

import numpy as np

from latentzoo.inference.engines import EM, MAP, VI, Direct, Gibbs, Given
from latentzoo.inference.results.diagnostics import (
    ESS_A_CHAIN,
    MIN_DRAWS,
    TRUSTED_RHAT,
    draws_needed,
    is_drifting,
)
from latentzoo.inference.results.modes import STABLE

SAME_HEIGHT = 0.5  # nats between restarts that count as one optimum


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
    if (fault := fit._fault()) and not advice.startswith("Do not trust this fit"):
        advice = f"Do not trust this fit: {fault}."
    data = fit.describe_data()
    return {"data": data, "engine": f"{fit.engine!r}, seed {fit.seed}", "ended": ending}, advice


def _taken(fit: Any) -> int:
    return fit.engine.schedule.draws_after(min(chain.sweeps for chain in fit.chains))


def next_step(fit: Any, otherwise: str) -> str:
    """Return the advice to finish an interrupted run, or for a finished one `otherwise`."""
    unfinished = fit.ended == "interrupted" and fit.engine.resumable and not fit.is_shared
    return "Finish it with resume()." if unfinished else otherwise


def _maximised(fit: Any) -> str:
    point = (
        "Trust this fit as a point estimate only: it carries no uncertainty about the parameters."
    )
    tempered, is_map = getattr(fit.engine, "tempered", False), getattr(fit.engine, "map", True)
    objective = "held-out " * tempered + ("log posterior density" if is_map else "log-likelihood")
    if not fit.converged:
        longer = next_step(fit, "Allow more iterations.")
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
        longer = next_step(fit, "Allow it more steps.")
        return f"Do not trust this fit yet: the ELBO was still rising. {longer}"
    return (
        "Trust this fit as an approximation only. The ELBO stopped rising, but VI finds one mode "
        "and its intervals can be too narrow. Compare it with an exact engine to see by how much."
    )


def on_drift(advice: str) -> str:
    """Return the verdict on a fit whose log joint had not settled."""
    return (
        "Do not trust this fit yet: its log joint was still drifting after the warm-up, so the "
        f"results include unsettled draws. {advice}"
    )


def on_separate_modes(fit: Any) -> str:
    """Return the verdict on a fit whose results come from its most probable chain alone."""
    label, judged = fit.model.labels.dim, fit.stability.dropna()
    heights = [np.mean(chain.stats.get("lp", 0)) for chain in fit.chains]
    stable = int((judged >= STABLE).sum())
    opening = "Trust this fit in part" if stable else f"Do not trust this fit's {label}s"
    recurring = f", and {stable} of {len(judged)} {label}s recur across them" * bool(len(judged))
    return (
        f"{opening}. The chains settled on different solutions, in separate modes that more draws "
        f"are unlikely to join{recurring}. Summaries and intervals come from chain "
        f"{fit.best_chain}, whose log joint is up to {np.ptp(heights):,.1f} above the others'. "
        f"Predictive scores use every chain. Fewer {label}s usually give one solution."
    )


def _more_draws(fit: Any) -> str:
    """Say how to reach the effective sample size that is needed, with some to spare."""
    count = fit.draws.count
    total = int(float(f"{4 * max(draws_needed(fit), count):.1g}"))
    if isinstance(fit.engine, Gibbs) and not fit.is_shared:
        return next_step(fit, f"Continue it with resume(draws={total - count}).")
    return next_step(fit, f"Take more draws: about {total:,} a chain.")


def _sampled(fit: Any) -> str:
    is_gibbs = isinstance(fit.engine, Gibbs) and not fit.is_shared
    longer = next_step(
        fit, "Continue it with resume(draws=...)." if is_gibbs else "Take more draws."
    )
    if not _taken(fit):
        return f"Do not trust this fit yet: it stopped during warm-up. {longer}"
    if fit.draws.count < MIN_DRAWS:
        return f"Do not trust this fit yet: it has too few draws to be checked. {longer}"
    if fit.divergences:
        return (
            f"Do not trust this fit: NUTS diverged {fit.divergences:,} times, so it may have "
            "missed part of the posterior. Raise target_accept, or use less extreme priors."
        )
    if is_drifting(fit):
        warmup = max(500, 2 * fit.engine.schedule.sweeps_for(fit.draws.count))
        return fit._on_drift(f"Fit again with a longer warmup, such as {warmup}.")
    if fit.has_shared_start and not fit.consensus.is_one_mode:
        return f"Trust this fit in part. Its chains moved apart. {_why_alone(fit)}"
    return _in_one_mode(fit) if fit.consensus.is_one_mode else fit._on_differing_chains()


def _why_alone(fit: Any) -> str:
    """Say why a fit cannot show whether its labels recur, or nothing if it can."""
    others = f"whether another start would find different {fit.model.labels.dim}s"
    if fit.has_shared_start:
        return f"Chains that all began at init cannot show {others}; fit without it to see."
    return f"One chain cannot show {others}; run several to see." * (len(fit.chains) == 1)


def _in_one_mode(fit: Any) -> str:
    table, alone = fit.diagnostics, _why_alone(fit)
    figures = f"largest R-hat {table['r_hat'].max():.3f}, smallest ESS {table['ess'].min():,.0f}"
    if table.empty:
        figures = "every draw is independent"
    if not fit.converged:
        wanted = f"wanted at most {TRUSTED_RHAT} and at least {ESS_A_CHAIN * len(fit.chains):,}"
        slow = f"the run is too short to have converged ({figures}; {wanted}). {_more_draws(fit)}"
        if alone:
            return f"Do not trust the intervals yet: {slow} {alone}"
        return fit._on_slow_chains(slow)
    if alone:
        return f"Trust this fit in part. It looks settled ({figures}). {alone}"
    return f"You can trust this fit: the chains agree and have converged ({figures})."
