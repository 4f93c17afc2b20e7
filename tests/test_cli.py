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
    assert (
        "--draws does not apply"
        in run("fit", "hmm", visits, "--column", "visits", "--draws", 5, "--out", saved)[0]
    )


@pytest.mark.parametrize(
    "options",
    [
        ["hdp", "--draws", 30, "--warmup", 50],
        ["plsa", "--topics", 2],
        ["unigram-mixture", "--topics", 2, "--draws", 10, "--warmup", 30],
        ["lsa", "--components", 2],
        [
            "lda",
            "--topics",
            2,
            "--seed-words",
            "bonds,stocks",
            "--engine",
            "vi",
            "--backend",
            "jax",
        ],
    ],
    ids=lambda options: options[0],
)
def test_every_topic_model_has_the_same_commands(run, source, tmp_path, options):
    saved = tmp_path / "fit.nc"
    status, fitted = run("fit", options[0], source, "--out", saved, *options[1:])
    assert (status, "kittens" in fitted) == (0, True)
    assert run("show", saved) == (0, fitted)
    assert len(pd.read_csv(io.StringIO(run("predict", saved, source)[1]))) == 40
    for request, kinds in ((["Cats purr"], {1, 2}), (["--doc", 3], {3, 0})):  # by line number
        found = pd.read_csv(io.StringIO(run("similar", saved, *request, "--count", 5)[1]))
        assert set(found["doc"] % 4) <= kinds
    assert ("perplexity: " in run("score", saved, source)[1]) == (options[0] != "lsa")


def test_choose_ranks_models(run, source):
    status, output = run(
        "choose", source, "--model", "unigram", "--model", "plsa", "--topics", "1-2"
    )
    assert (status, output.splitlines()[0]) == (0, "Verdict: plsa, K=2")


def test_a_classifier_from_a_table(run, tmp_path):
    path, saved = tmp_path / "pets.csv", tmp_path / "fit.nc"
    path.write_text(
        "kilos,sound,kind,n\n4.5,purr,=cat,3\n30,bark,007,2\n3.2,hiss,=cat,1\n25,bark,007,1\n"
    )
    roles = ["--label-column", "kind", "--weight-column", "n"]
    assert "007: kilos" in run("fit", "maxent", path, "--out", saved, *roles)[1]
    table = pd.read_csv(io.StringIO(run("predict", saved, path)[1]), dtype=str)
    assert table["label"].tolist() == ["'=cat", "007"] * 2
    assert run("score", saved, path, *roles)[1].startswith("accuracy: 1\n")


@pytest.mark.parametrize(
    "options",
    [["hmm", "--format", "columns"], ["memm"], ["memm", "--normalise", "sequence"]],
    ids=str,
)
def test_a_tagger_trains_tags_and_scores(run, tmp_path, options):
    path, new, saved = tmp_path / "tagged.txt", tmp_path / "new.txt", tmp_path / "fit.nc"
    path.write_text("the D\ndog N\nruns V\n\na D\ncat N\n\n" * 3)
    new.write_text("the\nzebra\nruns\n")
    assert run("fit", options[0], path, "--out", saved, *options[1:])[0] == 0
    table = pd.read_csv(io.StringIO(run("predict", saved, new)[1]))
    assert table["tag"].tolist() == ["D", "N", "V"]
    assert (table["probability"] > 0.5).all()
    assert run("score", saved, path)[1].startswith("accuracy: 1\n")
    assert "'the' in sentence 1 has no tag" in run("score", saved, new)[0]
    new.write_text("the DT\ndog NN\nruns V\n")
    assert run("predict", saved, new)[0] == 0
    assert "set --tag" in run("score", saved, new)[0]


def test_check_prints_the_matrix_and_fails_on_a_fault(run, tmp_path, monkeypatch):
    options = ["--quick", "--workers", 1, "--json", tmp_path / "check.json"]
    status, output = run("check", "unigram", *options)
    assert (status, output.splitlines()[2].split()) == (0, ["unigram", "pass"])
    monkeypatch.setattr(lz.Unigram, "log_likelihood", lambda *_: 0.0)
    assert run("check", "unigram", *options)[0] == 1
    result = json.loads((tmp_path / "check.json").read_text())
    assert (result["verdict"], result["checks"][0]["check"]) == ("disagree", "densities")


def test_categories_stay_text_and_a_stray_cell_is_refused(run, tmp_path):
    path, new, saved = tmp_path / "rooms.csv", tmp_path / "new.csv", tmp_path / "fit.nc"
    path.write_text("room,label\n" + "01,a\n02,b\né,c\n" * 5, "utf-8")
    new.write_text("Room\n02\n01\ne\u0301\n", "utf-8")  # an accent typed as a separate mark
    run("fit", "maxent", path, "--out", saved)
    assert pd.read_csv(io.StringIO(run("predict", saved, new)[1]))["label"].tolist() == list("bac")
    path.write_text("x,label\n1.5,a\n2.5,b\n#DIV/0!,a\n1.7,a\n2.9,b\n")
    assert "line 4" in run("fit", "maxent", path, "--out", saved)[0]
