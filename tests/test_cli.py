import io
import json
import signal
import subprocess
import sys

import pandas as pd
import pytest

import latentzoo as lz
from latentzoo import cli
from latentzoo.models.topics.shared.sampler import CollapsedSampler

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


@pytest.mark.slow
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
    monkeypatch.setattr("latentzoo.inference.runtime.executors.TURN_SECONDS", 0)
    step = CollapsedSampler.step

    def interrupt_once(self, state, key, sweeps):
        if sweeps.start == 60:
            signal.raise_signal(signal.SIGINT)
        return step(self, state, key, sweeps)

    monkeypatch.setattr(CollapsedSampler, "step", interrupt_once)
    options = [*QUICK, "--draws", 100, "--chains", 1, "--thin", 1]
    assert run("fit", "lda", source, "--out", tmp_path / "fit.nc", *options)[0] == 130
    assert lz.load(tmp_path / "fit.nc").ended == "interrupted"
    assert "latentzoo resume" in run("fit", "lda", source, "--out", tmp_path / "fit.nc")[0]
    assert json.loads(run("resume", tmp_path / "fit.nc", "--json")[1])["ended"] == "completed"
    assert lz.load(tmp_path / "fit.nc").draws.count == 100


def test_mistakes_get_one_line_and_lose_nothing(run, source, tmp_path, text_fit):
    before, saved, new = source.read_text(), tmp_path / "fit.nc", tmp_path / "new.nc"
    text_fit.save(saved)
    text_fit.params.to_netcdf(tmp_path / "other.nc")
    for arguments, cause in [
        (["fit", "lda", source, "--out", source, "--overwrite"], "which this command reads"),
        (["fit", "lda", source, "--out", saved], "replace it with --overwrite"),
        (["fit", "lda", source, "--out", tmp_path / "no" / "fit.nc"], "does not exist"),
        (["fit", "lda", tmp_path / "none.csv", "--out", new], "none.csv"),
        (["fit", "lda", source, "--out", new, "--topics", 0], "num_topics"),
        (["fit", "lda", source, "--out", tmp_path / "other.nc"], "exists"),
        (["show", source], "not a saved fit"),
        (["predict", saved, source, "--out", source, "--overwrite"], "which this command reads"),
        (["predict", saved, source, "--out", tmp_path / "other.nc"], "exists"),
        (["export", saved, "nothing"], "'top-words'"),
        (["resume", saved, "--draws", 0], "draws"),
        (["predict", saved, source, "--out", saved, "--overwrite"], "a saved fit"),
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
    saved.unlink()
    assert (
        "line 2: 'B' in the column 'shop'"
        in run("fit", "gaussian-mixture", visits, "--out", saved)[0]
    )
    assert run("fit", "gaussian-mixture", visits, "--column", "visits", "--out", saved)[0] == 0
    table = pd.read_csv(io.StringIO(run("predict", saved, visits)[1]))
    assert table["component"].tolist() == ([1] * 4 + [0] * 4) * 2
    assert (
        "--draws does not apply"
        in run(
            "fit", "hmm", visits, "--column", "visits", "--draws", 5, "--out", saved, "--overwrite"
        )[0]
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
@pytest.mark.slow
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


def test_every_result_can_be_json(run, source, tmp_path, text_fit):
    def result(*arguments):
        status, output = run(*arguments, "--json")
        assert status == 0
        return json.loads(output, parse_constant=pytest.fail)

    text_fit.save(saved := tmp_path / "fit.nc")
    topics = result("show", saved, "--words", 2)["topics"]
    assert [topic["words"] for topic in topics] == text_fit.topics(2)["words"].str.split().tolist()
    assert result("predict", saved, source)[0].keys() >= {"doc", "topic_0", "num_unknown"}
    assert result("score", saved, source)["perplexity"] > 1
    assert len(result("similar", saved, "cats", "--count", 3)) == 3
    assert result("export", saved, "alpha") == [
        {"topic": k, "alpha": 0.1, "recurs": True} for k in (0, 1)
    ]
    assert result("export", saved, "pyldavis")["vocab"] == text_fit.data.vocabulary
    assert result("choose", source, "--model", "unigram")["verdict"] == "unigram"
    (states := tmp_path / "states.csv").write_text("sky\nsun\nrain\nrain\n")
    fitted = result("fit", "markov-chain", states, "--engine", "em", "--out", tmp_path / "sky.nc")
    assert fitted["params"]["transition"]["values"] == [[1, 0], [1, 0]]
    assert fitted["coords"]["state"] == ["rain", "sun"]


def test_a_shared_fit_shows_and_predicts_the_same(run, source, tmp_path, text_fit):
    text_fit.save(saved := tmp_path / "fit.nc")
    assert run("share", saved, "--out", shared := tmp_path / "shared.nc") == (0, "")
    assert run("predict", shared, source) == run("predict", saved, source)
    assert run("export", shared, "--out", tmp_path / "words.csv") == (0, "")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "words.csv"), text_fit.top_words())
    assert "left out" in run("export", shared, "documents")[0]


