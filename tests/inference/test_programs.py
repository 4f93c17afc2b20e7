import jax
import jax.numpy as jnp
import numpy as np
import pytest

import latentzoo as lz
from latentzoo.inference.backends import numpyro_nuts
from latentzoo.inference.backends.programs import compiled, separate
from latentzoo.kernels.hmm import marginal
from latentzoo.kernels.hmm.messages import Links
from latentzoo.kernels.hmm.passes import Steps

X, A, B = np.ones(3, np.float32), np.float32([1, 2, 3]), np.float32([4, 5, 7])


@pytest.mark.parametrize(
    ("make", "is_shared"),
    [
        (lambda data: lambda x: x @ data, True),
        (lambda data: lambda x: x.sum() * float(data[0]), False),
        (lambda data: lambda x: jax.jit(lambda y: y @ data)(x), None),
        (lambda data: lambda x: jax.lax.fori_loop(0, 2, lambda _, y: y * data, x).sum(), None),
    ],
    ids=["array", "number", "inside jit", "inside a loop"],
)
def test_a_shared_program_never_uses_other_data(make, is_shared):
    for data in (A, B):
        assert compiled(make(data), X)(X) == make(data)(X)
    assert is_shared in (None, separate(make(A), X)[0] == separate(make(B), X)[0])


def test_programs_that_call_out_are_equal_only_for_the_same_sequences():
    def program(*offsets):
        steps, links = Steps(np.array(offsets), 2), Links(np.zeros(2), np.eye(2), np.zeros(2))
        slope = jax.grad(lambda table: marginal.log_likelihood(steps, links, table))
        return separate(slope, jnp.zeros((2, 5)))[0]

    assert program(0, 2, 5) == program(0, 2, 5) != program(0, 3, 5)


def test_replicates_of_nuts_share_one_compilation():
    before = numpyro_nuts._compiled_kernel.cache_info().misses
    report = lz.calibrate(lz.MaxEnt(), lz.NUTS(draws=200, warmup=100), replicates=20, seed=0)
    assert report.verdict == "calibrated", report
    assert numpyro_nuts._compiled_kernel.cache_info().misses == before + 1
