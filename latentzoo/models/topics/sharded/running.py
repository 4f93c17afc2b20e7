"""Fit a topic model to shards. The chains' loops run here, and their sweeps on the cluster."""

import dataclasses
from functools import partial
from typing import Any

import numpy as np

from latentzoo.data import Shards
from latentzoo.inference.engines import Gibbs
from latentzoo.inference.runtime.chains import Chain, Options, run_chains
from latentzoo.inference.runtime.checkpoints import Checkpoint
from latentzoo.inference.runtime.limits import refuse_beyond_memory
from latentzoo.inference.runtime.running import run_saving
from latentzoo.inference.runtime.snapshots import held_bytes
from latentzoo.models.topics.hdp.model import HDP
from latentzoo.models.topics.lda import LDA
from latentzoo.models.topics.sharded.fit import ShardedFit, ShardedHDPFit
from latentzoo.models.topics.sharded.sampler import ShardedDirectSampler, ShardedSampler


def fit_shards(
    model: Any, shards: Shards, engine: Any, y: Any, options: Options, saving: Checkpoint | None
) -> Any:
    """Do what ``model.fit`` does."""
    engine = Gibbs() if engine is None else engine
    if not isinstance(model, LDA | HDP):
        raise ValueError(f"LDA, PLSA and HDP can be fitted to shards, not {type(model).__name__}")
    if not isinstance(engine, Gibbs) or engine.method not in (None, "partial"):
        raise ValueError(f'shards are fitted by Gibbs(method="partial"), not by {engine!r}')
    model, _, init = model.prepare(shards.whole, y, options.init)
    engine = dataclasses.replace(engine, method="partial", max_draws=None)
    return run_shards(model, shards, engine, options._replace(init=init), saving)


def run_shards(
    model: Any, shards: Shards, engine: Gibbs, options: Options, saving: Checkpoint | None
) -> Any:
    """Run new or earlier chains, write the documents' results, and return the fit."""
    shards, is_hdp = shards.on(options.executor), isinstance(model, HDP)
    kind = ShardedDirectSampler if is_hdp else ShardedSampler
    sampler = kind(model, shards, options.init, engine.blocks).with_search(engine.warmup)

    draws = held_bytes(engine.draws, sampler.snapshot_bytes) + 6 * sampler.snapshot_bytes
    refuse_beyond_memory(engine.chains * draws, "keeping the topics", "use fewer chains or words")
    saved: list[int] = []  # the states of this run's checkpoints, oldest first

    def clear_away() -> None:
        """Once a checkpoint has been written, those before it need their states no longer."""
        if saving is not None and saving.error is None:
            sampler.remove(saved[: -engine.chains])
            del saved[: -engine.chains]

    def as_fit(chains: list[Chain], ended: str) -> ShardedFit:
        clear_away()
        saved.extend(int(chain.state["assignments"]) for chain in chains)
        summaries = {"shards": np.frombuffer(shards.to_json().encode(), np.uint8)}
        fit = (ShardedHDPFit if is_hdp else ShardedFit)(
            model, shards.outline, engine, options.seed, chains, ended, summaries=summaries
        )
        fit.shards = shards
        return fit

    def narrowed(chain: Chain) -> Chain:
        """Undo an HDP fit's widening of a chain to the size of the others."""
        own = chain.snapshots["topic_word"][:, : len(chain.state["order"])]
        return dataclasses.replace(chain, snapshots=chain.snapshots | {"topic_word": own})

    options = options._replace(executor=None, earlier=list(map(narrowed, options.earlier)))
    sample = partial(run_chains, "Gibbs", sampler, engine.schedule, engine.chains)
    fit = run_saving(sample, as_fit, options, saving)
    clear_away()
    fit.write_documents()
    return fit
