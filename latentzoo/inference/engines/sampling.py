"""The engines that run Markov chains."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from latentzoo.data.checks import check_choice, check_probability, settle, whole_number
from latentzoo.inference.engines.declarations import (
    BACKENDS,
    complete,
    first_values,
    implementation,
)
from latentzoo.inference.engines.settings import check_counts
from latentzoo.inference.protocols import (
    Declared,
    Divisible,
    Searching,
    SupportsGibbs,
    lacking,
    sizes,
)
from latentzoo.inference.results.diagnostics import draws_needed
from latentzoo.inference.runtime.chains import (
    Chain,
    Options,
    Schedule,
    prefixed,
    run_chains,
    unprefixed,
)
from latentzoo.inference.runtime.limits import MAX_DRAW_BYTES, refuse_large, refuse_many_draws

_USUAL_DRAWS, _MOST_DRAWS = 1000, 16_000
_MOST_BLOCKS = 256
_HOPE = 3  # an effective sample size is a noisy guide to the draws that a run needs


@dataclass(frozen=True, kw_only=True)
class Gibbs:
    """Exact Gibbs sampling by the model's hand-written JAX core.

    Parameters
    ----------
    draws : int, optional
        Draws kept from each chain. By default 1,000, with a `max_draws` of 16,000.
    warmup : int
        Sweeps before the first of them. A topic model spends most of them searching for a mode.
    thin : int
        Sweeps from one draw to the next.
    chains : int
    method : str, optional
        For a model with several samplers. LDA and PLSA have "collapsed", their default, and
        "partial", which uses a GPU if there is one, or else `blocks`. HDP has "direct", its
        default, "partial" and "franchise". An HMM has "blocked", its default, and "collapsed".
    max_draws : int, optional
        While the chains share one mode but mix too slowly to have converged, double their draws,
        up to this many. If `draws` is given, the default is to take just those.
    blocks : int, optional
        For LDA, PLSA and HDP, how many threads each chain can use, up to 256. By default 1, 2 or 4,
        by the size of the corpus. The draws depend on this, and never on the number of cores.

    Examples
    --------
    >>> Gibbs(chains=2)
    Gibbs(draws=1000, warmup=500, thin=1, chains=2, method=None, max_draws=16000, blocks=None)
    """

    draws: int = None  # type: ignore[assignment]
    warmup: int = 500
    thin: int = 1
    chains: int = 4
    method: str | None = None
    max_draws: int | None = None
    blocks: int | None = None

    requires: ClassVar[type] = SupportsGibbs
    resumable: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.draws is None:
            most = _MOST_DRAWS if self.max_draws is None else self.max_draws
            settle(self, draws=min(_USUAL_DRAWS, whole_number("max_draws", most)), max_draws=most)
        check_counts(self, draws=1, warmup=0, thin=1, chains=1)
        if self.max_draws is not None:
            check_counts(self, max_draws=1)
        if self.blocks is not None:
            settle(self, blocks=whole_number("blocks", self.blocks, most=_MOST_BLOCKS))

    @property
    def schedule(self) -> Schedule:
        """When draws are taken."""
        return Schedule(self.warmup, self.draws, self.thin)

    def _schedule_reaching(self, chains: Sequence[Chain]) -> Schedule:
        """Return the schedule, with the draws doubled as often as these chains have had them."""
        schedule, furthest = self.schedule, max((chain.sweeps for chain in chains), default=0)
        while schedule.sweeps_for(schedule.draws) < furthest and self.max_draws:
            schedule = schedule._replace(draws=2 * schedule.draws)
        return schedule

    def run(self, model: Any, data: Any, options: Options) -> tuple[list[Chain], str]:
        """Return the chains, and how the run ended."""
        sampler = model.gibbs_sampler(data, self.method, options.init)
        if self.blocks is not None:
            if lacking(sampler, Divisible):
                raise ValueError(f"{type(model).__name__}'s sampler has no blocks; leave them out")
            sampler = sampler.with_blocks(self.blocks)
        if not sampler.snapshot_bytes:
            refuse_many_draws(sum(sizes(model, data).values()), self.draws * self.chains)
        if not lacking(sampler, Searching):
            sampler = sampler.with_search(self.warmup)
        schedule = self._schedule_reaching(options.earlier)
        return run_chains("Gibbs", sampler, schedule, self.chains, options)

    def extension(self, fit: Any) -> "Gibbs | None":
        """Return the engine that doubles a completed fit's draws, or None if that would not pay.

        It pays if the chains share a mode, have not converged, and at their present rate could
        come near the effective sample size that they need within `max_draws`.
        """
        count, most = fit.draws.count, self.max_draws or 0
        each_draw = sum(draws[0].nbytes for draws in fit.chains[0].trace.values()) * self.chains
        if 2 * count > min(most, MAX_DRAW_BYTES // each_draw) or not fit.consensus.is_one_mode:
            return None
        if fit.converged or draws_needed(fit) > _HOPE * most:
            return None
        return dataclasses.replace(self, draws=2 * count)


@dataclass(frozen=True, kw_only=True)
class NUTS:
    """The No-U-Turn sampler on the model's NumPyro or PyMC declaration.

    It is exact, and independent of the Gibbs code, but suits small problems only: one with over
    10,000 parameters is refused.

    Parameters
    ----------
    backend : {"numpyro", "pymc"}
    draws, warmup, chains : int
    target_accept : float
        Raise it towards 1 if there are divergences.
    """

    backend: str = "numpyro"
    draws: int = 1000
    warmup: int = 500
    chains: int = 4
    target_accept: float = 0.85

    requires: ClassVar[type] = Declared

    def __post_init__(self) -> None:
        check_choice("backend", self.backend, BACKENDS)
        check_counts(self, draws=1, warmup=0, chains=1)
        check_probability("target_accept", self.target_accept)
        settle(self, target_accept=float(self.target_accept))

    @property
    def schedule(self) -> Schedule:
        """When draws are taken."""
        return Schedule(self.warmup, self.draws)

    @property
    def resumable(self) -> bool:
        """Whether a run has checkpoints, and can be finished after an interruption."""
        return self.backend == "numpyro"

    def check_size(self, model: Any, data: Any) -> None:
        """Raise a ValueError if the problem is too large for this engine on any machine."""
        refuse_large("NUTS", model, data, self.draws * self.chains, 10_000, 2_000_000)

    def run(self, model: Any, data: Any, options: Options) -> tuple[list[Chain], str]:
        """Return the chains, and how the run ended."""
        starts = first_values(model, data, self.chains, options)

        def results(chains: list[Chain], ended: str) -> list[Chain]:
            # Relabelling looks at all the draws, so an unfinished run keeps them as they came.
            unfinished = ended == "interrupted" and self.resumable
            states = (c.state | prefixed("raw", c.trace) if unfinished else {} for c in chains)
            chains = [dataclasses.replace(c, state=s) for c, s in zip(chains, states, strict=True)]
            return complete(model, data, chains, options.seed)

        earlier = [
            dataclasses.replace(c, trace=unprefixed("raw", c.state)) for c in options.earlier
        ]
        own = options.through(results)._replace(earlier=earlier)
        chains, ended = implementation(self.backend, "nuts")(
            model, data, self.schedule, starts, self.target_accept, own
        )
        return results(chains, ended), ended
