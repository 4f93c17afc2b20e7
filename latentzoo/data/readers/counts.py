"""Make a corpus from a file of counts and its list of words."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from latentzoo.data import forms
from latentzoo.data.coding import MAX_WORDS, check_distinct
from latentzoo.data.corpus import Corpus
from latentzoo.data.readers import files, pairs, triples
from latentzoo.data.readers.documents import as_column

FORMATS = ("ldac", "uci", "mm", "svmlight")
PRUNING = ("min_df", "max_df", "max_words")

_GENSIM_ENTRY = re.compile(r"([0-9]{1,9})\t(.+)\t\d+")


def read_counts(
    path: Path,
    format: str,
    vocabulary: files.PathLike | Sequence[str] | None,
    encoding: str,
    *,
    weights: bool = False,
    zero_based: bool | None = None,
    ids: Any = None,
    metadata: Any = None,
    **pruning: Any,
) -> Corpus:
    """Read one of `FORMATS`. With no list of words, the words are their numbers in the file."""
    if misplaced := pruning.keys() - set(PRUNING):
        raise ValueError(
            f"{', '.join(sorted(misplaced))} cannot apply to {path}, which holds counts"
        )
    vocabulary = _word_list_beside(path) if vocabulary is None else vocabulary
    words: Any = vocabulary
    if isinstance(vocabulary, str | os.PathLike):
        words = _read_words(files.existing(vocabulary), encoding)
    elif vocabulary is not None:
        words = forms.column_words(vocabulary)
    known = MAX_WORDS if words is None else len(words)

    if format in ("uci", "mm"):
        read = triples.read_uci if format == "uci" else triples.read_matrix_market
        counts, lowest = read(path, encoding), int(format == "uci")
        if format == "mm" and words is not None and counts.shape[0] == known != counts.shape[1]:
            counts = counts.T  # words by documents, as R's tm and MATLAB users often have it
    else:
        if format == "ldac":
            found, lowest = pairs.read_ldac(path, encoding, known - 1, weights), 0
        else:
            found, labels, words, lowest = _read_svmlight(
                path, encoding, words, zero_based, weights
            )
            known = known if words is None else len(words)
            if metadata is None:
                metadata = {name: _labels(column) for name, column in labels.items()}
        columns = found.words - lowest if lowest else found.words
        width = int(columns.max(initial=0)) + 1 if words is None else known
        offsets = np.concatenate([[0], found.lengths.cumsum()]).astype(np.int32)
        counts = sparse.csr_array((found.counts, columns, offsets), (len(offsets) - 1, width))

    words = range(lowest, lowest + counts.shape[1]) if words is None else words
    try:
        corpus = Corpus.from_matrix(counts, words, ids=ids, metadata=metadata, weights=weights)
    except ValueError as error:
        listed = f", with the words of {vocabulary}" * isinstance(vocabulary, str | os.PathLike)
        raise ValueError(f"{path}{listed}: {error}") from None
    return corpus.prune(**pruning) if pruning else corpus


def _read_svmlight(
    path: Path, encoding: str, words: list[Any] | None, zero_based: bool | None, weights: bool
) -> tuple[pairs.Pairs, dict[str, list[str]], list[Any] | None, int]:
    """Return the pairs, the labels, the words if they are known, and the first word's number."""
    if not pairs.names_words(path, encoding):
        highest = MAX_WORDS if words is None else len(words)
        found, labels = pairs.read_svmlight(path, encoding, highest, weights)
        return found, labels, words, _lowest_id(path, found.words, words, zero_based)
    if zero_based is not None:
        raise ValueError(f"zero_based cannot apply to {path}, which has words, not their numbers")
    found, labels, spelt = pairs.read_svmlight_words(path, encoding, weights)
    words = sorted(spelt) if words is None else words
    check_distinct("word", words)
    columns = pd.Index(words).get_indexer(spelt)
    if (columns < 0).any():
        raise ValueError(f"{path}: the word {spelt[columns.argmin()]!r} is not in the vocabulary")
    return found._replace(words=columns.astype(np.int32)[found.words]), labels, words, 0


def _labels(column: list[str]) -> Any:
    """Return SVMlight's labels as numbers, unless commas join several for one document."""
    is_many = any("," in label for label in column)
    return column if is_many else list(as_column([label.removeprefix("+") for label in column]))


def _lowest_id(path: Path, ids: np.ndarray, words: Any, zero_based: bool | None) -> int:
    """Tell whether SVMlight's words count from 1, as its makers have it, or 0, as scikit-learn."""
    has_zero = bool((ids == 0).any())
    has_last = words is not None and bool((ids == len(words)).any())
    if zero_based is None and words is not None and not has_zero and not has_last:
        raise ValueError(
            f"{path} has neither word 0 nor word {len(words)}, so its words could count from 0 or "
            "from 1; set zero_based"
        )
    zero_based = has_zero if zero_based is None else zero_based
    if has_last if zero_based else has_zero:
        odd = len(words) if zero_based else 0
        raise ValueError(f"{path} has word {odd}, though its words count from {1 - zero_based}")
    return 1 - zero_based


def _word_list_beside(path: Path) -> Path | None:
    plain = files.uncompressed(path)
    names = [f"{plain.name}.vocab", f"{plain.stem}.vocab", f"{plain.stem}.dict.txt", "vocab.txt"]
    if plain.name.startswith("docword."):
        names.insert(0, plain.name.replace("docword", "vocab", 1))
    return next((file for name in names if (file := path.with_name(name)).is_file()), None)


def _read_words(path: Path, encoding: str) -> list[str]:
    """Read a word a line, or the text form of a gensim Dictionary."""
    words = list(map(str.strip, files.lines(path, encoding)))
    while words and not words[-1]:
        words.pop()
    if not words:
        raise ValueError(f"{path} holds no words")
    if not _GENSIM_ENTRY.fullmatch(words[-1]):
        return words
    skipped = words[0].isdigit()  # the number of documents
    by_id = {}
    for number, line in enumerate(words[skipped:], 1 + skipped):
        if not (entry := _GENSIM_ENTRY.fullmatch(line)):
            raise ValueError(f"{path}, line {number}: expected an id, a word and a count")
        by_id[int(entry[1])] = entry[2]
    if sorted(by_id) != list(range(len(words) - skipped)):
        raise ValueError(f"{path}: its ids must run from 0, with none missing or repeated")
    return [by_id[number] for number in range(len(by_id))]
