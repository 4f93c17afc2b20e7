import dataclasses

import numpy as np
import pytest

import latentzoo as lz

KINDS = {
    "categorical": lz.HMM(2, "categorical", stop=True),
    "poisson": lz.HMM(2, "poisson", stationary=True),
    "multinomial": lz.HMM(2, "multinomial"),
    **{
        kind: lz.HMM(2, lz.Gaussian(covariance=kind))
        for kind in ("spherical", "diagonal", "full", "tied")
    },
    "mixture": lz.GaussianMixture(2),
}


def _with_gaps(data, seed):
    gaps = np.random.default_rng(seed).random(data.values.shape) < 0.15
    return dataclasses.replace(
        data, values=np.where(gaps, -1 if data.symbols else np.nan, data.values)
    )


@pytest.fixture(scope="session")
def with_gaps():
    return _with_gaps


@pytest.fixture(scope="session", params=KINDS)
def case(request):
    """A checking model of each kind, and data from it with 15% of the values missing."""
    model, simulation = KINDS[request.param].checking_case(0)
    return model, _with_gaps(simulation.data, 0)
