"""A topic model as a scikit-learn transformer. This module needs the extra ``sklearn``."""

import copy
import dataclasses
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from latentzoo.data import Corpus, forms
from latentzoo.data.checks import check_choice
from latentzoo.data.extras import import_extra
from latentzoo.models import LDA, LSA

_base, _metaestimators, _validation = (
    import_extra(
        f"sklearn.{name}", extra="sklearn", purpose="latentzoo.sklearn", package="scikit-learn"
    )
    for name in ("base", "utils.metaestimators", "utils.validation")
)
_DEFAULT_MODEL = LDA(10)


def _options(part: Any) -> dict[str, Any]:
    fields = dataclasses.fields(part) if dataclasses.is_dataclass(part) else ()
    return {field.name: getattr(part, field.name) for field in fields}


def _holds_text(array: Any) -> bool:
    kind = array.dtype.kind
    return kind in "UT" or (kind == "O" and any(isinstance(cell, str) for cell in array.flat))


class TopicTransformer(_base.TransformerMixin, _base.BaseEstimator):  # type: ignore[name-defined]
    """Turn texts, token lists or word counts into topic proportions.

    The options of the model and the engine are parameters too, so a search can vary
    ``model__num_topics`` or ``engine__draws``.

    Parameters
    ----------
    model : topic model, optional
        By default ``LDA(10)``.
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
    n_features_in_ : int
        After a fit to counts, their number of columns.
    feature_names_in_ : ndarray
        After a fit to a table of counts, its columns. New tables are matched to them by name.

    Examples
    --------
    >>> from latentzoo import PLSA
    >>> texts = ["cats purr, cats nap", "bonds fall, stocks rise, bonds rise"] * 20
    >>> TopicTransformer(PLSA(2)).fit(texts).transform(["A nap", "Stocks"]).argmax(axis=1)
    array([1, 0])
    """

    def __init__(
        self,
        model: Any = None,
        engine: Any = None,
        *,
        text_options: dict[str, Any] | None = None,
        seed: int = 0,
    ) -> None:
        self.model, self.engine, self.text_options, self.seed = model, engine, text_options, seed

    @property
    def _model(self) -> Any:
        return _DEFAULT_MODEL if self.model is None else self.model

    @property
    def _parts(self) -> dict[str, Any]:
        return {"model": self._model, "engine": self.engine}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, and if `deep` the options of the model and the engine."""
        params = super().get_params(deep=False)
        for prefix, part in self._parts.items() if deep else ():
            params |= {f"{prefix}__{name}": x for name, x in _options(part).items()}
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
            setattr(self, part, dataclasses.replace(self._parts[part], **options))
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the model to documents. `y` is ignored."""
        if not hasattr(getattr(self._model, "fit_type", None), "transform"):
            raise ValueError(f"model must be a topic model, such as LDA(10), not {self.model!r}")
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self, name):
                delattr(self, name)
        X = self._checked(X, reset=True)
        data = self._prepared(X) if self.text_options else X
        # A model caches what it derives, and scikit-learn's parameters must stay as they are.
        model, engine = copy.deepcopy((self._model, self.engine))
        self.fit_ = model.fit(data, engine, seed=self.seed, progress=False)
        self.components_ = self.fit_.params["topic_word"].values
        return self

    def _prepared(self, X: Any) -> Corpus:
        """Return raw texts as a corpus, under the `text_options`."""
        options = self.text_options or {}
        if isinstance(X, Corpus):
            raise ValueError("text_options cannot apply to a Corpus, which is prepared already")
        form = forms.recognise(X)
        if form.kind not in ("texts", "frame"):
            raise ValueError("text_options apply only to raw texts, not to tokens or counts")
        build: Any = Corpus.from_texts if form.kind == "texts" else Corpus.from_frame
        return build(form.documents, **options)

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """Return the documents. Counts are checked, and their columns noted, in the usual way."""
        X = forms.as_pandas(X)
        if hasattr(X, "__array__") and not isinstance(X, pd.Series | pd.DataFrame):
            X = np.asarray(X)
        if isinstance(X, np.ndarray) and X.shape[1:] == (1,) and _holds_text(X):
            return X[:, 0]  # a column of texts, as an earlier step hands it on
        if isinstance(X, list) and (form := forms.recognise(X)).kind == "matrix":
            X = np.asarray(form.documents)
        if isinstance(X, pd.DataFrame):
            if reset and forms.recognise(X).kind == "matrix":
                _validation.validate_data(self, X, skip_check_array=True)
            return X
        is_array = isinstance(X, np.ndarray) and (X.ndim > 1 or X.dtype.kind in "iufc")
        if not (sparse.issparse(X) or is_array) or _holds_text(X):
            return X
        X = _validation.validate_data(self, X, reset=reset, accept_sparse="csr")
        if not isinstance(self.model, LSA):
            _validation.check_non_negative(X, type(self).__name__)
        return X

    def transform(self, X: Any) -> np.ndarray:
        """Return the (document, topic) proportions. Training documents are treated as new ones."""
        _validation.check_is_fitted(self, "fit_")
        shares = self.fit_.transform(self._checked(X, reset=False), seed=self.seed)
        return shares.to_numpy(np.float64, copy=True)

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit the model to documents, which may be an iterator, and return their proportions."""
        X = list(X) if isinstance(X, Iterator) else X
        return self.fit(X).transform(X)

    @_metaestimators.available_if(lambda self: not isinstance(self.model, LSA))
    def score(self, X: Any, y: Any = None) -> float:
        """Return minus the log of held-out documents' perplexity, so that higher is better."""
        _validation.check_is_fitted(self, "fit_")
        return -float(np.log(self.fit_.perplexity(self._checked(X, reset=False), seed=self.seed)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return "topic_0", "topic_1" and so on. The names do not depend on `input_features`."""
        _validation.check_is_fitted(self, "fit_")
        return np.array([f"topic_{number}" for number in range(len(self.components_))], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.sparse = True
        # Topic models take only counts, and "categorical" is scikit-learn's tag for whole numbers.
        needs_counts = not isinstance(self.model, LSA)
        tags.input_tags.positive_only = tags.input_tags.categorical = needs_counts
        return tags
