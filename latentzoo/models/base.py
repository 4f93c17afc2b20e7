"""What all models share: fitting, the registry behind `load`, and the result of simulating."""

import os
import secrets
from abc import ABC, abstractmethod
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import xarray as xr

from latentzoo.data.checks import whole_number
from latentzoo.inference import storage
from latentzoo.inference.chains import Options
from latentzoo.inference.engines import Engine, check_supported
from latentzoo.inference.fit import Fit

FitType = TypeVar("FitType", bound=Fit)

_REGISTRY: dict[str, type] = {}


class Registered:
    """A dataclass that a saved fit may name. Subclasses join the registry by being defined."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _REGISTRY[cls.__name__] = cls


class Model(Registered, ABC, Generic[FitType]):
    """An immutable description of a model. Subclasses are frozen dataclasses."""

    data_type: ClassVar[type]
    fit_type: ClassVar[type]

    @abstractmethod
    def check_data(self, data: Any) -> Any:
        """Return the data as `data_type`, or raise a ValueError if they cannot be fitted."""

    @abstractmethod
    def default_engine(self, data: Any) -> Engine:
        """Return the engine to use on checked data when the caller names none."""

    def fit(
        self,
        data: Any,
        engine: Engine | None = None,
        *,
        seed: int | None = None,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> FitType:
        """Fit the model. Ctrl-C stops early and returns what has been sampled so far.

        Parameters
        ----------
        data
            For a topic model: a Corpus, texts, token lists or a count matrix.
        engine : Gibbs, NUTS or VI, optional
        seed : int, optional
            By default a new one, which the fit records as ``fit.seed``.
        executor : concurrent.futures.Executor, optional
            Where chains run; by default on a thread for each core. It does not affect the result.
        progress : bool, optional
            Whether to show a progress bar; by default in terminals and notebooks only.
        """
        seed, data = resolve_seed(seed), self.check_data(data)
        engine = self.default_engine(data) if engine is None else engine
        check_supported(self, engine)
        chains, ended = engine.run(self, data, Options(seed, executor, progress))
        return self.fit_type(self, data, engine, seed, chains, ended)


@dataclass(frozen=True)
class Simulation:
    """Data drawn from a model, with the parameters and latent variables that produced them."""

    data: Any
    params: xr.Dataset
    latents: xr.Dataset


def resolve_seed(seed: int | None) -> int:
    """Check a seed, or make a new one."""
    return secrets.randbits(32) if seed is None else whole_number("seed", seed, least=0)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a fit written by its ``save`` method. No code in the file is ever run."""
    return storage.read(path, _REGISTRY)
