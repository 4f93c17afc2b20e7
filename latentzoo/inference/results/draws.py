"""Aligned posterior draws, made from snapshots or means where an engine left them out."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from latentzoo.inference.protocols import Arrays, Selection, sizes
from latentzoo.inference.results.relabel import reorder
from latentzoo.inference.runtime.chains import Chain, row
from latentzoo.inference.runtime.limits import MAX_DRAW_BYTES

SMALL_BYTES = 2**28
NO_DATA = "this needs the training data, which were left out of this fit or stay in shards"


class Draws:
    """The draws of a fit. Asking for the same thing twice gives the same numbers.

    Attributes
    ----------
    count : int
        The number of draws that every chain took.
    names : list of str
        The parameters that have draws: all, unless the fit's data have been left out.
    """

    def __init__(
        self,
        model: Any,
        data: Any,
        chains: Sequence[Chain],
        orders: np.ndarray,
        seed: int,
        has_data: bool = True,
    ) -> None:
        self._model, self._data, self._chains = model, data, chains
        self._orders, self._seed = orders, seed
        held = chains[0].trace | chains[0].snapshots
        self.names = [name for name in model.variables if has_data or name in held]
        self.count = min(map(len, chains))
        self._expanded: dict[str, xr.DataArray] = {}

    @functools.cached_property
    def all_fit_in_memory(self) -> bool:
        """Whether all the draws of all parameters take at most 256 MiB."""
        draws = len(self._available(self.names)) * len(self._chains)
        return 8 * sum(sizes(self._model, self._data).values()) * draws <= SMALL_BYTES

    def _available(self, names: Sequence[str]) -> np.ndarray:
        if any(name in self._model.variables and name not in self.names for name in names):
            raise ValueError(NO_DATA)
        if all(name in self._chains[0].trace for name in names):
            return np.arange(self.count)
        return functools.reduce(np.intersect1d, [chain.kept for chain in self._chains])

    @functools.cached_property
    def _coords(self) -> xr.Dataset:
        return xr.Dataset(coords=self._model.coords(self._data))

    def get(
        self,
        names: Sequence[str],
        select: Selection | None = None,
        *,
        chains: Sequence[int] | None = None,
        max_draws: int | None = None,
        min_draws: int = 1,
        extra_bytes: int = 0,
    ) -> xr.Dataset:
        """Return draws with dimensions (chain, draw, ...), at the draws that all `names` have.

        Parameters
        ----------
        names : list of str
        select : mapping, optional
            Positions to keep along some dimensions, as for ``Dataset.isel``.
        chains : list of int, optional
        max_draws : int, optional
            Thin each chain to at most this many.
        min_draws : int
            If there are fewer in all, draw collapsed parameters several times a snapshot.
        extra_bytes : int
            What the caller will add to each draw, to be counted against the 1 GiB limit.
        """
        select = select or {}
        chains = list(range(len(self._chains)) if chains is None else chains)
        draws = self._available(names)
        draws = draws[:: -(-len(draws) // (max_draws or len(draws)))]
        collapsed = [name for name in names if name not in self._chains[0].trace]
        repeats = -(-min_draws // (len(draws) * len(chains))) if collapsed else 1

        each = extra_bytes + sum(8 * self._template(name, select).size for name in names)
        if each * len(draws) * len(chains) * repeats > MAX_DRAW_BYTES:
            most = MAX_DRAW_BYTES // (each * len(chains))
            advice = f"set max_draws to {most} or less" if most else "ask for fewer variables"
            raise ValueError(f"these draws would take over 1 GiB; {advice}")

        result = {}
        for name in names:
            if name not in collapsed:
                array = self._traced(name, select, chains, np.repeat(draws, repeats))
            elif self.all_fit_in_memory and repeats == 1:
                array = self._whole(name).isel(select, missing_dims="ignore")
                array = array.sel(chain=chains, draw=draws)
            else:
                array = self._expand(name, select, chains, draws, repeats)
            result[name] = array
        return xr.Dataset(result)

    def one_by_one(self, name: str, chains: Sequence[int], count: int) -> Iterator[np.ndarray]:
        """Yield about `count` evenly spaced draws of a parameter too large to hold them all.

        If there are fewer snapshots, a collapsed parameter is drawn several times from each.
        """
        available, each = self._available([name]), -(-count // len(chains))
        spaced = available[((np.arange(each) + 0.5) * len(available) / each).astype(int)]
        if name in self._chains[0].trace:
            for chain in chains:
                yield from self._traced(name, {}, [chain], np.unique(spaced)).values[0]
            return
        conditional = self._model.conditional(self._data, name, {})
        for chain in chains:
            rng = self._rng(name, chain)
            yield from (conditional(given, rng, 1)[0] for given in self._conditions(chain, spaced))

    def _template(self, name: str, select: Selection) -> xr.DataArray:
        """Return one draw's dimensions and coordinates."""
        dims = self._model.variables[name]
        shape = [self._coords.sizes[dim] for dim in dims]
        whole = xr.DataArray(
            np.broadcast_to(False, shape), {d: self._coords[d] for d in dims}, dims
        )
        return whole.isel(select, missing_dims="ignore")

    def _label(
        self, template: xr.DataArray, values: Any, chains: list[int], draws: np.ndarray
    ) -> xr.DataArray:
        coords = {"chain": chains, "draw": draws, **template.coords}
        return xr.DataArray(np.asarray(values), coords, ("chain", "draw", *template.dims))

    def _traced(
        self, name: str, select: Selection, chains: list[int], draws: np.ndarray
    ) -> xr.DataArray:
        values = [
            reorder(self._model, {name: self._chains[c].trace[name][draws]}, self._orders[c])[name]
            for c in chains
        ]
        whole = self._label(self._template(name, {}), values, chains, draws)
        return whole.isel(select, missing_dims="ignore")

    def _whole(self, name: str) -> xr.DataArray:
        if name not in self._expanded:
            chains = list(range(len(self._chains)))
            self._expanded[name] = self._expand(name, {}, chains, self._available([name]), 1)
        return self._expanded[name]

    def _expand(
        self, name: str, select: Selection, chains: list[int], draws: np.ndarray, repeats: int
    ) -> xr.DataArray:
        conditional = self._model.conditional(self._data, name, select)
        template = self._template(name, select)
        values = np.empty((len(chains), len(draws), repeats, *template.shape))
        for target, number in zip(values, chains, strict=True):
            rng = self._rng(name, number)
            for i, given in enumerate(self._conditions(number, draws)):
                target[i] = conditional(given, rng, repeats)
        values = values.reshape(len(chains), len(draws) * repeats, *template.shape)
        return self._label(template, values, chains, np.repeat(draws, repeats))

    def _rng(self, name: str, chain: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, chain, *name.encode()])

    def _conditions(self, number: int, draws: np.ndarray) -> Iterator[Arrays]:
        """Yield what a chain's collapsed parameters are drawn from, at each of these draws."""
        chain, order = self._chains[number], self._orders[number]
        trace, shown = reorder(self._model, chain.trace, order), np.argsort(order)
        factors = {} if chain.snapshots else reorder(self._model, chain.means, order)
        for draw, kept in zip(draws, chain.kept.searchsorted(draws), strict=True):
            # A snapshot holds labels, or else the means of parameters given the labels.
            latent = {
                name: shown.astype(x.dtype)[x] if x.dtype.kind in "iu" else x
                for name, x in reorder(self._model, row(chain.snapshots, kept), order).items()
            }
            yield row(trace, draw) | factors | latent
