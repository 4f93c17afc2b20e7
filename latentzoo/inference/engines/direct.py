"""The engines that take no steps."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from latentzoo.inference.engines.settings import check_counts
from latentzoo.inference.protocols import (
    Conjugate,
)
from latentzoo.inference.runtime.chains import (
    Chain,
    Options,
    chain_key,
)
from latentzoo.inference.runtime.limits import refuse_many_monitored


@dataclass(frozen=True, kw_only=True)
class Direct:
    """The posterior in closed form, with this many independent `draws` from it."""

    draws: int = 2000

    requires: ClassVar[type] = Conjugate
    resumable: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_counts(self, draws=1)

    def run(self, model: Any, data: Any, options: Options) -> tuple[list[Chain], str]:
        """Return one chain of independent draws, and how the run ended."""
        refuse_many_monitored(model, data, self.draws)
        rng = np.random.default_rng(chain_key(options.seed, 0))
        draws, means = model.posterior(data, self.draws, rng)
        return [
            Chain(draws, {}, means, kept=np.arange(len(next(iter(draws.values())))))
        ], "completed"


@dataclass(frozen=True)
class Given:
    """Stands for the engine of a fit that ``with_params`` made from given values."""
