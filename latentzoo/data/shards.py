"""A corpus in several files, which a Dask cluster's workers read and hold."""

import dataclasses
import glob
import json
import os
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from latentzoo.data import coding
from latentzoo.data.cluster import is_client, task
from latentzoo.data.corpus import Corpus
from latentzoo.data.matching import Matcher
from latentzoo.data.outputs import PathLike
from latentzoo.data.readers import read_corpus
from latentzoo.data.readers.counts import PRUNING
from latentzoo.data.vocabulary import Usage, frequent_words


@dataclass(frozen=True, eq=False, repr=False)
class _Whole(Corpus):
    """All the shards as the driver's sampler sees them: one document, of words it cannot read."""

    total: int = 0

    @property
    def num_tokens(self) -> int:
        return self.total

    @property
    def lengths(self) -> np.ndarray:
        return np.array([self.total])


@dataclass(frozen=True, eq=False, repr=False)
class Shards:
    """The result of `read_shards`, to which `LDA`, `PLSA` and `HDP` can be fitted.

    Attributes
    ----------
    paths : list of str
    num_docs, num_tokens : int
    outline : Corpus
        The vocabulary and text preparation, with no documents.
    client : distributed.Client or None
    """

    paths: list[str]
    options: dict[str, Any]
    fingerprints: list[int]
    num_docs: int
    num_tokens: int
    outline: Corpus
    client: Any = None
    _read: list[Any] = field(default_factory=list)  # futures of the files as they were read

    def __len__(self) -> int:
        return self.num_docs

    def __repr__(self) -> str:
        return (
            f"Shards({len(self.paths):,} files, {self.num_docs:,} documents, "
            f"{self.num_tokens:,} tokens, {len(self.outline.vocabulary):,} words)"
        )

    @property
    def whole(self) -> Corpus:
        """The outline, with the number of tokens in all the shards."""
        own = {one.name: getattr(self.outline, one.name) for one in dataclasses.fields(Corpus)}
        return _Whole(**own, total=self.num_tokens)

    def on(self, executor: Any) -> "Shards":
        """Return the shards on this cluster, or for None on the one that read them."""
        client = self.client if executor is None else executor
        _need_client(client)
        return self if client is self.client else dataclasses.replace(self, client=client, _read=[])

    def homes(self) -> list[Any]:
        """Return the worker that each shard should be on."""
        return _homes(self.client, len(self.paths))

    @cached_property
    def corpora(self) -> list[Any]:
        """A future of each shard, in the common vocabulary. A lost one is read again."""
        options, homes = self.options, self.homes()
        if preparation := self.outline.preparation:
            options = options | {"rules": preparation.rules}
            options |= {"tokenizer": preparation.tokenizer} if preparation.tokenizer else {}
        read = self._read[:] or _start_reading(self.client, self.paths, options)
        self._read.clear()
        outline = task(self.client, partial(Corpus.without_documents, self.outline))
        return [
            task(self.client, partial(_encode, path, fingerprint), own, outline, worker=home)
            for path, fingerprint, own, home in zip(
                self.paths, self.fingerprints, read, homes, strict=True
            )
        ]

    def to_json(self) -> str:
        """Return what it takes, beside the outline, to find and read the shards again."""
        names = "paths", "options", "fingerprints", "num_docs", "num_tokens"
        return json.dumps({name: getattr(self, name) for name in names})


class _Summary(NamedTuple):
    outline: Corpus
    usage: Usage
    fingerprint: int


def _need_client(client: Any) -> None:
    if not is_client(client) or client.status != "running":
        raise ValueError("shards need a running Dask client, as executor= or by --scheduler")


def _homes(client: Any, count: int) -> list[Any]:
    workers = sorted(client.nthreads()) or [None]
    return [workers[number % len(workers)] for number in range(count)]


def _files(pattern: str) -> list[str]:
    found = [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern))  # noqa: PTH207
    if not (files := [path for path in found if Path(path).is_file()]):
        raise ValueError(f"the workers find no file at {pattern}; name files, as in 'parts/*.csv'")
    return files


def _read(path: str, options: dict[str, Any]) -> Corpus:
    return dataclasses.replace(read_corpus(path, **options), texts=None)


def _start_reading(client: Any, paths: list[str], options: dict[str, Any]) -> list[Any]:
    places = zip(paths, _homes(client, len(paths)), strict=True)
    return [task(client, partial(_read, path, options), worker=home) for path, home in places]


def _fingerprint(corpus: Corpus) -> int:
    value = zlib.crc32(json.dumps([corpus.vocabulary, corpus.ids]).encode())
    return zlib.crc32(
        corpus.offsets.astype(np.int64), zlib.crc32(corpus.words.astype(np.int32), value)
    )


