"""Shards and Dask clients, on a cluster of separate processes."""

import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import latentzoo as lz
from latentzoo.cli import app
from latentzoo.data import readers
from latentzoo.models.topics.sharded import sampler

pytestmark = pytest.mark.slow

MODEL, ENGINE = lz.LDA(3, eta=None), lz.Gibbs(warmup=6, draws=16, chains=1)
OPTIONS = {"stemmer": "snowball", "min_df": 2}


def start(workers):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    return LocalCluster(n_workers=workers, threads_per_worker=1, **options)


@pytest.fixture(scope="module")
def client():
    with start(2) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """Three files, each with words of its own, and the same documents as one file."""
    folder, rng = tmp_path_factory.mktemp("shards"), np.random.default_rng(0)
    themes = [["cat", "cats", "purr", "naps"], ["bond", "stocks", "bank"], ["rain", "wind", "snow"]]
    rows = [
        {
            "id": f"d{n}",
            "theme": k,
            "text": " ".join(rng.choice(themes[k], 12)) + f" only{'abc'[n % 3]} the",
        }
        for n, k in enumerate(rng.integers(3, size=90).tolist())
    ]
    rows[0]["text"] += " hapax"
    rows[1]["text"] = ""
    for name, some in {"all.json": rows, **{f"{n}.jsonl": rows[n::3] for n in range(3)}}.items():
        lines = json.dumps(some) if name == "all.json" else "\n".join(map(json.dumps, some))
        (folder / name).write_text(lines)
    return folder


@pytest.fixture(scope="module")
def shards(client, parts):
    return lz.read_shards(parts / "*.jsonl", client, **OPTIONS)


@pytest.fixture(scope="module")
def fit(shards):
    return MODEL.fit(shards, ENGINE, seed=0)


def assert_same(one, other):
    for a, b in zip(one.chains, other.chains, strict=True):
        for part in ("trace", "stats", "means", "snapshots"):
            np.testing.assert_equal(getattr(a, part), getattr(b, part))
    for a, b in zip(one.document_files, other.document_files, strict=True):
        assert a.read_text() == b.read_text()


def test_shards_have_the_words_of_the_whole_corpus(shards, parts):
    whole = lz.read_corpus(parts / "all.json", **OPTIONS)
    stems = whole.preparation.stems
    assert stems(shards.outline.vocabulary) == stems(whole.vocabulary)
    assert (len(shards), shards.num_tokens) == (len(whole), whole.num_tokens)
    assert "hapax" not in whole.vocabulary


def test_the_log_joint_is_that_of_the_stored_assignments(fit, client):
    corpora, state = client.gather(fit.shards.corpora), fit.chains[0].state
    topics = [np.load(path.with_suffix(".npz"))["topics"] for path in fit.document_files]
    tokens = [
        one.words[a:b]
        for one in corpora
        for a, b in zip(one.offsets, one.offsets[1:], strict=False)
    ]
    values = {"assignments": np.concatenate(topics), "alpha": state["alpha"], "eta": state["eta"]}
    expected = MODEL.collapsed_log_joint(lz.Corpus.from_tokens(tokens), values)
    assert fit.sample_stats["lp"].values[0, -1] == pytest.approx(expected, abs=1e-7)


def test_the_verbs_and_the_files_beside_the_shards(shards, parts):
    fit = lz.LDA(3, alpha=0.2, eta=0.2).fit(shards, lz.Gibbs(warmup=40, draws=20, chains=2), seed=0)
    topic = int(fit.transform(["cats purr, cats nap"]).to_numpy().argmax())
    words = fit.top_words(1).iloc[topic]
    assert words["word"] in ("cat", "cats")
    assert words["lower"] < words["probability"] < words["upper"]
    new, unigram = ["bank bond stocks " * 8], lz.Unigram().fit(lz.read_corpus(parts / "all.json"))
    assert fit.perplexity(new) < unigram.perplexity(new)

    table = pd.concat(pd.read_csv(path, index_col="doc") for path in fit.document_files)
    assert {path.parent.parent for path in fit.document_files} == {parts}
    assert len(table) == 90
    filled = table[table["num_tokens"] > 0]
    assert ((filled[f"topic_{topic}"] > 0.5) == (filled["theme"] == 0)).all()

    best = fit.top_documents(topic, 5)
    assert best["share"].tolist() == pytest.approx(
        table[f"topic_{topic}"].nlargest(5).tolist(), 1e-5
    )
    assert (best["lower"] < best["share"]).all()
    assert (fit.similar("purr", 5)["theme"] == 0).all()
    assert "topic_word" in fit.to_arviz().posterior
    assert "3 files" in repr(fit)
    assert "3 files" in fit._repr_html_()
    assert "purr" in fit.report().html
    with pytest.raises(ValueError, match="document_files"):
        fit.prevalence("theme")


