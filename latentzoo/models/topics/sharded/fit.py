"""A topic model fitted to shards: the topics are here, and the documents are with the workers."""

import dataclasses
import json
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from latentzoo.data import Shards
from latentzoo.data.checks import check_probability, whole_number
from latentzoo.data.cluster import task
from latentzoo.models.base import Registered
from latentzoo.models.topics.hdp.fit import HDPFit
from latentzoo.models.topics.sharded import tasks
from latentzoo.models.topics.shared.documents import unit_rows
from latentzoo.models.topics.shared.fit import TopicFit


def _share(topic: int, prob: float, moments: np.ndarray) -> dict[str, np.ndarray]:
    mean, square = moments[..., topic].astype(float)
    size = (mean - square).clip(1e-12) / (square - mean**2).clip(1e-12)
    shapes = (mean * size).clip(1e-12), ((1 - mean) * size).clip(1e-12)
    lower, upper = (betaincinv(*shapes, end) for end in ((1 - prob) / 2, (1 + prob) / 2))
    return {"share": mean, "lower": lower, "upper": upper}


def _likeness(target: np.ndarray, moments: np.ndarray) -> dict[str, np.ndarray]:
    return {"similarity": np.sqrt(moments[0]) @ target}


class ShardedFit(TopicFit, Registered):
    """A fit of `Shards`. It has a topic model's verbs, but for those that need all the documents.

    ``params`` has no ``doc_topic``; that is in `document_files`. After `load`, `on` gives the fit a
    cluster again.
    """

    @cached_property
    def shards(self) -> Shards:
        """The training data."""
        return Shards(**json.loads(self.summaries["shards"].tobytes()), outline=self.outline)

    @property
    def data(self) -> Any:
        """Not available: the documents are never brought together."""
        raise ValueError(
            "this needs all the training documents, which stay in their shards; pass other "
            "documents, or read the results for each shard from fit.document_files"
        )

    @property
    def _num_tokens(self) -> float:
        return float(self.chains[0].snapshots["num_tokens"][0])

    @property
    def is_shared(self) -> bool:
        """False: it knows where its data are."""
        return False

    def describe_data(self) -> str:
        """Say in a few words what the training data are."""
        return repr(self.shards)

    def on(self, executor: Any) -> Self:
        """Return the fit with its shards on this Dask cluster."""
        fit = self._with_model(self.model)
        fit.shards, fit.stamps = self.shards.on(executor), self.stamps
        return fit

    def with_tokenizer(self, tokenizer: Any) -> Self:
        """Return a loaded fit with your tokeniser, which a file cannot hold, given again."""
        fit = super().with_tokenizer(tokenizer)
        fit.shards = dataclasses.replace(self.shards, outline=fit.outline)
        return fit

    def resume(self, *, draws: int | None = None, executor: Any = None, **options: Any) -> Self:
        """See `Fit.resume`. A finished run writes its `document_files` again."""
        fit = self.on(executor)
        resumed = TopicFit.resume(fit, draws=draws, **options)
        if resumed is fit:
            fit.write_documents()
        return resumed

    def without_data(self) -> Any:
        """Return the fit with nothing about the shards in it, for sharing."""
        return self._stripped(self.model.fit_type, self.outline, self._summarise())

    def _runner(self) -> Callable[..., Self]:
        from latentzoo.models.topics.sharded.running import run_shards

        return partial(run_shards, self.model, self.shards)

    @property
    def document_files(self) -> list[Path]:
        """The CSV file beside each shard that holds its rows of ``documents()``."""
        name = int(self.chains[0].state["assignments"])
        return [tasks.beside(path, name, ".csv") for path in self.shards.paths]

    def _for_each_shard(self, functions: list[Any]) -> list[Any]:
        """Return ``function(corpus, moments)`` for each shard, run where the shard is."""
        self.shards = shards = self.shards.on(None)
        found = self.consensus.found

        def source(path: str, number: int) -> dict[str, Any]:
            state = self.chains[number].state
            return {
                "path": tasks.beside(path, int(state["assignments"]), ".npz"),
                "count": int(state["num_summed"]),
                "order": self.orders[number][self._shown],
                "weights": (found[number] / found.sum(axis=0))[self._shown],
                "alpha": self.model.doc_prior(state),
            }

        futures = [
            task(
                shards.client,
                partial(
                    tasks.with_moments, function, [source(path, n) for n in self.summarised_chains]
                ),
                corpus,
            )
            for function, path, corpus in zip(functions, shards.paths, shards.corpora, strict=True)
        ]
        return shards.client.gather(futures)

    def write_documents(self) -> list[Path]:
        """Write `document_files`, as the end of a run does, and return them."""
        self._for_each_shard([partial(tasks.write_documents, x) for x in self.document_files])
        return self.document_files

    def _best(self, score: Any, count: int) -> pd.DataFrame:
        count, paths = whole_number("the number of rows", count), self.shards.paths
        tables = self._for_each_shard([partial(tasks.best_documents, score, count)] * len(paths))
        table = (
            pd.concat({path: one for path, one in zip(paths, tables, strict=True) if len(one)})
            .droplevel(1)
            .reset_index(names="shard", allow_duplicates=True)
        )
        return table.sort_values(
            table.columns[2], ascending=False, kind="stable", ignore_index=True
        )[:count]

    def top_documents(self, topic: int, num_docs: int = 10, *, prob: float = 0.9) -> pd.DataFrame:
        """Return the documents with the largest share of a topic, and the ``shard`` of each.

        An interval is that of the beta distribution with the share's posterior mean and variance.
        """
        topic = whole_number("topic", topic, least=0, most=self.params.sizes["topic"] - 1)
        check_probability("prob", prob)
        return self._best(partial(_share, topic, prob), num_docs).assign(**self._marks(topic))

    def similar(
        self, query: Any = None, count: int = 10, *, doc: Any = None, word: Any = None
    ) -> pd.DataFrame:
        """Rank the training documents by likeness to a query, or words to a word."""
        if query is None or doc is not None or word is not None:
            return super().similar(query, count, doc=doc, word=word)
        return self._best(partial(_likeness, unit_rows(self._query_vector(query))[0]), count)


class ShardedHDPFit(ShardedFit, HDPFit):
    """An HDP fitted to `Shards`."""
