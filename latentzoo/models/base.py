"""What all models share: fitting, the registry behind `load`, and the result of simulating."""

import re
import reprlib
import secrets
from abc import ABC, abstractmethod
from concurrent.futures import Executor
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar

import xarray as xr

from latentzoo.data.checks import whole_number
from latentzoo.data.display import Displayed
from latentzoo.data.outputs import PathLike
from latentzoo.data.shards import Shards
from latentzoo.inference.engines import (
    BACKENDS,
    EM,
    MAP,
    NUTS,
    VI,
    Direct,
    Engine,
    Gibbs,
    check_supported,
    supports,
)
from latentzoo.inference.protocols import Arrays, sizes
from latentzoo.inference.results import storage
from latentzoo.inference.results.draws import Draws
from latentzoo.inference.results.fit import Fit
from latentzoo.inference.results.registry import Registry
from latentzoo.inference.runtime.chains import Options
from latentzoo.inference.runtime.checkpoints import Checkpoint
from latentzoo.inference.runtime.limits import MAX_DRAW_BYTES, Footprint
from latentzoo.inference.runtime.running import begin_checkpoint, run
from latentzoo.kernels.isolation import isolate_methods, isolated

FitType = TypeVar("FitType", bound=Fit)

_REGISTRY = Registry()

isolate_methods(Draws)  # users reach it as ``fit.draws``


class Registered:
    """A dataclass that a saved fit may name. Subclasses join the registry by being defined.

    A class of this package that shares its name with another sets ``saved_as`` to a unique one.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _REGISTRY.add(cls)
        if issubclass(cls, Fit):
            isolate_methods(cls)


@dataclass(frozen=True)
class UnsavedFunction(Registered):
    """Stands in a loaded fit for a user's function, because loading a file never runs code."""

    def __call__(self, *_: Any) -> Any:
        raise ValueError(
            "this fit was made with your own function, which a file cannot hold; give it again "
            "with fit.with_features(function)"
        )


