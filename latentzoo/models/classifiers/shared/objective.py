"""The log posterior density of a log-linear model, as a JAX objective on sparse features."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from latentzoo.data import Examples
from latentzoo.inference.backends.programs import compiled
from latentzoo.inference.protocols import Arrays
from latentzoo.models.classifiers.shared.scales import Scales

# A typical p (1 - p), for a guess at the Hessian's diagonal. With more features than rows, the
# labels are fitted almost perfectly.
_CURVATURE, _WIDE_CURVATURE = 0.02, 0.002


class LogPosterior:
    """An `Objective` in coordinates that each have about unit curvature.

    It leaves out the prior's normalising constant, so that with no prior it is the log-likelihood.
    """

    def __init__(self, model: Any, data: Examples, init: Arrays | None) -> None:
        self._scales, size = Scales.of(data, model.scale_columns), len(model.classes)
        total = len(data) if data.weights is None else data.weights.sum()
        self._shapes = model.shapes(data)
        self._precisions = {name: scale**-2.0 for name, scale in model.prior_scales.items()}
        squares = dict.fromkeys(self._shapes, total / size)
        squares |= {"coef": self._scales.squares[:, None], "intercept": total}
        curvature = _WIDE_CURVATURE if len(data.features) > len(data) else _CURVATURE
        self._units = {
            name: 1 / np.sqrt(np.maximum(curvature * squares[name] + precision, 1e-12))
            for name, precision in self._precisions.items()
        }
        first = {name: (init or {}).get(name, np.zeros(s)) for name, s in self._shapes.items()}
        first = self._scales.standardised(first)
        self.start = np.concatenate([first[n] / self._units[n] for n in self._shapes], axis=None)
        likelihood = model.jax_log_likelihood(data)

        def loss(point: Any) -> Any:
            standard = self._standard(point)
            penalty = sum(self._precisions[n] * (x * x).sum() for n, x in standard.items()) / 2
            return penalty - likelihood(self._scales.in_data_units(standard))

        with jax.enable_x64(True):
            self.loss = compiled(jax.value_and_grad(loss), self.start)

    def _standard(self, point: Any) -> dict[str, Any]:
        standard, at = {}, 0
        for name, shape in self._shapes.items():
            part = point[at : (at := at + int(np.prod(shape)))].reshape(shape) * self._units[name]
            standard[name] = part - part.mean(axis=-1, keepdims=True)
        return standard

    def params(self, point: np.ndarray) -> Arrays:
        """Return the parameters at a point."""
        return self._scales.in_data_units(self._standard(point))


def label_log_probabilities(logits: Any, labels: Any) -> Any:
    """Return the log softmax of each row at its label."""
    own = jnp.where(labels[:, None] == jnp.arange(logits.shape[1]), logits, 0).sum(axis=1)
    return own - jax.nn.logsumexp(logits, axis=1)