def test_a_saved_fit_resumes_and_a_shared_one_forgets_its_shards(fit, shards, client, tmp_path):
    MODEL.fit(shards, lz.Gibbs(warmup=6, draws=5, chains=1), seed=0).save(tmp_path / "fit.nc")
    loaded = lz.load(tmp_path / "fit.nc")
    with pytest.raises(ValueError, match="Dask client"):
        loaded.top_documents(0)
    assert_same(loaded.resume(draws=11, executor=client), fit)
    assert len(loaded.on(client).top_documents(0, 2)) == 2

    fit.save(tmp_path / "shared.nc", data=False)
    shared = lz.load(tmp_path / "shared.nc")
    assert "shards" not in shared.summaries
    assert shared.top_words(2)["word"].equals(fit.top_words(2)["word"])


def test_the_driver_reads_and_receives_no_document(client, parts, monkeypatch):
    seen = []
    monkeypatch.setattr(readers.files, "lines", None)
    monkeypatch.setattr(lz.Corpus, "__setstate__", lambda _, state: seen.append(state), False)
    received = lz.Corpus.__setstate__
    lz.Corpus.__setstate__ = lambda self, state: received(self, state) or vars(self).update(state)
    fit = lz.HDP().fit(
        lz.read_shards(parts / "*.jsonl", client), lz.Gibbs(warmup=20, draws=3, chains=1), seed=0
    )
    assert seen
    assert not any(len(state["words"]) or state["ids"] for state in seen)
    assert "doc_topic" not in fit.params
    assert all(np.size(x) < 500 or name == "word_sum" for name, x in fit.chains[0].state.items())


def test_mistakes_are_named(shards, client, parts, tmp_path):
    with pytest.raises(ValueError, match="not LSA"):
        lz.LSA(2).fit(shards)
    with pytest.raises(ValueError, match='method="partial"'):
        MODEL.fit(shards, lz.NUTS())
    with pytest.raises(ValueError, match="no file"):
        lz.read_shards(parts / "*.csv", client)
    with pytest.raises(ValueError, match="Dask client"):
        lz.read_shards(parts / "*.jsonl", ThreadPoolExecutor())

    (path := tmp_path / "one.txt").write_text("cats purr\n")
    MODEL.fit(lz.read_shards(path, client), ENGINE, seed=0).save(tmp_path / "fit.nc")
    path.write_text("cats nap\n")
    with pytest.raises(ValueError, match="has changed"):
        lz.load(tmp_path / "fit.nc").resume(draws=1, executor=client)


def test_the_command_line_fits_and_resumes_shards(client, parts, fit, tmp_path, capsys):
    cluster, out = ["--scheduler", client.scheduler.address, "--json"], str(tmp_path / "fit.nc")
    engine = ["--warmup", "6", "--draws", "2", "--chains", "1", "--topics", "3"]
    pattern = str(parts / "*.jsonl")
    app(["fit", "lda", pattern, "--shards", "--out", out, *engine, *cluster], standalone_mode=False)
    app(["resume", out, "--draws", "2", *cluster], standalone_mode=False)
    loaded = lz.load(out)
    assert loaded.draws.count == 4
    assert str(loaded.document_files[0].parent) in capsys.readouterr().err
    assert all(path.exists() for path in loaded.document_files)


def test_a_client_spreads_chains_restarts_candidates_and_replicates(client, toy):
    def results(executor):
        options, data = {"seed": 0, "executor": executor}, toy[1].data
        return (
            toy[0]
            .fit(data, lz.Gibbs(draws=20, warmup=5, chains=3), **options)
            .sample_stats["lp"]
            .values,
            lz.Unigram().fit(data, lz.NUTS(draws=9, warmup=9, chains=2), **options).chains[1].trace,
            lz.PLSA(2).fit(data, lz.EM(restarts=3, max_iterations=9), **options).history,
            lz.choose(lz.LDA, data, ENGINE, num_topics=[2, 3], **options)
            .table["perplexity"]
            .values,
            lz.calibrate(lz.MarkovChain(), replicates=10, **options).ranks.values,
        )

    np.testing.assert_equal(results(client), results(None))


@pytest.mark.parametrize("workers", [1, 3])
def test_the_number_of_workers_changes_nothing(workers, fit, parts):
    with start(workers) as cluster, Client(cluster, set_as_default=False) as other:
        assert_same(
            MODEL.fit(lz.read_shards(parts / "*.jsonl", other, **OPTIONS), ENGINE, seed=0), fit
        )


@pytest.mark.parametrize("sweep", [3, 12])
def test_a_worker_killed_mid_run_costs_only_time(sweep, fit, parts, monkeypatch):
    monkeypatch.setattr(sampler, "STORE_INTERVAL", 8)
    keys, killed = sampler.sweep_generator, []
    with start(2) as cluster, Client(cluster, set_as_default=False) as other:

        def kill(key, number):
            if number == sweep:
                killed.append(min(other.run(os.getpid).values()))
                threading.Timer(0.005, os.kill, (killed[0], signal.SIGKILL)).start()
            return keys(key, number)

        monkeypatch.setattr(sampler, "sweep_generator", kill)
        assert_same(
            MODEL.fit(lz.read_shards(parts / "*.jsonl", other, **OPTIONS), ENGINE, seed=0), fit
        )
        assert killed[0] not in other.run(os.getpid).values()
