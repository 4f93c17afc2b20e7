"""Forward-backward and Viterbi as Rabiner (1989) gives them, to read and to test against.

They share no code with the fast kernels, and no fit uses them. Products are taken as sums of logs,
so nothing is rescaled, and a structural zero is ``-inf``. Those sums grow with the sequence, so
call them under ``jax.enable_x64(True)`` for any but a short one.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.nn import logsumexp, softmax


class Posterior(NamedTuple):
    """What the observations O of one sequence say about its states q."""

    log_likelihood: Array  # () log P(O)
    gamma: Array  # (step, state) P(q_t = i | O)
    xi: Array  # (step - 1, state, next) P(q_t = i, q_t+1 = j | O)


@jax.jit
def forward_backward(log_pi: Array, log_a: Array, log_b: Array) -> Posterior:
    """Compute the likelihood of one sequence and the posterior of its states.

    The forward variable is ``alpha_t(i) = P(O_1 ... O_t, q_t = i)``, and the backward variable is
    ``beta_t(i) = P(O_t+1 ... O_T | q_t = i)``.

    Parameters
    ----------
    log_pi : array, shape (state,)
        The log probability of starting in each state.
    log_a : array, shape (state, next) or (step - 1, state, next)
        The log transition probabilities, either constant or out of each step but the last.
    log_b : array, shape (step, state)
        The log-likelihood of each step's observation in each state.

    Returns
    -------
    Posterior
        The log-likelihood, the smoothed marginals ``gamma``, and those of successive pairs, ``xi``.
        Summed over steps they are Baum-Welch's expected counts. If the sequence is impossible,
        the log-likelihood is ``-inf`` and the marginals are NaN.

    References
    ----------
    Rabiner (1989), A tutorial on hidden Markov models and selected applications in speech
    recognition, Proceedings of the IEEE 77(2).

    Examples
    --------
    >>> pi, a = jnp.array([0.5, 0.5]), jnp.array([[0.9, 0.1], [0.0, 1.0]])
    >>> b = jnp.array([[0.8, 0.2], [0.1, 0.6]])
    >>> posterior = forward_backward(jnp.log(pi), jnp.log(a), jnp.log(b))
    >>> print(f"{jnp.exp(posterior.log_likelihood):.3f}")  # three paths: 0.036 + 0.024 + 0.06
    0.120
    >>> [f"{p:.3f}" for p in posterior.gamma[:, 1]]
    ['0.500', '0.700']
    """
    num_steps, num_states = log_b.shape
    log_a = jnp.broadcast_to(log_a, (num_steps - 1, num_states, num_states))

    def forward(alpha: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        a, b = step  # alpha_t+1(j) = [sum_i alpha_t(i) a_ij] b_j(O_t+1)
        alpha = logsumexp(alpha[:, None] + a, axis=0) + b
        return alpha, alpha

    def backward(beta: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        a, b = step  # beta_t(i) = sum_j a_ij b_j(O_t+1) beta_t+1(j)
        beta = logsumexp(a + b + beta, axis=1)
        return beta, beta

    first = log_pi + log_b[0]
    last = jnp.zeros_like(first)
    _, later = lax.scan(forward, first, (log_a, log_b[1:]))
    _, earlier = lax.scan(backward, last, (log_a, log_b[1:]), reverse=True)
    alpha, beta = jnp.vstack([first, later]), jnp.vstack([earlier, last])

    gamma = softmax(alpha + beta, axis=1)
    xi = softmax(alpha[:-1, :, None] + log_a + (log_b + beta)[1:, None, :], axis=(1, 2))
    return Posterior(logsumexp(alpha[-1]), gamma, xi)


@jax.jit
def viterbi(log_pi: Array, log_a: Array, log_b: Array) -> tuple[Array, Array]:
    """Find the most probable states of one sequence.

    ``delta_t(j)`` is the probability of the best path that is in state j at step t, with its
    observations so far, and ``psi_t(j)`` is the state that this path came from.

    Parameters
    ----------
    log_pi, log_a, log_b : array
        As for `forward_backward`.

    Returns
    -------
    log_joint : array, shape ()
        The log probability of the best path together with the observations.
    states : array, shape (step,)
        That path. It means nothing if the sequence is impossible, when `log_joint` is ``-inf``.

    References
    ----------
    Rabiner (1989), A tutorial on hidden Markov models and selected applications in speech
    recognition, Proceedings of the IEEE 77(2).

    Examples
    --------
    >>> pi, a = jnp.array([0.5, 0.5]), jnp.array([[0.9, 0.1], [0.0, 1.0]])
    >>> b = jnp.array([[0.8, 0.2], [0.1, 0.6]])
    >>> log_joint, states = viterbi(jnp.log(pi), jnp.log(a), jnp.log(b))
    >>> print(f"{jnp.exp(log_joint):.3f}", states)
    0.060 [1 1]
    """
    num_steps, num_states = log_b.shape
    log_a = jnp.broadcast_to(log_a, (num_steps - 1, num_states, num_states))

    def recurse(delta: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        a, b = step  # delta_t(j) = [max_i delta_t-1(i) a_ij] b_j(O_t)
        arrivals = delta[:, None] + a
        return arrivals.max(axis=0) + b, arrivals.argmax(axis=0)

    def backtrack(state: Array, psi: Array) -> tuple[Array, Array]:
        return psi[state], psi[state]  # q_t = psi_t+1(q_t+1)

    delta, psi = lax.scan(recurse, log_pi + log_b[0], (log_a, log_b[1:]))
    last = delta.argmax()
    _, earlier = lax.scan(backtrack, last, psi, reverse=True)
    return delta[last], jnp.append(earlier, last)
