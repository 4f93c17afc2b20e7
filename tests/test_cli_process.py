"""What a command does to its environment."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import typer.core

import latentzoo as lz
from latentzoo import cli
from latentzoo.cli.cache import cached_compilations

COMPILE = """
from latentzoo.cli.cache import cached_compilations
with cached_compilations():
    import jax
    jax.jit(lambda x: x + 1)(1)
"""


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    own = {name: x for name, x in os.environ.items() if not name.startswith(("JAX_", "XLA_"))}
    monkeypatch.setattr(os, "environ", own | {"XDG_CACHE_HOME": str(tmp_path)})
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)


def test_a_users_own_cache_gets_no_limit(tmp_path):
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(tmp_path / "theirs")
    before = dict(os.environ)
    with cached_compilations():
        assert os.environ == before


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it moves the cache by XDG_CACHE_HOME")
def test_a_truncated_entry_of_our_cache_is_written_again(tmp_path):
    def command():
        options = {"env": os.environ | {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}}
        return subprocess.run([sys.executable, "-c", COMPILE], capture_output=True, **options)

    command()
    (entry,) = tmp_path.glob("latentzoo/*/*lambda*-cache")
    entry.write_bytes(entry.read_bytes()[:50])
    assert b"compilation cache" not in command().stderr
    assert entry.stat().st_size > 50


def test_windows_leaves_a_pattern_to_the_workers(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text("cats purr")
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["latentzoo", "show", "*.txt"])
    with pytest.raises(SystemExit, match=r"\*\.txt"):
        cli.main()


@pytest.mark.parametrize(("chosen", "inherited"), [(None, "false"), ("true", "true")])
def test_check_does_not_preallocate_a_gpu_unasked(chosen, inherited, monkeypatch):
    if chosen:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = chosen
    monkeypatch.setattr(
        lz, "check_zoo", lambda *_, **__: sys.exit(os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"])
    )
    with pytest.raises(SystemExit, match=inherited):
        cli.check.check(workers=1)
