"""Run any sampler's chains, a fraction of a second at a time.

Chains take turns on the executor, so they are equally far along whenever the run stops.
"""

import copy
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from latentzoo.inference.protocols import Arrays, Draw, Sampler
from latentzoo.inference.runtime.executors import TURN_SECONDS, Workers, workers
from latentzoo.inference.runtime.monitor import monitor
from latentzoo.inference.runtime.snapshots import Snapshots, is_wanted


@dataclass(frozen=True)
class Chain:
    """One chain's results, in its own labels."""

    trace: Arrays  # (draw, ...) parameters
    stats: Arrays  # (draw,)
    means: Arrays  # of the parameters that `trace` lacks
    snapshots: Arrays = field(default_factory=dict)  # (kept, ...)
    kept: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # the snapshots' draws
    state: Arrays = field(default_factory=dict)
    sweeps: int = 0
    has_shared_start: bool = False  # so that its agreement with the others is no evidence

    def __len__(self) -> int:
        return len(next(iter(self.trace.values())))

    @property
    def posterior_means(self) -> Arrays:
        """The mean of every parameter."""
        return {name: draws.mean(axis=0) for name, draws in self.trace.items()} | self.means


class Schedule(NamedTuple):
    """When draws are taken: after every `thin` sweeps that follow the warm-up."""

    warmup: int
    draws: int
    thin: int = 1

    def sweeps_for(self, draws: int) -> int:
        """Return the number of sweeps after which this many draws have been taken."""
        return self.warmup + draws * self.thin

    def draws_after(self, sweeps: int) -> int:
        """Return the number of draws taken after this many sweeps."""
        return max(0, sweeps - self.warmup) // self.thin


class Saver(NamedTuple):
    """How an engine makes checkpoints: when one is due, it hands over a maker of its chains."""

    is_due: Callable[[], bool] = lambda: False
    save: Callable[[Callable[[], list[Chain]]], None] = lambda _: None


class Options(NamedTuple):
    """What the caller of ``fit`` chooses, beyond the engine."""

    seed: int
    executor: Any = None
    progress: bool | None = None
    init: Arrays | None = None
    earlier: Sequence[Chain] = ()  # of a fit that is being resumed
    saver: Saver = Saver()

    def through(self, results: Callable[[list[Chain], str], list[Chain]]) -> "Options":
        """Return options whose checkpoints hold ``results(chains, how they ended)``."""

        def save(make: Callable[[], list[Chain]]) -> None:
            self.saver.save(lambda: results(make(), "interrupted"))

        return self._replace(saver=self.saver._replace(save=save))


def chain_key(seed: int, chain: int) -> int:
    """Derive a chain's 64-bit key."""
    return int(np.random.SeedSequence(seed, spawn_key=(chain,)).generate_state(1, np.uint64)[0])


def _turn(
    schedule: Schedule,
    key: int,
    state: Any,
    saved: Any,
    done: int,
    seconds: float,
    sampler: Sampler,
) -> tuple[Any, int, list[Draw]]:
    deadline, begun, draws = time.monotonic() + seconds, done, []
    if state is None:
        state = sampler.init(key, saved)
    goal = schedule.sweeps_for(schedule.draws)
    while done < goal and (done == begun or time.monotonic() < deadline):
        index = schedule.draws_after(done)
        due = schedule.sweeps_for(index + 1)
        sweeps = range(done, min(due, done + max(1, done - begun)))  # calls double in length
        state, done = sampler.step(state, key, sweeps), sweeps.stop
        if done == due:
            snapshot = bool(sampler.snapshot_bytes) and is_wanted(index, sampler.snapshot_bytes)
            state, draw = sampler.draw(state, snapshot)
            draws.append(draw)
    return state, done, draws


