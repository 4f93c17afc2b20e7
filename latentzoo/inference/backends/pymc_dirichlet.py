"""PyMC's side of the log-gamma coordinates for Dirichlet variables."""

from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from latentzoo.inference.backends.log_gamma import free_coordinates, log_gammas

_LOG_FLOOR = -690.0  # keeps components positive, so that the Dirichlet's own density is finite


def _log_simplex(x: Any) -> Any:
    shifted = x - pt.max(x, axis=-1, keepdims=True)
    # Rewritten by PyTensor, a dominant component can round to just over 1.
    return pt.clip(shifted - pt.log(pt.exp(shifted).sum(axis=-1, keepdims=True)), _LOG_FLOOR, 0.0)


class LogGamma(Transform):
    """A ``default_transform`` for ``pm.Dirichlet`` in which NUTS mixes well.

    It has one coordinate more than the simplex: the sum of the gamma variables, which is
    independent of their proportions. `log_jac_det` includes that coordinate's density.
    """

    name = "loggamma"
    ndim_supp = 1

    def forward(self, value: Any, *inputs: Any) -> Any:
        concentration = inputs[-1]
        x = pt.maximum(pt.log(value), _LOG_FLOOR)
        return free_coordinates(pt, x + pt.log(concentration.sum(-1, keepdims=True)), concentration)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.exp(_log_simplex(log_gammas(pt, value, inputs[-1])[0]))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        # The density of the free coordinates, less the Dirichlet density that PyMC adds.
        concentration = inputs[-1]
        x, density = log_gammas(pt, value, concentration)
        excess = density - (concentration - 1) * _log_simplex(x)
        return excess.sum(axis=-1) - pt.gammaln(concentration.sum(axis=-1))


def dirichlet(name: str, concentration: Any, dims: Any = None) -> Any:
    """Declare a Dirichlet variable in `LogGamma` coordinates."""
    return pm.Dirichlet(name, concentration, dims=dims, default_transform=LogGamma())
