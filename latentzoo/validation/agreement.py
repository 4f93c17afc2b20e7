"""Do two fits describe the same posterior?"""

import dataclasses
from enum import Enum
from typing import Any

import numpy as np
import xarray as xr

from latentzoo.data.checks import check_probability
from latentzoo.inference import EM, MAP, NUTS, VI, Fit, Gibbs
from latentzoo.inference.results.diagnostics import flatten, rhat, varies
from latentzoo.inference.results.modes import MINOR
from latentzoo.inference.results.relabel import align_draws
from latentzoo.kernels.isolation import isolated
from latentzoo.validation import external
from latentzoo.validation.differences import Comparison, compare_draws
from latentzoo.validation.protocols import Checkable, need
from latentzoo.validation.report import LEVEL

STATIONARY_RHAT = 1.1
_MOST_ALIGNED = 1000  # beyond this many parameters, only those in the model's probe are compared
_MOST_OPEN = 16  # with more labels, most of them unused, aligning every draw is slow and unsteady


class _Mixing(Enum):
    MIXED, SLOW, SPLIT = range(3)


@isolated
def compare(
    first: Any, second: Any, *, model: Any = None, data: Any = None, level: float = LEVEL
) -> Comparison:
    """Test whether two fits of the same data describe the same posterior.

    The means and spreads of label-free quantities, and of parameters aligned to one reference, are
    compared in Monte Carlo standard errors, at `level` over all the comparisons together. To hold
    1% over several reports, divide it among them.

    - "disagree": a quantity that has converged in both fits differs, and neither fit is drifting
      or split between modes.
    - "agree": none differs, and all have R-hat at most 1.05 and ESS at least 100 in both fits.
    - "inconclusive": otherwise.

    Either fit may be a plain ArviZ result. It is read as draws of the other fit's parameters, with
    their dimensions in the same order. Two plain results are read as fits of `model` to `data`, or
    without those are compared variable by variable, with no alignment.

    Examples
    --------
    >>> import latentzoo as lz
    >>> docs = [[0, 0, 1], [1, 2], [2, 2, 0]]
    >>> models = lz.LDA(2, alpha=0.5, eta=0.5), lz.LDA(2, alpha=0.5, eta=5)
    >>> lz.compare(*(model.fit(docs, lz.Gibbs(draws=300), seed=0) for model in models)).verdict
    'disagree'
    """
    check_probability("level", level)
    if own := next((one for one in (first, second) if isinstance(one, Fit)), None):
        model, data = own.model, own.data
    elif model is None and data is None:
        return _compare_plain(first, second, level)
    elif model is None or data is None:
        raise ValueError("model and data go together")
    first, second = fits = [external.as_fit(one, model, data) for one in (first, second)]
    for fit in fits:
        need(fit.model, Checkable, "compare")
    if not first.data.same_as(second.data):
        raise ValueError("the two fits are of different data, so their posteriors must differ")
    free = [_label_free(fit, first.model) for fit in fits]
    shared = [n for n in free[0] if n in free[1] and free[0][n].shape[2:] == free[1][n].shape[2:]]
    (a, names), (b, _) = (
        flatten(one[shared].assign(more))
        for one, more in zip(free, _aligned(first, second), strict=True)
    )
    unsettled = " ".join(filter(None, map(_why_unsettled, ("first", "second"), fits, free)))
    doubt = _divergences(first.divergences + second.divergences)
    report = compare_draws(a, b, names, level, unsettled=unsettled, doubt=doubt)

    reason, bias = report.reason, report.table["bias"].abs().median()
    if report.verdict == "disagree" and any(map(_is_one_chain, fits)):
        reason += " A fit of one chain may only be in another mode; more chains would tell."
    if isinstance(first.engine, VI) or isinstance(second.engine, VI):
        reason += (
            " VI is an approximation, so some difference is expected. Against the first fit, the "
            f"second has a median bias of {bias:.2f} standard deviations and "
            f"{report.table['spread_ratio'].median():.2f} times the spread."
        )
    elif isinstance(second.engine, EM | MAP) and not isinstance(first.engine, EM | MAP):
        reason += (
            f" {type(second.engine).__name__} gives one point, which lies a median of {bias:.2f} "
            "standard deviations from the first fit's means."
        )
    return dataclasses.replace(report, reason=reason)


