"""What the workers do. No task changes its inputs, so Dask can repeat one whose result is lost."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd
from scipy import sparse

from latentzoo.data import Corpus, write_csv
from latentzoo.data.outputs import writing
from latentzoo.inference.kernels.gammas import draw_topics
from latentzoo.inference.kernels.given_topics import Topics
from latentzoo.inference.kernels.partial import Assigned, Blocks, Words
from latentzoo.inference.kernels.topic_lists import Counts
from latentzoo.models.dirichlet import Urns, choose
from latentzoo.models.topics.documents import about, document_table

FOLDER = "latentzoo-results"


def beside(shard: str, name: int, suffix: str) -> Path:
    """Return where one of a run's files about a shard goes."""
    return Path(shard).parent / FOLDER / f"{Path(shard).name}.{name:012x}{suffix}"


@dataclass(frozen=True)
class Part:
    """One chain's state in one shard."""

    assigned: Assigned
    sums: np.ndarray  # (2, doc, topic): of the proportions' first two moments, in reported topics
    gain: float = 0.0  # by the last sweep, in the log prior probability of the assignments

    def __sizeof__(self) -> int:
        return self.assigned.topics.nbytes + self.sums.nbytes


@dataclass(frozen=True)
class Tally:
    """The counts of some shards."""

    words: Words
    gain: float

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in self.words.counts)


_stored: WeakValueDictionary[Path, Part] = WeakValueDictionary()
"""The parts that this worker has written and still holds, so that it need not read them back."""


def _matrix(counts: Counts, size: int) -> sparse.csr_array:
    return sparse.csr_array(counts, (len(counts.offsets) - 1, size))


def lay_out(size: int, corpus: Corpus) -> Blocks:
    """Prepare a shard for sweeps over this many topics."""
    return Blocks(corpus.words, corpus.offsets, len(corpus.vocabulary), size, np.zeros((2, 0), int))


def _fresh(blocks: Blocks, topics: np.ndarray) -> Part:
    assigned = blocks.stock(topics)
    return Part(assigned, np.zeros((2, 0, len(assigned.totals))))


def start(seed: list[int], size: int, table: Any, corpus: Corpus, blocks: Blocks) -> Part:
    """Assign the tokens to `size` topics at random, or by a (word, topic) table of weights."""
    rng = np.random.default_rng(seed)
    if table is None:
        return _fresh(blocks, rng.integers(size, size=corpus.num_tokens, dtype=np.uint16))
    return _fresh(blocks, choose(rng, table, corpus.words))


def renumber(names: np.ndarray, part: Part, old: Blocks, new: Blocks) -> Part:
    """Give the tokens of each topic its new name."""
    return _fresh(new, old.topics(part.assigned, names.astype(np.uint16)))


def draw(eta: float, key: int, tally: Tally) -> Topics:
    """Draw the topics, given all the shards' counts."""
    return draw_topics(tally.words.counts, tally.words.totals, eta, key)


def move(alpha: np.ndarray, key: int, part: Part, blocks: Blocks, drawn: Topics) -> Part:
    """Resample a shard's tokens."""
    assigned, gain = blocks.move(part.assigned, drawn, alpha, key)
    return Part(assigned, part.sums, gain)


def tally(part: Part) -> Tally:
    """Return all that leaves a shard after a sweep."""
    return Tally(part.assigned.words, part.gain)


def add_up(fixed: np.ndarray, *tallies: Tally) -> Tally:
    """Sum some counts, and those of `fixed` ones, whose rows are words, topics and counts."""
    size = len(tallies[0].words.totals)
    matrices = [_matrix(one.words.counts, size).sorted_indices() for one in tallies]
    total = sum(matrices, sparse.csr_array((fixed[2], tuple(fixed[:2])), matrices[0].shape))
    words = Words.of(Counts(total.data, total.indices, total.indptr), size)
    return Tally(words, sum(one.gain for one in tallies))


