"""NUTS and VI on a model's PyMC declaration."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor

from latentzoo.inference.backends.ascent import START_SCALE, ascend
from latentzoo.inference.protocols import Arrays, Declared
from latentzoo.inference.runtime.chains import Chain, Options, Schedule, chain_key
from latentzoo.inference.runtime.monitor import monitor

_STATS = ("lp", "energy", "diverging", "n_steps", "acceptance_rate", "step_size")

# With fast maths, freshly compiled and cached code round differently: one seed, two results.
_reproducible = pytensor.config.change_flags(numba__fastmath=False)


def _chain_of(group: Any, number: int, names: Any) -> Arrays:
    return {name: group[name].values[number] for name in names}


@_reproducible
def nuts(
    model: Declared,
    data: Any,
    schedule: Schedule,
    starts: Sequence[Arrays],
    target_accept: float,
    options: Options,
) -> tuple[list[Chain], str]:
    """Return the chains, and how the run ended.

    Chains run one after another: PyMC's compiled functions cannot be shared by threads, and a
    process in which JAX has run is not safe to fork.
    """
    if options.executor is not None:
        raise ValueError('NUTS(backend="pymc") cannot use an executor; backend="numpyro" can')
    declaration, length = model.to_pymc(data), schedule.sweeps_for(schedule.draws)
    chains, given = len(starts), any(starts)
    with monitor("NUTS", chains * length, "sweep", options.progress) as watch:

        def count(trace: Any, draw: Any) -> None:
            watch.bar.update()
            if watch.interrupted:
                raise KeyboardInterrupt

        try:
            result = pm.sample(
                schedule.draws,
                tune=schedule.warmup,
                chains=chains,
                cores=1,
                init="adapt_diag" if given else "auto",
                initvals=list(starts) if given else None,
                random_seed=chain_key(options.seed, 0),
                target_accept=target_accept,
                nuts_sampler="pymc",
                compute_convergence_checks=False,
                quiet=True,
                progressbar=False,
                callback=count,
                model=declaration,
            )
        except ValueError:
            if watch.interrupted:  # in the first chain's warm-up, of which PyMC returns nothing
                raise KeyboardInterrupt from None
            raise
    posterior, stats = result["posterior"], result["sample_stats"]
    return [
        Chain(
            trace=_chain_of(posterior, number, posterior.data_vars),
            stats=_chain_of(stats, number, _STATS),
            means={},
            sweeps=schedule.sweeps_for(posterior.sizes["draw"]),
        )
        for number in range(posterior.sizes["chain"])
    ], "interrupted" if watch.interrupted else "completed"


@_reproducible
def vi(
    model: Declared, data: Any, start: Arrays, max_steps: int, draws: int, options: Options
) -> tuple[Chain, str]:
    """Fit normal factors to the unconstrained coordinates (ADVI), and draw from them."""
    rng = np.random.default_rng(chain_key(options.seed, 0))
    with model.to_pymc(data):
        advi = pm.ADVI(random_seed=int(rng.integers(2**31)), start=start or None)
        if start:
            scales = advi.approx.params[1]  # as the inverse of softplus
            scales.set_value(np.full_like(scales.get_value(), np.log(np.expm1(START_SCALE))))
        rate = pytensor.shared(0.0)
        update = advi.objective.step_function(
            obj_optimizer=pm.adam(learning_rate=rate, beta2=0.99),
            score=True,
        )

        def step(step_size: float) -> float:
            rate.set_value(step_size)
            return -float(update())

        elbo, ended = ascend(step, max_steps, options.progress)
        posterior = advi.approx.sample(draws, random_seed=int(rng.integers(2**31)))["posterior"]
    trace = _chain_of(posterior, 0, posterior.data_vars)
    return Chain(trace, stats={}, means={}, state={"elbo": elbo}), ended
