"""Maximise a smooth, concave objective by optax's L-BFGS, with a backtracking line search."""

from typing import Any

import jax
import numpy as np
import optax

from latentzoo.inference.protocols import Objective
from latentzoo.inference.runtime.chains import Chain, Options
from latentzoo.inference.runtime.monitor import monitor

_SUFFICIENT, _LEAST_STEP = 1e-4, 1e-12
_LBFGS = optax.scale_by_lbfgs(memory_size=5)


def _direction(memory: Any, gradient: Any, point: Any) -> Any:
    direction, memory = _LBFGS.update(gradient, memory, point)
    return memory, direction, gradient @ direction


_compiled_direction = jax.jit(_direction, donate_argnums=0)
_compiled_start, _moved = jax.jit(_LBFGS.init), jax.jit(lambda x, d, step: x - step * d)


def maximise(
    objective: Objective, most: int, tolerance: float, options: Options
) -> tuple[Chain, str]:
    """Return the best point as a chain of one draw, and how the run ended.

    It has converged when a step promises to gain less than `tolerance` times the objective.
    """
    before = options.earlier[0].state["history"][:-1].tolist() if options.earlier else []
    most -= len(before)

    def so_far() -> list[Chain]:
        trace = {name: value[None] for name, value in objective.params(np.asarray(point)).items()}
        return [Chain(trace, {}, {}, state={"history": np.array(before + history)})]

    with jax.enable_x64(True), monitor("MAP", most, "iteration", options.progress) as watch:
        point = jax.device_put(objective.start)
        (loss, gradient), memory = objective.loss(point), _compiled_start(point)
        history, ended = [-float(loss)], "ran out of iterations"
        while len(history) <= most and not watch.interrupted:
            memory, direction, slope = _compiled_direction(memory, gradient, point)
            # The first direction has no curvature in it, so its promise says nothing.
            least = tolerance * max(1, abs(history[-1])) * (len(history) > 1)
            step, slope = float(slope > least), float(slope)
            while step > _LEAST_STEP:
                loss, gradient = objective.loss(tried := _moved(point, direction, step))
                if -float(loss) >= history[-1] + _SUFFICIENT * step * slope:
                    break
                step /= 3
            else:  # nothing more is promised, or rounding hides it
                watch.bar.total, ended = len(history) - 1, "converged"
                break
            point = tried
            history.append(-float(loss))
            watch.bar.update()
            if options.saver.is_due():
                options.saver.save(so_far)
        return so_far()[0], "interrupted" if watch.interrupted else ended
