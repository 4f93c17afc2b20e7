"""The commands' work on sequence models and mixtures."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

import latentzoo as lz
from latentzoo.cli.common import (
    Chains,
    Draws,
    Encoding,
    Out,
    Seed,
    Thin,
    Warmup,
    check_out,
    finish,
    given,
    option,
)

CsvPath = Annotated[Path, typer.Argument(help="A CSV file with a row for each observation.")]
Columns = Annotated[
    list[str] | None, option("A column to model; repeat it for several.", "Reading")
]
SequenceColumn = Annotated[str | None, option("The column that tells sequences apart.", "Reading")]
TimeColumn = Annotated[str | None, option("The column to sort each sequence by.", "Reading")]
Covariance = Annotated[str | None, option("full, the default; tied, diagonal or spherical.")]
Engine = Annotated[str, option("em, gibbs, nuts or vi.")]
Restarts = Annotated[int | None, option("Starts for EM; 16 by default.")]

_MOST_SHOWN = 30


def _engine(name: str, **options: Any) -> Any:
    from latentzoo.data.checks import check_choice

    kinds = {kind.__name__.lower(): kind for kind in (lz.EM, lz.Gibbs, lz.NUTS, lz.VI, lz.Direct)}
    check_choice("--engine", name.lower(), kinds)
    kind, options = kinds[name.lower()], given(**options)
    if unused := options.keys() - {field.name for field in dataclasses.fields(kind)}:
        raise ValueError(f"--{min(unused)} does not apply to --engine {name}")
    return kind(**options)


def fit_hmm(
    path: CsvPath,
    out: Out,
    states: Annotated[int, option("The number of hidden states.")] = 2,
    emission: Annotated[str, option("gaussian, poisson, categorical or multinomial.")] = "gaussian",
    covariance: Covariance = None,
    sticky: Annotated[float, option("Extra prior weight on staying in a state.")] = 0,
    stationary: Annotated[bool, option("Start from the stationary distribution.")] = False,
    stop: Annotated[bool, option("Model where sequences end.")] = False,
    engine: Engine = "em",
    restarts: Restarts = None,
    seed: Seed = 0,
    draws: Draws = None,
    warmup: Warmup = None,
    thin: Thin = None,
    chains: Chains = None,
    column: Columns = None,
    sequence_column: SequenceColumn = None,
    time_column: TimeColumn = None,
    state_column: Annotated[str | None, option("The column of known states.", "Reading")] = None,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Fit a hidden Markov model. Ctrl-C saves what has been found."""
    if covariance is not None and emission != "gaussian":
        raise ValueError("--covariance applies only to Gaussian emissions")
    family = emission if covariance is None else lz.Gaussian(covariance=covariance)
    model = lz.HMM(states, family, sticky=sticky, stationary=stationary, stop=stop)
    how = _engine(engine, restarts=restarts, draws=draws, warmup=warmup, thin=thin, chains=chains)
    if sticky and isinstance(how, lz.EM):
        how = dataclasses.replace(how, map=True)  # maximum likelihood would ignore the prior
    check_out(out)
    roles = given(
        sequence_column=sequence_column, time_column=time_column, state_column=state_column
    )
    data = lz.read_sequences(path, column, encoding=encoding, **roles)
    finish(model.fit(data, how, seed=seed), out, show)


def fit_markov_chain(
    path: CsvPath,
    out: Out,
    order: Annotated[int, option("How many earlier states the next depends on.")] = 1,
    concentration: Annotated[float | None, option("The prior's weight on each move.")] = None,
    engine: Annotated[str, option("direct, the exact posterior; em, nuts or vi.")] = "direct",
    seed: Seed = 0,
    column: Columns = None,
    sequence_column: SequenceColumn = None,
    time_column: TimeColumn = None,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Fit a Markov chain to a column of states."""
    model = lz.MarkovChain(order, concentration=concentration)
    how = None if engine.lower() == "direct" else _engine(engine)
    check_out(out)
    roles = given(sequence_column=sequence_column, time_column=time_column)
    data = lz.read_sequences(path, column, encoding=encoding, **roles)
    finish(model.fit(data, how, seed=seed), out, show)


def fit_gaussian_mixture(
    path: CsvPath,
    out: Out,
    components: Annotated[int, option("The number of components.")] = 2,
    covariance: Covariance = None,
    engine: Engine = "em",
    restarts: Restarts = None,
    seed: Seed = 0,
    draws: Draws = None,
    warmup: Warmup = None,
    thin: Thin = None,
    chains: Chains = None,
    column: Columns = None,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Fit a Gaussian mixture, by default to every column. Ctrl-C saves what has been found."""
    model = lz.GaussianMixture(components, covariance=covariance)
    how = _engine(engine, restarts=restarts, draws=draws, warmup=warmup, thin=thin, chains=chains)
    check_out(out)
    finish(model.fit(lz.read_table(path, column, encoding=encoding), how, seed=seed), out, show)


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


def predict(
    fit: Any,
    path: Path,
    steps: int | None,
    columns: list[str] | None,
    sequence_column: str | None,
    time_column: str | None,
    encoding: str,
) -> Any:
    """Return each row's state and its probabilities, or forecasts. Columns default to the fit's."""
    columns = columns or fit.data.features
    if isinstance(fit.data, lz.Table):
        data: Any = lz.read_table(path, columns, encoding=encoding)
        table = _side_by_side(fit.predict(data), fit.predict_proba(data))
    else:
        asked = zip(
            ("sequence_column", "time_column"),
            (sequence_column, time_column),
            fit.data.roles,
            strict=True,
        )
        roles = {role: (own if name is None else name) or None for role, name, own in asked}
        data = lz.read_sequences(path, columns, encoding=encoding, **roles)
        if steps is None and isinstance(fit.model, lz.HMM):
            table = _side_by_side(fit.decode(data), fit.smooth(data))
        else:
            table = fit.forecast(data, steps=1 if steps is None else steps)
            table.columns = [" ".join(map(str, c)) if isinstance(c, tuple) else c for c in table]
    return table if any(table.index.names) else table.rename_axis("row")


def _side_by_side(best: Any, shares: Any) -> Any:
    table = shares.add_prefix(f"{best.name}_")
    table.insert(0, best.name, best.to_numpy())
    return table
