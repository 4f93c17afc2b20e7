import os
import subprocess
import sys

import pytest

PROGRAM = """
import multiprocessing, sys
from concurrent.futures import ProcessPoolExecutor
import jax, numpy as np, latentzoo as lz

fork, series, fixture = multiprocessing.get_context("fork"), [0.0, 1.0, 9.0, 8.0], sys.argv[1]
fit = lz.load(fixture)

def smooth():
    return fit.smooth([1, 14]).shape

def classify():
    return lz.MaxEnt().fit(np.eye(2), y=[0, 1])

def describe():
    return fit.params["rates"].size

def in_child(job):
    with fork.Pool(1) as pool:
        try:
            print(pool.apply_async(job).get(60))
        except RuntimeError as error:
            print('get_context("spawn")' in str(error))

in_child(smooth)  # JAX has not started yet
smooth()
for job in (smooth, classify, describe):
    in_child(job)
with ProcessPoolExecutor(1, fork) as pool:
    try:
        lz.HMM(2).fit(series, lz.EM(restarts=2), executor=pool)
    except RuntimeError as error:
        print('get_context("spawn")' in str(error))
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_process_works_or_names_the_fix(request):
    fixture = request.path.parents[1] / "fixtures/hmm-format-1.nc"
    command = [sys.executable, "-c", PROGRAM, fixture]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.stdout.splitlines() == ["(2, 2)", "True", "True", "2", "True"], done.stderr[-2000:]
