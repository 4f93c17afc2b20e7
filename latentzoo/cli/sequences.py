"""The commands' work on sequence models and mixtures."""

from pathlib import Path
from typing import Annotated, Any

import typer

import latentzoo as lz
from latentzoo.cli import labels
from latentzoo.cli.common import Columns, engine_options, given, option, with_options
from latentzoo.cli.fitting import fit_options
from latentzoo.cli.reading import column_options, refuse_unused, table_options

DataPath = Annotated[
    Path, typer.Argument(help="A table with a row for each observation, or a file of sequences.")
]
Covariance = Annotated[str | None, option("full, the default; tied, diagonal or spherical.")]
Emission = Annotated[
    str | None, option("gaussian, poisson, categorical or multinomial; for a table, gaussian.")
]


def _family(emission: str | None, covariance: str | None, data: Any) -> Any:
    if data.symbols is not None and data.features is None:  # tagged words, FASTA or lines
        emission = emission or "categorical"
    if covariance is not None and emission not in (None, "gaussian"):
        raise ValueError("--covariance applies only to Gaussian emissions")
    return (emission or "gaussian") if covariance is None else lz.Gaussian(covariance=covariance)


@with_options(fit=fit_options, engine=engine_options, columns=column_options)
def fit_hmm(
    path: DataPath,
    states: Annotated[int | None, option("The number of states: 2, or one for each tag.")] = None,
    emission: Emission = None,
    covariance: Covariance = None,
    sticky: Annotated[float, option("Extra prior weight on staying in a state.")] = 0,
    stationary: Annotated[bool, option("Start from the stationary distribution.")] = False,
    stop: Annotated[bool, option("Model where sequences end.")] = False,
    state_column: Annotated[str | None, option("The column of known states.", "Reading")] = None,
    tag: labels.Tag = None,
    *,
    fit: Any,
    engine: Any,
    columns: Any,
) -> None:
    """Fit a hidden Markov model, or to tagged sentences a tagger. Ctrl-C saves what is found."""
    from latentzoo.data.readers.tagged import is_tagged

    size = 2
    if is_tagged(path, columns["format"]):
        reading = columns | {"state_column": state_column}
        refuse_unused(reading, labels.TAGGED_OPTIONS, "tagged sentences")
        data = labels.read_training(path, columns["format"], tag, columns["encoding"])
        size = len(data.state_names)
    elif tag is not None:
        raise ValueError("--tag applies only to tagged sentences")
    else:
        data = lz.read_sequences(path, state_column=state_column, **columns)
    options: Any = {"sticky": sticky, "stationary": stationary, "stop": stop}
    model = lz.HMM(
        size if states is None else states, _family(emission, covariance, data), **options
    )
    fit(model, data, engine)


@with_options(fit=fit_options, engine=engine_options, columns=column_options)
def fit_hdp_hmm(
    path: DataPath,
    max_states: Annotated[int, option("More states than the data need.")] = 20,
    emission: Emission = None,
    covariance: Covariance = None,
    sticky: Annotated[float | None, option("Extra prior weight on staying in a state.")] = None,
    *,
    fit: Any,
    engine: Any,
    columns: Any,
) -> None:
    """Fit a sticky HDP-HMM, which finds the number of states."""
    data = lz.read_sequences(path, **columns)
    model = lz.HDPHMM(max_states, _family(emission, covariance, data), **given(sticky=sticky))
    fit(model, data, engine)


@with_options(fit=fit_options, engine=engine_options, columns=column_options)
def fit_markov_chain(
    path: DataPath,
    order: Annotated[int, option("How many earlier states the next depends on.")] = 1,
    concentration: Annotated[float | None, option("The prior's weight on each move.")] = None,
    *,
    fit: Any,
    engine: Any,
    columns: Any,
) -> None:
    """Fit a Markov chain to a column of states."""
    model = lz.MarkovChain(order, concentration=concentration)
    fit(model, lz.read_sequences(path, **columns), engine)


@with_options(fit=fit_options, engine=engine_options, table=table_options)
def fit_gaussian_mixture(
    path: DataPath,
    components: Annotated[int, option("The number of components.")] = 2,
    covariance: Covariance = None,
    column: Columns = None,
    *,
    fit: Any,
    engine: Any,
    table: Any,
) -> None:
    """Fit a Gaussian mixture, by default to every column. Ctrl-C saves what has been found."""
    model = lz.GaussianMixture(components, covariance=covariance)
    fit(model, lz.read_table(path, column, **table), engine)


def predict(fit: Any, data: Any, steps: int | None) -> Any:
    """Return each row's state and its probabilities, or forecasts."""
    if isinstance(data, lz.Table):
        table = _side_by_side(fit.predict(data), fit.predict_proba(data))
    elif steps is None and hasattr(fit, "decode"):
        table = _side_by_side(fit.decode(data), fit.smooth(data))
    else:
        table = fit.forecast(data, steps=1 if steps is None else steps)
    return table if any(table.index.names) else table.rename_axis("row")


def _side_by_side(best: Any, shares: Any) -> Any:
    table = shares.add_prefix(f"{best.name}_")
    table.insert(0, best.name, best.to_numpy())
    return table
