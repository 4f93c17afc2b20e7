"""The message passes against enumeration of all paths, and a textbook recursion in logs."""

import itertools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from latentzoo.kernels.hmm import blocks, marginal
from latentzoo.kernels.hmm.blocks import Weights
from latentzoo.kernels.hmm.messages import Links
from latentzoo.kernels.hmm.passes import Impossible, Steps


def problem(seed, size, lengths, kind, zeros, scale):
    """Return steps, log links, a table, and each step's own log-likelihoods."""
    rng, offsets = np.random.default_rng(seed), np.cumsum([0, *lengths])

    def logs(*shape, spread=1):
        return np.where(rng.random(shape) < zeros, -np.inf, spread * rng.normal(size=shape))

    moves = logs(offsets[-1], size, size) if kind == "stepwise" else logs(size, size)
    links = Links(logs(size), moves, logs(size))
    if kind == "shared":
        rows, table = rng.integers(4, size=offsets[-1]), logs(size, 4, spread=scale)
        return Steps(offsets, size, rows, 4), links, table, table[:, rows].T
    table = logs(size, offsets[-1], spread=scale)
    return Steps(offsets, size), links, table, table.T


def move(links, step):
    return links.transition[step] if links.transition.ndim == 3 else links.transition


def enumerate_paths(links, each, start, stop, *, end=True):
    paths = np.array(list(itertools.product(range(each.shape[1]), repeat=stop - start)))
    logs = links.initial[paths[:, 0]] + (links.final[paths[:, -1]] if end else 0)
    for i, step in enumerate(range(start, stop)):
        logs = logs + each[step, paths[:, i]]
        if i:
            logs = logs + move(links, step - 1)[paths[:, i - 1], paths[:, i]]
    return paths, logs


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    lengths=st.lists(st.integers(1, 5), min_size=1, max_size=3),
    kind=st.sampled_from(["constant", "stepwise", "shared"]),
    zeros=st.sampled_from([0, 0.2]),
    scale=st.sampled_from([1, 300, 5000]),
)
def test_every_pass_matches_enumeration(seed, lengths, kind, zeros, scale):
    size = 3
    steps, links, table, each = problem(seed, size, lengths, kind, zeros, scale)
    rows = lambda span: table[:, span]  # noqa: E731
    spans = list(itertools.pairwise(steps.offsets))
    found = [enumerate_paths(links, each, *span) for span in spans]
    totals = np.array([logsumexp(logs) for _, logs in found])
    np.testing.assert_allclose(
        steps.log_likelihoods(Weights.of(links), rows), totals, rtol=1e-11, atol=1e-11
    )
    if not np.isfinite(totals).all():
        with pytest.raises(Impossible, match=f"sequence {np.isfinite(totals).argmin()} "):
            steps.path(Weights.of(links), rows)
        return

    best, states = steps.path(Weights.of(links), rows)
    assert best == pytest.approx(sum(logs.max() for _, logs in found), abs=1e-9)
    smoothed, filtered = np.zeros((2, steps.count, size))
    pairs = np.zeros((steps.count, size, size))
    for (start, stop), (paths, logs) in zip(spans, found, strict=True):
        chosen = logs[(paths == states[start:stop]).all(axis=1)]
        assert chosen[0] == pytest.approx(logs.max(), abs=1e-9)
        for i, step in enumerate(range(start, stop)):
            np.add.at(smoothed[step], paths[:, i], softmax(logs))
            early, weights = enumerate_paths(links, each, start, step + 1, end=False)
            np.add.at(filtered[step], early[:, -1], softmax(weights))
            if i:
                np.add.at(pairs[step - 1], (paths[:, i - 1], paths[:, i]), softmax(logs))
    for want, exact in ("smoothed", smoothed), ("filtered", filtered):
        np.testing.assert_allclose(steps.marginals(Weights.of(links), rows, want), exact, atol=1e-9)

    _, weights, counts = steps.expected_counts(Weights.of(links), rows)
    owner = np.eye(4)[steps.rows] if kind == "shared" else np.eye(steps.count)
    expected = smoothed[steps.offsets[:-1]], pairs, smoothed[steps.offsets[1:] - 1]
    np.testing.assert_allclose(weights, smoothed.T @ owner, atol=1e-9)
    for part, exact in zip(counts, expected, strict=True):
        np.testing.assert_allclose(part, exact if part.ndim == 3 else exact.sum(axis=0), atol=1e-9)


def textbook(links, each, offsets, combine):
    """Return the forward and backward logs, with nothing rescaled."""
    before, after = np.zeros((2, *each.shape))
    for start, stop in itertools.pairwise(offsets):
        before[start], after[stop - 1] = links.initial, links.final
        for t, u in zip(range(start, stop - 1), range(stop - 2, -1, -1), strict=False):
            before[t + 1] = combine((before[t] + each[t])[:, None] + move(links, t), axis=0)
            after[u] = combine(move(links, u) + each[u + 1] + after[u + 1], axis=1)
    return before, after


