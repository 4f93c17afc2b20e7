"""Gather the sections that suit a fit, and render them as one page."""

import base64
import hashlib
import html
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2

from latentzoo._version import __version__
from latentzoo.data import Corpus
from latentzoo.data.checks import printable
from latentzoo.data.outputs import PathLike, writing
from latentzoo.inference.results.fit import Fit
from latentzoo.inference.results.modes import STABLE
from latentzoo.models.classifiers.shared.fit import ClassifierFit
from latentzoo.models.sequences.markov.fit import MarkovFit
from latentzoo.models.sequences.shared.fit import StateFit
from latentzoo.models.topics.shared.documents import TopicTables
from latentzoo.plots.colours import colour
from latentzoo.plots.report import diagnostics, states, tables, topics
from latentzoo.plots.report.excerpts import find_texts


@dataclass(frozen=True, repr=False)
class Page:
    """A report. It shows in a notebook, `save` writes it, and `html` is its source."""

    html: str

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the page. Unless `overwrite`, an existing file raises FileExistsError."""
        with writing(path, overwrite=overwrite) as file:
            file.write(self.html.encode())

    def __repr__(self) -> str:
        return f"Page({len(self.html.encode()) / 1000:,.0f} kB of HTML; save(path) writes it)"

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and script apart from the notebook's.
        return (
            f'<div><iframe title="Report" sandbox="allow-scripts" srcdoc="{html.escape(self.html)}"'
            ' style="width: 100%; height: 52rem; border: 1px solid #ccc"></iframe></div>'
        )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    compact = {"ensure_ascii": False, "allow_nan": False, "separators": (",", ":")}
    environment.policies["json.dumps_kwargs"] = compact
    environment.filters["figure"] = tables.figure
    environment.globals.update(colour=colour, STABLE=STABLE)
    return environment


def _asset(name: str) -> str:
    environment = _environment()
    return environment.loader.get_source(environment, name)[0]  # type: ignore[union-attr]


def report(
    fit: Fit, corpus: Any = None, *, excerpts: bool = True, title: str | None = None
) -> Page:
    """Return one HTML page about a fit, which works offline and makes no request.

    Parameters
    ----------
    fit : Fit
    corpus : Corpus, texts or token lists, optional
        The fitted documents, to quote from. It is needed only if the fit holds no raw text, as
        after `load`. They may be in any order, and among others; a missing one is an error.
    excerpts : bool
        If False, the page holds no document's text, id or share, and no observation.
    title : str, optional
        By default the model's name.

    Examples
    --------
    >>> import latentzoo as lz
    >>> page = report(lz.LSA(2).fit(["Cats purr.", "Cats nap.", "Bonds fall."]))
    >>> page.save(getfixture("tmp_path") / "notes.html")
    >>> "contains excerpts" in page.html
    True
    """
    if not isinstance(fit, Fit):
        raise ValueError(f"a report needs a fit, not a {type(fit).__name__}")
    if not isinstance(excerpts, bool):
        raise ValueError(f"excerpts must be True or False, not {excerpts!r}")
    if corpus is not None and not isinstance(fit, TopicTables):
        raise ValueError(f"a report of this {type(fit.model).__name__} quotes from no corpus")

    parts: dict[str, Any] = dict.fromkeys(("explorer", "series", "lists"))
    if isinstance(fit, TopicTables):
        shown = excerpts and (fit.has_data or corpus is not None)
        source = find_texts(fit.data, corpus) if shown else None
        parts["explorer"] = topics.explorer(fit, source, with_documents=shown)
    elif isinstance(fit.outline, Corpus):
        parts["lists"] = tables.weightiest_words(fit)
    elif isinstance(fit, StateFit | MarkovFit):
        if not excerpts and isinstance(fit, StateFit):
            # This refuses a state whose parameters are an observation, and blurs telling priors.
            fit = fit._with_model(fit.without_data().model)
        parts["series"] = states.series(fit, with_observations=excerpts)
        parts["lists"] = tables.likeliest_symbols(fit)
    elif isinstance(fit, ClassifierFit):
        parts["lists"] = tables.strongest_features(fit)

    script = _asset("topics.js")
    text = (
        _environment()
        .get_template("page.html")
        .render(
            title=f"{type(fit.model).__name__} report" if title is None else title,
            version=__version__,
            summary=diagnostics.summary(fit),
            checks=diagnostics.checks(fit),
            parameters=tables.parameters(fit),
            styles=_asset("page.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            **parts,
        )
    )
    return Page(printable(text))
