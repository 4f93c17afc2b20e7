"""What a fit of hidden states says about collapsed states, unused columns and unused priors."""

from typing import Any

import numpy as np
import pandas as pd

from latentzoo.inference.engines import EM, Given
from latentzoo.inference.protocols import Arrays
from latentzoo.inference.results.modes import MINOR

_MOST_NAMED = 3


def collapsed_states(fit: Any, params: Arrays) -> pd.DataFrame:
    """Return a row for each feature on which a state that holds data has collapsed."""
    model, emission, found = fit.model, fit.model.emission, np.zeros((0, 0), bool)
    if emission.defines("collapsed") and not isinstance(fit.engine, Given):
        has_prior = not isinstance(fit.engine, EM) or fit.engine.map
        values = emission.encode(fit.data) if fit.has_data and has_prior else None
        found = emission.collapsed(params, values)
        if (shares := model.labels.shares) is not None:
            found = found & (params[shares] >= MINOR)[:, None]
    names = model.coords()[model.label]
    rows = [(names[k], emission.features[j], params["means"][k, j]) for k, j in np.argwhere(found)]
    return pd.DataFrame(rows, columns=[model.label, "feature", "value"], dtype=object).astype(
        {"value": float}
    )


def about_collapse(fit: Any) -> str:
    """Name the collapsed states, and say what follows."""
    if fit.collapsed.empty:
        return ""
    emission, label = fit.model.emission, fit.model.label
    places = [
        f"{label} {state} on to {value:.6g} in "
        + emission.column_name(emission.features.index(feature))
        for state, feature, value in fit.collapsed.head(_MOST_NAMED).itertuples(index=False)
    ]
    places += ["and more, which fit.collapsed lists"] * (len(fit.collapsed) > _MOST_NAMED)
    return (
        f"Do not compare this fit by its likelihood, AIC or BIC, because a {label} has collapsed: "
        f"{'; '.join(places)}. It stands for tied or outlying values, and the floor or the prior "
        f"sets its variance. If they mark missing data, replace them with NaN. Otherwise fit fewer "
        f"{label}s, or set Gaussian(floor=...) to the variance of the measurement's error."
    )


def _about_columns(emission: Any) -> str:
    if not (left_out := emission.left_out):
        return ""
    names = ", ".join(map(emission.column_name, left_out[:_MOST_NAMED]))
    more = f" and {len(left_out) - _MOST_NAMED} more" * (len(left_out) > _MOST_NAMED)
    return f"The likelihood leaves out what is constant, or fixed by other columns: {names}{more}."


def _about_priors(fit: Any) -> str:
    if "ignores_prior" not in fit.chains[0].state:
        return ""
    return (
        "EM() maximises the likelihood alone, so the priors that you set, and any stickiness, "
        "played no part. EM(map=True) and Gibbs() use them."
    )


def note(fit: Any) -> str:
    """Return all that there is to add to the fit's description."""
    parts = about_collapse(fit), _about_columns(fit.model.emission), _about_priors(fit)
    return " ".join(filter(None, parts))
