"""The plain references against enumeration, and then the fast kernels against the references."""

import itertools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp, softmax

from latentzoo.kernels.hmm.blocks import Weights
from latentzoo.kernels.hmm.messages import Links
from latentzoo.kernels.hmm.passes import Impossible, Steps
from latentzoo.kernels.hmm.reference import forward_backward, viterbi
from latentzoo.kernels.topics.grid import Grid
from latentzoo.kernels.topics.reference import Tokens, collapsed_gibbs, log_joint

LEVEL = 1e-3  # the chance that a statistical test fails a sound sampler
ZEROS = ["none", "scattered", "left to right"]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def in_float64(function, *args):
    with jax.enable_x64(True):
        return jax.device_get(function(*args))


# Forward-backward and Viterbi


def random_hmm(rng, num_states, moves_shape, num_rows, zeros, spread):
    """Return log links and a (row, state) table. Staying in the last state is always possible."""
    initial, final = rng.normal(size=(2, num_states))
    moves = rng.normal(size=(*moves_shape, num_states, num_states)) - np.log(num_states)
    table = spread * rng.normal(size=(num_rows, num_states))
    if zeros == "scattered":
        for logs in initial, final, moves, table:
            others = logs[..., :-1]
            others[rng.random(others.shape) < 0.3] = -np.inf
        moves[..., :-1, -1][rng.random(moves.shape[:-1])[..., :-1] < 0.3] = -np.inf
    elif zeros == "left to right":
        moves[..., np.tri(num_states, k=-1, dtype=bool)] = -np.inf
    return Links(initial, moves, final), table


def weigh_paths(log_pi, log_a, log_b, paths):
    """Return the log joint of each row of `paths`, straight from the model's definition."""
    times = np.arange(len(log_b))
    log_a = np.broadcast_to(log_a, (len(times) - 1, *log_a.shape[-2:]))
    moves = log_a[times[:-1], paths[:, :-1], paths[:, 1:]]
    return log_pi[paths[:, 0]] + moves.sum(axis=1) + log_b[times, paths].sum(axis=1)


@pytest.mark.parametrize(("num_steps", "stepwise"), [(1, False), (5, False), (4, True)])
@given(seed=st.integers(0, 10**6), zeros=st.sampled_from(ZEROS), spread=st.sampled_from([1, 500]))
def test_the_hmm_references_match_enumeration(num_steps, stepwise, seed, zeros, spread):
    moves_shape = (num_steps - 1,) if stepwise else ()
    links, table = random_hmm(np.random.default_rng(seed), 3, moves_shape, num_steps, zeros, spread)
    model = links.initial, links.transition, table
    paths = np.array(list(itertools.product(range(3), repeat=num_steps)))
    logs, visits = weigh_paths(*model, paths), np.eye(3)[paths]

    total, gamma, xi = in_float64(forward_backward, *model)
    pairs = np.einsum("p,pti,ptj->tij", softmax(logs), visits[:, :-1], visits[:, 1:])
    assert total == pytest.approx(logsumexp(logs), abs=1e-11)
    assert_allclose(gamma, np.einsum("p,pti->ti", softmax(logs), visits), rtol=0, atol=1e-11)
    assert_allclose(xi, pairs, rtol=0, atol=1e-11)

    best, states = in_float64(viterbi, *model)
    assert best == pytest.approx(logs.max(), abs=1e-11)
    assert_array_equal(states, paths[logs.argmax()])


def one_by_one(links, each, offsets):
    """Yield each sequence's arguments to the references. Ending is evidence at its last step."""
    for start, stop in itertools.pairwise(offsets):
        moves, log_b = links.transition, each[start:stop].copy()
        log_b[-1] += links.final
        yield links.initial, moves[start : stop - 1] if moves.ndim == 3 else moves, log_b


