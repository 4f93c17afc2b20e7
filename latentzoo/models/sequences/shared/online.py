"""Filter a sequence one observation at a time."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from latentzoo.data import Sequences
from latentzoo.data.tables import frames
from latentzoo.kernels.hmm.passes import Impossible
from latentzoo.models.sequences.shared.fit import Point
from latentzoo.models.sequences.shared.simplex import log


class OnlineFilter:
    """Follows the state of one sequence as its observations arrive, in constant memory."""

    def __init__(self, model: Any, points: list[Point], names: pd.Index) -> None:
        self._model, self._points, self._names = model, points, names
        self._moves = log(np.array([point.params["transition"] for point in points]))
        self._predicted = log(np.array([point.params["initial"] for point in points]))

    def update(self, observation: Any) -> pd.Series:
        """Take one value, symbol or vector, or None for a gap. Returns `filter`'s last row."""
        if frames.is_frame(observation):
            if (data := Sequences.of(observation)).num_steps != 1:
                raise ValueError("update takes one row at a time")
        elif isinstance(observation, pd.Series | dict):
            data = Sequences.of(pd.DataFrame([observation]).reset_index(drop=True))
        elif observation is None or not np.ndim(observation):
            width = len(self._model.emission.features or "1") if pd.isna(observation) else 1
            data = Sequences.of([[[observation] * width]])
        else:
            data = Sequences.of([[observation]])
        logs: Any = 0
        if not data.gaps.all():
            emission = self._model.emission
            values = emission.encode(data)
            logs = np.array([emission.log_density(p.params, values)[:, 0] for p in self._points])
        joint = self._predicted + logs
        totals = logsumexp(joint, axis=1, keepdims=True)
        if not np.isfinite(totals).all():
            raise Impossible(
                f"the observation {observation!r} is impossible under these parameters"
            )
        joint -= totals
        self._predicted = logsumexp(joint[..., None] + self._moves, axis=1)
        return pd.Series(np.exp(joint).mean(axis=0), self._names)
