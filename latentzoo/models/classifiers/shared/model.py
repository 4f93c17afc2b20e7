"""The part of a model's description that is the same for MaxEnt and MEMM."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from latentzoo.data import Examples
from latentzoo.data.checks import check_choice, check_storable, settle
from latentzoo.data.columns import as_symbols
from latentzoo.data.examples import as_classes
from latentzoo.inference.engines import MAP, Engine
from latentzoo.inference.protocols import Arrays, Labels, Selection
from latentzoo.inference.results.fit import Fit
from latentzoo.inference.runtime.limits import Footprint
from latentzoo.models.base import Model, Simulation, brief_repr
from latentzoo.models.classifiers.shared.scales import Scales

MAX_WEIGHTS = 50_000_000  # L-BFGS holds about 22 copies, 9 GB
MAX_CELLS = 2**28  # rows times labels
_PROBED = 12

FitType = TypeVar("FitType", bound=Fit)


def scores(data: Examples, params: Arrays) -> np.ndarray:
    """Return the (row, label) weights that the features give."""
    return data.matrix @ params["coef"] + params["intercept"]


class LogLinear(Model[FitType]):
    """A model in which a label's log odds are linear in the features.

    Every row of every parameter is normal, and sums to zero over the labels. So no label is a
    baseline, and the prior treats them all alike.
    """

    data_type: ClassVar[type] = Examples
    variables: ClassVar[dict[str, tuple[str, ...]]]
    _looser: ClassVar[tuple[int, float]]  # above this many weights, MAP has this tolerance

    prior_scale: float
    intercept_scale: Any
    scale_columns: bool
    classes: Any

    def __post_init__(self) -> None:
        for name in ("prior_scale", "intercept_scale")[: 1 + (self.intercept_scale is not None)]:
            if not isinstance(value := getattr(self, name), Real) or not value >= 1e-8:  # type: ignore[operator]
                raise ValueError(f"{name} must be positive, or inf for no prior, not {value!r}")
            settle(self, **{name: float(value)})
        check_choice("scale_columns", self.scale_columns, (False, True))
        classes = as_classes(self.classes)
        settle(self, scale_columns=bool(self.scale_columns), classes=classes)

    def __repr__(self) -> str:
        return brief_repr(self)

    def _replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    @property
    def prior_scales(self) -> dict[str, float]:
        """The prior standard deviation of each parameter, in standard units."""
        return dict.fromkeys(self.variables, self.prior_scale) | {"intercept": self.intercept_scale}

    # Data and dimensions

    @abstractmethod
    def examples(
        self, data: Any, y: Any, like: Examples | None = None, *, any_label: bool = False
    ) -> Examples:
        """Return data as examples with any labels, and with the features of `like` if given.

        Labels must be among the model's `classes`, if it has some, unless `any_label` is set.
        """

    def check_data(self, data: Any) -> Examples:
        """Return the data as Examples."""
        return self.examples(data, None)

    def prepare(self, data: Any, y: Any, init: Any) -> tuple[Self, Examples, Arrays | None]:
        """Check the arguments of `fit`, and settle the classes and the intercept's prior."""
        data = self.examples(data, y)
        if data.labels is None:
            raise ValueError(f"{type(self).__name__} needs labels: fit(data, y=labels)")
        if len(data.classes) < 2:
            raise ValueError(f"there must be at least two labels, not only {data.classes[0]!r}")
        check_storable("feature", data.features)
        for count, what, most in (
            (len(data.features), "features", MAX_WEIGHTS),
            (len(data), "rows", MAX_CELLS),
        ):
            if count * len(data.classes) > most:
                raise ValueError(
                    f"{count:,} {what} times {len(data.classes):,} labels is over {most:,}"
                )
        wide = self.intercept_scale or 10 * max(1, self.prior_scale)
        model = self._replace(classes=data.classes, intercept_scale=wide)
        return model, data, None if init is None else model._starts(data, init)

    def _starts(self, data: Examples, init: Any) -> Arrays:
        """Match an earlier fit's weights by name, or check given ones."""
        if isinstance(init, Fit) and isinstance(init.model, LogLinear):
            coords = {dim: at for dim, at in self.coords(data).items() if dim in init.params.dims}
            params = init.params.reindex(coords, fill_value=0)
            init = {name: params[name].values for name in self.variables if name in params}
        if not isinstance(init, Mapping):
            raise ValueError(f"init must be a log-linear model's fit or a mapping, not {init!r}")
        starts, shapes = {name: np.asarray(x, float) for name, x in init.items()}, self.shapes(data)
        for name, value in starts.items():
            check_choice("each parameter of init", name, shapes)
            if value.shape != shapes[name] or not np.isfinite(value).all():
                raise ValueError(f"init's {name} must be finite numbers of shape {shapes[name]}")
        return starts

    def coords(self, data: Examples) -> dict[str, Any]:
        """Return the features and the labels."""
        used = sorted({dim for dims in self.variables.values() for dim in dims})
        return {d: pd.Index(data.features if d == "feature" else self.classes) for d in used}

    def shapes(self, data: Examples) -> dict[str, tuple[int, ...]]:
        """Return each parameter's shape."""
        return {
            name: tuple(len(data.features if dim == "feature" else self.classes) for dim in dims)
            for name, dims in self.variables.items()
        }

    @property
    def monitored(self) -> list[str]:
        """Every parameter. Engines that take draws are limited to small problems."""
        return list(self.variables)

    def constants(self) -> xr.Dataset:
        """The priors are the model's attributes, so this is empty."""
        return xr.Dataset()

    @property
    def labels(self) -> Labels:
        """Labels are observed. Two overlap by one less the relative distance of their weights."""
        size = len(self.classes)

        def overlap(one: Arrays, other: Arrays) -> np.ndarray:
            a, b = (np.vstack([values["coef"], values["intercept"]]) for values in (one, other))
            apart, *lengths = (np.linalg.norm(x, axis=0) for x in (a - b, a, b))
            return 1 - apart / np.maximum(sum(lengths), 1)

        return dataclasses.replace(Labels.fixed("label", size), overlap=overlap)

    # Simulation

    def _simulate(self, data: Examples, num_labels: Any, rng: np.random.Generator) -> Simulation:
        classes = self.classes or as_symbols("num_labels", num_labels)
        model = self._replace(
            classes=classes, intercept_scale=self.intercept_scale or self.prior_scale
        )
        model._need_prior("simulate")
        drawn = {n: rng.normal(0, model.prior_scales[n], s) for n, s in model.shapes(data).items()}
        standard = {name: x - x.mean(axis=-1, keepdims=True) for name, x in drawn.items()}
        params = Scales.of(data, self.scale_columns).in_data_units(standard)
        data = model.redraw(dataclasses.replace(data, classes=model.classes), params, rng)
        named = {name: (self.variables[name], value) for name, value in params.items()}
        return Simulation(data, xr.Dataset(named, model.coords(data)), xr.Dataset(), model)

    @abstractmethod
    def redraw(self, data: Examples, state: Arrays, rng: np.random.Generator) -> Examples:
        """Draw new labels for the same features."""

    # Engines

    def _need_prior(self, what: str) -> None:
        if np.inf in self.prior_scales.values():
            raise ValueError(f"{what} needs a proper prior, so finite scales")

    def _numpyro_params(self, data: Examples) -> Callable[[], dict[str, Any]]:
        """Return a function that declares the parameters in NumPyro."""
        import numpyro
        from numpyro.distributions import ZeroSumNormal

        self._need_prior("NumPyro")
        scales = Scales.of(data, self.scale_columns)

        def declare() -> dict[str, Any]:
            standard = {}
            for name, (*rows, size) in self.shapes(data).items():
                prior = ZeroSumNormal(self.prior_scales[name], (size,)).expand(rows).to_event()
                standard[name] = numpyro.sample(f"standard_{name}", prior)
            params = scales.in_data_units(standard)
            return {name: numpyro.deterministic(name, value) for name, value in params.items()}

        return declare

    def _pymc_params(self, data: Examples) -> tuple[dict[str, Any], Any]:
        """Declare the parameters in PyMC. Also returns each row's scores."""
        import pymc as pm
        from pytensor import sparse

        self._need_prior("PyMC")
        standard = {
            name: pm.ZeroSumNormal(f"standard_{name}", np.float64(scale), dims=self.variables[name])
            for name, scale in self.prior_scales.items()
        }
        params = Scales.of(data, self.scale_columns).in_data_units(standard)
        params = {n: pm.Deterministic(n, x, dims=self.variables[n]) for n, x in params.items()}
        if np.prod(data.matrix.shape) <= max(10**6, 4 * data.matrix.nnz):
            return params, data.matrix.toarray() @ params["coef"] + params["intercept"]
        from scipy.sparse import csr_matrix

        product = sparse.structured_dot(csr_matrix(data.matrix), params["coef"])
        return params, product + params["intercept"]

    @abstractmethod
    def jax_log_likelihood(self, data: Examples) -> Callable[[dict[str, Any]], Any]:
        """Return the log-likelihood as a JAX function of the parameters."""

    def default_engine(self, data: Examples) -> Engine:
        """Return `MAP`, which on a large problem stops sooner."""
        most, tolerance = self._looser
        is_large = len(data.features) * len(self.classes) > most
        return MAP(tolerance=tolerance) if is_large else MAP()

    def footprint(self, data: Examples, engine: Any) -> Footprint:
        """Return the memory for L-BFGS's copies of the weights, the scores and the features."""
        size = len(self.classes)
        return Footprint((140 * len(data.features) + 24 * len(data)) * size + 40 * data.matrix.nnz)

    def objective(self, data: Examples, init: Arrays | None) -> Any:
        """Build the log posterior density."""
        from latentzoo.models.classifiers.shared.objective import LogPosterior

        return LogPosterior(self, data, init)

    def gradient_cost(self, data: Examples) -> int:
        """Return about the work of the products, in a topic model's units."""
        return (data.matrix.nnz // 8 + len(data)) * len(self.classes)

    def first_values(self, data: Examples, init: Arrays | None, rng: np.random.Generator) -> Arrays:
        """Start at `init`, or else at random: there is only one mode."""
        if init is None:
            return {}
        params = {name: init.get(name, np.zeros(s)) for name, s in self.shapes(data).items()}
        standard = Scales.of(data, self.scale_columns).standardised(params).items()
        return {f"standard_{name}": x - x.mean(axis=-1, keepdims=True) for name, x in standard}

    def derive(self, data: Examples, draws: Arrays, rng: np.random.Generator) -> Arrays:
        """The declarations leave nothing out."""
        return {}

    # Validation

    def probe(self, data: Examples) -> Selection:
        """Pick the first few features."""
        return {
            "feature": xr.DataArray(np.arange(min(_PROBED, len(data.features))), dims="feature")
        }

    def label_free(self, draws: xr.Dataset) -> xr.Dataset:
        """The labels are observed, so every parameter is free of arbitrary ones."""
        return draws
