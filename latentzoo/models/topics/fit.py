"""The verbs of a fitted topic model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from latentzoo.data import Corpus
from latentzoo.data.checks import check_probability, whole_number
from latentzoo.inference.fit import Fit
from latentzoo.inference.protocols import Arrays
from latentzoo.models.topics import admixture, heldout

_INTERVAL_DRAWS = 1000
_EXCERPT_LENGTH = 80


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the largest values in falling order, with ties by position."""
    count = min(whole_number("the number of rows", count), len(values))
    candidates = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return candidates[np.argsort(-values[candidates], kind="stable")[:count]]


def _interval(draws: xr.DataArray, prob: float) -> dict[str, np.ndarray]:
    check_probability("prob", prob)
    lower, upper = np.quantile(draws.values, [(1 - prob) / 2, (1 + prob) / 2], axis=(0, 1))
    return {"lower": lower.ravel(), "upper": upper.ravel()}


class TopicFit(Fit):
    """A fitted topic model. Topics are numbered from the largest down, the same way everywhere."""

    data: Corpus

    def _top_word_positions(self, num_words: int) -> xr.DataArray:
        rows = [_largest(topic, num_words) for topic in self.params["topic_word"].values]
        return xr.DataArray(np.array(rows), dims=("topic", "rank"))

    def _summarised_draws(self, name: str, size: int, **select: xr.DataArray) -> xr.DataArray:
        """Return draws of `size` numbers from the chains behind `params`, enough for intervals."""
        enough = min(_INTERVAL_DRAWS, 2**24 // size)
        return self.draws.get([name], select, chains=self.summarised_chains, min_draws=enough)[name]

    def top_words(self, num_words: int = 10, *, prob: float = 0.9) -> pd.DataFrame:
        """Return each topic's most probable words.

        Parameters
        ----------
        num_words : int
        prob : float
            The mass of the equal-tailed credible intervals.

        Returns
        -------
        DataFrame
            A row for each ``topic`` and ``rank``, with the ``word``, its ``probability``, the
            interval's ``lower`` and ``upper`` ends, and the topic's ``stability`` across chains.
        """
        words = self._top_word_positions(num_words)
        draws = self._summarised_draws("topic_word", words.size, word=words)
        means = self.params["topic_word"].isel(word=words)
        topics, ranks = np.indices(words.shape).reshape(2, -1)
        return pd.DataFrame(
            {
                "topic": topics,
                "rank": ranks + 1,
                "word": means["word"].values.ravel(),
                "probability": means.values.ravel(),
                **_interval(draws, prob),
                "stability": self.stability.to_numpy()[topics],
            }
        )

    def topics(self, num_words: int = 10) -> pd.DataFrame:
        """Return a row for each topic: its share of the tokens, its stability and its top words."""
        vocabulary, positions = self.data.vocabulary, self._top_word_positions(num_words).values
        return pd.DataFrame(
            {
                "weight": self.params["topic_weights"].values,
                "stability": self.stability,
                "words": [" ".join(str(vocabulary[i]) for i in row) for row in positions],
            }
        )

    def top_documents(self, topic: int, num_docs: int = 10, *, prob: float = 0.9) -> pd.DataFrame:
        """Return the training documents with the largest share of a topic.

        Returns
        -------
        DataFrame
            The ``doc`` id, its ``share`` with ``lower`` and ``upper`` ends, its ``num_tokens``
            and, while the corpus holds its raw texts, an ``excerpt``. Empty documents are left out.
        """
        shares = self.params["doc_topic"].values
        topic = whole_number("topic", topic, least=0, most=shares.shape[1] - 1)
        filled = np.flatnonzero(self.data.lengths)
        docs = filled[_largest(shares[filled, topic], num_docs)]
        size, select = len(docs) * shares.shape[1], xr.DataArray(docs, dims="doc")
        draws = self._summarised_draws("doc_topic", size, doc=select)
        table = {
            "doc": [self.data.ids[d] for d in docs],
            "share": shares[docs, topic],
            **_interval(draws.isel(topic=topic), prob),
            "num_tokens": self.data.lengths[docs],
        }
        if (texts := self.data.texts) is not None:
            table["excerpt"] = [" ".join(texts[d].split())[:_EXCERPT_LENGTH] for d in docs]
        return pd.DataFrame(table)

    def token_topics(self, doc: Any) -> pd.DataFrame:
        """Return the posterior probability of each topic for each token of a training document.

        `doc` is the document's id. Rows are its tokens in reading order, and columns are topics.
        """
        if doc not in self.data.ids:
            raise ValueError(f"no document has the id {doc!r}; ids look like {self.data.ids[0]!r}")
        position = self.data.ids.index(doc)
        tokens = self.data.take([position]).words
        words, columns = np.unique(tokens, return_inverse=True)
        select = {
            "doc": xr.DataArray([position], dims="doc"),
            "word": xr.DataArray(words, dims="word"),
        }
        enough = min(_INTERVAL_DRAWS, 2**22 // (len(self.stability) * (len(words) + 1)) + 1)
        draws = self.draws.get(
            ["doc_topic", "topic_word"], select, chains=self.summarised_chains, min_draws=enough
        )
        rows = np.arange(len(words))
        each = self._per_draw(draws, partial(admixture.token_topics, docs=0 * rows, words=rows))
        index = pd.Index([self.data.vocabulary[i] for i in tokens], name="word")
        return pd.DataFrame(each.mean(axis=(0, 1))[columns], index, self.stability.index)

    def transform(self, documents: Any, *, seed: int = 0) -> pd.DataFrame:
        """Return the topic proportions of new documents, given the topics in `params`.

        Parameters
        ----------
        documents : str, texts, token lists, count matrix or Corpus
            They are prepared as the training documents were; see `Corpus.encode`.
        seed : int

        Returns
        -------
        DataFrame
            Documents by topics, under pandas input's own index. A document with no known words
            gets the prior mean. ``attrs["num_unknown"]`` counts the tokens that were left out.
        """
        corpus = self.data.encode(documents)
        params: Arrays = {name: self.params[name].values for name in ("topic_word", "alpha")}
        shares = heldout.proportions(corpus, params, whole_number("seed", seed, least=0))
        labelled = isinstance(documents, pd.Series | pd.DataFrame)
        index = documents.index if labelled else pd.Index(corpus.ids, name="doc")
        table = pd.DataFrame(shares, index, self.stability.index)
        table.attrs["num_unknown"] = int(corpus.num_unknown.sum())
        return table

    def perplexity(self, documents: Any, *, seed: int = 0) -> heldout.Perplexity:
        """Return the document-completion perplexity of held-out documents; lower is better.

        Proportions are inferred from a random half of each document and the other half is scored,
        with probabilities averaged over all chains. The result is a float that also has
        ``num_scored`` and ``num_unknown``.
        """
        means = map(self.chain_means, range(len(self.chains)))
        corpus = self.data.encode(documents)
        return heldout.perplexity(corpus, means, whole_number("seed", seed, least=0))

    def _headline_draws(self, max_draws: int | None) -> xr.Dataset:
        names, select = [*self.model.monitored, "topic_word"], self._top_word_positions(10)
        draws = self.draws.get(names, {"word": select}, max_draws=max_draws)
        labels = [f"{k}: {word}" for k, row in enumerate(draws["word"].values) for word in row]
        values = draws["topic_word"].values.reshape(draws.sizes["chain"], draws.sizes["draw"], -1)
        summary = draws.drop_vars(["topic_word", "word"]).assign_coords(top_word=labels)
        return summary.assign(top_word_probs=(("chain", "draw", "top_word"), values))

    def _observed(self) -> xr.Dataset:
        tokens = np.arange(self.data.num_tokens)
        return xr.Dataset({"words": ("token", self.data.words.copy())}, {"token": tokens})

    def _per_draw(self, draws: xr.Dataset, function: Callable[..., np.ndarray]) -> np.ndarray:
        """Apply ``function(doc_topic, topic_word)`` to every chain and draw."""
        doc_topic, topic_word = draws["doc_topic"].values, draws["topic_word"].values
        shape = doc_topic.shape[:2]
        values = np.array([function(doc_topic[i], topic_word[i]) for i in np.ndindex(shape)])
        return values.reshape(shape + values.shape[1:])

    def _per_token(self, draws: xr.Dataset, function: Callable[..., np.ndarray]) -> xr.Dataset:
        return xr.Dataset(
            {"words": (("chain", "draw", "token"), self._per_draw(draws, function))},
            {"chain": draws["chain"], "draw": draws["draw"], **self._observed().coords},
        )

    def _log_likelihood(self, draws: xr.Dataset, unit: bool | str) -> xr.Dataset:
        data = self.data
        dense = admixture.is_dense(len(data), len(data.vocabulary), data.num_tokens)
        tokens: dict[str, Any] = {"docs": data.docs.astype(np.int64), "words": data.words}
        score = partial(admixture.log_probabilities, np, **tokens, dense=dense)
        return self._per_token(draws, score)

    def _posterior_predictive(self, draws: xr.Dataset) -> xr.Dataset:
        rng, docs = np.random.default_rng(self.seed), self.data.docs
        return self._per_token(draws, partial(admixture.draw_words, rng, docs=docs))
