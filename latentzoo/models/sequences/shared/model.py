"""The part of a model's description that is the same for HMMs and mixtures."""

import dataclasses
import math
from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import xarray as xr

from latentzoo.data import Sequences
from latentzoo.data.checks import check_choice, settle
from latentzoo.data.columns import Symbols, as_symbols, encode
from latentzoo.inference.engines import EM, NUTS, VI, Direct, Engine, Gibbs
from latentzoo.inference.protocols import Arrays, Labels, Sampler, Selection
from latentzoo.inference.results.fit import Fit
from latentzoo.inference.runtime.chains import row
from latentzoo.inference.runtime.limits import Footprint
from latentzoo.kernels.hmm.tables import SHARED_ROWS
from latentzoo.models.base import Model, Simulation, brief_repr, resolve_seed
from latentzoo.models.sequences.emissions import Emission
from latentzoo.models.sequences.shared import given, replicas, starts, symmetry, textbook
from latentzoo.models.sequences.shared.baum_welch import BaumWelch, has_mode, settled_start
from latentzoo.models.sequences.shared.dynamics import MAX_SIMULATED, Dynamics
from latentzoo.models.sequences.shared.observations import Observations
from latentzoo.models.sequences.shared.samplers import BlockedSampler
from latentzoo.models.sequences.shared.shapes import Shapes

MAX_STATES = 1000
MAX_CELLS = 2**29  # steps times states; a fit holds about three such tables, 12 GiB
_CELL_BYTES, _SHARED_CELL_BYTES = 28, 8
_MOST_MONITORED, _PROBED = 2500, 12

FitType = TypeVar("FitType", bound=Fit)


