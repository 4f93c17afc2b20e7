"""Information criteria for fits by maximum likelihood."""

import warnings
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from latentzoo.inference.engines import EM
from latentzoo.inference.protocols import Arrays


class Criteria(ABC):
    """Gives an EM fit its log-likelihood, AIC and BIC."""

    engine: Any
    summaries: Arrays

    @property
    @abstractmethod
    def num_parameters(self) -> int:
        """The number of free parameters."""

    @abstractmethod
    def _maximised(self) -> tuple[float, int]:
        """Return the training data's log-likelihood, and their number of observations."""

    @cached_property
    def _maximum(self) -> tuple[float, int]:
        if not isinstance(self.engine, EM):
            raise AttributeError(
                "only an EM fit has a log_likelihood, aic and bic; "
                "compare others with az.loo(fit.to_arviz(log_likelihood=True))"
            )
        return (
            tuple(self.summaries["maximum"].tolist())
            if "maximum" in self.summaries
            else self._maximised()
        )

    def _summarise(self) -> Arrays:
        return {"maximum": np.array(self._maximum)} if isinstance(self.engine, EM) else {}

    def _criteria_caution(self) -> str:
        """Return any reason why this fit's likelihood cannot be compared with another's."""
        return ""

    def _penalised(self, cost: float) -> float:
        """Return the deviance, plus this much for each free parameter."""
        deviance = -2 * self.log_likelihood
        if caution := self._criteria_caution():
            warnings.warn(caution, stacklevel=3)
        return float(deviance + cost * self.num_parameters)

    @property
    def log_likelihood(self) -> float:
        """For EM, the log-likelihood of the training data and any known states."""
        return self._maximum[0]

    @property
    def aic(self) -> float:
        """For EM, Akaike's information criterion; lower is better."""
        return self._penalised(2)

    @property
    def bic(self) -> float:
        """For EM, the Bayesian information criterion; gaps do not count as observations."""
        return self._penalised(np.log(self._maximum[1]))