class _Running:
    """A chain under way."""

    def __init__(self, sampler: Sampler, schedule: Schedule, key: int, start: Chain | None) -> None:
        self.sampler, self.schedule, self.key = sampler, schedule, key
        self.state: Any = None
        self.saved = None if start is None else start.state
        self.done = 0 if start is None else start.sweeps
        self.trace: list[Arrays] = []
        self.stats: list[Arrays] = []
        self.snapshots = Snapshots(sampler.snapshot_bytes)
        if start is not None and (taken := schedule.draws_after(start.sweeps)):
            self.trace = [row(start.trace, i) for i in range(taken)]
            self.stats = [row(start.stats, i) for i in range(taken)]
            for i, draw in enumerate(start.kept.tolist()):
                if is_wanted(draw, sampler.snapshot_bytes):
                    self.snapshots.add(draw, row(start.snapshots, i))

    def submit(self, executor: Workers) -> Any:
        arguments = self.schedule, self.key, self.state, self.saved, self.done
        return executor.submit(_turn, *arguments, executor.turn_seconds)

    def record(self, state: Any, done: int, draws: list[Draw]) -> None:
        self.state, self.saved, self.done = state, None, done
        for draw in draws:
            if draw.snapshot:
                self.snapshots.add(len(self.trace), draw.snapshot)
            self.trace.append(draw.values)
            self.stats.append(draw.stats)

    def results(self) -> Chain:
        """Return the chain so far, leaving it fit to go on."""
        saved, shown = self.sampler.save(self.state), self
        if not self.trace:  # in the warm-up, a draw from a copy shows where it has got to
            shown = _Running(self.sampler, self.schedule, self.key, None)
            state = self.sampler.init(self.key, copy.deepcopy(saved))
            state, draw = self.sampler.draw(state, bool(self.sampler.snapshot_bytes))
            shown.record(state, self.done, [draw])
        return Chain(
            trace=stack(shown.trace),
            stats=stack(shown.stats),
            means=self.sampler.means(shown.state),
            snapshots=shown.snapshots.arrays(),
            kept=np.array(shown.snapshots.draws, int),
            state=saved,
            sweeps=self.done,
        )


def run_chains(
    title: str, sampler: Sampler, schedule: Schedule, count: int, options: Options
) -> tuple[list[Chain], str]:
    """Run `count` chains, new or earlier. Returns them, and how the run ended."""
    starts: Sequence[Chain | None] = options.earlier or [None] * count
    chains = [
        _Running(sampler, schedule, chain_key(options.seed, number), start)
        for number, start in enumerate(starts)
    ]
    goal, saver = schedule.sweeps_for(schedule.draws), options.saver
    total = sum(goal - chain.done for chain in chains)
    with (
        monitor(title, total, "sweep", options.progress) as watch,
        workers(options.executor, sampler) as executor,
    ):
        pending = {chain.submit(executor): chain for chain in chains}
        while pending:
            for future in wait(pending, TURN_SECONDS, FIRST_COMPLETED).done:
                chain = pending.pop(future)
                before = chain.done
                chain.record(*future.result())
                watch.bar.update(chain.done - before)
                if chain.done < goal and not watch.interrupted and not saver.is_due():
                    pending[chain.submit(executor)] = chain
            # A turn consumes its state, so a checkpoint waits until no turn is under way.
            if not (pending or watch.interrupted) and any(c.done < goal for c in chains):
                saver.save(lambda: [chain.results() for chain in chains])
                pending = {chain.submit(executor): chain for chain in chains if chain.done < goal}
    ended = "completed" if all(chain.done == goal for chain in chains) else "interrupted"
    # Let go of each chain's working state before making the next one's results.
    return [chains.pop(0).results() for _ in starts], ended


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    """Rename arrays, so that they can share a chain's `state` with others."""
    return {f"{prefix}.{name}": np.asarray(array) for name, array in arrays.items()}


def unprefixed(prefix: str, arrays: Arrays) -> Arrays:
    """Pick out the arrays that `prefixed` renamed, under their own names."""
    start = f"{prefix}."
    return {name.removeprefix(start): x for name, x in arrays.items() if name.startswith(start)}


def row(arrays: Arrays, index: Any) -> Arrays:
    """Index every array along its first axis."""
    return {name: array[index] for name, array in arrays.items()}


def stack(rows: Sequence[Arrays]) -> Arrays:
    """Join rows along a new first axis. Where a chain has opened more labels, zeros fill in."""
    return {name: _joined([one[name] for one in rows]) for name in (rows[0] if rows else ())}


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    if len(shapes := set(map(np.shape, arrays))) > 1:
        largest = np.max(list(shapes), axis=0)
        arrays = [np.pad(x, np.outer(largest - x.shape, [0, 1])) for x in arrays]
    return np.array(arrays)
