"""The engines: small immutable sets of options that know how to run a model."""

import dataclasses
import importlib
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, get_args

import numpy as np

from latentzoo.data.checks import check_choice, check_probability, settle, whole_number
from latentzoo.inference.chains import Chain, Options, Schedule, chain_key, row, run_chains
from latentzoo.inference.climb import climb
from latentzoo.inference.limits import refuse_large, refuse_many_draws
from latentzoo.inference.protocols import (
    Arrays,
    Conjugate,
    Declared,
    MeanField,
    SupportsEM,
    SupportsGibbs,
    SupportsMAP,
    SupportsTempering,
    lacking,
    sizes,
)
from latentzoo.inference.relabel import align_draws

BACKENDS = ("numpyro", "pymc")
_SETTLED_BOUND = 1e-3  # the gain a token, in a pass, at which closed-form VI stops


def _refuse_many_monitored(model: Any, data: Any, draws: int) -> None:
    """Refuse a run whose draws of the monitored variables would be too many to keep."""
    size_of = sizes(model, data)
    refuse_many_draws(sum(size_of[name] for name in model.monitored), draws)


def _check_counts(engine: Any, **least: int) -> None:
    for name, limit in least.items():
        settle(engine, **{name: whole_number(name, getattr(engine, name), least=limit)})


def _check_tolerance(engine: Any) -> None:
    if not isinstance(engine.tolerance, Real) or not 0 <= float(engine.tolerance) < np.inf:
        raise ValueError(f"tolerance must be zero or more, not {engine.tolerance!r}")
    settle(engine, tolerance=float(engine.tolerance))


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
        For a model with several samplers. An HMM has "blocked", its default, and "collapsed"; HDP
        has "direct", its default, and "franchise".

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
        sampler = model.gibbs_sampler(data, self.method, options.init)
        if not sampler.snapshot_bytes:
            refuse_many_draws(sum(sizes(model, data).values()), self.draws * self.chains)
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
        check_probability("target_accept", self.target_accept)
        settle(self, target_accept=float(self.target_accept))

    @property
    def schedule(self) -> Schedule:
        """When draws are taken."""
        return Schedule(self.warmup, self.draws)

    def run(self, model: Any, data: Any, options: Options) -> tuple[list[Chain], str]:
        """Return the chains, and how the run ended."""
        refuse_large("NUTS", model, data, self.draws * self.chains, 10_000, 2_000_000)
        starts = _first_values(model, data, self.chains, options)
        chains, ended = _implementation(self.backend, "nuts")(
            model, data, self.schedule, starts, self.target_accept, options
        )
        return complete(model, data, chains, options.seed), ended