@pytest.mark.parametrize("arguments", [["show"], ["sho"], ["fit", "lda", "x", "--topics", "many"]])
def test_a_mistyped_command_gets_one_line(arguments, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["latentzoo", *arguments])
    with pytest.raises(SystemExit, match="2"):
        cli.main()
    output, errors = capsys.readouterr()
    assert (output, errors.count("\n"), errors[:11]) == ("", 1, "latentzoo: ")


def test_a_missing_extra_gets_one_line(run, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    (path := tmp_path / "notes.xlsx").write_bytes(b"PK\x03\x04")
    assert "pip install" in run("fit", "unigram", path, "--out", tmp_path / "fit.nc")[0]


@pytest.mark.slow
@pytest.mark.parametrize("table", ["eta", "doc_topic"])  # within a buffer, and beyond one
def test_a_closed_pipe_is_no_error(table, tmp_path):
    lz.Unigram().fit([["a"]] * 5000).save(saved := tmp_path / "fit.nc")
    command = [sys.executable, "-c", "from latentzoo.cli import main; main()", "export", saved]
    with subprocess.Popen([*command, table], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        job.stdout.close()
        assert job.stderr.read() == b""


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


@pytest.mark.slow
def test_check_prints_the_matrix_and_fails_on_a_fault(run, tmp_path, monkeypatch):
    options = ["--quick", "--workers", 1]
    status, output = run("check", "unigram", *options)
    assert (status, output.splitlines()[2].split()) == (0, ["unigram", "pass"])
    monkeypatch.setattr(lz.Unigram, "log_likelihood", lambda *_: 0.0)
    status, output = run("check", "unigram", *options, "--json")
    result = json.loads(output)
    assert (status, result["verdict"], result["table"][0]["check"]) == (1, "disagree", "densities")


def test_categories_stay_text_and_a_stray_cell_is_refused(run, tmp_path):
    path, new, saved = tmp_path / "rooms.csv", tmp_path / "new.csv", tmp_path / "fit.nc"
    path.write_text("room,label\n" + "01,a\n02,b\né,c\n" * 5, "utf-8")
    new.write_text("Room\n02\n01\ne\u0301\n", "utf-8")  # an accent typed as a separate mark
    run("fit", "maxent", path, "--out", saved)
    assert pd.read_csv(io.StringIO(run("predict", saved, new)[1]))["label"].tolist() == list("bac")
    path.write_text("x,label\n1.5,a\n2.5,b\n#DIV/0!,a\n1.7,a\n2.9,b\n")
    assert "line 4" in run("fit", "maxent", path, "--out", saved, "--overwrite")[0]


def test_em_on_the_command_line_uses_stickiness(run, tmp_path):
    (tmp_path / "x.csv").write_text("x\n" + "\n".join(map(str, [1, 2, 3, 21, 22, 23] * 5)))
    options = ["--sticky", 500, "--engine", "em", "--restarts", 2, "--out", tmp_path / "fit.nc"]
    assert run("fit", "hmm", tmp_path / "x.csv", *options)[0] == 0
    assert lz.load(tmp_path / "fit.nc").params["transition"].values.diagonal().min() > 0.95
