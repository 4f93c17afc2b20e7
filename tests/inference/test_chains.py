import multiprocessing
import signal
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latentzoo as lz
from latentzoo.inference.runtime import executors, snapshots


def assert_same(one, other):
    for a, b in zip(one.chains, other.chains, strict=True):
        np.testing.assert_equal(vars(a), vars(b))
    assert one.params.identical(other.params)
    assert (one.engine, one.ended) == (other.engine, other.ended)


class CtrlC(ThreadPoolExecutor):
    """Presses Ctrl-C while the given turn is being handed out."""

    def __init__(self, turn):
        super().__init__(2)
        self.left = turn

    def submit(self, *arguments):
        self.left -= 1
        if not self.left:
            signal.raise_signal(signal.SIGINT)
        return super().submit(*arguments)


@pytest.fixture
def one_sweep_a_turn(monkeypatch):
    monkeypatch.setattr(executors, "TURN_SECONDS", 0)


def test_results_depend_on_the_seed_alone(toy):
    model, corpus, engine = (
        lz.LDA(3, eta=None),
        toy[1].data,
        lz.Gibbs(draws=30, warmup=20, chains=3),
    )
    fit = model.fit(corpus, engine, seed=7)
    with (
        ThreadPoolExecutor(1) as one,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as far,
    ):
        for executor in (one, far):
            assert_same(fit, model.fit(corpus, engine, seed=fit.seed, executor=executor))
    assert len({chain.stats["lp"][-1] for chain in fit.chains}) == 3
    unseeded = model.fit(corpus, engine)
    assert not unseeded.params.equals(fit.params)
    assert_same(unseeded, model.fit(corpus, engine, seed=unseeded.seed))


@pytest.mark.parametrize("size", ["small", "large"])
def test_a_resumed_run_equals_an_unbroken_one(size, toy, large, tmp_path):
    model, corpus = lz.LDA(4, eta=None), (toy[1] if size == "small" else large).data
    whole = model.fit(corpus, lz.Gibbs(draws=215, warmup=7, thin=2, chains=2), seed=5)
    part = model.fit(corpus, lz.Gibbs(draws=13, warmup=7, thin=2, chains=2), seed=5)
    part.save(tmp_path / "part.nc")
    assert_same(whole, part.resume(draws=200).resume(draws=2))
    assert_same(part, lz.load(tmp_path / "part.nc"))  # resuming changed nothing in it
    assert_same(whole, lz.load(tmp_path / "part.nc").resume(draws=202))


@pytest.mark.usefixtures("one_sweep_a_turn")
@pytest.mark.parametrize(("turn", "advice"), [(1, "during warm-up"), (90, "Do not trust|in part")])
@pytest.mark.usefixtures("ctrl_c_works")
def test_ctrl_c_returns_a_fit_that_can_be_finished(toy, turn, advice):
    model, corpus, engine = lz.LDA(3), toy[1].data, lz.Gibbs(draws=100, warmup=10, chains=3)
    with CtrlC(turn) as executor:
        fit = model.fit(corpus, engine, seed=0, executor=executor)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert fit.ended == "interrupted"
    assert any(phrase in repr(fit) for phrase in advice.split("|"))
    assert len(fit.top_words(2)) == 6
    assert fit.to_arviz().posterior.sizes["draw"] < 100
    taken = engine.schedule.draws_after(max(chain.sweeps for chain in fit.chains))
    assert_same(fit.resume(draws=100 - taken), model.fit(corpus, engine, seed=0))


@pytest.mark.parametrize(
    ("where", "shown"), [("pipe", False), ("terminal", True), ("notebook", True)]
)
def test_progress_appears_where_someone_is_watching(tiny, capsys, monkeypatch, where, shown):
    if where == "terminal":
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    if where == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", object())
    lz.LDA(2).fit(tiny, lz.Gibbs(draws=5, warmup=5), seed=0)
    output = capsys.readouterr()
    assert ("40/40" in output.err) == shown
    assert not output.out


@given(st.integers(1, 3000), st.sampled_from([2**16, 2**16 + 1, 2**19, 10**7]))
def test_snapshots_are_evenly_spaced_within_their_budget(draws, size):
    store = snapshots.Snapshots(size)
    for draw in range(draws):
        if snapshots.is_wanted(draw, size):
            store.add(draw, {"z": np.array([draw])})
    held = store.arrays()["z"].ravel().tolist()
    assert held == store.draws == list(range(0, draws, held[1] if draws > 1 else 1))
    assert len(held) <= 16 or len(held) * size <= (2**26 if size <= 2**16 else 2**24)
    assert len(held) >= min(draws, 9)