def _compare_plain(first: Any, second: Any, level: float) -> Comparison:
    one, other = map(external.posterior, (first, second))
    for dim in set(one.indexes) & set(other.indexes) - {"chain", "draw"}:
        if set(one.indexes[dim]) == set(other.indexes[dim]):
            other = other.sel({dim: one[dim]})
    other = other.assign(
        {
            n: other[n].transpose(*one[n].dims)
            for n in one
            if n in other and set(one[n].dims) == set(other[n].dims)
        }
    )
    shared = [n for n in one if n in other and one[n].shape[2:] == other[n].shape[2:]]
    if not shared:
        raise ValueError("the two results have no variable of the same name and shape")
    (a, names), (b, _) = flatten(one[shared]), flatten(other[shared])
    diverged = sum(int(np.sum(external.stats(x).get("diverging", 0))) for x in (first, second))
    unsettled = " ".join(filter(None, map(_why_unmixed, ("first", "second"), (a, b))))
    return compare_draws(a, b, names, level, unsettled=unsettled, doubt=_divergences(diverged))


def _divergences(count: int) -> str:
    return f"NUTS diverged {count:,} times; raise its target_accept." if count else ""


def _is_one_chain(fit: Fit) -> bool:
    return len(fit.chains) == 1 and isinstance(fit.engine, Gibbs | NUTS)


def _why_unsettled(place: str, fit: Fit, label_free: xr.Dataset) -> str:
    """Judge a whole fit, because one noisy quantity can look settled when it has not."""
    if not isinstance(fit.engine, Gibbs | NUTS):
        return "" if fit.converged else f"The {place} fit has not converged."
    log_joint = [fit.sample_stats["lp"].values[..., None]] if "lp" in fit.sample_stats else []
    return _why_unmixed(place, flatten(label_free)[0], *log_joint)


def _why_unmixed(place: str, *parts: np.ndarray) -> str:
    """Judge groups of (chain, draw, quantity) values, each by its worst quantity."""
    found = set(map(_mixing, parts))
    if _Mixing.SPLIT in found:
        return f"The {place} fit's chains have settled in different modes."
    return f"The {place} fit is too short, or still drifting." if _Mixing.SLOW in found else ""


def _mixing(values: np.ndarray) -> _Mixing:
    values = values[..., varies(values)]
    if ((across := rhat(values)) <= STATIONARY_RHAT).all():
        return _Mixing.MIXED
    # In different modes, the chains are far further apart than each one's halves are.
    within = np.array([rhat(chain[None, :, [across.argmax()]])[0] for chain in values])
    is_split = across.max() > 1.2 and not (within > STATIONARY_RHAT).any()
    return _Mixing.SPLIT if is_split else _Mixing.SLOW


def _label_free(fit: Fit, chooser: Checkable) -> xr.Dataset:
    draws = fit.draws.get(list(fit.model.variables), chooser.probe(fit.data))
    return fit.model.label_free(draws)


def _aligned(first: Fit, second: Fit) -> list[xr.Dataset]:
    """Relabel every draw of both fits by one rule, so that equal posteriors stay equal."""
    model, fits = first.model, (first, second)
    groups = [fit.model.labels.groups for fit in fits]
    if len(groups[0]) != len(groups[1]) or not all(fit.draws.all_fit_in_memory for fit in fits):
        return [xr.Dataset(), xr.Dataset()]
    if model.labels.shares and len(groups[0]) > _MOST_OPEN:
        return [xr.Dataset(), xr.Dataset()]
    names = [name for name in model.variables if name in second.model.variables]
    sets = [fit.draws.get(names) for fit in fits]
    pooled = {
        name: np.concatenate([np.concatenate(one[name].values) for one in sets]) for name in names
    }
    pooled = align_draws(model, pooled, groups[0] * np.array_equal(*groups))
    cut = sets[0].sizes["chain"] * sets[0].sizes["draw"]
    few = sum(values[0].size for values in pooled.values()) <= _MOST_ALIGNED
    select: Any = {} if few else model.probe(first.data)
    if model.labels.shares in pooled:  # a label that is seldom used has too few draws to judge
        major = pooled[model.labels.shares].mean(axis=0) >= 5 * MINOR
        select = {**select, **{dim: major for dim in model.labels.dims if dim in sets[0].dims}}
    return [
        one.copy(data={n: pooled[n][part].reshape(one[n].shape) for n in names}).isel(select)
        for one, part in zip(sets, (slice(cut), slice(cut, None)), strict=True)
    ]
