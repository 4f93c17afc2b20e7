"""The forms for a GPU, on whatever JAX's default device is, against the scalar kernels."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import latentzoo as lz
from latentzoo.kernels import gpu
from latentzoo.kernels.gpu import passes as gpu_passes
from latentzoo.kernels.gpu import shares as gpu_shares
from latentzoo.kernels.hmm.blocks import Weights
from latentzoo.kernels.hmm.messages import Links
from latentzoo.kernels.hmm.passes import Impossible, Steps
from latentzoo.kernels.topics import shares


@given(st.lists(st.integers(0, 30), min_size=1).filter(any), st.integers(1, 9))
def test_lanes_hold_whole_items_and_are_of_like_length(lengths, most):
    offsets = np.cumsum([0, *lengths])
    lanes = gpu.lanes(offsets, most)
    assert (lanes[0], lanes[-1]) == (0, offsets[-1])
    assert np.isin(lanes, offsets).all()
    assert len(lanes) - 1 <= most
    assert np.diff(lanes).max() <= max(*lengths, offsets[-1] / most) + max(lengths)


@pytest.mark.parametrize(
    "options", [{}, {"rule": shares.geometric, "prior": [0.1] * 5, "rounds": 9, "tolerance": 2}]
)
def test_the_e_step_is_the_scalar_one(options):
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.05, (300, 400))
    counts[0], counts[:, 0], counts[1], counts[:, 1] = 2, 1, 0, 0  # long rows, and empty ones
    matrix, tables = (
        sparse.csr_array(counts),
        [shares.table(rng.random((n, 5))) for n in (300, 400)],
    )
    ours, theirs = (
        kind(matrix).share(*tables, shares.Update(**options))
        for kind in (gpu_shares.ResidentCells, shares.Cells)
    )
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-10)


def chains(shared):
    rng = np.random.default_rng(0)
    offsets = np.cumsum([0, *rng.integers(1, 12, 40)])
    rows = (rng.integers(5, size=offsets[-1], dtype=np.uint8), 5) if shared else ()
    links = Links(rng.normal(size=3), rng.normal(size=(3, 3)), rng.normal(size=3))
    links.transition[0, 2] = -np.inf
    table = rng.normal(0, 3, (3, 5 if shared else offsets[-1]))
    pair = [kind(offsets, 3, *rows) for kind in (gpu_passes.LaneSteps, Steps)]
    return pair, Weights.of(links), table


@pytest.mark.parametrize(
    ("shared", "name", "options"),
    [
        (False, "log_likelihoods", ()),
        (False, "marginals", ("filtered",)),
        (False, "marginals", ("smoothed",)),
        (False, "expected_counts", ()),
        (True, "expected_counts", ()),
        (False, "path", ()),
    ],
)
def test_the_passes_are_the_scalar_ones(shared, name, options):
    pair, links, table = chains(shared)
    ours, theirs = (getattr(x, name)(links, lambda span: table[:, span], *options) for x in pair)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-12), ours, theirs)


def test_random_paths_have_the_smoothed_marginals():
    (lanes, serial), links, table = chains(False)
    inputs, count = (links, lambda span: table[:, span]), 2000
    found = np.mean([np.eye(3)[lanes.path(*inputs, key=key)[1]] for key in range(count)], axis=0)
    exact = serial.marginals(*inputs, "smoothed")
    assert (abs(found - exact) <= 4.5 * np.sqrt(exact * (1 - exact) / count) + 2 / count).all()


def test_impossible_data_are_named_as_on_the_cpu():
    (lanes, _), links, table = chains(False)
    table[:, lanes.offsets[7]] = -np.inf
    assert lanes.log_likelihood(links, lambda span: table[:, span]) == -np.inf
    with pytest.raises(Impossible, match="step 0 of sequence 7"):
        lanes.expected_counts(links, lambda span: table[:, span])


def test_fits_take_these_forms_where_there_is_a_gpu(toy, monkeypatch):
    counts = [np.random.default_rng(n).poisson(3 + n % 2 * 9, 6) for n in range(30)]
    runs = [
        (lz.HMM(2, "poisson"), counts, lz.EM(restarts=1, max_iterations=5)),
        (lz.PLSA(3), toy[1].data, lz.EM(restarts=1, max_iterations=5)),
    ]
    before = [model.fit(data, engine, seed=0).history for model, data, engine in runs]
    monkeypatch.setattr(gpu, "is_present", lambda: True)
    monkeypatch.setattr(gpu_shares, "LEAST_CELLS", 1)
    monkeypatch.setattr(gpu_passes, "LEAST_STATES", 1)
    monkeypatch.setattr(gpu_passes, "LEAST_LANES", 1)
    monkeypatch.delattr(shares, "compiled_pass")
    monkeypatch.delattr(Steps, "_forward")
    for (model, data, engine), history in zip(runs, before, strict=True):
        np.testing.assert_allclose(model.fit(data, engine, seed=0).history, history, rtol=1e-10)
