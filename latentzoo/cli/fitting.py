"""What every command that runs an engine shares: its options, checkpoints and ending."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import latentzoo as lz
from latentzoo.cli.common import FitPath, Scheduler, Seed, cluster, option, with_options
from latentzoo.cli.output import Json, Overwrite, check_out, note
from latentzoo.cli.showing import print_fit

_INTERRUPTED = 130


@dataclasses.dataclass
class Running:
    """The options that say how a run goes, whether it is new or resumed."""

    checkpoint_every: Annotated[
        float | None,
        option("Seconds between saves, or inf; by default 10, or more if saving is slow.", "Run"),
    ] = None
    progress: Annotated[bool | None, option("Show progress; by default in a terminal.", "Run")] = (
        None
    )
    scheduler: Scheduler = None
    json: Json = False

    def finish(self, run: Callable[..., Any], out: Path, overwrite: bool) -> None:
        """Call a model's ``fit`` or a fit's ``resume``, saving as it goes, and print the fit."""
        checkpoint = lz.Checkpoint(out, every=self.checkpoint_every, overwrite=overwrite)
        with cluster(self.scheduler) as client:
            fit = run(checkpoint=checkpoint, executor=client, progress=self.progress)
        print_fit(fit, self.json)
        if isinstance(fit, lz.ShardedFit):
            note(f"the documents' topics are in {fit.document_files[0]} and the like")
        if checkpoint.error:  # of which there has been a warning
            raise typer.Exit(1)
        if fit.ended == "interrupted":
            how = f"; `latentzoo resume {out}` finishes it" * fit.engine.resumable
            note(f"the run was interrupted, and is saved{how}")
            raise typer.Exit(_INTERRUPTED)


@with_options(running=Running)
def fit_options(
    context: typer.Context,
    out: Annotated[Path, option("Where to save the fit, and its checkpoints, as netCDF.")],
    overwrite: Overwrite = False,
    seed: Seed = 0,
    *,
    running: Any,
) -> Callable[[Any, Any, Any], None]:
    """Check --out, and return a function that fits a model with ``engine(model, data)``."""
    from latentzoo.inference.results.storage import header_of

    if not overwrite and out.is_file() and header_of(out).get("ended") == "interrupted":
        raise FileExistsError(
            f"{out} holds an unfinished run; finish it with `latentzoo resume {out}`, or start "
            "again with --overwrite"
        )
    check_out(out, overwrite, context)

    def fit(model: Any, data: Any, engine: Any) -> None:
        def run(executor: Any, **options: Any) -> Any:
            if callable(data):  # it reads shards
                shards = data(executor)
                return model.fit(shards, engine(model, shards), seed=seed, **options)
            own, checked, _ = model.prepare(data, None, None)
            return own.fit(checked, engine(own, checked), seed=seed, executor=executor, **options)

        running.finish(run, out, overwrite)

    return fit


@with_options(running=Running)
def resume(
    context: typer.Context,
    file: FitPath,
    draws: Annotated[int | None, option("For Gibbs, take this many more draws a chain.")] = None,
    out: Annotated[Path | None, option("Save here, and leave FILE as it is.")] = None,
    overwrite: Overwrite = False,
    *,
    running: Any,
) -> None:
    """Finish a run that was interrupted or killed, with the result of an unbroken one."""
    if out is not None and out.resolve() != file.resolve():
        check_out(out, overwrite, context)
    running.finish(functools.partial(lz.load(file).resume, draws=draws), out or file, overwrite)
