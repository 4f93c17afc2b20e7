"""What fits of sequences and tables share, whether or not their states are hidden."""

from typing import Any, Self

import numpy as np
import xarray as xr

from latentzoo.data import Sequences
from latentzoo.inference.engines import Given
from latentzoo.inference.protocols import Arrays
from latentzoo.inference.results.fit import Fit
from latentzoo.inference.runtime.chains import Chain
from latentzoo.models.sequences.shared.criteria import Criteria


class SeriesFit(Criteria, Fit):
    """A fit whose verbs take data as ``fit`` does, and use the training data if given none."""

    outline: Sequences

    @classmethod
    def _of_params(cls, model: Any, params: Arrays) -> Self:
        """Return a fit that holds checked parameters, and no data."""
        chain = Chain({name: value[None] for name, value in params.items()}, {}, {})
        empty = model.data_type(np.zeros((0, 1)), np.zeros(1, int))
        return cls(model, empty, Given(), 0, [chain], "given")

    def _checked(self, data: Any) -> Sequences:
        if data is None and not self.data.num_steps:
            raise ValueError("a fit made by with_params has no data of its own; pass some")
        if data is None:
            return self.data
        checked = self.model.check_data(data)
        return checked if isinstance(data, Sequences) else checked.on_grid_of(self.outline)

    def _note(self) -> str:
        data = self.outline
        if data.is_irregular:
            return (
                "The times lie on no regular grid, so each row is one step, however long after the "
                "last. Set time_step to a length to make gaps, or to 'row' to accept this."
            )
        if data.num_absent:
            return (
                f"{data.num_absent:,} of the {data.num_steps:,} steps have no row, and count as "
                "gaps. Set time_step to 'row' to take each row as one step."
            )
        return ""

    def _without_observations(self) -> Sequences:
        return self.data.without_steps()


def observations(values: Any, coords: dict[str, Any], draws: xr.Dataset | None) -> xr.Dataset:
    """Label values along `coords` for ArviZ, with chains and draws in front if there are any."""
    if draws is not None:
        coords = {"chain": draws["chain"].values, "draw": draws["draw"].values, **coords}
    shape = [len(labels) for labels in coords.values()]
    return xr.Dataset({"observations": (list(coords), np.reshape(values, shape))}, coords)