def assert_passes_match(num_states, lengths, kind, seed, zeros, spread):
    rng, offsets, count = np.random.default_rng(seed), np.cumsum([0, *lengths]), sum(lengths)
    num_rows = 9 if kind == "shared rows" else count
    rows = rng.integers(num_rows, size=count) if kind == "shared rows" else None
    moves_shape = (count,) if kind == "stepwise" else ()
    links, table = random_hmm(rng, num_states, moves_shape, num_rows, zeros, spread)
    steps = Steps(offsets, num_states, rows, num_rows)
    fast = Weights.of(links), lambda span: table[span].T

    sequences = list(one_by_one(links, table if rows is None else table[rows], offsets))
    totals, gammas, xis = zip(*(in_float64(forward_backward, *x) for x in sequences), strict=True)
    gamma = np.concatenate(gammas)

    # The references carry logs as large as a sequence's whole score, and round them at every step.
    largest = max(np.abs(totals).max(), spread * np.sqrt(max(lengths)))
    rounding = 16 * np.finfo(float).eps * largest * np.sqrt(max(lengths))

    def assert_close(found, expected):
        assert_allclose(found, expected, rtol=0, atol=rounding, equal_nan=False)

    def assert_counts_close(found, expected):
        assert_allclose(found, expected, rtol=rounding, atol=rounding, equal_nan=False)

    assert_close(steps.log_likelihoods(*fast), totals)
    assert_close(steps.log_likelihood(*fast), sum(totals))
    assert_close(steps.marginals(*fast, "smoothed"), gamma)

    counts = steps.expected_counts(*fast)
    by_row = gamma if rows is None else np.eye(num_rows)[rows].T @ gamma
    no_move = np.zeros((1, num_states, num_states))  # out of a sequence's last step
    moves = np.concatenate([part for xi in xis for part in (xi, no_move)])
    assert_close(counts.log_likelihood, sum(totals))
    assert_counts_close(counts.weights.T, by_row)
    assert_counts_close(counts.links.initial, gamma[offsets[:-1]].sum(axis=0))
    assert_counts_close(counts.links.final, gamma[offsets[1:] - 1].sum(axis=0))
    assert_counts_close(counts.links.transition, moves if moves_shape else moves.sum(axis=0))

    # Viterbi's running score drifts when the same terms recur, so its paths are weighed afresh.
    def weigh(paths):
        return [weigh_paths(*x, path[None])[0] for x, path in zip(sequences, paths, strict=True)]

    best, states = steps.path(*fast)
    paths = [in_float64(viterbi, *x)[1] for x in sequences]
    assert_close(best, sum(weigh(paths)))
    if rows is None:
        assert_array_equal(states, np.concatenate(paths))
    else:  # paths that take the same moves and symbols in another order tie
        assert_close(weigh(np.split(states, offsets[1:-1])), weigh(paths))


@pytest.mark.parametrize("num_states", [3, slow(1)])
@settings(max_examples=25)
@given(
    lengths=st.lists(st.sampled_from([1, 5]), min_size=1, max_size=6),
    seed=st.integers(0, 10**6),
    zeros=st.sampled_from(ZEROS),
    spread=st.sampled_from([1, 500]),
)
def test_the_passes_match_the_references_within_a_block(num_states, lengths, seed, zeros, spread):
    assert_passes_match(num_states, lengths, "constant", seed, zeros, spread)


@pytest.mark.parametrize(
    ("num_states", "kind", "zeros", "spread"),
    [
        (2, "constant", "none", 1),
        (2, "constant", "left to right", 500),
        (7, "shared rows", "scattered", 1),
        slow(5, "shared rows", "scattered", 1),
        slow(9, "stepwise", "scattered", 1),
        slow(21, "constant", "none", 1),
    ],
)
def test_the_passes_match_the_references_across_blocks(num_states, kind, zeros, spread):
    # The first block ends inside a sequence, and the second between two.
    block = Steps(np.array([0, 10**6]), num_states).length
    lengths = [block - 1] * 2 + [1] * 3
    assert Steps(np.cumsum([0, *lengths]), num_states).length == block
    assert_passes_match(num_states, lengths, kind, 0, zeros, spread)


def test_both_forms_find_a_sequence_impossible():
    links, table = random_hmm(np.random.default_rng(0), 3, (), 5, "left to right", 1)
    table[1, :2] = table[3, 2] = -np.inf  # it must reach the last state, and then leave it
    steps, fast = Steps(np.array([0, 5]), 3), (Weights.of(links), lambda span: table[span].T)
    (model,) = one_by_one(links, table, steps.offsets)
    assert in_float64(forward_backward, *model).log_likelihood == -np.inf
    assert in_float64(viterbi, *model)[0] == -np.inf
    assert steps.log_likelihood(*fast) == -np.inf
    with pytest.raises(Impossible):
        steps.path(*fast)


# Collapsed Gibbs


def reference_chains(tokens, alpha, eta, num_chains, num_sweeps):
    """Return the (chain, sweep, token) draws of independent chains from random starts."""
    starts = np.random.default_rng(1).integers(len(alpha), size=(num_chains, len(tokens.words)))

    def chain(key, start):
        return collapsed_gibbs(key, tokens, start, alpha, eta, num_sweeps=num_sweeps)

    keys = jax.random.split(jax.random.key(0), num_chains)
    return in_float64(jax.jit(jax.vmap(chain)), keys, starts)


def log_joints(tokens, alpha, eta):
    """Return the reference's log joint as a function of (draw, token) assignments."""
    compiled = jax.jit(jax.vmap(lambda topics: log_joint(tokens, topics, alpha, eta)))
    return lambda draws: in_float64(compiled, draws)


def by_the_chain_rule(tokens, topics, alpha, eta):
    """Return P(w, z) as the product of each token's probability given those before it."""
    probability = 1.0
    for i, (d, w, k) in enumerate(zip(tokens.docs, tokens.words, topics, strict=True)):
        in_doc, in_topic, of_word = tokens.docs[:i] == d, topics[:i] == k, tokens.words[:i] == w
        probability *= (sum(in_doc & in_topic) + alpha[k]) / (sum(in_doc) + sum(alpha))
        probability *= (sum(in_topic & of_word) + eta) / (sum(in_topic) + tokens.vocab_size * eta)
    return probability


