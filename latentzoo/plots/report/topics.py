"""What the page's script needs to explore a fit's topics."""

from typing import Any

import numpy as np
import xarray as xr

from latentzoo.inference.results.intervals import tails
from latentzoo.inference.results.modes import STABLE
from latentzoo.models.topics.shared.documents import TopicTables
from latentzoo.models.topics.shared.fit import TopicFit
from latentzoo.plots.colours import PALETTE
from latentzoo.plots.report import layout
from latentzoo.plots.report.excerpts import Source, quote
from latentzoo.plots.report.tables import PROB, has_intervals, interval

NUM_WORDS, NUM_DOCS, MOST_TOPICS, MOST_SEARCHED = 20, 3, 500, 10_000
_MOST_SHARES = 2**18  # of the documents shown; beyond it, too few draws could be afforded
STOPS = 20  # the slider's steps from 0 to 1


def relevant_words(probabilities: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """Return the words that are among a topic's most relevant at some stop of the slider.

    Relevance (Sievert and Shirley, 2014) is ``log(p) - (1 - weight) * log(overall)``. Words that
    never occur are left out.
    """
    present = np.flatnonzero(overall)
    own, common = probabilities[present], overall[present]
    if len(present) > NUM_WORDS:
        # A word that is behind as many others at both ends of the slider is behind them all along.
        lift = own / common
        rivals = np.argpartition(own * lift, -NUM_WORDS)[-NUM_WORDS:]
        able = np.flatnonzero((own >= own[rivals].min()) | (lift >= lift[rivals].min()))
        present, own, common = present[able], own[able], common[able]
    own, common = np.log(own.clip(1e-300)), np.log(common)
    scores = own - np.linspace(0, 1, STOPS + 1)[:, None] * common
    best = np.argpartition(-scores, min(NUM_WORDS, len(present)) - 1, axis=1)[:, :NUM_WORDS]
    return present[np.unique(best)]


def _rounded(values: Any) -> list[Any]:
    return [float(f"{x:.4g}") if x == x else None for x in np.asarray(values, float).tolist()]


def _ends(
    fit: TopicTables, name: str, dim: str, numbers: np.ndarray, chosen: list[np.ndarray]
) -> list[Any]:
    """Return, for each topic, the intervals of its chosen words or documents."""
    if not isinstance(fit, TopicFit):
        return [[]] * len(chosen)
    if fit.is_shared:  # it has kept the intervals of its top words only
        kept = fit.top_words(NUM_WORDS, prob=PROB).set_index(["topic", "word"])
        names = np.array(fit.outline.vocabulary, object)
        tables = (kept.loc[k].reindex(names[own]) for k, own in zip(numbers, chosen, strict=True))
        found = [[_rounded(table[end]) for end in ("lower", "upper")] for table in tables]
        return found if kept["lower"].notna().all() else [[]] * len(chosen)
    if not has_intervals(fit, name):
        return [[]] * len(chosen)
    width, size = max(map(len, chosen)), len(fit.model.labels.groups)
    table = np.tile(max(chosen, key=len), (size, 1))
    for number, items in zip(numbers, chosen, strict=True):  # each row's items must be distinct
        table[number] = np.append(items, np.setdiff1d(table[number], items))[:width]
    if dim == "word":
        ends = fit.word_quantiles(table, tails(PROB), 2 * table.size)[:, numbers]
    else:  # a document's shares are drawn together
        docs, rows = np.unique(table[numbers], return_inverse=True)
        if len(docs) * size > _MOST_SHARES:
            return [[]] * len(chosen)
        select = xr.DataArray(docs, dims=dim)
        ends = interval(fit, name, {dim: select}, len(docs) * size)[:, rows, numbers[:, None]]
    return [[_rounded(end[row, : len(items)]) for end in ends] for row, items in enumerate(chosen)]


def _documents(fit: TopicTables, numbers: np.ndarray, source: Source | None) -> list[Any]:
    shares, topic_word = fit.params["doc_topic"].values, fit.params["topic_word"].values
    lengths = fit.data.lengths
    filled = np.flatnonzero(lengths)
    best = [filled[np.argsort(-shares[filled, k], kind="stable")[:NUM_DOCS]] for k in numbers]

    def about(doc: int, topic: int, *ends: float) -> dict[str, Any]:
        def topics_of(words: np.ndarray) -> np.ndarray:
            return (shares[doc, :, None] * topic_word[:, words]).argmax(axis=0)

        return {
            "id": str(fit.data.ids[doc]),
            "share": [*_rounded(shares[doc, [topic]]), *ends],
            "length": int(lengths[doc]),
            "text": quote(source, doc, topic, topics_of) if source else [],
        }

    return [
        [about(doc, topic, *own) for doc, *own in zip(docs, *ends, strict=True)]
        for topic, docs, ends in zip(
            numbers, best, _ends(fit, "doc_topic", "doc", numbers, best), strict=True
        )
    ]


def _homes(masses: np.ndarray) -> list[list[int]]:
    """Return for each word up to three topics, each followed by its percentage of the word."""
    percentages = np.round(100 * masses / masses.sum(axis=0).clip(1e-300)).astype(np.int8).T
    order = np.argsort(-percentages, axis=1, kind="stable")[:, :3]
    taken = np.take_along_axis(percentages, order, axis=1)
    return [
        [n for pair in zip(*row, strict=True) if pair[1] >= min(5, max(row[1][0], 1)) for n in pair]
        for row in zip(order.tolist(), taken.tolist(), strict=True)
    ]


def _frequencies(fit: TopicTables, with_documents: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return each word's share of the corpus, and the words that can be searched for."""
    corpus = fit.outline
    if fit.has_data:
        overall = np.bincount(corpus.words, minlength=len(corpus.vocabulary)) / corpus.num_tokens
        # A page without documents should not gain, for its search, words that mark out just one.
        spread = np.bincount(corpus.to_matrix().indices, minlength=len(overall))
        searched = np.flatnonzero(spread > (not with_documents))
    else:
        overall = fit.params["topic_weights"].values @ abs(fit.params["topic_word"].values)
        overall[corpus.absent] = 0
        searched = np.flatnonzero(overall)
    return overall, searched[np.argsort(-overall[searched], kind="stable")[:MOST_SEARCHED]]


def explorer(fit: TopicTables, source: Source | None, *, with_documents: bool) -> dict[str, Any]:
    """Return the map, the list and the script's data. `source` holds the texts to quote."""
    corpus, signed = fit.outline, not isinstance(fit, TopicFit)
    weights = fit.params["topic_weights"].values
    topic_word = fit._word_table[: len(weights)]
    by_size = np.argsort(-weights, kind="stable")
    numbers, mapped = np.sort(by_size[:MOST_TOPICS]), by_size[: layout.MOST_CIRCLES]

    overall, searched = _frequencies(fit, with_documents)
    chosen = [
        np.argsort(-abs(row), kind="stable")[:NUM_WORDS] if signed else relevant_words(row, overall)
        for row in topic_word[numbers]
    ]
    words = np.unique(np.concatenate([searched, *chosen]))

    ends = _ends(fit, "topic_word", "word", numbers, chosen)
    documents = _documents(fit, numbers, source) if with_documents else [[]] * len(numbers)
    table = fit.topics(6).iloc[numbers][["weight", "stability", "words"]]
    topics = {
        int(k): {
            "weight": _rounded([weight])[0],
            "stability": None if np.isnan(stability) else round(stability, 2),
            "recurs": None if np.isnan(stability) else bool(stability >= STABLE),
            "words": words.searchsorted(own).tolist(),
            "values": _rounded(topic_word[k, own]),
            "ends": own_ends,
            "documents": docs,
        }
        for (k, weight, stability, _), own, own_ends, docs in zip(
            table.itertuples(), chosen, ends, documents, strict=True
        )
    }
    circles = []
    if not signed and len(mapped) > 1:
        placed = layout.circles(layout.principal_coordinates(topic_word[mapped]), weights[mapped])
        circles = list(zip(mapped.tolist(), placed.tolist(), strict=True))
    return {
        "noun": "component" if signed else "topic",
        "rows": list(table.itertuples()),
        "num_topics": len(weights),
        "circles": circles,
        "side": layout.SIDE,
        "stops": STOPS,
        "with_documents": with_documents,
        "quoted": source is not None,
        "has_intervals": bool(ends[0]),
        "data": {
            "signed": signed,
            "palette": PALETTE,
            "numWords": NUM_WORDS,
            "numTopics": len(weights),
            "vocabularySize": int(np.count_nonzero(overall)),
            "words": [str(corpus.vocabulary[w]) for w in words],
            "overall": _rounded(overall[words]),
            "homes": _homes(weights[:, None] * topic_word[:, words] ** (1 + signed)),
            "topics": topics,
        },
    }
