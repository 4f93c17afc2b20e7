"""Collapsed Gibbs for LDA as Griffiths and Steyvers (2004) give it, to read and to test against.

It shares no code with the fast kernels, and no fit uses it. The counts are dense, and every token
weighs every topic. The paper's beta is called eta here, and alpha may differ between topics.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import gammaln

_Counts = tuple[Array, Array, Array]  # n_dk (doc, topic), n_wk (word, topic), n_k (topic,)


class Tokens(NamedTuple):
    """A corpus, as the document and the word of each token."""

    docs: Array  # (token,)
    words: Array  # (token,)
    num_docs: int
    vocab_size: int


def _count(tokens: Tokens, topics: Array, num_topics: int) -> tuple[Array, Array]:
    """Return the (doc, topic) counts n_dk and the (word, topic) counts n_wk."""
    n_dk = jnp.zeros((tokens.num_docs, num_topics), int).at[tokens.docs, topics].add(1)
    n_wk = jnp.zeros((tokens.vocab_size, num_topics), int).at[tokens.words, topics].add(1)
    return n_dk, n_wk


def collapsed_gibbs(
    key: Array, tokens: Tokens, topics: Array, alpha: Array, eta: float, *, num_sweeps: int
) -> Array:
    """Run one chain, in which each sweep redraws every token's topic in turn.

    With token i, of word w in document d, left out of the counts, and V words in the vocabulary::

        P(z_i = k | z_-i, w)  is proportional to  (n_wk + eta) / (n_k + V eta) * (n_dk + alpha_k)

    Parameters
    ----------
    key : JAX random key
    tokens : Tokens
    topics : array of int, shape (token,)
        The assignments z to start from.
    alpha : array, shape (topic,)
        The Dirichlet prior on each document's topics.
    eta : float
        The symmetric Dirichlet prior on each topic's words.
    num_sweeps : int

    Returns
    -------
    array, shape (sweep, token)
        The assignments after each sweep.

    References
    ----------
    Griffiths and Steyvers (2004), Finding scientific topics, PNAS 101 (suppl. 1).

    Examples
    --------
    Two tokens of one word in one document share a topic with probability 9 / 11 under these priors.

    >>> tokens = Tokens(jnp.array([0, 0]), jnp.array([0, 0]), num_docs=1, vocab_size=2)
    >>> key, start, alpha = jax.random.key(0), jnp.array([0, 1]), jnp.array([0.5, 0.5])
    >>> draws = collapsed_gibbs(key, tokens, start, alpha, 0.5, num_sweeps=5000)
    >>> print(f"{jnp.mean(draws[:, 0] == draws[:, 1]):.1f}")
    0.8
    """

    def redraw(counts: _Counts, token: tuple[Array, ...]) -> tuple[_Counts, Array]:
        (n_dk, n_wk, n_k), (d, w, old, uniform) = counts, token
        n_dk, n_wk, n_k = n_dk.at[d, old].add(-1), n_wk.at[w, old].add(-1), n_k.at[old].add(-1)
        weights = (n_wk[w] + eta) / (n_k + tokens.vocab_size * eta) * (n_dk[d] + alpha)
        cumulative = jnp.cumsum(weights)
        new = jnp.sum(cumulative < uniform * cumulative[-1])
        return (n_dk.at[d, new].add(1), n_wk.at[w, new].add(1), n_k.at[new].add(1)), new

    def sweep(topics: Array, key: Array) -> tuple[Array, Array]:
        n_dk, n_wk = _count(tokens, topics, len(alpha))
        each = tokens.docs, tokens.words, topics, jax.random.uniform(key, topics.shape)
        _, topics = lax.scan(redraw, (n_dk, n_wk, n_wk.sum(axis=0)), each)
        return topics, topics

    return lax.scan(sweep, jnp.asarray(topics, int), jax.random.split(key, num_sweeps))[1]


def log_joint(tokens: Tokens, topics: Array, alpha: Array, eta: float) -> Array:
    """Compute ``log P(w | z) + log P(z)``, with both Dirichlet variables integrated out.

    Parameters
    ----------
    tokens, topics, alpha, eta
        As for `collapsed_gibbs`.

    Returns
    -------
    array, shape ()
        The log probability of the words and of these assignments.

    References
    ----------
    Griffiths and Steyvers (2004), Finding scientific topics, PNAS 101 (suppl. 1).

    Examples
    --------
    A lone token has topic 1 with probability 3 / 4, and then is one of five equally likely words.

    >>> token = Tokens(jnp.array([0]), jnp.array([2]), num_docs=1, vocab_size=5)
    >>> print(f"{jnp.exp(log_joint(token, jnp.array([1]), jnp.array([1.0, 3.0]), 0.1)):.3f}")
    0.150
    """

    def log_beta(x: Array) -> Array:
        return gammaln(x).sum(axis=-1) - gammaln(x.sum(axis=-1))

    n_dk, n_wk = _count(tokens, topics, len(alpha))
    words_given_topics = log_beta(n_wk.T + eta) - log_beta(jnp.full(tokens.vocab_size, eta))
    topics_in_docs = log_beta(n_dk + alpha) - log_beta(alpha)
    return words_given_topics.sum() + topics_in_docs.sum()
