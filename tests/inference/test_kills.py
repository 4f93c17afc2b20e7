import itertools
import multiprocessing
import time

import numpy as np
import pytest

import latentzoo as lz

KILLS = 20

PROGRAM = """
import os, time
import jax
import latentzoo as lz

jax.config.update("jax_compilation_cache_dir", cache)  # so that only the first victim compiles
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
flush = os.fsync
def slow_flush(descriptor):  # as on a slow disk, so that kills often find a file half made
    time.sleep(0.05)
    flush(descriptor)
os.fsync = slow_flush
model.fit(data, engine, seed=5, checkpoint=lz.Checkpoint(path, every=0))
"""


def wait_for(condition, victim):
    deadline = time.monotonic() + 120
    while not condition():
        assert victim.is_alive()
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.mark.slow
def test_a_killed_run_always_resumes_to_the_unbroken_runs_draws(toy, tmp_path, tmp_path_factory):
    # A process that has run JAX cannot be forked, so the victims come from a server that has not.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["latentzoo.models", "scipy.optimize", "h5netcdf", "h5py"])
    model, data, path = lz.LDA(3, eta=None), toy[1].data, tmp_path / "fit.nc"
    engine, rng = lz.Gibbs(draws=10**5, warmup=400, thin=5, chains=2), np.random.default_rng(0)
    given = {"model": model, "data": data, "engine": engine, "path": path}
    given["cache"] = str(tmp_path_factory.mktemp("compiled"))
    resumed, half_made = [], 0
    for number in range(KILLS):
        victim = context.Process(target=exec, args=(PROGRAM, given))
        victim.start()
        try:
            wait_for(path.exists, victim)
            time.sleep(rng.uniform(0.06, 0.7))
            if number % 2:
                wait_for(lambda: any(tmp_path.glob(".*.partial")), victim)
        finally:
            victim.kill()
            victim.join()
        half_made += any(tmp_path.glob(".*.partial"))
        fit = lz.load(path)
        assert fit.ended == "interrupted"
        resumed.append(fit.resume(draws=3, checkpoint=path))
        assert list(tmp_path.iterdir()) == [path]
        path.unlink()
    assert half_made

    whole = model.fit(
        data,
        lz.Gibbs(draws=max(x.engine.draws for x in resumed), warmup=400, thin=5, chains=2),
        seed=5,
    )
    for fit, name in itertools.product(resumed, model.monitored):
        for own, unbroken in zip(fit.chains, whole.chains, strict=True):
            np.testing.assert_array_equal(own.trace[name], unbroken.trace[name][: len(own)])
            np.testing.assert_array_equal(own.stats["lp"], unbroken.stats["lp"][: len(own)])
            np.testing.assert_equal(
                own.snapshots["assignments"], unbroken.snapshots["assignments"][: len(own)]
            )
