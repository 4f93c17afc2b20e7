"""Say in plain words whether to trust a fit."""

import textwrap
from typing import Any

from latentzoo.inference.diagnostics import MAX_RHAT, MIN_DRAWS, MIN_ESS
from latentzoo.inference.engines import VI, Gibbs

STABLE = 0.7


def describe(fit: Any) -> str:
    """Return what was fitted, how the run ended, and what can be trusted."""
    if isinstance(fit.engine, VI):
        ending, advice = f"{fit.ended} after {len(fit.elbo):,} steps", _approximate(fit)
    else:
        chains = f"{len(fit.chains)} chain{'s' * (len(fit.chains) > 1)}"
        ending, advice = f"{fit.ended}, with {chains} of {_taken(fit):,} draws", _sampled(fit)
    return (
        f"{fit.model!r}\n  data:   {fit.data!r}\n  engine: {fit.engine!r}, seed {fit.seed}\n"
        f"  ended:  {ending}\n{textwrap.fill(advice, 88)}"
    )


def _taken(fit: Any) -> int:
    return fit.engine.schedule.draws_after(min(chain.sweeps for chain in fit.chains))


def _approximate(fit: Any) -> str:
    if not fit.converged:
        return "Do not trust this fit yet: the ELBO was still rising. Allow it more steps."
    return (
        "Trust this fit as an approximation only. The ELBO stopped rising, but VI finds one mode "
        "and its intervals can be too narrow. Compare it with an exact engine to see by how much."
    )


def _sampled(fit: Any) -> str:
    label = fit.model.labels.dim
    resumable = isinstance(fit.engine, Gibbs)
    longer = "Continue it with resume(draws=...)." if resumable else "Take more draws."
    if not _taken(fit):
        return f"Do not trust this fit yet: it stopped during warm-up. {longer}"
    if fit.draws.count < MIN_DRAWS:
        return f"Do not trust this fit yet: it has too few draws to be checked. {longer}"
    if fit.divergences:
        return (
            f"Do not trust this fit: NUTS diverged {fit.divergences:,} times, so it may have "
            "missed part of the posterior. Raise target_accept, or use less extreme priors."
        )
    if len(fit.summarised_chains) < len(fit.chains):
        stable = int((fit.stability >= STABLE).sum())
        return (
            f"Trust this fit in part. The chains settled on different {label}s, as is usual with "
            f"real data: {stable} of {len(fit.stability)} recur across chains (stability of "
            f"{STABLE} or more). Summaries come from chain {fit.best_chain}, the most probable, "
            "and intervals cover only its solution. Predictive scores use every chain."
        )
    table = fit.diagnostics
    figures = f"largest R-hat {table['r_hat'].max():.2f}, smallest ESS {table['ess'].min():,.0f}"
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
