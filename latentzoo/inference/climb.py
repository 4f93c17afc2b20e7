"""Run EM from several starts, a fraction of a second at a time, and keep the best."""

import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, wait
from typing import Any, NamedTuple

import numpy as np

from latentzoo.inference.chains import TURN_SECONDS, Chain, Options, chain_key, num_cores, pool
from latentzoo.inference.monitor import Monitor, monitor
from latentzoo.inference.protocols import Arrays, Climber

_ROUGH = 1e4  # how many tolerances a restart may still gain when restarts are compared


class Run(NamedTuple):
    """One restart."""

    params: Arrays  # those that the last objective is of
    history: list[float]
    following: Arrays | None  # the next iteration's, if there may be one
    finished: bool = False  # by the climber's own rule

    def has_settled(self, gain: float) -> bool:
        """Tell whether it has finished, or its last iteration gained under a positive `gain`."""
        history = self.history
        return self.finished or (len(history) > 1 and max(0, history[-1] - history[-2]) < gain)

    def is_over(self, gain: float) -> bool:
        """Tell whether it has settled or has no iterations left."""
        return self.following is None or self.has_settled(gain)


def advance(climber: Climber, run: Run, most: int, gain: float, seconds: float = np.inf) -> Run:
    """Iterate until the run is over, after at most `most` iterations, or the time is up."""
    deadline, history = time.monotonic() + seconds, list(run.history)
    while (params := run.following) is not None and not run.has_settled(gain):
        if len(history) < most:
            objective, counts = climber.expect(params)
            following = climber.maximise(params, counts)
            run = Run(params, history, following, following is None)
        else:
            objective, run = climber.objective(params), Run(params, history, None)
        history.append(objective)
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
    executor: Executor, watch: Monitor, width: int, runs: Sequence[Any], *fixed: Any
) -> tuple[Run, np.ndarray]:
    """Advance runs, or restarts given by number, `width` at a time. Ctrl-C drops those not begun.

    Returns the best, which is the only one kept, and the objective of each.
    """
    (climber, *rest), waiting = fixed, list(enumerate(runs))[::-1]
    best: Any = None
    pending: dict[Any, int] = {}
    heights = {}
    while pending or waiting:
        while waiting and len(pending) < width:
            number, run = waiting.pop()
            pending[executor.submit(_turn, climber, run, *rest)] = number
        for future in wait(pending, TURN_SECONDS, FIRST_COMPLETED).done:
            number, run = pending.pop(future), future.result()
            if not (run.is_over(rest[-1]) or watch.interrupted):
                waiting.append((number, run))
                continue
            watch.bar.update()
            heights[number] = run.history[-1]
            if best is None or (heights[number], -number) > best[0]:
                best = (heights[number], -number), run
        if watch.interrupted and best is not None:
            waiting = []
            pending = {future: n for future, n in pending.items() if not future.cancel()}
    return best[1], np.array([heights[number] for number in sorted(heights)])


def climb(
    title: str,
    climber: Climber,
    restarts: int,
    most: int,
    tolerance: float,
    options: Options,
    rough: float = _ROUGH,
) -> tuple[Chain, str]:
    """Return the best restart as a chain of one draw, and how it ended."""
    gain, fixed = tolerance * climber.num_observations, (climber, options.seed, most)
    width = restarts if options.executor else num_cores()
    with monitor(title, restarts + 1, "run", options.progress) as watch, pool(options) as executor:
        best, heights = _together(executor, watch, width, range(restarts), *fixed, rough * gain)
        if not watch.interrupted:
            best = _together(executor, watch, 1, [best], *fixed, gain)[0]
    ended = "converged" if best.has_settled(gain) else "ran out of iterations"
    trace = {name: np.asarray(value)[None] for name, value in best.params.items()}
    state = {"history": np.array(best.history), "restarts": heights}
    return Chain(trace, {}, {}, state=state), "interrupted" if watch.interrupted else ended
