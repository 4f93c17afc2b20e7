"""The units in which each feature's prior is stated."""

from typing import Any, NamedTuple

import numpy as np

from latentzoo.data import Examples

_LARGEST_COUNT = 50


class Scales(NamedTuple):
    """A feature's prior applies to its values less `centre`, divided by `spread`."""

    centre: np.ndarray
    spread: np.ndarray
    squares: np.ndarray  # about the weighted sum of squares of the values in those units

    @classmethod
    def of(cls, data: Examples, scaled: bool) -> "Scales":
        """Standardise the measured columns, and leave indicators and counts as they are.

        Counts are whole numbers from 0 up that include a 0, and otherwise average 50 or less. A
        measured column that is mostly zeros is not centred, and its spread is the size of its other
        values: its standard deviation would say more about its rarity than about its unit.
        """
        matrix, size = data.matrix, len(data.features)
        values, columns, total = matrix.data, matrix.indices, len(data)
        weights: Any = 1.0
        if data.weights is not None:
            weights, total = np.repeat(data.weights, np.diff(matrix.indptr)), data.weights.sum()

        def sums(terms: Any) -> np.ndarray:
            return np.bincount(columns, terms * weights, size)

        centre, spread = np.zeros(size), np.ones(size)
        if data.kind == "corpus":  # a long document is too certain to curve the objective much
            return cls(centre, spread, sums(abs(values)))
        if not scaled or (values == 1).all():
            return cls(centre, spread, sums(values * values))
        filled, mean = sums(values != 0), sums(values) / total
        deviations = (
            sums((values != 0) * (values - mean[columns]) ** 2) + (total - filled) * mean**2
        )
        is_count = (sums(values != abs(values) // 1) == 0) & (filled < total * (1 - 1e-12))
        is_count &= sums(values) <= _LARGEST_COUNT * filled
        is_dense, is_rare = ~is_count & (2 * filled > total), ~is_count & (2 * filled <= total)
        centre[is_dense], spread[is_dense] = (
            mean[is_dense],
            np.sqrt(deviations / total)[is_dense],
        )
        spread[is_rare] = np.sqrt(sums(values * values)[is_rare] / filled[is_rare])
        constant = spread <= 1e-12 * abs(centre)
        spread[constant] = abs(centre[constant])
        return cls(centre, spread, (deviations + total * (mean - centre) ** 2) / spread**2)

    def in_data_units(self, standard: dict[str, Any]) -> dict[str, Any]:
        """Return the parameters that multiply the features as they are, in any array library."""
        coef = standard["coef"] / self.spread[:, None]
        return standard | {"coef": coef, "intercept": standard["intercept"] - self.centre @ coef}

    def standardised(self, params: dict[str, Any]) -> dict[str, Any]:
        """Undo `in_data_units`."""
        intercept = params["intercept"] + self.centre @ params["coef"]
        return params | {"coef": params["coef"] * self.spread[:, None], "intercept": intercept}