def test_the_lda_reference_matches_enumeration():
    # One document is empty and one word is unused.
    tokens = Tokens(np.array([0, 0, 0, 2]), np.array([0, 1, 0, 1]), num_docs=3, vocab_size=3)
    alpha, eta, num_chains = np.array([0.4, 0.8, 1.5]), 0.4, 20_000
    states = np.array(list(itertools.product(range(3), repeat=4)))
    joint = np.array([by_the_chain_rule(tokens, topics, alpha, eta) for topics in states])
    assert_allclose(log_joints(tokens, alpha, eta)(states), np.log(joint), rtol=1e-12)

    last = reference_chains(tokens, alpha, eta, num_chains, num_sweeps=20)[:, -1]
    seen = np.bincount(np.ravel_multi_index(last.T, (3,) * 4), minlength=len(states))
    expected = num_chains * joint / joint.sum()
    assert expected.min() > 5  # which the chi-squared approximation needs
    assert stats.chisquare(seen, expected).pvalue > LEVEL


class Comparison:
    """A corpus of 100 tokens, and the reference sampler's statistics on it.

    The chains are independent, so the spread of their means gives the Monte Carlo error, whatever
    the autocorrelation within each.
    """

    num_chains, warmup, num_sweeps, thin = 24, 100, 500, 4

    def __init__(self, alpha, eta):
        rng, lengths = np.random.default_rng(0), [14, 3, 0, 20, 9, 1, 17, 12, 6, 18]
        docs = np.repeat(np.arange(len(lengths)), lengths)
        # Odd documents favour other words than even ones, and word 11 is never used.
        words = (rng.geometric(0.35, len(docs)) + 5 * (docs % 2)) % 11
        self.tokens, self.alpha, self.eta = Tokens(docs, words, len(lengths), 12), alpha, eta
        self.kernel = Grid(words, np.cumsum([0, *lengths]), 12, len(alpha))
        self.log_joints = log_joints(self.tokens, alpha, eta)
        draws = reference_chains(self.tokens, alpha, eta, self.num_chains, self.num_sweeps)
        self.expected = [self.means(chain[self.warmup :: self.thin]) for chain in draws]

    def means(self, draws):
        """Return a chain's mean log joint, and how often pairs of tokens share a topic.

        The rates are for all pairs, those in one document, those of one word, and each two
        neighbouring tokens.
        """
        docs, words = self.tokens[:2]
        together = (draws[:, :, None] == draws[:, None, :]).mean(axis=0)
        pooled = [together[same[:, None] == same].mean() for same in (docs, words)]
        return [self.log_joints(draws).mean(), together.mean(), *pooled, *together.diagonal(1)]

    def fast_chain(self, key, alpha, eta):
        start = np.random.default_rng([2, key]).integers(len(alpha), size=len(self.tokens.words))
        lists, names = self.kernel.stock(start), np.arange(len(alpha), dtype=np.uint16)
        draws = []
        for span in itertools.pairwise([0, *range(self.warmup, self.num_sweeps, self.thin)]):
            lists, _ = self.kernel.sweeps(lists, alpha, eta, 0, key, range(*span))
            draws.append(self.kernel.topics(lists, names))
        return np.array(draws, int)

    def worst_gap(self, alpha, eta):
        """Run the fast kernel with these priors. Returns the largest gap, in units of its limit."""
        keys = np.random.default_rng(3).integers(2**63, size=self.num_chains).tolist()
        found = [self.means(self.fast_chain(key, alpha, eta)) for key in keys]
        gaps = stats.ttest_ind(found, self.expected, equal_var=False)
        limits = stats.t.isf(LEVEL / 2 / len(gaps.df), gaps.df)  # two-sided, with Bonferroni's rule
        return np.max(np.abs(gaps.statistic) / limits)


# Twenty topics need more than one row of lanes, and give common words lists of several blocks.
@pytest.fixture(scope="module", params=[20, slow(3)], ids="{} topics".format)
def comparison(request):
    return Comparison(np.geomspace(0.3, 2, request.param), eta=0.7)


def test_the_collapsed_kernel_matches_the_reference(comparison):
    assert comparison.worst_gap(comparison.alpha, comparison.eta) < 1


@pytest.mark.parametrize("fault", ["alpha made symmetric", "eta halved"])
def test_the_comparison_fails_for_a_wrong_prior(comparison, fault):
    alpha, eta = comparison.alpha, comparison.eta
    if fault == "alpha made symmetric":
        alpha = np.full_like(alpha, alpha.mean())
    else:
        eta /= 2
    assert comparison.worst_gap(alpha, eta) > 1
