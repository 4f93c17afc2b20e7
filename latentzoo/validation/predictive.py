"""Posterior predictive checks: does the model describe the data, whatever the sampler?"""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from latentzoo.data.checks import check_probability, whole_number
from latentzoo.inference import Fit
from latentzoo.inference.runtime.chains import row
from latentzoo.kernels.isolation import isolated
from latentzoo.validation.protocols import Criticisable, need
from latentzoo.validation.report import LEVEL, ShortReport


@isolated
def check_predictions(
    fit: Fit, *, draws: int = 40, seed: int = 0, level: float = LEVEL
) -> ShortReport:
    """Compare statistics of the data with those of replicates drawn from the fit.

    For topics they are burstiness, and how far a topic's words depend on the document. For
    sequences they are dwell times and autocorrelation, and for mixtures skewness and kurtosis.

    The table holds each one's mean ``observed`` and ``replicated`` value; ``z``, their mean
    difference over its standard deviation; and the two-sided ``p_value`` of ``z``, times the number
    of statistics. The verdict is "misfit" if any is under `level`, and otherwise "consistent".

    Examples
    --------
    >>> import latentzoo as lz
    >>> clock = [0, 0, 0, 0, 1, 1, 1, 1] * 40
    >>> check_predictions(lz.MarkovChain().fit(clock, seed=0)).verdict
    'misfit'
    """
    if not isinstance(fit, Fit):
        raise ValueError("check_predictions takes a fit")
    need(fit.model, Criticisable, "check_predictions")
    check_probability("level", level)
    count = whole_number("draws", draws, least=10)
    rng = np.random.default_rng(whole_number("seed", seed, least=0))
    names, chains, pairs = list(fit.model.variables), fit.summarised_chains, []
    each = max(1, min(-(-count // len(chains)), 2**24 // fit.params.nbytes * 8))
    for chain in chains:
        drawn = fit.draws.get(names, chains=[chain], max_draws=each)
        arrays = {name: drawn[name].values[0] for name in names}
        for index in np.resize(np.arange(drawn.sizes["draw"]), -(-count // len(chains))):
            pairs.append(fit.model.discrepancies(fit.data, row(arrays, index), rng))
    observed, replicated = (pd.DataFrame(side) for side in zip(*pairs, strict=True))
    gaps = (observed - replicated).dropna(axis=1, thresh=len(pairs) // 2)
    gaps = gaps.loc[:, gaps.abs().max() > 1e-12]
    table = pd.DataFrame(
        {
            "observed": observed.mean(),
            "replicated": replicated.mean(),
            "z": gaps.mean() / gaps.std(),
        }
    ).loc[gaps.columns]
    if table.empty:
        return ShortReport("inconclusive", "The data are too few for any statistic to vary.", table)
    tails = 2 * stdtr(gaps.count() - 1, -table["z"].abs())
    table["p_value"] = np.minimum(len(table) * tails, 1)
    table["extreme"] = table["p_value"] < level
    worst = table.loc[name := table["z"].abs().idxmax()]
    reason = (
        f"{table['extreme'].sum():,} of {len(table):,} statistics are beyond what the model "
        f"produces. The furthest is {name}: {worst['observed']:.3g} in the data, against "
        f"{worst['replicated']:.3g}."
    )
    return ShortReport("misfit" if table["extreme"].any() else "consistent", reason, table)
