"""Saved fits: one netCDF file, whose layout ``docs/saved-fits.md`` describes."""

import dataclasses
import json
import secrets
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np
import xarray as xr

from latentzoo._version import __version__
from latentzoo.data.outputs import PathLike, writing
from latentzoo.inference.engines import ENGINES
from latentzoo.inference.protocols import Arrays
from latentzoo.inference.results.checksums import append_checksum, verify_checksum
from latentzoo.inference.results.modes import Consensus, around_best_chain
from latentzoo.inference.results.netcdf import write_groups
from latentzoo.inference.results.registry import Registry, UnknownClass, saved_name
from latentzoo.inference.runtime.chains import Chain, prefixed, unprefixed
from latentzoo.inference.runtime.limits import refuse_beyond_memory

FORMAT_VERSION = 2
_PARTS = ("trace", "stats", "means", "snapshots", "state")
_JUDGED = ("found", "stability", "is_one_mode", "is_pooled")
_DAMAGE = (OSError, LookupError, TypeError, ValueError, RuntimeError)  # as HDF5 and we report it


class _Unusable(Exception):
    """The file is a sound fit, but this installation cannot use it."""


def options_of(value: Any) -> dict[str, Any]:
    """Return the type and options of a model, an engine or one of their parts."""
    if callable(value):
        return {"type": "UnsavedFunction"}
    options = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {"type": saved_name(type(value)), **options}


def _rebuild(text: str, find: Callable[[str, Collection[str]], Any]) -> Any:
    """Undo `options_of`, given a function from a type's name and its options to its class."""

    def build(options: dict[str, Any]) -> Any:
        return find(options.pop("type"), options)(**options)

    return json.loads(text, object_hook=build)


def _engine_type(name: str) -> type:
    if name not in ENGINES:
        raise _Unusable(f"it needs the engine {name!r}, which this latentzoo does not have")
    return ENGINES[name]


def _dataset(arrays: Arrays) -> xr.Dataset:
    return xr.Dataset(
        {
            name: ([f"{name}_{axis}" for axis in range(np.ndim(array))], array)
            for name, array in arrays.items()
        }
    )


def _arrays(node: Any) -> Arrays:
    return {name: array.values for name, array in node.data_vars.items()}


def _consensus_dataset(consensus: Consensus) -> xr.Dataset:
    judged = {name: np.asarray(getattr(consensus, name)) for name in _JUDGED}
    return _dataset(judged | prefixed("extras", consensus.extras))


def _read_consensus(tree: Any, model: Any, chains: list[Chain], orders: np.ndarray) -> Consensus:
    if tree.attrs["latentzoo_format"] == 1:  # it does not record what its results rest on
        return around_best_chain(model, chains, orders, by_means_alone=True)
    saved = _arrays(tree["consensus"])
    found, stability, is_one_mode, is_pooled = (saved[name] for name in _JUDGED)
    extras = unprefixed("extras", saved)
    return Consensus(orders, found, stability, bool(is_one_mode), bool(is_pooled), extras)


def header_of(path: Path) -> dict[str, Any]:
    """Return a saved fit's attributes without loading it, or nothing for any other file."""
    try:
        with path.open("rb") as raw, h5netcdf.File(raw, "r") as file:
            return dict(file.attrs) if "latentzoo_format" in file.attrs else {}
    except _DAMAGE:
        return {}


def as_groups(fit: Any) -> dict[str, xr.Dataset]:
    """Return what a file of this fit holds."""
    header = {
        "latentzoo_format": FORMAT_VERSION,
        "latentzoo_version": __version__,
        "model": json.dumps(fit.model, default=options_of),
        "engine": json.dumps(fit.engine, default=options_of),
        "fit": saved_name(type(fit)),
        "seed": str(fit.seed),
        "ended": fit.ended,
        "stamp": secrets.token_hex(16),
    }
    groups = {"/": xr.Dataset(attrs=header), "/params": fit.params}
    groups["/data"] = fit.outline.to_dataset()
    if not fit.has_data:
        groups["/summaries"] = _dataset(fit.summaries)
    groups["/consensus"] = _consensus_dataset(fit.consensus)
    for number, chain in enumerate(fit.chains):
        group = f"/chains/{number}"
        groups[group] = xr.Dataset(
            {"kept": ("snapshot", chain.kept), "order": ("label", fit.orders[number])}
        )
        groups[group].attrs["sweeps"] = chain.sweeps
        groups[group].attrs["shared_start"] = int(chain.has_shared_start)
        groups |= {f"{group}/{part}": _dataset(getattr(chain, part)) for part in _PARTS}
    return groups


def write(fit: Any, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a fit, and give it the new file's stamp."""
    with writing(path, overwrite=overwrite) as file:
        write_groups(groups := as_groups(fit), file)
        append_checksum(file)
    fit.stamps |= {groups["/"].attrs["stamp"]}


def read(path: PathLike, kinds: Registry) -> Any:
    """Read a fit. `kinds` holds the only classes that the file can ask for."""
    with Path(path).expanduser().open("rb") as file:
        try:
            is_verified = verify_checksum(file)  # first, because damage can make HDF5 hang or crash
            with xr.open_datatree(file, engine="h5netcdf", phony_dims="access") as tree:
                return _assemble(tree, kinds, is_verified)
        except (_Unusable, UnknownClass) as error:
            raise ValueError(f"cannot load {path}: {error}") from None
        except _DAMAGE as error:
            raise ValueError(f"cannot load {path}: it is damaged, or not a saved fit") from error


def _assemble(tree: Any, kinds: Registry, is_verified: bool) -> Any:
    header = tree.attrs
    if header["latentzoo_format"] > FORMAT_VERSION:
        raise _Unusable(f"it was saved by latentzoo {header['latentzoo_version']}; upgrade")
    if header["latentzoo_format"] > 1 and not is_verified:
        raise _Unusable("its checksum is missing, so it is damaged, or another program changed it")
    try:
        refuse_beyond_memory(tree.nbytes, "it")
    except ValueError as error:
        raise _Unusable(error) from None
    model = _rebuild(header["model"], kinds.find)
    nodes = [tree["chains"][str(number)] for number in range(len(tree["chains"].children))]
    chains = [
        Chain(
            **{part: _arrays(node[part]) for part in _PARTS},
            kept=node["kept"].values,
            sweeps=int(node.attrs["sweeps"]),
            has_shared_start=bool(node.attrs.get("shared_start")),
        )
        for node in nodes
    ]
    data = model.data_type.from_dataset(tree["data"].to_dataset())
    orders = np.array([node["order"].values for node in nodes])
    stored = dict(tree["params"].sizes)
    if model.labels.dim in stored:  # `params` leaves out unused labels
        stored |= {dim: orders.shape[1] for dim in model.labels.dims if dim in stored}
    summaries = _arrays(tree["summaries"]) if "summaries" in tree.children else None
    sizes = {dim: len(labels) for dim, labels in model.coords(data).items()}
    if {dim: size for dim, size in sizes.items() if size or dim in stored} != stored:
        raise ValueError("the model, data and results do not fit together")
    fit = kinds.get(header.get("fit"), model.fit_type)(
        model,
        data,
        _rebuild(header["engine"], lambda name, _: _engine_type(name)),
        int(header["seed"]),
        chains,
        header["ended"],
        consensus=_read_consensus(tree, model, chains, orders),
        summaries=summaries,
    )
    fit.stored_params = tree["params"].to_dataset().load()
    fit.stamps = frozenset({header.get("stamp", "")})
    return fit
