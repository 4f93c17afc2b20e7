"""Results do not depend on the settings of the user's process, and leave them as they were."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import jax
import numpy as np
import pytest
from scipy import special
from threadpoolctl import threadpool_info, threadpool_limits

import latentzoo as lz
from latentzoo import validation
from latentzoo.inference.runtime.executors import workers
from latentzoo.kernels.isolation import isolated
from latentzoo.kernels.threads import each
from latentzoo.kernels.xla import Compiled

STRICT = {
    "jax_check_tracer_leaks": True,
    "jax_debug_infs": True,
    "jax_debug_key_reuse": True,
    "jax_debug_nans": True,
    "jax_default_matmul_precision": "bfloat16",
    "jax_default_prng_impl": "rbg",
    "jax_disable_jit": True,
    "jax_enable_x64": True,
    "jax_legacy_prng_key": "error",
    "jax_numpy_dtype_promotion": "strict",
    "jax_numpy_rank_promotion": "raise",
    "jax_random_seed_offset": 7,
    "jax_threefry_partitionable": False,
    "jax_transfer_guard_host_to_device": "disallow",
}
SERIES = np.array([0.1, 0.3, np.nan, 0.2, 900.0, 900.4, 899.8, 0.0])
TEXTS = ["cats purr, cats nap", "bonds fall, stocks rise"] * 5
SHORT = lz.Gibbs(draws=5, warmup=5, chains=2)


@contextmanager
def strict_settings():
    """Change the settings for all threads, as a user's script or environment does."""
    before = {name: jax.config.values[name] for name in STRICT}
    try:
        for name, value in STRICT.items():
            jax.config.update(name, value)
        with np.errstate(all="raise"), special.errstate(all="raise"):
            chosen = dict(jax.config.values), np.geterr(), special.geterr()
            yield
            assert (dict(jax.config.values), np.geterr(), special.geterr()) == chosen
    finally:
        for name, value in before.items():
            jax.config.update(name, value)


def topics(engine=SHORT):
    corpus = lz.Corpus.from_texts(TEXTS, stemmer="snowball")
    fit = lz.LDA(2).fit(corpus, engine, seed=0)
    return fit, fit.transform(TEXTS)


def states(engine=SHORT):
    fit = lz.HMM(2).fit(SERIES, engine, seed=0)
    return fit, fit.smooth(SERIES[::-1])


def classes(engine=None):
    fit = lz.MaxEnt().fit(np.eye(4), engine, y=[0, 1, 1, 0], seed=0)
    return fit, fit.score()


def moves():
    fit = lz.MarkovChain().fit("abcabbca", seed=0)
    return fit, fit.transition_matrix(3)


def slow(*values, id):
    return pytest.param(*values, id=id, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    "work",
    [
        topics,
        states,
        classes,
        moves,
        pytest.param(lambda: states(lz.EM()), id="EM"),
        slow(lambda: topics(lz.Gibbs(draws=5, warmup=5, method="partial")), id="partial"),
        slow(lambda: states(lz.NUTS(draws=5, warmup=5, chains=2)), id="NUTS"),
        slow(lambda: topics(lz.VI(draws=5, max_steps=5, batch_size=4)), id="VI"),
    ],
)
def test_settings_change_no_fit_or_verb(work):
    with strict_settings():  # first, so that anything new is compiled under them
        fit, result = work()
        described, copy = repr(fit), pickle.loads(pickle.dumps(fit))
    usual, expected = work()
    assert copy.params.equals(usual.params)
    assert described == repr(usual)
    np.testing.assert_array_equal(result, expected)


def test_a_kernel_that_is_called_directly_ignores_them():
    kernel = Compiled(lambda matrix, counts: jax.numpy.add(matrix, counts))
    with strict_settings():
        total = kernel(np.eye(2), np.arange(2))
    np.testing.assert_array_equal(total, [[1, 1], [0, 2]])


def blas_threads(*_):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def seen(*_):
    return jax.config.jax_disable_jit, np.geterr()["under"], blas_threads()


needs_blas = pytest.mark.skipif(not blas_threads(), reason="threadpoolctl cannot control this BLAS")


@needs_blas
def test_worker_threads_are_isolated(monkeypatch):
    monkeypatch.setenv("LATENTZOO_THREADS", "2")
    with (
        strict_settings(),
        threadpool_limits(2, "blas"),
        ThreadPoolExecutor(1, initializer=np.seterr, initargs=["raise"]) as users,
        workers(users, None) as pool,
    ):
        assert [pool.submit(seen).result(), *each(seen, "ab")] == [(False, "ignore", {1})] * 3
        assert users.submit(seen).result() == (True, "raise", {2})


@needs_blas
def test_draws_do_not_depend_on_blas_threads():
    rng = np.random.default_rng(0)
    values, fits = rng.normal(size=(3000, 30)) + rng.integers(3, size=(3000, 1)), []
    for count in (1, 2):
        with threadpool_limits(count, "blas"):
            fits.append(lz.HMM(3).fit(values, lz.Gibbs(draws=2, warmup=2, chains=1), seed=0))
            assert blas_threads() == {count}
    np.testing.assert_equal(*(fit.chains[0].state for fit in fits))
    np.testing.assert_equal(*(fit.chains[0].trace for fit in fits))


@needs_blas
def test_the_last_call_to_end_restores_blas_even_by_an_error():
    begun, may_end = threading.Event(), threading.Event()

    @isolated
    def second():
        begun.set()
        may_end.wait(30)
        raise LookupError(blas_threads())

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        future, _ = isolated(lambda: (other.submit(second), begun.wait(30)))()
        may_end.set()
        assert future.exception().args == ({1},)
        assert blas_threads() == {2}


def test_every_check_is_isolated():
    checks = [getattr(validation, name) for name in validation.__all__]
    assert [check for check in checks if not hasattr(check, "is_isolated")] == []
