"""What variational inference loses."""

import pandas as pd

from latentzoo.inference import VI, Fit
from latentzoo.inference.engines import is_exact, of_fixed_length
from latentzoo.inference.results.diagnostics import MAX_RHAT
from latentzoo.kernels.isolation import isolated
from latentzoo.validation.agreement import compare
from latentzoo.validation.report import ShortReport

MOST_BIAS, LEAST_SPREAD = 0.25, 0.8


@isolated
def assess(approximation: Fit, exact: Fit | None = None) -> ShortReport:
    """Measure a VI fit's bias and lost spread against an exact fit, by default a new one by Gibbs.

    The table has a row for each variable and label-free quantity: the median and greatest bias, in
    the exact posterior's standard deviations, and the median and least ratio of the spreads. The
    verdict is "close" if every median bias is under 0.25 and every median ratio over 0.8.
    Otherwise it is "biased", "too narrow", both, or "inconclusive" if a fit has not converged.

    Examples
    --------
    >>> import latentzoo as lz
    >>> model, sim = lz.LDA(3, alpha=0.5).checking_case(0)
    >>> engines = lz.VI(backend="jax"), lz.Gibbs(draws=400, thin=5, chains=2)
    >>> "too narrow" in assess(*(model.fit(sim.data, x, seed=0) for x in engines)).verdict
    True
    """
    if not isinstance(approximation, Fit) or not isinstance(approximation.engine, VI):
        raise ValueError("assess takes a VI fit, then optionally an exact fit of the same data")
    if exact is None:
        engine = of_fixed_length(next(iter(approximation.model.checking_engines().values())))
        exact = approximation.model.fit(approximation.data, engine, seed=approximation.seed)
    if not isinstance(exact, Fit) or not is_exact(exact.engine):
        raise ValueError("the second fit must be by Gibbs, NUTS or Direct")
    each = compare(exact, approximation).table
    bias, spread = (
        x.groupby("variable", sort=False) for x in (each["bias"].abs(), each["spread_ratio"])
    )
    table = pd.DataFrame(
        {
            "bias": bias.median(),
            "greatest_bias": bias.max(),
            "spread_ratio": spread.median(),
            "least_spread_ratio": spread.min(),
        }
    )
    faults = ["biased"] * bool((table["bias"] > MOST_BIAS).any())
    faults += ["too narrow"] * bool((table["spread_ratio"] < LEAST_SPREAD).any())
    reason = (
        f"The most biased is {table['bias'].idxmax()}, by a median of {table['bias'].max():.2f} "
        f"standard deviations. The narrowest is {table['spread_ratio'].idxmin()}, with "
        f"{table['spread_ratio'].min():.2f} times the exact spread."
    )
    if not approximation.converged or not each["r_hat"].median() <= MAX_RHAT:
        return ShortReport("inconclusive", f"One of the fits has not converged. {reason}", table)
    return ShortReport(" and ".join(faults) or "close", reason, table)