class StateModel(Model[FitType]):
    """A model in which a hidden state emits each observation."""

    data_type: ClassVar[type[Sequences]] = Sequences
    label: ClassVar[str] = "state"

    emission: Emission
    states: Symbols | None  # their names
    anchored: tuple[int, ...]  # those that known states or named starting values tell apart
    _has_emission_prior = False  # one that the caller chose, before `prepare` filled in the rest

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of states."""

    @cached_property
    @abstractmethod
    def dynamics(self) -> Dynamics:
        """How the states follow one another."""

    def expected_states(self, values: np.ndarray) -> int:
        """Return the number of states that default priors share the data's spread among."""
        return self.size

    def __repr__(self) -> str:
        return brief_repr(self)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}  # type: ignore[arg-type]

    def _replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    def _checked_names(self) -> dict[str, Any]:
        states = as_symbols("states", self.states)
        if states is not None and len(states) != self.size:
            raise ValueError(f"states must hold {self.size} names, not {len(states)}")
        return {"states": states, "anchored": tuple(map(int, self.anchored))}

    # Dimensions

    @cached_property
    def shapes(self) -> Shapes:
        """Converts between the parameters that users see and the inner ones that methods take."""
        own, states = self.emission.variables.items(), self.states or range(self.size)
        renamed = {k: tuple(self.label if d == "state" else d for d in dims) for k, dims in own}
        labels = {self.label: states, "next_state": states, **self.emission.coords}
        return Shapes(self.dynamics.variables | renamed, labels)

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of each parameter."""
        return self.shapes.shown_dims

    def coords(self, data: Any = None) -> dict[str, Any]:
        """Return the states, and the features or symbols."""
        return self.shapes.coords()

    def constants(self) -> xr.Dataset:
        """The priors are the model's attributes, so this is empty."""
        return xr.Dataset()

    @property
    def monitored(self) -> list[str]:
        """The parameters of up to 2,500 numbers, and those with one for each state."""
        return [n for n in self.variables if math.prod(self.shapes.shape(n)) <= _MOST_MONITORED]

    def signature(self, params: Arrays) -> np.ndarray:
        """Return (..., state, number) coordinates in which like states are close."""
        return self.emission.signature(params)

    @cached_property
    def labels(self) -> Labels:
        """States are matched by their emissions, and numbered from the lowest mean up.

        Two overlap by one less the Hellinger distance between their emissions.
        """
        emission, inner = self.emission, self.shapes.inner

        def overlap(one: Arrays, other: Arrays) -> np.ndarray:
            return 1 - np.sqrt(np.maximum(1 - emission.affinity(inner(one), inner(other)), 0))

        return Labels(
            dim=self.label,
            groups=symmetry.exchangeable_groups(self.dynamics, self.anchored),
            signature=lambda values: self.signature(inner(values)),
            overlap=overlap,
            sort_key=lambda values: emission.sort_key(inner(values)),
            other_dims=("next_state",),
        )

    # Data

    def check_data(self, data: Any) -> Sequences:
        """Return the data as `data_type`."""
        return self.data_type.of(data)

    def _with_state_names(self, data: Sequences) -> Self:
        """Name the states after those that are known, unless these are their numbers."""
        names = data.state_names
        if self.states is not None or set(names) <= set(range(self.size)):
            return self
        if len(names) > self.size:
            raise ValueError(
                f"there are {len(names):,} known states, but the model has {self.size}"
            )
        spare = (f"{self.label} {k}" for k in range(len(names), self.size))
        return self._replace(states=(*names, *spare))

    def _known(self, data: Sequences) -> np.ndarray | None:
        if data.states is None or not data.state_names:
            return None
        return encode(
            data.states, data.state_names, tuple(self.shapes.labels[self.label]), self.label
        )

    def offsets(self, data: Sequences) -> np.ndarray:
        """Return where each run of dependent steps starts."""
        return data.offsets if self.dynamics.linked else np.arange(data.num_steps + 1)

    def observe(self, data: Sequences, *, labelled: bool = True) -> Observations:
        """Check data against the emission family, and prepare them for the message passes."""
        known = self._known(data) if labelled else None
        values = self.emission.encode(data)
        return Observations(self.emission, values, self.offsets(data), self.size, known)

    def prepare(self, data: Any, y: Any, init: Any) -> tuple[Self, Sequences, Arrays | None]:
        """Check the arguments of `fit`, and settle the labels and priors that depend on them."""
        data = self.check_data(data)
        if data.num_steps * self.size > MAX_CELLS:
            raise ValueError(f"steps times {self.label}s can be at most {MAX_CELLS:,} in a fit")
        if self.dynamics.linked:
            data.need_moves()
        data = (data if y is None else data.with_states(y)).copy()
        model = self
        if isinstance(init, Fit):
            names, init = starts.from_fit(self, init)
            model = self._replace(**names)
        elif not isinstance(init, Mapping | None):
            raise ValueError(f"init must be a fit or a mapping of parameters, not {init!r}")
        named = init is not None and model.states is not None
        model = model._with_state_names(data)
        emission = model.emission.for_data(data)
        values, known = emission.encode(data), model._known(data)
        if np.isnan(values[0]).all() and np.isnan(values).all():
            raise ValueError("every observation is missing")
        anchored = (
            range(self.size) if named else () if known is None else np.unique(known[known >= 0])
        )
        emission = emission.with_priors(values, self.expected_states(values))
        model = model._replace(emission=emission, anchored=anchored)
        settle(model, _has_emission_prior=self.emission.has_given_prior)
        if init is not None:
            init = starts.checked(model, init, whole=False)
            if model.states is not None and not named:  # the known states have just named them
                init = starts.matched(model, init, values, known)
        return model, data, init

    def with_params(self, **params: Any) -> FitType:
        """Return a fit that holds the given parameters, with the states in the given order.

        Univariate emissions take one number for each state.
        """
        coords = given.coords_of(params, self.shapes.inner_dims)
        emission = self.emission.with_coords(coords).with_priors(None, self.size)
        names = coords.get(self.label)
        states = self.states or (names if isinstance(names, list) else None)
        model = self._replace(emission=emission, states=states, anchored=range(self.size))
        checked = model.shapes.shown(starts.checked(model, params, whole=True))
        return self.fit_type._of_params(model, checked)  # type: ignore[attr-defined]

    # Simulation

    def _simulate(self, lengths: list[int], coords: dict[str, Any], seed: int | None) -> Simulation:
        coords = {dim: size for dim, size in coords.items() if size is not None}
        emission = self.emission.with_coords(coords).with_priors(None, self.size)
        model, rng = self._replace(emission=emission), np.random.default_rng(resolve_seed(seed))
        width = len(emission.features or emission.coords["symbol"])
        nothing = np.zeros((0, width)), np.zeros((self.size, 0))
        params = model.dynamics.draw(None, {}, rng) | emission.draw(*nothing, None, rng)
        return model.simulate_from(params, lengths, rng)

    def simulate_from(
        self, params: Arrays, lengths: list[int], rng: np.random.Generator
    ) -> Simulation:
        """Draw states and observations from inner parameters."""
        if sum(lengths) >= MAX_SIMULATED:
            raise ValueError(f"fewer than {MAX_SIMULATED:,} steps can be simulated")
        states, lengths = self.dynamics.simulate(params, lengths, rng)
        fields = self.emission.decode(
            self.emission.sample(params, states, rng), np.cumsum([0, *lengths])
        )
        shown = {
            name: (self.variables[name], value) for name, value in self.shapes.shown(params).items()
        }
        latents = {f"{self.label}s": ("time" if self.dynamics.linked else "row", states)}
        data = self.data_type(**fields, many=len(lengths) > 1)
        return Simulation(data, xr.Dataset(shown, self.coords()), xr.Dataset(latents), self)

    # Engines

    @property
    def lacks(self) -> tuple[type, ...]:
        """The engines for which the emission family has no methods."""
        defines = self.emission.defines
        declared = defines("to_numpyro") or defines("to_pymc")
        return (Gibbs,) * (not defines("draw")) + (NUTS, VI) * (not declared)

    @property
    def _has_given_prior(self) -> bool:
        return self._has_emission_prior or not all(p.is_flat for p in self.dynamics.priors)

    def default_engine(self, data: Sequences) -> Engine:
        """Return `EM`, or if the caller has chosen a prior, an engine that uses it."""
        if not self._has_given_prior:
            return EM()
        if has_mode(self.dynamics, self.emission):
            return EM(map=True)
        return Gibbs() if self.emission.defines("draw") else EM()

    def footprint(self, data: Sequences, engine: Any) -> Footprint:
        """Return the memory for copies of the values, and for tables of steps by states."""
        steps, values = data.num_steps, data.values.size
        if isinstance(engine, Direct):
            return Footprint(40 * steps)
        # Steps with the same small whole number share a row of most tables.
        few = self.emission.discrete and values == steps and data.states is None
        few = few and np.nanmax(data.values) < SHARED_ROWS - 1
        cells = steps * self.size * (_SHARED_CELL_BYTES if few else _CELL_BYTES)
        return Footprint(8 * values, 8 * steps, cells + 24 * values)

    def climber(self, data: Sequences, map: bool, init: Arrays | None) -> BaumWelch:
        """Build the EM steps."""
        steps = BaumWelch(self.dynamics, self.observe(data), map, init)
        steps.ignores_prior = self._has_given_prior and not map
        return steps

    def gibbs_sampler(self, data: Sequences, method: str | None, init: Arrays | None) -> Sampler:
        """Build the blocked sampler."""
        check_choice("method", method, (None, "blocked"))
        return BlockedSampler(self, self.observe(data), init)

    def gradient_cost(self, data: Sequences) -> int:
        """Return about the work of the message passes and emissions, in a topic model's units."""
        width = data.values.shape[1]
        return data.num_steps * self.size * (1 + (self.size * self.dynamics.linked + width) // 16)

    def first_values(
        self, data: Sequences, init: Arrays | None, rng: np.random.Generator
    ) -> Arrays:
        """Return `settled_start` as values of the declarations' latent variables."""
        params = settled_start(self.dynamics, self.observe(data), init, rng)
        return self.dynamics.sites(params) | self.emission.sites(params)

    def derive(self, data: Sequences, draws: Arrays, rng: np.random.Generator) -> Arrays:
        """Return an engine's results with the dimensions that users see."""
        return self.shapes.shown(draws)

    def _for_declaring(self, data: Any) -> tuple[Self, Observations]:
        model, data, _ = self.prepare(data, None, None)
        return model, model.observe(data)

    # Validation

    def probe(self, data: Sequences) -> Selection:
        """Pick the first few symbols and features."""
        dims = (dim for dim in self.emission.coords if dim in self.coords())
        return {
            d: xr.DataArray(np.arange(min(_PROBED, len(self.shapes.labels[d]))), dims=d)
            for d in dims
        }

    def label_free(self, draws: xr.Dataset) -> xr.Dataset:
        """Return summaries over the states."""
        return symmetry.label_free(draws, self.label, [*self.emission.variables, "stop"])

    def log_likelihood(self, data: Sequences, draws: Arrays) -> np.ndarray:
        """Return the log-likelihood under each draw, by the textbook recursion in logs."""
        seen, params = self.observe(data), self.shapes.inner(draws)
        points = [row(params, i) for i in range(len(next(iter(params.values()))))]
        return textbook.log_likelihood(seen, points, [self.dynamics.logs(p) for p in points])

    def discrepancies(
        self, data: Sequences, params: Arrays, rng: np.random.Generator
    ) -> tuple[dict[str, float], dict[str, float]]:
        """Return dwell times and autocorrelations, or for a mixture the shape of each feature."""
        return replicas.discrepancies(self, self.observe(data), self.shapes.inner(params), rng)

    def redraw(self, data: Sequences, state: Arrays, rng: np.random.Generator) -> Sequences:
        """Draw new observations, with the same gaps, given the parameters and the states."""
        old = self.emission.encode(data)
        new = self.emission.sample(self.shapes.inner(state), state[f"{self.label}s"], rng, old)
        new = np.where(np.isnan(old), np.nan, new) if np.isnan(old).any() else new
        fields: Any = {"symbols": None, **self.emission.decode(new, data.offsets)}
        return dataclasses.replace(data, **fields)
