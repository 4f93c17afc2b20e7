import io
import json
import signal
import sys

import pandas as pd
import pytest

import latentzoo as lz
from latentzoo import cli
from latentzoo.models.topics.sampler import CollapsedSampler

QUICK = ["--topics", 2, "--draws", 50, "--warmup", 50, "--alpha", 0.1]


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["latentzoo", *map(str, arguments)])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)
        with pytest.raises(SystemExit) as exit:
            cli.main()
        return exit.value.code, capsys.readouterr().out

    return run


@pytest.fixture
def source(tmp_path, texts):
    path = tmp_path / "notes.txt"
    path.write_text("\n".join(texts))
    return path


def test_demo_recovers_topics_and_agrees(run):
    status, output = run("demo")
    assert status == 0
    assert "Verdict: agree" in output
    assert output.count("3 of 3 topics") == 2


def test_fit_show_and_predict(run, source, tmp_path):
    saved = tmp_path / "fit.nc"
    status, fitted = run("fit", "lda", source, "--out", saved, "--stemmer", "porter", *QUICK)
    assert status == 0
    assert "kittens" in fitted
    assert run("show", saved) == (0, fitted)

    new = tmp_path / "new.jsonl"
    records = [{"id": "=1+1", "text": "A kitten purrs at zebras"}, {"id": "b", "text": "Bond"}]
    new.write_text("\n".join(map(json.dumps, records)))
    table = pd.read_csv(io.StringIO(run("predict", saved, new)[1]), index_col="doc")
    expected = lz.load(saved).transform([record["text"] for record in records])
    assert table[["topic_0", "topic_1"]].values == pytest.approx(expected.values, abs=1e-5)
    assert table.index.tolist() == ["'=1+1", "b"]
    assert table[["num_tokens", "num_unknown"]].values.tolist() == [[2, 1], [1, 0]]


@pytest.mark.usefixtures("ctrl_c_works")
def test_ctrl_c_saves_what_was_sampled(run, source, tmp_path, monkeypatch):
    step = CollapsedSampler.step

    def interrupt_once(self, state, key, sweeps):
        if sweeps.start == 60:
            signal.raise_signal(signal.SIGINT)
        return step(self, state, key, sweeps)

    monkeypatch.setattr(CollapsedSampler, "step", interrupt_once)
    options = [*QUICK, "--draws", 50_000, "--chains", 1, "--thin", 1]
    assert run("fit", "lda", source, "--out", tmp_path / "fit.nc", *options)[0] == 130
    assert lz.load(tmp_path / "fit.nc").ended == "interrupted"


def test_mistakes_get_one_line_and_lose_nothing(run, source, tmp_path, text_fit):
    before, saved = source.read_text(), tmp_path / "fit.nc"
    text_fit.save(saved)
    text_fit.params.to_netcdf(tmp_path / "other.nc")
    for arguments, cause in [
        (["fit", "lda", source, "--out", source], "not a saved fit"),
        (["fit", "lda", source, "--out", tmp_path / "no" / "fit.nc"], "does not exist"),
        (["fit", "lda", tmp_path / "none.csv", "--out", saved], "none.csv"),
        (["fit", "lda", source, "--out", saved, "--topics", 0], "num_topics"),
        (["fit", "lda", source, "--out", tmp_path / "other.nc"], "not a saved fit"),
        (["show", source], "not a saved fit"),
        (["predict", saved, source, "--out", source], "overwrite"),
        (["predict", saved, source, "--out", saved], "overwrite"),
    ]:
        message, output = run(*arguments)
        assert cause in message
        assert "\n" not in message
        assert not output
    assert source.read_text() == before
    assert lz.load(saved).seed == text_fit.seed


@pytest.fixture
def visits(tmp_path):
    counts = [1, 0, 2, 1, 14, 17, 15, 12]
    rows = [
        f"{shop},{2001 + t},{counts[t]},{'=ab'[t % 3]}" for shop in ("=A", "B") for t in range(8)
    ]
    (path := tmp_path / "visits.csv").write_text("shop,year,visits,kind\n" + "\n".join(rows[::-1]))
    return path


@pytest.mark.parametrize(
    "engine", [["--restarts", 2], ["--engine", "gibbs", "--draws", 20, "--warmup", 5]]
)
def test_an_hmm_from_a_long_table(run, visits, engine):
    roles = "--column", "visits", "--sequence-column", "shop", "--time-column", "year"
    saved = visits.with_suffix(".nc")
    code, printed = run(
        "fit", "hmm", visits, "--emission", "poisson", *roles, *engine, "--out", saved
    )
    assert (code, printed) == run("show", saved)
    assert (code, "rates" in printed) == (0, True)
    table = pd.read_csv(io.StringIO(run("predict", saved, visits)[1]))
    assert table.columns.tolist() == ["shop", "year", "state", "state_0", "state_1"]
    assert (table["state"] == (table["year"] > 2004)).all()
    assert set(table["shop"]) == {"'=A", "B"}
    ahead = pd.read_csv(io.StringIO(run("predict", saved, visits, "--steps", 2)[1]))
    assert ahead["year"].tolist() == [2009, 2010] * 2


def test_a_markov_chain_and_a_mixture(run, visits):
    saved = visits.with_suffix(".nc")
    assert run("fit", "markov-chain", visits, "--column", "kind", "--out", saved)[0] == 0
    assert run("predict", saved, visits)[1].startswith("row,'=,a,b\n16,")
    assert (
        "'shop' does not hold numbers" in run("fit", "gaussian-mixture", visits, "--out", saved)[0]
    )
    assert run("fit", "gaussian-mixture", visits, "--column", "visits", "--out", saved)[0] == 0
    table = pd.read_csv(io.StringIO(run("predict", saved, visits)[1]))
    assert table["component"].tolist() == ([1] * 4 + [0] * 4) * 2
    assert "--draws does not apply" in run("fit", "hmm", visits, "--draws", 5, "--out", saved)[0]
