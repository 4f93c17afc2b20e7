import numpy as np

import latentzoo as lz


def test_the_sampler_keeps_the_prior():
    report = lz.geweke(lz.HDPHMM(emission="categorical"), rounds=1500, seed=0)
    assert report.verdict == "agree", report


def test_three_states_are_found_among_ten(tmp_path):
    moves = 0.94 * np.eye(3) + 0.02
    truth = lz.HMM(3).with_params(
        initial=[1, 0, 0], transition=moves, means=[-5, 0, 6], covariances=[1, 1, 1]
    )
    simulation = truth.sample(600, seed=0)
    lz.HDPHMM(10).fit(simulation.data, lz.Gibbs(draws=200, warmup=1000, chains=2), seed=0).save(
        tmp_path / "fit.nc"
    )
    fit = lz.load(tmp_path / "fit.nc")
    assert fit.num_states(min_share=0.02).idxmax() == 3
    assert fit.summarised_chains == [0, 1]
    assert "larger max_states" not in " ".join(repr(fit).split())
    report = lz.recover(fit, simulation)
    assert report.verdict == "recovered"
    assert (
        np.mean(report.matches.reindex(fit.decode()).values == simulation.latents["states"]) > 0.97
    )


def test_a_fit_with_no_empty_state_says_so():
    counts = np.repeat([1, 30, 90], 20)
    fit = lz.HDPHMM(2, "poisson").fit(counts, lz.Gibbs(draws=10, warmup=10, chains=1), seed=0)
    assert "larger max_states" in " ".join(repr(fit).split())