def _summarise(corpus: Corpus) -> _Summary:
    corpus.need_counts()
    return _Summary(corpus.without_documents(), Usage.of(corpus.to_matrix()), _fingerprint(corpus))


def _encode(path: str, fingerprint: int, corpus: Corpus, outline: Corpus) -> Corpus:
    if _fingerprint(corpus) != fingerprint:
        raise ValueError(f"{path} has changed since it was first read")
    codes = Matcher(outline.vocabulary, outline.preparation).find(corpus.vocabulary)
    words, offsets, vocabulary = coding.recode(corpus.coded, codes, outline.vocabulary)
    return dataclasses.replace(corpus, words=words, offsets=offsets, vocabulary=vocabulary)


def _merge(found: list[_Summary]) -> tuple[list[Any], Usage]:
    """Return all the shards' words, sorted unless the shards list them alike, and their use."""
    outlines, usages, _ = zip(*found, strict=True)
    first, num_docs = outlines[0], sum(usage.num_docs for usage in usages)
    if all(one.vocabulary == first.vocabulary for one in outlines):
        tokens, docs = np.sum([usage[:2] for usage in usages], axis=0)
        return first.vocabulary, Usage(tokens, docs, num_docs)
    forms = pd.concat(
        pd.DataFrame({"word": one.vocabulary, "tokens": usage.tokens, "docs": usage.docs})
        for one, usage in zip(outlines, usages, strict=True)
        if one.vocabulary
    )
    forms = forms.groupby("word", as_index=False).sum()
    words = forms["word"].tolist()
    forms["stem"] = first.preparation.stems(words) if first.preparation else words
    commonest = forms.sort_values("tokens", ascending=False, kind="stable").groupby("stem")
    merged = commonest.agg({"word": "first", "tokens": "sum", "docs": "sum"}).sort_values("word")
    return merged["word"].tolist(), Usage(merged["tokens"].values, merged["docs"].values, num_docs)


def _plain(value: Any) -> Any:
    return os.path.abspath(value) if isinstance(value, os.PathLike) else list(value)  # noqa: PTH100


def read_shards(paths: PathLike | Iterable[PathLike], executor: Any, **options: Any) -> Shards:
    """Have a Dask cluster read a corpus that is too large for one machine. Only its words return.

    Parameters
    ----------
    paths : path, pattern such as ``"parts/*.jsonl.gz"``, or a list of those
        Each file is a shard. Every worker must be able to read it, and to write beside it.
    executor : distributed.Client
    **options
        Those of `read_corpus`. ``min_df``, ``max_df`` and ``max_words`` apply to the whole corpus.
    """
    _need_client(client := executor)
    if own := options.keys() & {"ids", "metadata"}:
        raise ValueError(f"each shard's {min(own)} must come from its own file")
    pruning = {name: options.pop(name) for name in PRUNING if name in options}
    patterns = [paths] if isinstance(paths, str | os.PathLike) else paths
    searches = [task(client, partial(_files, _plain(Path(x).expanduser()))) for x in patterns]
    files = [path for found in client.gather(searches) for path in found]
    if not files:
        raise ValueError("there are no shards to read")
    coding.check_distinct("shard", files)
    if isinstance(options.get("vocabulary"), str):
        options["vocabulary"] = Path(options["vocabulary"]).expanduser()
    functions = {name: options.pop(name) for name in ["tokenizer"] if name in options}
    options = json.loads(json.dumps(options, default=_plain))

    read = _start_reading(client, files, options | functions)
    found = client.gather([task(client, partial(_summarise), future) for future in read])
    outlines = [one.outline for one in found]
    kinds = {(one.preparation is None, type(x)) for one in outlines for x in one.vocabulary[:1]}
    if len(kinds) > 1:
        raise ValueError("the shards must be of one kind: all text, or all counts of like words")
    words, usage = _merge(found)
    keep = frequent_words(usage, **pruning) if pruning else np.arange(len(words))
    coding.check_size(0, len(keep))
    preparation = outlines[0].preparation
    outline = dataclasses.replace(
        outlines[0],
        vocabulary=[words[position] for position in keep],
        preparation=preparation and dataclasses.replace(preparation, **functions),
        num_columns=max(one.num_columns for one in outlines),
        absent=np.flatnonzero(usage.tokens[keep] == 0),
    )
    sizes = usage.num_docs, int(usage.tokens[keep].sum())
    return Shards(files, options, [one.fingerprint for one in found], *sizes, outline, client, read)