@dataclass(frozen=True, kw_only=True)
class VI:
    """Mean-field variational inference.

    This is an approximation: expect some bias, and often too little spread.

    Parameters
    ----------
    backend : {"numpyro", "pymc", "jax"}
        The first two climb the model's declaration by gradients: NumPyro gives each simplex a
        Dirichlet factor, and PyMC runs ADVI. "jax" is LDA's updates in closed form, at any size.
    draws : int
        Draws taken from the fitted approximation.
    max_steps : int
        Gradient steps, or for "jax" passes over the data.
    batch_size : int, optional
        For LDA under "numpyro" or "jax": look at this many documents in each update.
    """

    backend: str = "numpyro"
    draws: int = 500
    max_steps: int = 20_000
    batch_size: int | None = None

    requires: ClassVar[type] = Declared

    def __post_init__(self) -> None:
        check_choice("backend", self.backend, (*BACKENDS, "jax"))
        _check_counts(self, draws=1, max_steps=1)
        if self.batch_size is not None:
            _check_counts(self, batch_size=1)
            check_choice("with a batch_size, backend", self.backend, ("numpyro", "jax"))

    def run(self, model: Any, data: Any, options: Options) -> tuple[list[Chain], str]:
        """Return one chain of independent draws, and how the run ended."""
        if self.backend == "jax":
            return self._in_closed_form(model, data, options)
        draws, batches = self.draws, {}
        if self.batch_size is None:
            refuse_large("VI", model, data, draws, 250_000, 10_000_000)
        elif "batch_size" in inspect.signature(model.to_numpyro).parameters:
            batches = {"batch_size": self.batch_size}
            draws = min(draws, max(1, 2**25 // sum(sizes(model, data).values())))
            refuse_large("VI", model, data, draws, 4_000_000, 200_000_000)
        else:
            raise ValueError(f"{type(model).__name__} cannot be fitted in batches")
        (start,) = _first_values(model, data, 1, options)
        chain, ended = _implementation(self.backend, "vi")(
            model, data, start, self.max_steps, draws, options, **batches
        )
        return complete(model, data, [chain], options.seed), ended

    def _in_closed_form(self, model: Any, data: Any, options: Options) -> tuple[list[Chain], str]:
        if lacking(model, MeanField):
            raise ValueError(
                f"{type(model).__name__} has no closed-form VI; use backend 'numpyro' or 'pymc'"
            )
        _refuse_many_monitored(model, data, self.draws)
        climber = model.mean_field(data, self.batch_size, options.init)
        top, ended = climb(
            "VI", climber, climber.restarts, self.max_steps, _SETTLED_BOUND, options, rough=1
        )
        values, means = climber.summarise(row(top.trace, 0))
        trace = {name: np.repeat([value], self.draws, 0) for name, value in values.items()}
        state = {"elbo": top.state["history"]}
        return [Chain(trace, {}, means, kept=np.arange(self.draws), state=state)], ended


@dataclass(frozen=True, kw_only=True)
class EM:
    """Maximum likelihood by expectation-maximisation, from several starts.

    Every restart climbs until its gains are 10,000 times the tolerance, and the best goes on.

    Parameters
    ----------
    restarts : int
        The number of starts. There is only one if ``fit`` is given `init`.
    max_iterations : int
        For each restart.
    tolerance : float
        It has converged when an iteration gains less than this for each observation.
    map : bool
        Maximise the posterior density instead of the likelihood.
    tempered : bool
        For PLSA: flatten the E-step, and choose the temperature, the stopping point and the best
        restart on a tenth of the tokens (Hofmann, 1999). `tolerance` then plays no part.
    """

    restarts: int = 16
    max_iterations: int = 2000
    tolerance: float = 1e-11
    map: bool = False
    tempered: bool = False

    requires: ClassVar[type] = SupportsEM

    def __post_init__(self) -> None:
        _check_counts(self, restarts=1, max_iterations=0)
        _check_tolerance(self)
        for name in ("map", "tempered"):
            check_choice(name, getattr(self, name), (False, True))
        if self.map and self.tempered:
            raise ValueError("choose map or tempered, not both")
        settle(self, map=bool(self.map), tempered=bool(self.tempered))

    def run(self, model: Any, data: Any, options: Options) -> tuple[list[Chain], str]:
        """Return the best restart as a chain of one draw, and how it ended."""
        if not self.tempered:
            climber, tolerance = model.climber(data, self.map, options.init), self.tolerance
        elif not lacking(model, SupportsTempering):
            climber, tolerance = model.tempered_climber(data, options.init, options.seed), 0
        else:
            raise ValueError(f"{type(model).__name__} has no tempered EM")
        restarts = self.restarts if options.init is None and climber.has_local_optima else 1
        chain, ended = climb("EM", climber, restarts, self.max_iterations, tolerance, options)
        if self.tempered:
            chain.state["temperature"] = chain.trace["temperature"][0]
        return complete(model, data, [chain], options.seed), ended


@dataclass(frozen=True, kw_only=True)
class MAP:
    """The maximum of the posterior density, by L-BFGS.

    Parameters
    ----------
    max_iterations : int
    tolerance : float
        It has converged when a step promises to gain less than this share of the objective.
    """

    max_iterations: int = 2000
    tolerance: float = 1e-14

    requires: ClassVar[type] = SupportsMAP

    def __post_init__(self) -> None:
        _check_counts(self, max_iterations=0)
        _check_tolerance(self)

    def run(self, model: Any, data: Any, options: Options) -> tuple[list[Chain], str]:
        """Return the maximum as a chain of one draw, and how the run ended."""
        from latentzoo.inference.quasi_newton import maximise

        objective = model.objective(data, options.init)
        point, history, ended = maximise(
            objective, self.max_iterations, self.tolerance, options.progress
        )
        trace = {name: value[None] for name, value in objective.params(point).items()}
        return [Chain(trace, {}, {}, state={"history": history})], ended


@dataclass(frozen=True, kw_only=True)
class Direct:
    """The posterior in closed form, with this many independent `draws` from it."""

    draws: int = 2000

    requires: ClassVar[type] = Conjugate

    def __post_init__(self) -> None:
        _check_counts(self, draws=1)

    def run(self, model: Any, data: Any, options: Options) -> tuple[list[Chain], str]:
        """Return one chain of independent draws, and how the run ended."""
        _refuse_many_monitored(model, data, self.draws)
        rng = np.random.default_rng(chain_key(options.seed, 0))
        draws, means = model.posterior(data, self.draws, rng)
        return [
            Chain(draws, {}, means, kept=np.arange(len(next(iter(draws.values())))))
        ], "completed"


@dataclass(frozen=True)
class Given:
    """Stands for the engine of a fit that ``with_params`` made from given values."""


Engine = Gibbs | NUTS | VI | EM | MAP | Direct
_RUNNABLE = get_args(Engine)
ENGINES: dict[str, type] = {engine.__name__: engine for engine in (*_RUNNABLE, Given)}


def supports(model: Any, kind: Any) -> bool:
    """Tell whether a model can be fitted by this class of engine."""
    return kind in _RUNNABLE and not lacking(model, kind.requires) and kind not in model.lacks


def check_supported(model: Any, engine: Any) -> None:
    """Raise a ValueError that lists the model's engines unless this is one of them."""
    if not supports(model, type(engine)):
        names = ", ".join(f"{kind.__name__}()" for kind in _RUNNABLE if supports(model, kind))
        raise ValueError(f"{type(model).__name__} can be fitted by {names}, not by {engine!r}")


def _implementation(backend: str, engine: str) -> Any:
    """Import a back end only when it is used."""
    module = "pymc_backend" if backend == "pymc" else f"numpyro_{engine}"
    return getattr(importlib.import_module(f"latentzoo.inference.{module}"), engine)


def _first_values(model: Declared, data: Any, chains: int, options: Options) -> list[Arrays]:
    keys = ([chain_key(options.seed, number), 0] for number in range(chains))
    return [model.first_values(data, options.init, np.random.default_rng(key)) for key in keys]


def complete(model: Any, data: Any, chains: list[Chain], seed: int) -> list[Chain]:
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
