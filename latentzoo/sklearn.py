"""A topic model as a scikit-learn transformer. This module needs the extra ``sklearn``."""

import dataclasses
from typing import Any, Self

import numpy as np

from latentzoo.data import Corpus
from latentzoo.data.checks import check_choice
from latentzoo.data.extras import import_extra
from latentzoo.models import LDA

_base, _validation = (
    import_extra(
        f"sklearn.{name}", extra="sklearn", purpose="latentzoo.sklearn", package="scikit-learn"
    )
    for name in ("base", "utils.validation")
)
_PARTS = ("model", "engine")


def _options(part: Any) -> dict[str, Any]:
    fields = dataclasses.fields(part) if dataclasses.is_dataclass(part) else ()
    return {field.name: getattr(part, field.name) for field in fields}


class TopicTransformer(_base.TransformerMixin, _base.BaseEstimator):  # type: ignore[name-defined]
    """Turn texts, token lists or word counts into topic proportions.

    The options of the model and the engine are parameters too, so a search can vary
    ``model__num_topics`` or ``engine__draws``.

    Parameters
    ----------
    model : topic model
    engine : optional
        By default the model's own.
    text_options : dict, optional
        If the documents are raw texts, options of `Corpus.from_texts`, such as ``min_df``.
    seed : int

    Attributes
    ----------
    fit_
        The fit, with all its usual verbs.
    components_ : ndarray, shape (topic, word)

    Examples
    --------
    >>> from latentzoo import PLSA
    >>> texts = ["cats purr, cats nap", "bonds fall, stocks rise, bonds rise"] * 20
    >>> TopicTransformer(PLSA(2)).fit(texts).transform(["A nap", "Stocks"]).argmax(axis=1)
    array([1, 0])
    """

    def __init__(
        self,
        model: Any = LDA(10),  # noqa: B008
        engine: Any = None,
        *,
        text_options: dict[str, Any] | None = None,
        seed: int = 0,
    ) -> None:
        self.model, self.engine, self.text_options, self.seed = model, engine, text_options, seed

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, and if `deep` the options of the model and the engine."""
        params = super().get_params(deep=False)
        for part in _PARTS if deep else ():
            params |= {f"{part}__{name}": x for name, x in _options(params[part]).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Changed copies replace the model and engine, which are immutable."""
        super().set_params(**{name: x for name, x in params.items() if "__" not in name})
        changes: dict[str, dict[str, Any]] = {}
        for name in (name for name in params if "__" in name):
            check_choice("each parameter", name, self.get_params())
            part, option = name.split("__")
            changes.setdefault(part, {})[option] = params[name]
        for part, options in changes.items():
            setattr(self, part, dataclasses.replace(getattr(self, part), **options))
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the model to documents. `y` is ignored."""
        if not hasattr(getattr(self.model, "fit_type", None), "transform"):
            raise ValueError(f"model must be a topic model, such as LDA(10), not {self.model!r}")
        data = Corpus.from_texts(X, **self.text_options) if self.text_options else X
        self.fit_ = self.model.fit(data, self.engine, seed=self.seed, progress=False)
        self.components_ = self.fit_.params["topic_word"].values
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the (document, topic) proportions. Training documents are treated as new ones."""
        _validation.check_is_fitted(self)
        return self.fit_.transform(X, seed=self.seed).to_numpy(copy=True)

    def score(self, X: Any, y: Any = None) -> float:
        """Return minus the log of held-out documents' perplexity, so that higher is better."""
        _validation.check_is_fitted(self)
        return -float(np.log(self.fit_.perplexity(X, seed=self.seed)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return "topic_0", "topic_1" and so on."""
        _validation.check_is_fitted(self)
        return np.array([f"topic_{number}" for number in range(len(self.components_))], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.string = tags.input_tags.sparse = True
        tags.input_tags.positive_only = True
        return tags
