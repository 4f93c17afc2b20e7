"""Run EM from several starts, a fraction of a second at a time, and keep the best."""

import time
from concurrent.futures import FIRST_COMPLETED, wait
from typing import Any, NamedTuple

import numpy as np

from latentzoo.inference.protocols import Arrays, Climber
from latentzoo.inference.runtime.abandon import raise_if_abandoned
from latentzoo.inference.runtime.chains import (
    Chain,
    Options,
    chain_key,
    prefixed,
    unprefixed,
)
from latentzoo.inference.runtime.executors import TURN_SECONDS, ThisThread, Workers, workers
from latentzoo.inference.runtime.monitor import Monitor, monitor
from latentzoo.kernels.threads import num_cores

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

    def arrays(self) -> Arrays:
        """Return it as plain arrays."""
        own = {"history": np.array(self.history), "finished": np.array(self.finished)}
        return own | prefixed("params", self.params) | prefixed("following", self.following or {})

    @classmethod
    def of(cls, arrays: Arrays) -> "Run":
        """Undo `arrays`."""
        params, following = (
            {name: array[()] for name, array in unprefixed(part, arrays).items()}
            for part in ("params", "following")
        )
        return cls(params, arrays["history"].tolist(), following or None, bool(arrays["finished"]))


class AtTheTop(NamedTuple):
    """The `Climber` of a model whose maximum has a closed form."""

    params: Arrays
    height: float
    num_observations: int
    has_local_optima: bool = False

    def start(self, rng: np.random.Generator, number: int) -> Arrays:
        """Return the maximum."""
        return self.params

    def expect(self, params: Arrays) -> tuple[float, None]:
        """Return its height, and no counts."""
        return self.height, None

    def objective(self, params: Arrays) -> float:
        """Return its height."""
        return self.height

    def maximise(self, params: Arrays, counts: None) -> Arrays:
        """Stay."""
        return params


def advance(climber: Climber, run: Run, most: int, gain: float, seconds: float = np.inf) -> Run:
    """Iterate until the run is over, after at most `most` iterations, or the time is up."""
    deadline, history = time.monotonic() + seconds, list(run.history)
    while (params := run.following) is not None and not run.has_settled(gain):
        raise_if_abandoned()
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


def standing(climber: Any, run: Run) -> float:
    """Return the height by which a run is compared. A climber may `discount` a spurious maximum."""
    height = run.history[-1]
    return climber.discount(run.params, height) if hasattr(climber, "discount") else height


def _turn(run: Any, seed: int, most: int, gain: float, seconds: float, climber: Climber) -> Run:
    if isinstance(run, int):
        run = begin(climber, np.random.default_rng(chain_key(seed, run)), run)
    return advance(climber, run, most, gain, seconds)


class _Restarts:
    """The restarts that are under way, and the best of those that have been compared."""

    def __init__(self, climber: Climber, count: int, most: int, options: Options) -> None:
        self._climber, self._most, self._options = climber, most, options
        saved = options.earlier[0].state if options.earlier else {}
        self.compared = saved.get("compared", np.zeros(count, bool)).copy()
        self._heights = np.zeros(len(self.compared))
        self._heights[self.compared] = saved.get("restarts", ())
        self._ignores_prior = getattr(climber, "ignores_prior", False) or "ignores_prior" in saved
        self.runs = {int(n): Run.of(unprefixed(f"run_{n}", saved)) for n in saved.get("runs", ())}

    def _compare(self, number: int) -> None:
        if not self.compared[number]:
            self.compared[number] = True
            self._heights[number] = standing(self._climber, self.runs[number])
            rivals = [n for n in self.runs if self.compared[n]]
            for loser in sorted(rivals, key=lambda n: (self._heights[n], -n))[:-1]:
                del self.runs[loser]

    def advance(
        self, numbers: list[int], gain: float, width: int, executor: Workers, watch: Monitor
    ) -> None:
        """Advance these restarts, `width` at a time, until they are over or Ctrl-C is pressed."""
        waiting, options = numbers[::-1], self._options
        pending: dict[Any, int] = {}
        while pending or waiting:
            while waiting and len(pending) < width:
                number = waiting.pop()
                arguments = self.runs.get(number, number), options.seed, self._most, gain
                pending[executor.submit(_turn, *arguments, executor.turn_seconds)] = number
            for future in wait(pending, TURN_SECONDS, FIRST_COMPLETED).done:
                self.runs[number := pending.pop(future)] = future.result()
                if self.runs[number].is_over(gain):
                    watch.bar.update()
                    self._compare(number)
                else:
                    waiting.append(number)
            if self.runs and watch.interrupted:
                waiting = []
                pending = {future: n for future, n in pending.items() if not future.cancel()}
            elif self.runs and (pending or waiting) and options.saver.is_due():
                options.saver.save(lambda: [self.chain(unfinished=True)])

    @property
    def best(self) -> Run:
        """The highest restart so far."""
        return self.runs[max(self.runs, key=lambda n: (self.runs[n].history[-1], -n))]

    def chain(self, unfinished: bool) -> Chain:
        """Return the best as a chain of one draw, with what an unfinished search needs to go on."""
        trace = {name: np.asarray(value)[None] for name, value in self.best.params.items()}
        state = {"history": np.array(self.best.history), "restarts": self._heights[self.compared]}
        if self._ignores_prior:
            state["ignores_prior"] = np.array(True)
        if unfinished:
            state |= {"compared": self.compared, "runs": np.array(list(self.runs))}
            for number, run in self.runs.items():
                state |= prefixed(f"run_{number}", run.arrays())
        return Chain(trace, {}, {}, state=state)


def climb(
    title: str,
    climber: Climber,
    restarts: int,
    most: int,
    tolerance: float,
    options: Options,
    rough: float = _ROUGH,
) -> tuple[Chain, str]:
    """Return the best restart as a chain of one draw, and how it ended.

    Restarts run on a thread for each core, unless there is one or the climber says that it
    `is_brief`: threads would then only queue for the interpreter.
    """
    gain, search = tolerance * climber.num_observations, _Restarts(climber, restarts, most, options)
    left = np.flatnonzero(~search.compared).tolist()
    alone = not options.executor and (restarts == 1 or getattr(climber, "is_brief", False))
    width = 1 if alone else restarts if options.executor else num_cores()
    with (
        monitor(title, len(left) + 1, "run", options.progress) as watch,
        workers(ThisThread() if alone else options.executor, climber) as executor,
    ):
        search.advance(left, rough * gain, width, executor, watch)
        if not watch.interrupted:
            search.advance(list(search.runs), gain, 1, executor, watch)
    ended = "converged" if search.best.has_settled(gain) else "ran out of iterations"
    return search.chain(watch.interrupted), "interrupted" if watch.interrupted else ended
