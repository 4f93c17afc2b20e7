"""The HMM likelihood as a NumPyro distribution."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import distributions as dist

from latentzoo.inference.kernels import marginal
from latentzoo.models.states import weights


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

    Examples
    --------
    >>> rows = jnp.array([[0.9, 0.1], [0.2, 0.8]])
    >>> chain = HiddenMarkov(jnp.array([0.5, 0.5]), rows, dist.Normal(jnp.array([0.0, 3.0])), 3)
    >>> print(f"{chain.log_prob(np.array([0.1, np.nan, 2.9])):.4f}")
    -4.1891
    """

    arg_constraints: ClassVar[dict[str, Any]] = {}
    pytree_data_fields = ("links", "bias", "emission")
    pytree_aux_fields = ("steps",)

    def __init__(
        self,
        initial: Any,
        transition: Any,
        emission: Any,
        lengths: Any,
        *,
        stop: Any = None,
        states: Any = None,
    ) -> None:
        given: Any = [
            None if x is None else jnp.asarray(x, float) for x in (initial, transition, stop)
        ]
        self.steps = steps = weights.steps_of(lengths, jnp.shape(given[0])[-1])
        weights.check_shapes(steps, *(None if x is None else x.shape for x in given))
        batch, wanted = emission.batch_shape, (steps.count, steps.num_states)
        if len(batch) > 2 or any(
            n not in (1, m) for n, m in zip(batch[::-1], wanted[::-1], strict=False)
        ):
            raise ValueError(
                f"emission must have batch shape {wanted[1:]} or {wanted}, not {batch}; "
                "for independent features, use to_event(1)"
            )
        self.links, self.bias = weights.links_and_bias(jnp, steps, given, states)
        self.emission = emission
        super().__init__(event_shape=(steps.count, *emission.event_shape))

    @dist.constraints.dependent_property
    def support(self) -> Any:
        return dist.constraints.independent(self.emission.support, 1)

    def _table(self, value: Any) -> Any:
        """Return the (state, step) log-likelihoods."""
        law, value = self.emission, value[:, None]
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
        logs = jnp.where(whole, 0, logs)
        return logs.reshape(*logs.shape[:2], -1).sum(axis=-1).T

    def _biased(self, table: Any) -> Any:
        shape = self.steps.num_states, self.steps.count
        return jnp.broadcast_to(table + self.bias, shape).astype(self.links.initial.dtype)

    def log_prob(self, value: Any) -> Any:
        value = value if isinstance(value, jax.core.Tracer) else np.asarray(value)
        if value.shape[value.ndim - self.event_dim :] != self.event_shape:
            raise ValueError(f"the value must have shape {self.event_shape}, not {value.shape}")
        if value.ndim > self.event_dim:
            return jax.vmap(self.log_prob)(value)
        return marginal.log_likelihood(self.steps, self.links, self._biased(self._table(value)))

    def _draw_states(self, key: Any, table: Any) -> Any:
        seed = jax.random.bits(key, dtype=np.uint32)
        return marginal.sample_states(self.steps, self.links, self._biased(table), seed)

    def sample_states(self, key: Any, value: Any) -> Any:
        """Draw the states from their posterior, given observations."""
        return self._draw_states(key, self._table(jnp.asarray(value)))

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        if sample_shape:
            keys = jax.random.split(key, sample_shape[0])
            return jax.vmap(lambda key: self.sample(key, sample_shape[1:]))(keys)
        state_key, value_key = jax.random.split(key)
        offers = self.emission.expand((self.steps.count, self.steps.num_states)).sample(value_key)
        return offers[np.arange(self.steps.count), self._draw_states(state_key, 0)]


def over_features(emission: Any) -> Any:
    """Make a family's (state, feature) distribution one over whole rows."""
    return emission if emission.event_dim else emission.to_event(1)
