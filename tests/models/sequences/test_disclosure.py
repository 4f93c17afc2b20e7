"""No single observation can be worked out from a fit that is saved without its data."""

import json

import numpy as np
import pytest
import xarray as xr

import latentzoo as lz

RNG = np.random.default_rng(0)
LEVELS = np.repeat([30, 90], 40)
REALS, COUNTS = RNG.normal(LEVELS, 9), RNG.poisson(LEVELS)
SHORT = lz.Gibbs(draws=5, warmup=5, chains=1)


def guesses(fit, path):
    """Return the numbers in a shared file, and what its priors would say of the extremes."""
    fit.save(path, data=False)
    with xr.open_datatree(path) as tree:
        found = [np.ravel(x) for node in tree.subtree for x in node.data_vars.values()]
        family = json.loads(tree.attrs["model"])["emission"]
    if family["type"] == "Poisson":
        found.append([1 / family["prior"]["rate"]])
    else:
        centre, spread = np.ravel(family["centre"]), np.ravel(family["spread"])
        found += [centre, centre + spread, centre - spread]
    return np.concatenate(found)


@pytest.mark.parametrize(
    ("model", "engine", "data"),
    [
        (lz.HMM(2), lz.EM(restarts=1), REALS),
        (lz.HMM(2), SHORT, -REALS),
        (lz.HDPHMM(3), SHORT, REALS),
        (lz.GaussianMixture(2), lz.EM(restarts=1), np.column_stack([REALS, REALS[::-1] ** 2])),
        (lz.HMM(2, "poisson"), lz.EM(restarts=1), COUNTS),
        (lz.HMM(2, "poisson"), SHORT, np.append(COUNTS, 128)),
        # A fit that is loaded from an older file may hold priors such as these.
        (lz.HMM(2, lz.Poisson(prior=lz.Gamma(1, 1 / COUNTS.max()))), SHORT, COUNTS),
        (lz.HMM(2, lz.Gaussian(spread=abs(REALS - REALS.mean()).max())), SHORT, REALS),
    ],
)
def test_the_extremes_are_not_in_the_file(model, engine, data, tmp_path):
    fit = model.fit(data, engine, seed=0)
    extremes = np.append(data.max(axis=0), data.min(axis=0))
    assert not np.isclose(guesses(fit, tmp_path / "fit.nc")[:, None], extremes, rtol=1e-9).any()
    assert lz.load(tmp_path / "fit.nc").score(data) == fit.score()


@pytest.mark.parametrize("engine", [lz.EM(restarts=2), SHORT])
@pytest.mark.parametrize("outliers", [[5000], [5000, 5040]])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_state_of_one_or_two_observations_is_not_shared(family, outliers, engine, tmp_path):
    fit = lz.HMM(2, family).fit(np.append(COUNTS, outliers), engine, seed=0)
    with pytest.raises(ValueError, match=r"state 1 rests on one or two.*position 80"):
        fit.save(tmp_path / "fit.nc", data=False)
    assert not list(tmp_path.iterdir())
