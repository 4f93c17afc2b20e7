"""The engines that find a maximum."""

from dataclasses import dataclass
from typing import Any, ClassVar

from latentzoo.data.checks import check_choice, settle
from latentzoo.inference.engines.declarations import (
    complete,
)
from latentzoo.inference.engines.settings import check_counts, check_tolerance
from latentzoo.inference.protocols import (
    SupportsEM,
    SupportsMAP,
    SupportsTempering,
    lacking,
)
from latentzoo.inference.runtime.chains import (
    Chain,
    Options,
    row,
)
from latentzoo.inference.runtime.restarts import climb


@dataclass(frozen=True, kw_only=True)
class EM:
    """Maximum likelihood by expectation-maximisation, from several starts.

    Every restart climbs until its gains are 10,000 times the tolerance, and the best goes on.

    Parameters
    ----------
    restarts : int
        The number of starts. There is only one if ``fit`` is given `init`.
    max_iterations : int
        For each restart.
    tolerance : float
        It has converged when an iteration gains less than this for each observation.
    map : bool
        Maximise the posterior density instead of the likelihood.
    tempered : bool
        For PLSA: flatten the E-step, and choose the temperature, the stopping point and the best
        restart on a tenth of the tokens (Hofmann, 1999). `tolerance` then plays no part.
    """

    restarts: int = 16
    max_iterations: int = 2000
    tolerance: float = 1e-11
    map: bool = False
    tempered: bool = False

    requires: ClassVar[type] = SupportsEM
    resumable: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_counts(self, restarts=1, max_iterations=0)
        check_tolerance(self)
        for name in ("map", "tempered"):
            check_choice(name, getattr(self, name), (False, True))
        if self.map and self.tempered:
            raise ValueError("choose map or tempered, not both")
        settle(self, map=bool(self.map), tempered=bool(self.tempered))

    def run(self, model: Any, data: Any, options: Options) -> tuple[list[Chain], str]:
        """Return the best restart as a chain of one draw, and how it ended."""
        if not self.tempered:
            climber, tolerance = model.climber(data, self.map, options.init), self.tolerance
        elif not lacking(model, SupportsTempering):
            climber, tolerance = model.tempered_climber(data, options.init, options.seed), 0
        else:
            raise ValueError(f"{type(model).__name__} has no tempered EM")
        restarts = self.restarts if options.init is None and climber.has_local_optima else 1

        def results(tops: list[Chain], _: str) -> list[Chain]:
            if self.tempered:
                tops[0].state["temperature"] = tops[0].trace["temperature"][0]
            return complete(model, data, tops, options.seed)

        limits = restarts, self.max_iterations, tolerance
        top, ended = climb("EM", climber, *limits, options.through(results))
        return results([top], ended), ended


@dataclass(frozen=True, kw_only=True)
class MAP:
    """The maximum of the posterior density, by L-BFGS.

    Parameters
    ----------
    max_iterations : int
    tolerance : float
        It has converged when a step promises to gain less than this share of the objective.
    """

    max_iterations: int = 2000
    tolerance: float = 1e-14

    requires: ClassVar[type] = SupportsMAP
    resumable: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_counts(self, max_iterations=0)
        check_tolerance(self)

    def run(self, model: Any, data: Any, options: Options) -> tuple[list[Chain], str]:
        """Return the maximum as a chain of one draw, and how the run ended."""
        from latentzoo.inference.backends.quasi_newton import maximise

        init = row(options.earlier[0].trace, 0) if options.earlier else options.init
        top, ended = maximise(
            model.objective(data, init), self.max_iterations, self.tolerance, options
        )
        return [top], ended
