"""The verbs of a fitted topic model."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from latentzoo.data import Corpus
from latentzoo.data.checks import whole_number
from latentzoo.inference.protocols import Arrays
from latentzoo.inference.results.intervals import pooled_quantiles, quantiles_across_chains, tails
from latentzoo.inference.results.modes import Consensus
from latentzoo.models.topics.shared import (
    admixture,
    arviz_groups,
    consensus,
    heldout,
    intervals,
    prevalence,
    seeds,
    verdict,
)
from latentzoo.models.topics.shared.documents import TopicTables
from latentzoo.models.topics.shared.heldout import Bags, Score

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _topic_map(topic_word: Any) -> np.ndarray:
    """Place topics in the plane as pyLDAvis does, but in real numbers: its own can be complex."""
    from scipy.spatial.distance import pdist, squareform

    squares = squareform(np.nan_to_num(pdist(topic_word, "jensenshannon")) ** 4)
    centring = np.eye(len(squares)) - 1 / len(squares)
    values, vectors = np.linalg.eigh(-centring @ squares @ centring / 2)
    places = (vectors * np.sqrt(values.clip(0)))[:, ::-1]
    return np.pad(places, [(0, 0), (0, 1)])[:, :2]


class TopicFit(TopicTables):
    """A fitted topic model."""

    _units: ClassVar[tuple[str, ...]] = ("document", "token")

    # Summaries across chains

    @property
    def _num_tokens(self) -> float:
        return self.outline.num_tokens

    def _find_consensus(self) -> Consensus:
        return consensus.find(self.model, self.outline, self._num_tokens, self.chains)

    def _on_drift(self, advice: str) -> str:
        return verdict.on_drift(self, advice)

    def _on_differing_chains(self) -> str:
        return verdict.on_differing_chains(self)

    def _on_slow_chains(self, shortfall: str) -> str:
        return verdict.on_slow_chains(self, shortfall)

    @property
    def _is_blend(self) -> bool:
        """Whether the topics rest on different sets of chains, so that no chain has them all."""
        found = self.consensus.found
        return bool((found.any(axis=1) != found.all(axis=1)).any())

    def _estimates(self) -> Arrays:
        means = super()._estimates()
        for name, values in means.items() if self._is_blend else ():
            is_share = self.model.variables[name][-1:] == ("topic",)
            if is_share and name not in self.model.hyperparameters:
                values /= values.sum(axis=-1, keepdims=True).clip(1e-300)
        return means

    @cached_property
    def params(self) -> xr.Dataset:
        """Posterior means, each topic's over the chains that found it, and fixed hyperparameters.

        If the chains found different topics, ``doc_topic`` is what `transform` gives the training
        documents under the topics here.
        """
        params = self._only_shown(self._all_params)
        if "doc_topic" not in params:
            return params
        return params.assign(doc_topic=params["doc_topic"].copy(data=self._document_shares()))

    def _document_shares(self) -> np.ndarray:
        if not self._is_blend or self.ended == "interrupted":  # stopping should be quick
            return self._all_params["doc_topic"].values[:, self._shown]
        if self.stored_params is not None:
            return self.stored_params["doc_topic"].values
        return self._coordinates(self.data, 0)

    def quantiles(
        self, name: str, levels: Sequence[float], size: int, **select: xr.DataArray
    ) -> np.ndarray:
        """Return (level, ...) quantiles that include the disagreement between chains."""
        if self.consensus.is_pooled:
            return super().quantiles(name, levels, size, **select)
        return intervals.across_chains(self, name, levels, size, select)

    def _for_arviz(self, posterior: xr.Dataset) -> xr.Dataset:
        return arviz_groups.without_unrelated(self, posterior)

    # Words

    @cached_property
    def _is_seeded(self) -> bool:
        return bool(self.model.seed_tokens(self.outline).size)

    def _without_seeds(self, values: np.ndarray, words: Any) -> np.ndarray:
        """Take what the seeds add out of (..., topic, n) probabilities of these `words`."""
        tokens = self.consensus.extras.get("num_tokens")
        if tokens is None or not self._is_seeded:
            return values
        seeds, params = self.model.seed_counts(self.outline), self._all_params
        own = tokens * params["topic_weights"].values + float(params["eta"]) * seeds.shape[1]
        added = np.take_along_axis(seeds, np.atleast_2d(words), axis=1)
        return ((values * (own + seeds.sum(axis=1))[:, None] - added) / own[:, None]).clip(0, 1)

    @cached_property
    def _word_table(self) -> np.ndarray:
        topic_word = self._all_params["topic_word"].values
        return self._without_seeds(topic_word, np.arange(topic_word.shape[1]))

    def word_quantiles(self, words: np.ndarray, levels: Any, size: int | None = None) -> np.ndarray:
        """Return (level, topic, n) quantiles of `top_words`' probabilities of each topic's `words`.

        `words` holds distinct word numbers for every topic, unused ones included.
        """
        select = xr.DataArray(words, dims=("topic", "rank"))
        found = self.quantiles("topic_word", levels, size or words.size, word=select)
        return self._without_seeds(found, words)

    def _top_word_quantiles(self, num_words: int, levels: Any) -> np.ndarray:
        return self.word_quantiles(self._top_word_positions(num_words, slice(None)), levels)

    def _summarise(self) -> Arrays:
        kept, usual = (
            self._top_word_quantiles(count, intervals.LEVELS)
            for count in (intervals.KEPT_WORDS, 10)
        )
        kept[..., :10] = usual  # so that `top_words()` comes out the same
        failed = {"failed_seeds": self._failed_seeds} if self._is_seeded else {}
        return {"word_quantiles": kept, **failed}

    def _word_intervals(self, num_words: int, prob: float) -> dict[str, np.ndarray]:
        if self.is_shared:
            num_words = min(num_words, len(self.outline.vocabulary))
            lower, upper = intervals.from_kept(self.summaries["word_quantiles"], num_words, prob)
        else:
            lower, upper = self._top_word_quantiles(num_words, tails(prob))
        return {"lower": lower.ravel(), "upper": upper.ravel()}

    def topics(self, num_words: int = 10) -> pd.DataFrame:
        """Return a row for each topic: its ``weight`` in the corpus, ``stability`` and ``words``.

        With several chains, ``recurs`` tells whether the stability is 0.7 or more. With seed words,
        ``failed_seeds`` marks a seeded topic that is about something else.
        """
        table = super().topics(num_words)
        if self._is_seeded:
            table["failed_seeds"] = table.index.isin(self._failed_seeds)
        return table

    @cached_property
    def _failed_seeds(self) -> np.ndarray:
        if not self._is_seeded or "failed_seeds" in self.summaries:
            return self.summaries.get("failed_seeds", np.zeros(0, int))
        tokens = self.model.seed_tokens(self.outline)
        shares = self.params["doc_topic"].values if self.has_data else None
        return seeds.failed(tokens, self._top_word_positions(10), self.outline, shares)

    def _note(self) -> str:
        if not len(failed := self._failed_seeds):
            return ""
        return (
            f"The seeds failed for {verdict.topics_named(failed)}, which the data filled with "
            "other words. Choose seeds that the corpus uses more."
        )

    # Documents

    def _doc_intervals(self, docs: np.ndarray, topic: int, prob: float) -> dict[str, np.ndarray]:
        size, select = len(docs) * self._all_params.sizes["topic"], xr.DataArray(docs, dims="doc")
        lower, upper = self.quantiles("doc_topic", tails(prob), size, doc=select)[..., topic]
        return {"lower": lower, "upper": upper}

    def token_topics(self, doc: Any) -> pd.DataFrame:
        """Return the posterior probability of each topic for each token of a training document.

        `doc` is the document's id. Rows are its tokens in reading order, and columns are topics.
        """
        position = self._position(doc)
        tokens = self.data.take([position]).words
        words, columns = np.unique(tokens, return_inverse=True)
        select = {
            "doc": xr.DataArray([position], dims="doc"),
            "word": xr.DataArray(words, dims="word"),
        }
        size, rows = self._all_params.sizes["topic"] * (len(words) + 1), np.arange(len(words))
        if self._is_blend:  # no chain's draws hold all the topics
            draws = self.params.isel(select).expand_dims(["chain", "draw"])
        else:
            draws = self._some_draws(["doc_topic", "topic_word"], select, size, 2**22)
        each = self._per_draw(draws, partial(admixture.token_topics, docs=0 * rows, words=rows))
        index = pd.Index([self.data.vocabulary[i] for i in tokens], name="word")
        table = pd.DataFrame(each.mean(axis=(0, 1))[columns], index, self.stability.index)
        return self._noted(table)

    def prevalence(self, by: Any, *, bins: int | None = None, prob: float = 0.9) -> pd.DataFrame:
        """Return each topic's mean share of the documents that have each value of a column.

        The interval is for the mean over these very documents, and includes the disagreement
        between chains. It does not allow for their being a sample of others. Documents with no
        words or no value are left out.

        Parameters
        ----------
        by : column of ``corpus.metadata``, Series indexed by id, or a value for each document
            Numbers, dates or categories.
        bins : int, optional
            Pool numbers or dates in this many bins of equal width, each labelled by its documents'
            mean value. By default 30, if there are over 40 distinct values.
        prob : float
            The mass of the equal-tailed credible intervals.

        Returns
        -------
        DataFrame
            Indexed by group, with a row for each ``topic`` and group: the mean ``share``, its
            ``lower`` and ``upper`` ends, the group's ``num_docs`` and, with several chains,
            whether the topic ``recurs``.

        Examples
        --------
        >>> import latentzoo as lz
        >>> fit = lz.Unigram().fit([["a"], ["b"], ["a", "b"]])
        >>> fit.prevalence([1990, 1990, 2000])["num_docs"].to_dict()
        {1990: 2, 2000: 1}
        """
        levels, (labels, weights) = tails(prob), prevalence.groups(self.data, by, bins)
        count = int(np.clip(2**24 // self._all_params["doc_topic"].size, 60, 400))
        estimate, chains = weights @ self.params["doc_topic"].values, self._interval_chains
        draws = self.draws.one_by_one("doc_topic", chains, count)
        each = prevalence.group_means(weights, draws, estimate.shape[1])
        each = each.reshape(len(chains), -1, *estimate.shape)
        if self.consensus.is_pooled:
            ends = pooled_quantiles(each, levels)
        else:
            found = self.consensus.found[:, None, self._shown]
            ends = quantiles_across_chains(each, found, estimate, levels).clip(0, 1)
        return self._marked(prevalence.table(labels, weights, estimate, ends))

    def to_pyldavis(self) -> dict[str, Any]:
        """Return the arguments of ``pyLDAvis.prepare``, set so that topics keep their numbers.

        Examples
        --------
        >>> import latentzoo as lz
        >>> arrays = lz.Unigram().fit(["cats purr", "cats nap"]).to_pyldavis()
        >>> arrays["vocab"], arrays["term_frequency"].tolist()
        (['cats', 'nap', 'purr'], [2, 1, 1])
        """
        data = self.data
        return {
            "topic_term_dists": self.params["topic_word"].values.copy(),
            "doc_topic_dists": self.params["doc_topic"].values.copy(),
            "doc_lengths": data.lengths,
            "vocab": list(map(str, data.vocabulary)),
            "term_frequency": np.bincount(data.words, minlength=len(data.vocabulary)),
            "sort_topics": False,
            "start_index": 0,
            "mds": _topic_map,
        }

    def _proportions(self, params: Arrays, bags: Bags) -> np.ndarray:
        return self.model.proportions(params, bags)

    def _coordinates(self, corpus: Corpus, seed: int) -> np.ndarray:
        return self._proportions(self._shown_arrays, Bags.of(corpus, seed))

    @cached_property
    def _shown_arrays(self) -> Arrays:
        return {str(name): x.values for name, x in self._only_shown(self._all_params).items()}

    def _doc_vectors(self, corpus: Corpus | None, seed: int = 0) -> np.ndarray:
        if corpus is None:
            return np.sqrt(self.params["doc_topic"].values)
        return np.sqrt(self._coordinates(corpus, seed))

    def _word_vectors(self) -> np.ndarray:
        return np.sqrt(self.params["topic_word"].values.T * self.params["topic_weights"].values)

    def complete(self, documents: Any, *, seed: int = 0) -> pd.DataFrame:
        """Score a random half of each held-out document, with proportions from the other half.

        Returns
        -------
        DataFrame
            Each document's ``log_probability``, averaged over all chains token by token, and its
            ``num_scored`` and ``num_unknown`` tokens.
        """
        corpus, seed = self.outline.encode(documents), whole_number("seed", seed, least=0)
        means = map(self.chain_means, range(len(self.chains)))
        return heldout.complete(corpus, means, self._proportions, seed)

    def cross_entropy(self, documents: Any, *, seed: int = 0) -> Score:
        """Return the mean of minus `complete`'s log probability, in nats a token.

        The result is a float that also has ``standard_error``, ``num_scored`` and ``num_unknown``.
        """
        return heldout.summarise(self.complete(documents, seed=seed), as_perplexity=False)

    def perplexity(self, documents: Any, *, seed: int = 0) -> Score:
        """Return the exponential of `cross_entropy`, with the same attributes; lower is better."""
        return heldout.summarise(self.complete(documents, seed=seed), as_perplexity=True)

    def plot_documents(self, docs: Any = None) -> "Figure":
        """Plot the topics' shares of the documents with these ids, or of 25 evenly spaced ones."""
        from latentzoo.plots import topics as plots

        return plots.documents(self, docs)

    def plot_prevalence(
        self, by: Any, *, topics: Any = None, bins: int | None = None, prob: float = 0.9
    ) -> "Figure":
        """Plot `prevalence` with its intervals, for the listed `topics` or else all up to 100."""
        from latentzoo.plots import topics as plots

        return plots.prevalence(self, by, topics, bins, prob)

    def plot_stability(self, *, topics: Any = None) -> "Figure":
        """Plot `stability` across chains, for the listed `topics` or else all up to 100."""
        from latentzoo.plots import topics as plots

        return plots.stability(self, topics)

    def _headline_draws(self, max_draws: int | None) -> xr.Dataset:
        return arviz_groups.headline_draws(self, max_draws)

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
        if unit != "token":
            arrays = {name: np.concatenate(draws[name].values) for name in self.model.variables}
            logs = self.model.doc_log_likelihoods(data, arrays, np.random.default_rng(self.seed))
            coords = {dim: draws[dim] for dim in ("chain", "draw", "doc")}
            shape = [len(labels) for labels in coords.values()]
            return xr.Dataset({"words": (list(coords), logs.reshape(shape))}, coords)
        dense = admixture.is_dense(len(data), len(data.vocabulary), data.num_tokens)
        tokens: dict[str, Any] = {"docs": data.docs.astype(np.int64), "words": data.words}
        score = partial(admixture.log_probabilities, np, **tokens, dense=dense)
        return self._per_token(draws, score)

    def _predictive_groups(self, draws: xr.Dataset, unit: bool | str) -> dict[str, xr.Dataset]:
        if unit in (False, "token"):
            return super()._predictive_groups(draws, unit)
        return arviz_groups.distinct_words(self, draws)

    def _posterior_predictive(self, draws: xr.Dataset) -> xr.Dataset:
        rng, docs = np.random.default_rng(self.seed), self.data.docs
        return self._per_token(draws, partial(admixture.draw_words, rng, docs=docs))
