"""The commands' work on sequence models and mixtures."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

import latentzoo as lz
from latentzoo.cli import labels
from latentzoo.cli.common import (
    Columns,
    Encoding,
    Out,
    Seed,
    check_out,
    engine_options,
    finish,
    given,
    option,
    with_options,
)

CsvPath = Annotated[Path, typer.Argument(help="A CSV file with a row for each observation.")]
Covariance = Annotated[str | None, option("full, the default; tied, diagonal or spherical.")]
Emission = Annotated[
    str | None, option("gaussian, the default; poisson, categorical or multinomial.")
]

_MOST_SHOWN = 30


def column_options(
    column: Columns = None,
    sequence_column: Annotated[
        str | None, option("The column that tells sequences apart.", "Reading")
    ] = None,
    time_column: Annotated[
        str | None, option("The column to sort each sequence by.", "Reading")
    ] = None,
    encoding: Encoding = "utf-8-sig",
) -> dict[str, Any]:
    """Return the options of `read_sequences`."""
    roles = given(sequence_column=sequence_column, time_column=time_column)
    return {"columns": column, "encoding": encoding, **roles}


def _family(emission: str | None, covariance: str | None) -> Any:
    if covariance is not None and emission not in (None, "gaussian"):
        raise ValueError("--covariance applies only to Gaussian emissions")
    return (emission or "gaussian") if covariance is None else lz.Gaussian(covariance=covariance)


@with_options(engine=engine_options, columns=column_options)
def fit_hmm(
    path: CsvPath,
    out: Out,
    states: Annotated[int | None, option("The number of states: 2, or one for each tag.")] = None,
    emission: Emission = None,
    covariance: Covariance = None,
    sticky: Annotated[float, option("Extra prior weight on staying in a state.")] = 0,
    stationary: Annotated[bool, option("Start from the stationary distribution.")] = False,
    stop: Annotated[bool, option("Model where sequences end.")] = False,
    seed: Seed = 0,
    state_column: Annotated[str | None, option("The column of known states.", "Reading")] = None,
    format: Annotated[
        str | None, option("For tagged sentences, conllu or columns.", "Reading")
    ] = None,
    tag: labels.Tag = "upos",
    *,
    engine: Any,
    columns: Any,
) -> None:
    """Fit a hidden Markov model, or to tagged sentences a tagger. Ctrl-C saves what is found."""
    from latentzoo.data.tagged import is_conllu

    family, size = _family(emission, covariance), 2
    check_out(out)
    if format is not None or is_conllu(path):
        data = labels.read_training(path, format, tag, columns["encoding"])
        family, size = emission or "categorical", len(data.state_names)
    else:
        data = lz.read_sequences(path, state_column=state_column, **columns)
    options: Any = {"sticky": sticky, "stationary": stationary, "stop": stop}
    model = lz.HMM(size if states is None else states, family, **options)

    def with_prior(model: Any, data: Any) -> Any:  # maximum likelihood would ignore --sticky
        chosen = engine(model, data)
        return (
            dataclasses.replace(chosen, map=True)
            if sticky and isinstance(chosen, lz.EM)
            else chosen
        )

    finish(model, data, with_prior, seed, out, show)


@with_options(engine=engine_options, columns=column_options)
def fit_hdp_hmm(
    path: CsvPath,
    out: Out,
    max_states: Annotated[int, option("More states than the data need.")] = 20,
    emission: Emission = None,
    covariance: Covariance = None,
    sticky: Annotated[float | None, option("Extra prior weight on staying in a state.")] = None,
    seed: Seed = 0,
    *,
    engine: Any,
    columns: Any,
) -> None:
    """Fit a sticky HDP-HMM, which finds the number of states."""
    model = lz.HDPHMM(max_states, _family(emission, covariance), **given(sticky=sticky))
    check_out(out)
    finish(model, lz.read_sequences(path, **columns), engine, seed, out, show)


@with_options(engine=engine_options, columns=column_options)
def fit_markov_chain(
    path: CsvPath,
    out: Out,
    order: Annotated[int, option("How many earlier states the next depends on.")] = 1,
    concentration: Annotated[float | None, option("The prior's weight on each move.")] = None,
    seed: Seed = 0,
    *,
    engine: Any,
    columns: Any,
) -> None:
    """Fit a Markov chain to a column of states."""
    model = lz.MarkovChain(order, concentration=concentration)
    check_out(out)
    finish(model, lz.read_sequences(path, **columns), engine, seed, out, show)


@with_options(engine=engine_options)
def fit_gaussian_mixture(
    path: CsvPath,
    out: Out,
    components: Annotated[int, option("The number of components.")] = 2,
    covariance: Covariance = None,
    seed: Seed = 0,
    column: Columns = None,
    encoding: Encoding = "utf-8-sig",
    *,
    engine: Any,
) -> None:
    """Fit a Gaussian mixture, by default to every column. Ctrl-C saves what has been found."""
    model = lz.GaussianMixture(components, covariance=covariance)
    check_out(out)
    finish(model, lz.read_table(path, column, encoding=encoding), engine, seed, out, show)


def show(fit: Any) -> None:
    """Print a fit's parameters."""
    print(repr(fit))
    if isinstance(fit.engine, lz.EM):
        print(f"AIC {fit.aic:,.2f}, BIC {fit.bic:,.2f}")
    for name, values in fit.params.items():
        text = f"{values.item():.5g}" if not values.ndim else _table(values)
        print(f"\n{name}\n{text}")


def _table(values: Any) -> str:
    table = (
        values.to_series().unstack(sort=False)
        if values.ndim > 1
        else values.to_series().to_frame("").T
    )
    return table.to_string(float_format="{:.5g}".format, max_rows=_MOST_SHOWN, max_cols=_MOST_SHOWN)


def read_like(fit: Any, path: Path, options: dict[str, Any]) -> Any:
    """Read new data. The columns and their roles default to the fit's."""
    columns, encoding = options["columns"] or fit.data.features, options["encoding"]
    if isinstance(fit.data, lz.Table):
        return lz.read_table(path, columns, encoding=encoding)
    own = zip(("sequence_column", "time_column"), fit.data.roles, strict=True)
    roles = {role: options.get(role, name) or None for role, name in own}
    return lz.read_sequences(path, columns, encoding=encoding, **roles)


def predict(fit: Any, data: Any, steps: int | None) -> Any:
    """Return each row's state and its probabilities, or forecasts."""
    if isinstance(data, lz.Table):
        table = _side_by_side(fit.predict(data), fit.predict_proba(data))
    elif steps is None and hasattr(fit, "decode"):
        table = _side_by_side(fit.decode(data), fit.smooth(data))
    else:
        table = fit.forecast(data, steps=1 if steps is None else steps)
        table.columns = [" ".join(map(str, c)) if isinstance(c, tuple) else c for c in table]
    return table if any(table.index.names) else table.rename_axis("row")


def _side_by_side(best: Any, shares: Any) -> Any:
    table = shares.add_prefix(f"{best.name}_")
    table.insert(0, best.name, best.to_numpy())
    return table
