"""What the workers do. No task changes its inputs, so Dask can repeat one whose result is lost."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd
from scipy import sparse

from latentzoo.data import Corpus, write_csv
from latentzoo.data.outputs import writing
from latentzoo.kernels.topics.grid import Assigned, sweep_diagonals
from latentzoo.kernels.topics.grid_axes import Blocks, Runs
from latentzoo.kernels.topics.token_layout import WordBlocks, word_frequency
from latentzoo.kernels.topics.topic_lists import Counts
from latentzoo.kernels.xla import aligned
from latentzoo.models.dirichlet import Urns, choose
from latentzoo.models.topics.shared import search
from latentzoo.models.topics.shared.documents import about, document_table

FOLDER = "latentzoo-results"


def beside(shard: str, name: int, suffix: str) -> Path:
    """Return where one of a run's files about a shard goes."""
    return Path(shard).parent / FOLDER / f"{Path(shard).name}.{name:012x}{suffix}"


class Band:
    """The shards that one worker sweeps, laid out as one corpus."""

    def __init__(self, size: int, num_runs: int, dealt: WordBlocks, *corpora: Corpus) -> None:
        whole = _as_one(corpora)
        self.size, self.lengths = size, whole.lengths
        self.doc_ends = np.cumsum([len(corpus) for corpus in corpora])
        self.token_ends = np.cumsum([corpus.num_tokens for corpus in corpora])
        self.blocks = Blocks(whole.words, whole.offsets, dealt, size)
        self.runs = Runs(whole.offsets, num_runs, size)

    def __sizeof__(self) -> int:  # by which Dask judges what moving it would cost
        return 6 * int(self.token_ends[-1])

    def topics_by_shard(self, part: "Part") -> list[np.ndarray]:
        """Return the topics of each shard's tokens."""
        own = np.arange(self.size, dtype=np.min_scalar_type(self.size - 1))
        return np.split(self.runs.join(part.topics, own), self.token_ends[:-1])


@dataclass(frozen=True)
class Part:
    """One chain's state in one band."""

    topics: list[np.ndarray]  # for each run of documents
    sums: np.ndarray  # (2, doc, topic): of the proportions' first two moments, in reported topics

    def __sizeof__(self) -> int:
        return sum(run.nbytes for run in self.topics) + self.sums.nbytes


@dataclass(frozen=True)
class Parcel:
    """The whole corpus's counts of some blocks of words, on their way from band to band."""

    tables: list[Counts]
    totals: np.ndarray  # (block, topic)
    gain: float = 0.0  # so far in this sweep, in the log joint given the shares

    def __sizeof__(self) -> int:
        return sum(array.nbytes for table in self.tables for array in table)


class Order(NamedTuple):
    """What the driver tells a worker for one parcel's stay with one band."""

    blocks: list[int]
    priors: tuple[np.ndarray, float]
    log_shares: np.ndarray  # (block, topic)
    keys: list[int]
    is_first: bool  # of the parcel's stays in this sweep


_stored: WeakValueDictionary[Path, Part] = WeakValueDictionary()
"""The parts that this worker has written and still holds, so that it need not read them back."""


def frequency(*corpora: Corpus) -> np.ndarray:
    """Count each word's tokens."""
    return add_up(*(word_frequency(x.words, len(x.vocabulary)) for x in corpora))


def add_up(first: Any, *rest: Any) -> Any:
    """Sum some arrays, dense or sparse."""
    return sum(rest, first)


def sample(share: float, seed: list[int], *corpora: Corpus) -> Corpus:
    """Return this share of the documents of a band's shards, as one corpus."""
    return _as_one([search.sample(x, share, [*seed, n]) for n, x in enumerate(corpora)])


def _as_one(corpora: Sequence[Corpus]) -> Corpus:
    """Join some documents, keeping only their words."""
    lengths = np.concatenate([corpus.lengths for corpus in corpora])
    words, offsets = np.concatenate([x.words for x in corpora]), np.append(0, np.cumsum(lengths))
    return Corpus(words, offsets, corpora[0].vocabulary, list(range(len(lengths))), 0 * lengths)


def run_search(make: Callable[[Corpus], search.Search], key: int, *samples: Corpus) -> np.ndarray:
    """Search the bands' samples, and return the (word, topic) weights that the chain starts by."""
    own = make(_as_one(samples))
    own.advance(position := own.start(key, None), own.sweeps)
    return own.odds(position)


def _fresh(band: Band, topics: Sequence[np.ndarray]) -> Part:
    return Part(band.runs.split(np.concatenate(topics)), np.zeros((2, 0, band.size)))


def start(seed: list[int], size: int, table: Any, band: Band, *corpora: Corpus) -> Part:
    """Assign the tokens to `size` topics at random, or by a (word, topic) table of weights."""
    rng = np.random.default_rng(seed)
    if table is None:
        return _fresh(band, [rng.integers(size, size=band.token_ends[-1], dtype=np.uint16)])
    return _fresh(band, [choose(rng, table, corpus.words) for corpus in corpora])


def renumber(names: np.ndarray, part: Part, old: Band, new: Band) -> Part:
    """Give the tokens of each topic its new name."""
    return _fresh(new, [old.runs.join(part.topics, names.astype(np.uint16))])


