"""The HMM likelihood as a NumPyro distribution."""

import copy
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import distributions as dist

from latentzoo.kernels.hmm import marginal
from latentzoo.models.sequences.shared import weights

_CORE_DIMS = 1, 2, 1, 1  # of initial, transition, stop, and the emission's batch


def _is_traced(values: Any) -> bool:
    return any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(values))


class HiddenMarkov(dist.Distribution):
    """Sequences from a hidden Markov model, laid end to end, with the states summed out.

    Its gradient is one forward-backward pass. A value is (step,) or (step, feature), with NaN for
    gaps. Part of a vector may be missing if the emission is ``to_event(1)`` of a scalar
    distribution, a multivariate normal or a multinomial.

    Parameters
    ----------
    initial : array, shape (state,) or (sequence, state)
    transition : array, shape (state, state) or (step, state, state), or None
        Entry t leads out of step t, so that of a sequence's last step is not used. None, with
        lengths of 1, is a mixture.
    emission : Distribution
        With batch shape (state,) or (step, state).
    lengths : int or list of int
    stop : array, shape (state,), optional
        The probability of ending in each state. Samples are then given their lengths.
    states : array, shape (step,), optional
        Known states, with -1 where unknown. The density is then joint with them.
    validate_args : bool
        Whether to check that the probabilities sum to 1. If they do not, it is a ValueError, or
        where they are being traced, a density of NaN.

    Notes
    -----
    Further dimensions in front are a batch, as of the subjects in a plate. Inside a plate, leading
    dimensions that are just the plate's are always read so. If there are as many steps as subjects,
    give a parameter that varies by step alone a first dimension of size 1.

    Examples
    --------
    >>> rows = jnp.array([[0.9, 0.1], [0.2, 0.8]])
    >>> chain = HiddenMarkov(jnp.array([0.5, 0.5]), rows, dist.Normal(jnp.array([0.0, 3.0])), 3)
    >>> print(f"{chain.log_prob(np.array([0.1, np.nan, 2.9])):.4f}")
    -4.1891
    """

    arg_constraints: ClassVar[dict[str, Any]] = {}
    pytree_data_fields = ("given", "emission", "known")
    pytree_aux_fields = ("steps", "_batches", "_checks")

    def __init__(
        self,
        initial: Any,
        transition: Any,
        emission: Any,
        lengths: Any,
        *,
        stop: Any = None,
        states: Any = None,
        validate_args: bool = True,
    ) -> None:
        # Constants stay in NumPy, so that they can be checked even while a model is being traced.
        self.given: Any = [
            None if x is None else (jnp if _is_traced(x) else np).asarray(x, float)
            for x in (initial, transition, stop)
        ]
        self.steps = steps = weights.steps_of(lengths, self.given[0].shape[-1])
        self.emission, self.known = emission, weights.known_bias(steps, states)
        self._checks = validate_args
        if emission.batch_shape[-1:] not in ((), (1,), (steps.num_states,)):
            raise ValueError(
                f"emission must have batch shape ({steps.num_states},) or "
                f"{steps.count, steps.num_states}, not {emission.batch_shape}; "
                "for independent features, use to_event(1)"
            )
        self._read_batches(())
        batch = self._read_batches(np.broadcast_shapes(*self._batches))
        super().__init__(batch, (steps.count, *emission.event_shape))
        whole = self._batched(batch)
        weights.check_shapes(steps, *(None if x is None else x.shape[len(batch) :] for x in whole))
        if validate_args and not _is_traced(self.given):
            for index in np.ndindex(batch):
                own = (None if x is None else x[index] for x in whole)
                if weights.are_improper(np, steps, *own):
                    raise ValueError(weights.NOT_PROBABILITIES)

    def _read_batches(self, plates: tuple[int, ...]) -> tuple[int, ...]:
        """Find the batch shape of each of `given` and of the emission, and return their joint one.

        The last leading dimension is of sequences or steps if it has their size, or size 1, unless
        the leading dimensions are just those of the enclosing `plates`.
        """
        shapes = [() if x is None else x.shape for x in self.given] + [self.emission.batch_shape]
        count = self.steps.count
        sizes = (len(self.steps.offsets) - 1, 1), (count, 1), (), (count, 1)
        leads = (shape[:-core] for shape, core in zip(shapes, _CORE_DIMS, strict=True))
        self._batches = tuple(
            lead[:-1] if lead and lead[-1] in own and lead != plates[-len(lead) :] else lead
            for lead, own in zip(leads, sizes, strict=True)
        )
        return np.broadcast_shapes(plates, *self._batches)

    def expand(self, batch_shape: Any) -> "HiddenMarkov":
        expanded = copy.copy(self)
        expanded._batch_shape = expanded._read_batches(tuple(batch_shape))
        return expanded

    def _batched(self, batch: tuple[int, ...]) -> list[Any]:
        """Return the probabilities with this batch shape, and any sequences or steps in full."""
        sizes, found = (len(self.steps.offsets) - 1, self.steps.count, 0), []
        for x, own, core, size in zip(self.given, self._batches, _CORE_DIMS, sizes, strict=False):
            if x is not None:
                shape = (*batch, *[size] * (x.ndim > len(own) + core), *x.shape[-core:])
                x = (np if isinstance(x, np.ndarray) else jnp).broadcast_to(x, shape)
            found.append(x)
        return found

    @dist.constraints.dependent_property
    def support(self) -> Any:
        return dist.constraints.independent(self.emission.support, 1)

    @property
    def _emits_by_step(self) -> bool:
        return len(self.emission.batch_shape) - 1 > len(self._batches[-1])

    def _table(self, value: Any, batch: tuple[int, ...]) -> Any:
        """Return the (*batch, state, step) log-likelihoods."""
        xp, place = np if isinstance(value, np.ndarray) else jnp, len(batch)
        value = xp.broadcast_to(value, (*batch, *self.event_shape))
        # The steps go wherever they broadcast against the emission's own dimensions.
        axis = place if self._emits_by_step else 0
        logs = self._log_densities(xp.expand_dims(xp.moveaxis(value, place, axis), place + 1))
        return jnp.moveaxis(logs.reshape(*logs.shape[: place + 2], -1).sum(axis=-1), axis, -1)

    def _log_densities(self, value: Any) -> Any:
        """Return the emission's log densities, with zero at a gap."""
        law = self.emission
        if isinstance(law, dist.Independent):
            law = law.base_dist
        xp = np if isinstance(value, np.ndarray) else jnp
        gaps = xp.isnan(value)
        whole = gaps.all(axis=-1) if law.event_dim else gaps
        extra: Any = 0
        if law.event_dim and (xp is jnp or (gaps != whole[..., None]).any()):
            seen, value = 1.0 - gaps, xp.where(gaps, 0, value)
            if isinstance(law, dist.MultivariateNormal):
                identity = np.eye(value.shape[-1])
                covariances = weights.seen_covariances(law.covariance_matrix, seen, identity)
                law = dist.MultivariateNormal(law.mean * seen, covariances)
                extra = weights.HALF_LOG_2PI * gaps.sum(axis=-1)
            elif isinstance(law, dist.MultinomialProbs | dist.MultinomialLogits):
                shares = weights.seen_shares(law.probs, seen)
                law = dist.Multinomial(value.sum(axis=-1), shares, validate_args=False)
            else:
                extra = jnp.where(gaps.any(axis=-1), np.nan, 0)
        if xp is jnp or whole.any():
            filler = law.support.feasible_like(
                jnp.zeros(np.broadcast_shapes(value.shape, law.shape()))
            )
            value = jnp.where(whole.reshape(whole.shape + (1,) * law.event_dim), filler, value)
        if law.support.is_discrete:
            fraction = value % 1 > 0
            extra += jnp.where(fraction.any(axis=-1) if law.event_dim else fraction, -np.inf, 0)
        logs = law.log_prob(value.astype(int) if law.support.is_discrete else value) + extra
        return jnp.where(whole, 0, logs)

    def _each(self, function: Any, batch: tuple[int, ...], table: Any, *extra: Any) -> Any:
        """Return ``function(steps, links, table, *extra)`` for each member of a batch."""
        steps, checks = self.steps, self._checks and _is_traced(self.given)

        def one(given: Any, table: Any, *extra: Any) -> Any:
            given = [None if x is None else jnp.asarray(x, float) for x in given]
            links, bias = weights.links_and_bias(jnp, steps, given, self.known)
            result = function(steps, links, (table + bias).astype(links.initial.dtype), *extra)
            if checks and function is marginal.log_likelihood:
                return jnp.where(weights.are_improper(jnp, steps, *given), np.nan, result)
            return result

        for _ in batch:
            one = jax.vmap(one)
        table = jnp.broadcast_to(table, (*batch, steps.num_states, steps.count))
        return one(self._batched(batch), table, *extra)

    def _batch_of(self, value: Any) -> tuple[int, ...]:
        """Check a value's shape, and return that of its densities."""
        batch, event = np.split(value.shape, [max(0, value.ndim - self.event_dim)])
        if tuple(event) != self.event_shape or len(batch) < len(self.batch_shape):
            raise ValueError(
                f"the value must have shape {self.shape()}, not {value.shape}"
                + f"; parameters that vary by step need {self.steps.count} rows"
                * bool(self.batch_shape)
            )
        return np.broadcast_shapes(value.shape[: len(batch)], self.batch_shape)

    def log_prob(self, value: Any) -> Any:
        value = value if isinstance(value, jax.core.Tracer) else np.asarray(value)
        batch = self._batch_of(value)
        return self._each(marginal.log_likelihood, batch, self._table(value, batch))

    def _draw_states(self, key: Any, batch: tuple[int, ...], table: Any) -> Any:
        seeds = jax.random.bits(key, batch, dtype=np.uint32)
        return self._each(marginal.sample_states, batch, table, seeds)

    def sample_states(self, key: Any, value: Any) -> Any:
        """Draw the states from their posterior, given observations."""
        batch = self._batch_of(value := jnp.asarray(value))
        return self._draw_states(key, batch, self._table(value, batch))

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        if sample_shape:
            keys = jax.random.split(key, sample_shape[0])
            return jax.vmap(lambda key: self.sample(key, sample_shape[1:]))(keys)
        state_key, value_key = jax.random.split(key)
        batch, count, size = self.batch_shape, self.steps.count, self.steps.num_states
        if self._emits_by_step:
            offers = self.emission.expand((*batch, count, size)).sample(value_key)
        else:
            offers = self.emission.expand((count, *batch, size)).sample(value_key)
            offers = jnp.moveaxis(offers, 0, len(batch))
        places = np.indices((*batch, count), sparse=True)
        return offers[*places, self._draw_states(state_key, batch, 0.0)]


def over_features(emission: Any) -> Any:
    """Make a family's (state, feature) distribution one over whole rows."""
    return emission if emission.event_dim else emission.to_event(1)