def report(eta: float, before: Tally, after: Tally) -> tuple[np.ndarray, float]:
    """Return the topics' totals after a sweep, and the change in the log joint."""
    change = after.words.log_probability(eta) - before.words.log_probability(eta)
    return after.words.totals, after.gain + change


def urns(part: Part, blocks: Blocks, corpus: Corpus) -> Urns:
    """Summarise a shard's document-topic counts, for updating their prior."""
    by_doc = blocks.counts(part.assigned)[0]
    return Urns.tally(by_doc.counts, by_doc.topics, corpus.lengths)


def add_to_means(alpha: np.ndarray, order: np.ndarray, part: Part, blocks: Blocks) -> Part:
    """Add the moments of each document's Dirichlet to the running sums."""
    counts = _matrix(blocks.counts(part.assigned)[0], len(alpha))[:, order]
    own = counts.toarray() + alpha[order]
    total = own.sum(axis=1, keepdims=True)
    moments = np.stack([own / total, own / total * (own + 1) / (total + 1)])
    return dataclasses.replace(part, sums=moments + part.sums if part.sums.size else moments)


def store(path: Path, part: Part, blocks: Blocks) -> None:
    """Write a part to a file."""
    size = len(part.assigned.totals)
    topics = blocks.topics(part.assigned, np.arange(size, dtype=part.assigned.topics.dtype))
    path.parent.mkdir(exist_ok=True)
    with writing(path, overwrite=True) as file:
        np.savez(file, topics=topics, sums=part.sums)
    _stored[path] = part


def restore(path: Path, size: int, blocks: Blocks, corpus: Corpus) -> Part:
    """Read what `store` wrote."""
    if (part := _stored.pop(path, None)) is not None:
        return part
    with np.load(path, allow_pickle=False) as arrays:
        topics, sums = arrays["topics"], arrays["sums"]
    if (
        topics.shape != (corpus.num_tokens,)
        or topics.dtype.kind != "u"
        or topics.max(initial=0) >= size
    ):
        raise ValueError(f"{path} is not this fit's state for this shard")
    return Part(blocks.stock(topics), sums)


def remove(paths: list[Path]) -> None:
    """Delete files that `store` wrote."""
    for path in paths:
        path.unlink(missing_ok=True)


def with_moments(
    function: Callable[[Corpus, np.ndarray], Any], chains: list[dict[str, Any]], corpus: Corpus
) -> Any:
    """Apply a function to a shard and the (2, doc, topic) posterior moments of its proportions.

    Each chain has the `path` of its state, the `count` of terms in its sums, the `order` of the
    topics to show, and for when it has no terms yet the `alpha` of its own.
    """
    total: Any = 0
    for chain in chains:
        blocks = lay_out(size := len(chain["alpha"]), corpus)
        part = restore(chain["path"], size, blocks, corpus)
        if not chain["count"]:
            part = add_to_means(chain["alpha"], np.arange(size), part, blocks)
        unused = max(0, chain["order"].max() + 1 - size)
        sums = np.pad(part.sums, [(0, 0), (0, 0), (0, unused)])[..., chain["order"]]
        total = total + sums / max(1, chain["count"])
    shown = total[0].sum(axis=1, keepdims=True) / len(chains) + 1e-30  # HDP hides some topics
    return function(corpus, total / len(chains) / np.stack([shown, shown**2]))


def write_documents(path: Path, corpus: Corpus, moments: np.ndarray) -> None:
    """Write a shard's table of documents."""
    write_csv(document_table(corpus, moments[0]), path, overwrite=True, float_format="%.6g")


def best_documents(
    score: Callable[[np.ndarray], dict[str, np.ndarray]], count: int, corpus: Corpus, moments: Any
) -> pd.DataFrame:
    """Return the shard's documents that are highest in the first of the columns of `score`."""
    columns, filled = score(moments), np.flatnonzero(corpus.lengths)
    docs = filled[np.argsort(-next(iter(columns.values()))[filled], kind="stable")[:count]]
    return about(corpus, docs, **{name: values[docs] for name, values in columns.items()})