@pytest.mark.parametrize(("size", "kind"), [(67, "constant"), (4, "shared"), (17, "stepwise")])
def test_blocks_join_up_even_when_only_some_need_logs(size, kind):
    length = Steps(np.array([0, 10**6]), size).length
    steps, links, table, each = problem(0, size, [3, length - 3, length + 40, 1], kind, 0, 1)
    links.transition[..., 0, 1] = -np.inf
    if kind != "shared":  # only state 0 explains one step, and only state 1 the next
        table[1:, length + 5] -= 900
        table[np.arange(size) != 1, length + 6] -= 2000
    rows = lambda span: table[:, span]  # noqa: E731
    before, after = textbook(links, each, steps.offsets, np.logaddexp.reduce)
    totals = logsumexp((before + each + after)[steps.offsets[:-1]], axis=1)
    np.testing.assert_allclose(steps.log_likelihoods(Weights.of(links), rows), totals, rtol=1e-12)
    assert steps.log_likelihood(Weights.of(links), rows) == pytest.approx(totals.sum(), rel=1e-12)
    for want, logs in ("others", before + after), ("predicted", before):
        found = softmax(steps.marginals(Weights.of(links), rows, want), axis=1)
        np.testing.assert_allclose(found, softmax(logs, axis=1), atol=1e-8)
    smoothed = softmax(before + each + after, axis=1)
    np.testing.assert_allclose(
        steps.marginals(Weights.of(links), rows, "smoothed"), smoothed, atol=1e-8
    )
    counts = steps.expected_counts(Weights.of(links), rows).links
    arrivals = counts.transition.reshape(-1, size).sum(axis=0) + counts.initial
    np.testing.assert_allclose(arrivals, smoothed.sum(axis=0), atol=1e-6)
    best = sum(textbook(links, each, steps.offsets, np.max)) + each
    chosen = best[np.arange(steps.count), steps.path(Weights.of(links), rows)[1]]
    np.testing.assert_allclose(chosen, best.max(axis=1), rtol=1e-12)


@pytest.mark.parametrize("outlier", [0, 2000])
def test_paths_are_drawn_from_their_posterior(outlier):
    copies = 30_000  # of one sequence, so that some straddle blocks
    _, links, table, each = problem(1, 3, [3], "constant", 0, 1)
    links.transition[0, 1] = -np.inf
    table[1:, 0] -= outlier
    steps, tiled = Steps(np.arange(copies + 1) * 3, 3), np.tile(table, copies)
    drawn = steps.path(Weights.of(links), lambda span: tiled[:, span], key=7)[1].reshape(-1, 3) @ [
        9,
        3,
        1,
    ]
    exact = softmax(enumerate_paths(links, each, 0, 3)[1])
    error = np.sqrt(exact * (1 - exact) / copies)
    assert (abs(np.bincount(drawn, minlength=27) / copies - exact) <= 4.5 * error).all()


@pytest.mark.parametrize("kind", ["constant", "stepwise"])
def test_the_gradient_is_that_of_a_differentiated_recursion(kind):
    steps, links, table, _ = problem(2, 3, [4, 2], kind, 0, 1)

    def plain(links, table):
        total, add = 0, jax.nn.logsumexp
        for start, stop in itertools.pairwise(steps.offsets):
            message = links.initial + table[:, start]
            for t in range(start + 1, stop):
                message = add(message[:, None] + move(links, t - 1), axis=0) + table[:, t]
            total += add(message + links.final)
        return 3 * total

    with jax.enable_x64(True):
        ours, exact = (
            jax.jit(jax.value_and_grad(function, (0, 1)))(links, table)
            for function in (lambda *x: 3 * marginal.log_likelihood(steps, *x), plain)
        )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-12), ours, exact)


def test_a_float32_caller_does_not_drift():
    steps, links, table, _ = problem(3, 3, [200_000], "constant", 0, 1)
    links, table = jax.tree.map(np.float32, (links, table))
    total = jax.jit(lambda *x: marginal.log_likelihood(steps, *x))(links, table)
    assert total == np.float32(marginal.value_and_counts(steps, links, table)[0])


def test_new_lengths_share_a_few_compilations():
    before = blocks.run._jitted._cache_size()
    for length in np.geomspace(1, 50_000, 60).astype(int):
        steps, links, table, _ = problem(0, 5, [length], "constant", 0, 1)
        steps.log_likelihoods(Weights.of(links), lambda span, table=table: table[:, span])
    assert blocks.run._jitted._cache_size() - before <= 4


def test_long_data_can_be_filtered_and_mixed():
    count = 30_000  # over one block
    _, links, table, each = problem(0, 3, [count], "constant", 0, 1)
    rows, exact = lambda span: table[:, span], softmax(links.initial + each, axis=1)
    singles, unlinked = Steps(np.arange(count + 1), 3), Links(links.initial, None, np.zeros(3))
    np.testing.assert_allclose(singles.marginals(Weights.of(links), rows, "filtered"), exact)
    np.testing.assert_allclose(singles.expected_counts(Weights.of(unlinked), rows).weights.T, exact)
    assert np.array_equal(singles.path(Weights.of(unlinked), rows)[1], exact.argmax(axis=1))