def count_pairs(words: np.ndarray, topics: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Return the (word, topic) counts of some tokens."""
    return sparse.csr_array((np.ones(len(words), np.int32), (words, topics)), shape)


def tally(part: Part, band: Band, *corpora: Corpus) -> sparse.csr_array:
    """Return a band's (word, topic) counts."""
    shape, topics = (len(corpora[0].vocabulary), band.size), band.topics_by_shard(part)
    return add_up(*(count_pairs(x.words, z, shape) for x, z in zip(corpora, topics, strict=True)))


def pack(blocks: list[int], dealt: WordBlocks, counts: sparse.csr_array) -> Parcel:
    """Take some blocks out of the whole corpus's counts."""
    own = [counts[dealt.words[dealt.spans[block]]] for block in blocks]
    tables = [Counts(matrix.data, matrix.indices, matrix.indptr) for matrix in own]
    return Parcel(tables, np.array([matrix.sum(axis=0) for matrix in own], float))


def move(order: Order, parcel: Parcel, before: Part | tuple[Part, Parcel], band: Band) -> Any:
    """Resample a band's tokens of a parcel's words. Returns the new part and the new parcel.

    `before` may be the result of the band's last move, which saves a task to take its part out.
    """
    part = before if isinstance(before, Part) else before[0]
    topics, count, each = list(map(aligned, part.topics)), len(order.blocks), band.runs.each
    lists = each(
        lambda n: band.blocks.adopt(parcel.tables[n], order.blocks[n], band.runs, topics), count
    )
    layouts = [band.blocks.layouts[block] for block in order.blocks]
    moved, gain = sweep_diagonals(
        Assigned(lists, topics), layouts, band.runs, order.priors, order.log_shares, order.keys
    )
    tables = each(lambda n: band.blocks.count(moved.lists[n], order.blocks[n]), count)
    gain += 0 if order.is_first else parcel.gain
    after = Parcel(tables, moved.block_totals[:, : band.size], gain)
    return Part(list(map(np.asarray, moved.topics)), part.sums), after


def urns(part: Part, band: Band) -> Urns:
    """Summarise a band's document-topic counts, for updating their prior."""
    by_doc = band.runs.count(part.topics)
    return Urns.tally(by_doc.counts, by_doc.topics, band.lengths)


def _moments(by_doc: Counts, alpha: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return the first two moments of each document's Dirichlet."""
    counts = sparse.csr_array(by_doc, (len(by_doc.offsets) - 1, len(alpha)))[:, order]
    own = counts.toarray() + alpha[order]
    total = own.sum(axis=1, keepdims=True)
    return np.stack([own / total, own / total * (own + 1) / (total + 1)])


def add_to_means(alpha: np.ndarray, order: np.ndarray, part: Part, band: Band) -> Part:
    """Add the moments of each document's Dirichlet to the running sums."""
    moments = _moments(band.runs.count(part.topics), alpha, order)
    return dataclasses.replace(part, sums=moments + part.sums if part.sums.size else moments)


def store(paths: list[Path], part: Part, band: Band) -> None:
    """Write a part to a file for each of its shards."""
    sums = np.split(part.sums, band.doc_ends[:-1], axis=1)
    for path, topics, own in zip(paths, band.topics_by_shard(part), sums, strict=True):
        path.parent.mkdir(exist_ok=True)
        with writing(path, overwrite=True) as file:
            np.savez(file, topics=topics, sums=own)
    _stored[paths[0]] = part


def try_writing(paths: list[Path]) -> None:
    """Make and delete these files, or raise the error that `store` would."""
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.touch()
        path.unlink()


def _read(path: Path, size: int, num_tokens: int) -> tuple[np.ndarray, np.ndarray]:
    with np.load(path, allow_pickle=False) as arrays:
        topics, sums = arrays["topics"], arrays["sums"]
    if topics.shape != (num_tokens,) or topics.dtype.kind != "u" or topics.max(initial=0) >= size:
        raise ValueError(f"{path} is not this fit's state for this shard")
    return topics, sums


def restore(paths: list[Path], band: Band) -> Part:
    """Read what `store` wrote."""
    if (part := _stored.pop(paths[0], None)) is not None:
        return part
    files = zip(paths, np.diff(band.token_ends, prepend=0), strict=True)
    topics, sums = zip(*(_read(path, band.size, tokens) for path, tokens in files), strict=True)
    return dataclasses.replace(_fresh(band, topics), sums=np.concatenate(sums, axis=1))


def remove(paths: list[Path]) -> None:
    """Delete files that `store` wrote."""
    for path in paths:
        path.unlink(missing_ok=True)


def with_moments(
    function: Callable[[Corpus, np.ndarray], Any], chains: list[dict[str, Any]], corpus: Corpus
) -> Any:
    """Apply a function to a shard and the (2, doc, topic) posterior moments of its proportions.

    Each chain has the `path` of its state, the `count` of terms in its sums, the `order` of the
    topics to show, its `weights` in their means, and for when it has no terms yet its own `alpha`.
    """
    total: Any = 0
    for chain in chains:
        topics, sums = _read(chain["path"], size := len(chain["alpha"]), corpus.num_tokens)
        if not chain["count"]:
            runs = Runs(corpus.offsets, 1, size)
            sums = _moments(runs.count(runs.split(topics)), chain["alpha"], np.arange(size))
        unused = max(0, chain["order"].max() + 1 - size)
        sums = np.pad(sums, [(0, 0), (0, 0), (0, unused)])[..., chain["order"]]
        total = total + chain["weights"] * sums / max(1, chain["count"])
    shown = total[0].sum(axis=1, keepdims=True) + 1e-30  # HDP hides some, and chains may differ
    return function(corpus, total / np.stack([shown, shown**2]))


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
