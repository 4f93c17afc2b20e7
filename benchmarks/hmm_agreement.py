"""Gibbs against both back ends' NUTS, for every emission family and kind of chain.

Data come from each model's checking case, with a tenth of the values removed. The level is 1% over
the whole table. Usage: python benchmarks/hmm_agreement.py [CASE ...]
"""

import dataclasses
import sys

import numpy as np
from common import print_row, print_setting

import latentzoo as lz

CASES = {
    "categorical": lz.HMM(2, "categorical"),
    "poisson, stationary": lz.HMM(2, "poisson", stationary=True),
    "multinomial, stop": lz.HMM(2, "multinomial", stop=True),
    **{
        kind: lz.HMM(2, lz.Gaussian(covariance=kind))
        for kind in ("full", "tied", "diagonal", "spherical")
    },
    "mixture": lz.GaussianMixture(2),
}
LEVEL = 0.01 / (2 * len(CASES))


def main() -> None:
    print_setting("numpyro", "pymc")
    print("Each verdict, and the difference in standard deviations that would have counted.\n")
    print_row("Case", "NumPyro", "PyMC")
    print_row(*["---"] * 3)
    for name, kind in CASES.items():
        if sys.argv[1:] and name.split(",")[0] not in sys.argv:
            continue
        model, simulation = kind.checking_case(0)
        values, symbols = simulation.data.values, simulation.data.symbols
        gaps = np.random.default_rng(0).random(values.shape) < 0.1
        data = dataclasses.replace(
            simulation.data, values=np.where(gaps, -1 if symbols else np.nan, values)
        )
        gibbs = model.fit(data, lz.Gibbs(draws=2000), seed=1)
        fits = (model.fit(data, lz.NUTS(backend=b), seed=2) for b in ("numpyro", "pymc"))
        reports = (lz.compare(gibbs, nuts, level=LEVEL) for nuts in fits)
        print_row(name, *(f"{report.verdict}, {report.resolution:.2f}" for report in reports))


if __name__ == "__main__":
    main()
