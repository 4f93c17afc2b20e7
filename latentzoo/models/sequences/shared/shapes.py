"""The dimensions of a state model's parameters, inside and as users see them."""

from typing import Any

import numpy as np
import pandas as pd

from latentzoo.inference.protocols import Arrays

FEATURES = ("feature", "other_feature")


class Shapes:
    """Inside, parameters always have their feature dimensions.

    Those that users see, and fits hold, drop them when there is one feature.

    Attributes
    ----------
    inner_dims, shown_dims : dict
        The dimensions of each parameter.
    labels : dict
        The labels along each dimension; None where the data have yet to say.
    """

    def __init__(self, dims: dict[str, tuple[str, ...]], labels: dict[str, Any]) -> None:
        self.inner_dims, self.labels = dims, labels
        dropped = FEATURES if len(labels.get("feature") or ()) == 1 else ()
        self.shown_dims = {k: tuple(d for d in own if d not in dropped) for k, own in dims.items()}

    def shape(self, name: str) -> tuple[int, ...]:
        """Return the shape that users see a parameter in."""
        return tuple([len(self.labels[dim]) for dim in self.shown_dims[name]])

    def _dropped(self, name: str) -> tuple[int, ...]:
        return (1,) * (len(self.inner_dims[name]) - len(self.shown_dims[name]))

    def shown(self, params: Arrays) -> Arrays:
        """Return inner parameters, or draws of them, with the dimensions that users see."""
        shown = {name: params[name] for name in self.inner_dims}
        for name, array in shown.items():
            if dropped := self._dropped(name):
                inner = self.shape(name) + dropped
                if array.shape[-len(inner) :] == inner:
                    shown[name] = array.reshape(array.shape[: -len(dropped)])
        return shown

    def inner(self, params: Arrays) -> Arrays:
        """Undo `shown`, for those of the parameters that are given."""
        return {
            name: params[name].reshape(params[name].shape + self._dropped(name))
            for name in self.inner_dims
            if name in params
        }

    def coords(self) -> dict[str, pd.Index]:
        """Return the labels along the dimensions that users see."""
        used = {dim for dims in self.shown_dims.values() for dim in dims}
        return {
            dim: pd.Index(np.asarray(labels) if isinstance(labels, range) else list(labels))
            for dim, labels in self.labels.items()
            if dim in used
        }