class Model(Registered, Displayed, ABC, Generic[FitType]):
    """An immutable description of a model. Subclasses are frozen dataclasses."""

    data_type: ClassVar[type]
    fit_type: ClassVar[type]

    def __init_subclass__(cls, **options: Any) -> None:
        """Shield the verbs of every model and of its fit from the settings of the process."""
        super().__init_subclass__(**options)
        isolate_methods(cls)
        isolate_methods(getattr(cls, "fit_type", Fit))

    def __getstate__(self) -> dict[str, Any]:
        """Pickle a model without its cached properties, which may hold closures."""
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }

    @abstractmethod
    def check_data(self, data: Any) -> Any:
        """Return the data as `data_type`, or raise a ValueError if they cannot be fitted."""

    @property
    def lacks(self) -> tuple[type, ...]:
        """The engines that the class supports but this model, with its options, does not."""
        return ()

    @property
    def skipped_checks(self) -> tuple[str, ...]:
        """The validators that do not apply to this model, with its options."""
        return ()

    def checking_engines(self) -> dict[str, Any]:
        """Return every engine that the model supports, set up for checking it, exact ones first."""
        engines = {
            "Gibbs": Gibbs(thin=5),
            "Direct": Direct(),
            **{f"NUTS {name}": NUTS(backend=name, target_accept=0.9) for name in BACKENDS},
            **{f"VI {name}": VI(backend=name) for name in BACKENDS},
            "EM": EM(),
            "MAP": MAP(),
        }
        return {name: engine for name, engine in engines.items() if supports(self, type(engine))}

    def prepare(self, data: Any, y: Any, init: Any) -> tuple[Self, Any, Arrays | None]:
        """Check the arguments of `fit`. The model that is returned has no defaults left open."""
        if y is not None or init is not None:
            raise ValueError(f"{type(self).__name__} takes neither y nor init")
        return self, self.check_data(data), None

    def is_a_start(self, init: Arrays) -> bool:
        """Tell whether this `init` decides which mode every chain begins in."""
        return True

    @abstractmethod
    def default_engine(self, data: Any) -> Engine:
        """Return the engine to use on checked data when the caller names none."""

    def footprint(self, data: Any, engine: Any) -> Footprint:
        """Return the memory that the model's own sampler, EM steps or solver work in."""
        return Footprint()

    def _drawn(self, engine: Any) -> list[str]:
        """Return the parameters of which an engine keeps every draw."""
        return list(self.variables)  # type: ignore[attr-defined]

    def memory_needed(self, data: Any, engine: Any) -> float:
        """Return about how many bytes a fit will take, beyond the checked data.

        ``benchmarks/memory_estimates.py`` holds the estimates against measured peaks.
        """
        model: Any = self
        size_of, names = sizes(model, data), self._drawn(engine)
        if getattr(engine, "backend", None) in BACKENDS:
            names, batch = list(size_of), getattr(engine, "batch_size", None)
            cost = model.gradient_cost(data) * (min(1, batch / len(data)) if batch else 1)
            work = Footprint(100 * sum(size_of.values()), each_worker=48 * cost)
        else:
            work = self.footprint(data, engine)
        draws = getattr(engine, "draws", 1) * getattr(engine, "chains", 1)
        # Engines refuse or thin draws beyond their limit. Gathering them makes a second copy.
        kept = 2 * min(8 * draws * sum(size_of[name] for name in names), MAX_DRAW_BYTES)
        return work.total(engine) + kept + 20 * sum(size_of.values())

    def fit(
        self,
        data: Any,
        engine: Engine | None = None,
        *,
        y: Any = None,
        init: Any = None,
        seed: int | None = None,
        checkpoint: PathLike | Checkpoint | None = None,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> FitType:
        """Fit the model. Ctrl-C stops early and returns what has been sampled so far.

        Parameters
        ----------
        data
            For a topic model: a Corpus, texts, token lists, a count matrix or `Shards`. For a
            sequence model: an array, flat list or pandas object, which is one sequence, or a list
            of those. For a mixture: rows.
        engine : Gibbs, NUTS, VI, EM, MAP or Direct, optional
        y : optional
            A classifier's labels, or an HMM's or mixture's known states, shaped like the data.
            For states, None, NaN or -1 is unknown.
        init : fit or mapping, optional
            An earlier fit to start from, or values of some parameters.
        seed : int, optional
            By default a new one, which the fit records as ``fit.seed``.
        checkpoint : path or Checkpoint, optional
            Save the run here from time to time, and the fit at the end. After a crash,
            ``load(path).resume(checkpoint=path)`` finishes it. The file must not exist yet.
        executor : concurrent.futures.Executor or Dask client, optional
            Where chains and restarts run; by default on a thread for each core. It does not affect
            the result.
        progress : bool, optional
            Whether to show a progress bar; by default in terminals and notebooks only.
        """
        seed, saving = resolve_seed(seed), begin_checkpoint(checkpoint)
        if isinstance(data, Shards):
            from latentzoo.models.topics.sharded.running import fit_shards

            return fit_shards(
                self, data, engine, y, Options(seed, executor, progress, init), saving
            )
        model, data, init = self.prepare(data, y, init)
        engine = model.default_engine(data) if engine is None else engine
        check_supported(model, engine)
        return run(model, data, engine, Options(seed, executor, progress, init), saving)

    def plate_diagram(self, data: Any = None, *, y: Any = None, backend: str = "numpyro") -> Any:
        """Return the declaration as NumPyro or PyMC draws it, as a ``graphviz.Digraph``.

        It shows what NUTS samples, so discrete latent variables are summed out. Without `data`,
        it is of the small example that this kind of model is checked on.
        """
        from latentzoo.plots import plates

        return plates.plate_diagram(self._declarable(), data, y, backend)

    def _declarable(self) -> Self:
        """Return this model, or if a PPL cannot declare it, the nearest one that it can."""
        return self


def brief_repr(value: Any, always: tuple[str, ...] = ()) -> str:
    """Return a dataclass as the call that makes it, without defaults, and with long parts cut."""
    shown = []
    for field in fields(value):
        option = getattr(value, field.name)
        if field.name in always or (option != field.default and field.repr):
            text = reprlib.repr(option) if isinstance(option, tuple) else repr(option)
            shown.append(f"{field.name}={text}")
    text = f"{type(value).__name__}({', '.join(shown)})"
    return re.sub(r"(?<![\w'])\d+\.\d{7,}(e-?\d+)?(?![\w'])", lambda n: f"{float(n[0]):.4g}", text)


@dataclass(frozen=True)
class Simulation(Displayed):
    """Data drawn from a model, with the parameters and latent variables that produced them.

    `model` has the very priors that they were drawn from. Fitting a model that leaves some open
    scales those to the data instead.
    """

    data: Any
    params: xr.Dataset
    latents: xr.Dataset
    model: Any = None


def resolve_seed(seed: int | None) -> int:
    """Check a seed, or make a new one."""
    return secrets.randbits(32) if seed is None else whole_number("seed", seed, least=0)


@isolated
def load(path: PathLike) -> Any:
    """Read a fit written by its ``save`` method. No code in the file is ever run."""
    return storage.read(path, _REGISTRY)
