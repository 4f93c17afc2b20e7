"""Run EM from several starts, a fraction of a second at a time, and keep the best."""

import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, wait
from typing import Any, NamedTuple

import numpy as np

from latentzoo.inference.chains import TURN_SECONDS, Chain, Options, chain_key, pool
from latentzoo.inference.monitor import Monitor, monitor
from latentzoo.inference.protocols import Arrays, Climber

_ROUGH = 1e4  # how many tolerances a restart may still gain when restarts are compared


class Run(NamedTuple):
    """One restart."""

    params: Arrays  # those that the last objective is of
    history: list[float]
    following: Arrays | None  # the next iteration's, if there may be one

    def has_settled(self, gain: float) -> bool:
        """Tell whether the last iteration gained less than `gain`, which is not zero."""
        return len(self.history) > 1 and max(0, self.history[-1] - self.history[-2]) < gain

    def is_over(self, gain: float) -> bool:
        """Tell whether it has settled or has no iterations left."""
        return self.following is None or self.has_settled(gain)


def advance(climber: Climber, run: Run, most: int, gain: float, seconds: float = np.inf) -> Run:
    """Iterate until the run is over, after at most `most` iterations, or the time is up."""
    deadline = time.monotonic() + seconds
    while (params := run.following) is not None and not run.has_settled(gain):
        if len(run.history) < most:
            objective, counts = climber.expect(params)
            run = Run(params, [*run.history, objective], climber.maximise(params, counts))
        else:
            run = Run(params, [*run.history, climber.objective(params)], None)
        if time.monotonic() > deadline:
            break
    return run


def begin(climber: Climber, rng: np.random.Generator, number: int) -> Run:
    """Return the restart with this number, before anything has been evaluated."""
    start = climber.start(rng, number)
    return Run(start, [], start)


def _turn(climber: Climber, run: Any, seed: int, most: int, gain: float) -> Run:
    if isinstance(run, int):
        run = begin(climber, np.random.default_rng(chain_key(seed, run)), run)
    return advance(climber, run, most, gain, TURN_SECONDS)


def _together(
    executor: Executor, watch: Monitor, runs: Sequence[Any], climber: Climber, *rest: Any
) -> list[Run]:
    """Advance runs, or restarts given by number, in turns. Ctrl-C drops those not yet begun."""
    runs = list(runs)
    pending = {executor.submit(_turn, climber, run, *rest): i for i, run in enumerate(runs)}
    while pending:
        for future in wait(pending, TURN_SECONDS, FIRST_COMPLETED).done:
            i = pending.pop(future)
            runs[i] = future.result()
            if runs[i].is_over(rest[-1]):
                watch.bar.update()
            elif not watch.interrupted:
                pending[executor.submit(_turn, climber, runs[i], *rest)] = i
        if watch.interrupted and any(isinstance(run, Run) for run in runs):
            pending = {future: i for future, i in pending.items() if not future.cancel()}
    return [run for run in runs if isinstance(run, Run)]


def climb(
    climber: Climber, restarts: int, most: int, tolerance: float, options: Options
) -> tuple[Chain, str]:
    """Return the best restart as a chain of one draw, and how it ended."""
    gain, fixed = tolerance * climber.num_observations, (climber, options.seed, most)
    with monitor("EM", restarts + 1, "run", options.progress) as watch, pool(options) as executor:
        runs = _together(executor, watch, range(restarts), *fixed, _ROUGH * gain)
        heights = np.array([run.history[-1] for run in runs])
        best = runs[int(heights.argmax())]
        if not watch.interrupted:
            (best,) = _together(executor, watch, [best], *fixed, gain)
    ended = "converged" if best.has_settled(gain) else "ran out of iterations"
    trace = {name: value[None] for name, value in best.params.items()}
    state = {"history": np.array(best.history), "restarts": heights}
    return Chain(trace, {}, {}, state=state), "interrupted" if watch.interrupted else ended
