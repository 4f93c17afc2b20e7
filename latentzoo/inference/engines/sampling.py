"""The engines that run Markov chains."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar

from latentzoo.data.checks import check_choice, check_probability, settle
from latentzoo.inference.chains import (
    Chain,
    Options,
    Schedule,
    prefixed,
    run_chains,
    unprefixed,
)
from latentzoo.inference.engines.declarations import (
    BACKENDS,
    complete,
    first_values,
    implementation,
)
from latentzoo.inference.engines.settings import check_counts
from latentzoo.inference.limits import refuse_large, refuse_many_draws
from latentzoo.inference.protocols import (
    Declared,
    SupportsGibbs,
    sizes,
)


@dataclass(frozen=True, kw_only=True)
class Gibbs:
    """Exact Gibbs sampling by the model's hand-written JAX core.

    Parameters
    ----------
    draws : int
        Draws kept from each chain.
    warmup : int
        Sweeps before the first of them.
    thin : int
        Sweeps from one draw to the next.
    chains : int
    method : str, optional
        For a model with several samplers. LDA and PLSA have "collapsed", their default, and
        "partial", which spreads one chain over all the cores or a GPU. HDP has "direct", its
        default, "partial" and "franchise". An HMM has "blocked", its default, and "collapsed".

    Examples
    --------
    >>> Gibbs(chains=2)
    Gibbs(draws=1000, warmup=500, thin=1, chains=2, method=None)
    """

    draws: int = 1000
    warmup: int = 500
    thin: int = 1
    chains: int = 4
    method: str | None = None

    requires: ClassVar[type] = SupportsGibbs
    resumable: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_counts(self, draws=1, warmup=0, thin=1, chains=1)

    @property
    def schedule(self) -> Schedule:
        """When draws are taken."""
        return Schedule(self.warmup, self.draws, self.thin)

    def run(self, model: Any, data: Any, options: Options) -> tuple[list[Chain], str]:
        """Return the chains, and how the run ended."""
        sampler = model.gibbs_sampler(data, self.method, options.init)
        if not sampler.snapshot_bytes:
            refuse_many_draws(sum(sizes(model, data).values()), self.draws * self.chains)
        return run_chains("Gibbs", sampler, self.schedule, self.chains, options)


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
