"""The engines: small immutable sets of options that know how to run a model."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from latentzoo.data.checks import check_choice, whole_number
from latentzoo.inference.chains import Chain, Options, Schedule, chain_key, run_chains
from latentzoo.inference.protocols import Declared, SupportsGibbs, sizes
from latentzoo.inference.relabel import align_draws

BACKENDS = ("numpyro", "pymc")
MAX_DRAW_BYTES = 2**30


def _check_counts(engine: Any, **least: int) -> None:
    for name, limit in least.items():
        object.__setattr__(engine, name, whole_number(name, getattr(engine, name), least=limit))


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

    Examples
    --------
    >>> Gibbs(chains=2)
    Gibbs(draws=1000, warmup=500, thin=1, chains=2)
    """

    draws: int = 1000
    warmup: int = 500
    thin: int = 1
    chains: int = 4

    requires: ClassVar[type] = SupportsGibbs

    def __post_init__(self) -> None:
        _check_counts(self, draws=1, warmup=0, thin=1, chains=1)

    @property
    def schedule(self) -> Schedule:
        """When draws are taken."""
        return Schedule(self.warmup, self.draws, self.thin)

    def run(
        self, model: Any, data: Any, options: Options, starts: Sequence[Chain] | None = None
    ) -> tuple[list[Chain], str]:
        """Return the chains, and how the run ended."""
        sampler = model.gibbs_sampler(data)
        return run_chains("Gibbs", sampler, self.schedule, starts or [None] * self.chains, options)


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
        _check_counts(self, draws=1, warmup=0, chains=1)
        if not isinstance(self.target_accept, Real) or not 0 < self.target_accept < 1:
            raise ValueError(f"target_accept must be between 0 and 1, not {self.target_accept!r}")
        object.__setattr__(self, "target_accept", float(self.target_accept))

    @property
    def schedule(self) -> Schedule:
        """When draws are taken."""
        return Schedule(self.warmup, self.draws)

    def run(self, model: Any, data: Any, options: Options) -> tuple[list[Chain], str]:
        """Return the chains, and how the run ended."""
        _refuse_large("NUTS", model, data, self.draws * self.chains, 10_000, 2_000_000)
        chains, ended = _backend(self.backend).nuts(
            model, data, self.schedule, self.chains, self.target_accept, options
        )
        return _complete(model, data, chains, options.seed), ended


@dataclass(frozen=True, kw_only=True)
class VI:
    """Mean-field variational inference on the model's NumPyro or PyMC declaration.

    This is an approximation: expect some bias, and often too little spread. The step size falls
    each time the evidence lower bound stops rising; the fourth time, the fit has converged.

    Parameters
    ----------
    backend : {"numpyro", "pymc"}
        NumPyro gives each simplex a Dirichlet factor; PyMC runs ADVI.
    draws : int
        Draws taken from the fitted approximation.
    max_steps : int
    """

    backend: str = "numpyro"
    draws: int = 500
    max_steps: int = 20_000

    requires: ClassVar[type] = Declared

    def __post_init__(self) -> None:
        check_choice("backend", self.backend, BACKENDS)
        _check_counts(self, draws=1, max_steps=1)

    def run(self, model: Any, data: Any, options: Options) -> tuple[list[Chain], str]:
        """Return one chain of independent draws, and how the run ended."""
        _refuse_large("VI", model, data, self.draws, 250_000, 10_000_000)
        chain, ended = _backend(self.backend).vi(model, data, self.max_steps, self.draws, options)
        return _complete(model, data, [chain], options.seed), ended


Engine = Gibbs | NUTS | VI
ENGINES: dict[str, type[Engine]] = {engine.__name__: engine for engine in (Gibbs, NUTS, VI)}


def check_supported(model: Any, engine: Any) -> None:
    """Raise a ValueError that lists the model's engines unless this is one of them."""
    supported = [kind for kind in ENGINES.values() if isinstance(model, kind.requires)]
    if not isinstance(engine, tuple(supported)):
        names = ", ".join(f"{kind.__name__}()" for kind in supported)
        raise ValueError(f"{type(model).__name__} can be fitted by {names}, not by {engine!r}")


def _backend(name: str) -> Any:
    if name == "pymc":
        from latentzoo.inference import pymc_backend

        return pymc_backend
    from latentzoo.inference import numpyro_backend

    return numpyro_backend


def _refuse_large(
    engine: str, model: Declared, data: Any, draws: int, most_parameters: int, most_cost: int
) -> None:
    parameters, cost = sum(sizes(model, data).values()), model.gradient_cost(data)
    if parameters > most_parameters or cost > most_cost:
        advice = "Use Gibbs(), which is exact" if isinstance(model, SupportsGibbs) else "Subsample"
        raise ValueError(
            f"this problem is too large for {engine}: {parameters:,} parameters and {cost:,} "
            f"operations a gradient, against limits of {most_parameters:,} and {most_cost:,}. "
            f"{advice}."
        )
    if 8 * parameters * draws > MAX_DRAW_BYTES:
        raise ValueError(
            f"{draws:,} draws of {parameters:,} parameters would take over 1 GiB; "
            f"ask for at most {MAX_DRAW_BYTES // (8 * parameters):,} in all"
        )


def _complete(model: Declared, data: Any, chains: list[Chain], seed: int) -> list[Chain]:
    """Keep the model's own parameters, add those it derives, and undo switching within chains."""
    completed = []
    for number, chain in enumerate(chains):
        rng = np.random.default_rng(chain_key(seed, number))
        values = chain.trace | model.derive(data, chain.trace, rng)
        trace = align_draws(
            model, {name: values[name] for name in model.variables}, model.labels.groups
        )
        completed.append(dataclasses.replace(chain, trace=trace))
    return completed
