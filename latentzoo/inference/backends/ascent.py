"""The step-size schedule and stopping rule that both back ends' VI follow."""

from collections.abc import Callable

import numpy as np

from latentzoo.inference.runtime.monitor import monitor

# How tight the factors are around starting values, so that the first steps stay in their mode.
START_SCALE, START_CONCENTRATION = 0.05, 50

_STEP_SIZES = (0.1, 0.03, 0.01, 0.003)
_WINDOW = 200


def ascend(
    step: Callable[[float], float], max_steps: int, progress: bool | None
) -> tuple[np.ndarray, str]:
    """Call ``step(step_size)``, which returns a noisy ELBO, until the ELBO stops rising.

    Returns every ELBO, and how the run ended.
    """
    bounds: list[float] = []
    stage = 0
    with monitor("VI", max_steps, "step", progress) as watch:
        while len(bounds) < max_steps and not watch.interrupted:
            bounds.append(step(_STEP_SIZES[stage]))
            watch.bar.update()
            if not np.isfinite(bounds[-1]):
                raise ValueError("VI broke down numerically; try less extreme priors, or Gibbs()")
            if len(bounds) % _WINDOW == 0 and len(bounds) > _WINDOW:
                before, latest = np.reshape(bounds[-2 * _WINDOW :], (2, _WINDOW))
                stage += bool(latest.mean() - before.mean() < latest.std() * np.sqrt(2 / _WINDOW))
                if stage == len(_STEP_SIZES):
                    watch.bar.total = len(bounds)
                    return np.array(bounds), "converged"
        return np.array(bounds), "interrupted" if watch.interrupted else "ran out of iterations"
