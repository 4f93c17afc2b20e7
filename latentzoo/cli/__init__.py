"""The ``latentzoo`` command. Results go to standard output, progress to standard error."""

import atexit
import gc
import io
import os
import sys
import warnings
from typing import Any

import typer

from latentzoo.cli import check, demo, fitting, labels, report, saved, sequences, topics
from latentzoo.cli.cache import cached_compilations
from latentzoo.cli.output import note

_UsageError: Any = typer.BadParameter.__base__  # which Typer does not export

app = typer.Typer(
    help="Fit topic and sequence models, and check that their samplers are right.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
fit_app = typer.Typer(help="Fit a model to a file and save the fit.", no_args_is_help=True)
app.add_typer(fit_app, name="fit")

for command in (fitting.resume, saved.show, saved.predict, saved.score, saved.export, saved.share):
    app.command()(command)
for command in (demo.demo, check.check, topics.choose, topics.similar, report.report):
    app.command()(command)
for name, build in topics.MODELS.items():
    fit_app.command(name)(topics.fit_command(build))
fit_app.command("hmm")(sequences.fit_hmm)
fit_app.command("hdp-hmm")(sequences.fit_hdp_hmm)
fit_app.command("markov-chain")(sequences.fit_markov_chain)
fit_app.command("gaussian-mixture")(sequences.fit_gaussian_mixture)
fit_app.command("maxent")(labels.fit_maxent)
fit_app.command("memm")(labels.fit_memm)


def _collect_seldom() -> None:
    """Keep the garbage collector from searching the imported modules again and again."""
    gc.set_threshold(5000, 10, 1000)
    atexit.register(gc.freeze)


def _run() -> int:
    """Run the command, and return its exit status."""
    try:
        # On Windows, Typer would expand even a quoted pattern, which is meant for the workers.
        status = app(standalone_mode=False, windows_expand_args=False) or 0
    except _UsageError as mistake:
        if message := mistake.format_message():  # there is none if the help has been shown instead
            note(f"{message} See --help.")
        return mistake.exit_code
    sys.stdout.flush()
    return status


def main() -> None:
    """Run the command line, reporting a user's mistake in one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    _collect_seldom()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            with cached_compilations():
                sys.exit(_run())
    except BrokenPipeError:  # the reader, such as head, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (ValueError, OSError, MemoryError, ModuleNotFoundError) as error:
        message = " ".join(str(error).splitlines()) or type(error).__name__
        sys.exit(f"latentzoo: {message.replace('overwrite=True', '--overwrite')}")
