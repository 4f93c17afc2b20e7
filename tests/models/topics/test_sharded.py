"""The sharded sampler's posterior, with its tasks run on the spot. See also test_cluster.py."""

from concurrent.futures import Future

import numpy as np
import pytest

import latentzoo as lz
from latentzoo.data import shards
from latentzoo.inference.results import storage
from latentzoo.inference.runtime import executors
from latentzoo.models.topics.sharded import sampler, tasks
from latentzoo.models.topics.shared import search
from latentzoo.validation.differences import compare_draws

TEXTS = ["aa aa bb", "bb cc", "cc cc aa dd", "dd dd", "aa bb bb"]


class Inline:
    status = "running"

    def nthreads(self):
        return {"here": 1}

    def submit(self, function, *futures, **_):
        future = Future()
        future.set_result(function(*self.gather(futures)))
        return future

    def gather(self, futures):
        return [future.result() for future in futures]


@pytest.fixture
def parts(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "is_client", lambda _: True)
    for number, some in enumerate([TEXTS[:2], TEXTS[2:4], TEXTS[4:]]):
        (tmp_path / f"{number}.txt").write_text("\n".join(some))
    return lz.read_shards(tmp_path / "*.txt", Inline(), language="none")


def summaries(fit):
    draws = fit.draws.get(["topic_weights", "topic_word"])
    weights, words = draws["topic_weights"], draws["topic_word"]
    columns = (
        fit.sample_stats["lp"],
        (weights**2).sum("topic"),
        (weights * words**2).sum(["topic", "word"]),
    )
    return np.stack(columns, -1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [lz.LDA(2, eta=0.5, seed_words=[["cc"]], seed_weight=2), lz.HDP(3, alpha=2, gamma=1, eta=0.5)],
)
def test_shards_have_the_posterior_of_the_whole(model, parts):
    corpus = lz.Corpus.from_texts(TEXTS, language="none")
    ours = model.fit(parts, lz.Gibbs(warmup=50, draws=4000, chains=1), seed=0)
    exact = model.fit(corpus, lz.Gibbs(draws=8000, thin=2, chains=1), seed=0)
    names = [(name, "") for name in ("lp", "weights", "words")]
    assert compare_draws(summaries(ours), summaries(exact), names, 0.01).verdict == "agree"


@pytest.mark.parametrize("blocks", [1, 2, 3, 4])
def test_any_blocks_report_the_log_joint_of_the_stored_topics(blocks, parts):
    model = lz.LDA(3, alpha=0.5, eta=0.5, seed_words=[["cc"]], seed_weight=2)
    fit = model.fit(parts, lz.Gibbs(warmup=5, draws=4, chains=1, blocks=blocks), seed=0)
    topics = [np.load(path.with_suffix(".npz"))["topics"] for path in fit.document_files]
    corpus = lz.Corpus.from_texts(TEXTS, language="none")
    expected = model.collapsed_log_joint(corpus, {"assignments": np.concatenate(topics)})
    assert fit.chains[0].stats["lp"][-1] == pytest.approx(expected, abs=1e-9)
    assert len(set(fit.chains[0].stats["lp"])) > 1


def test_the_warm_up_searches_a_sample_from_every_shard(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "is_client", lambda _: True)
    monkeypatch.setattr(search, "_SAMPLE_TOKENS", 500)
    monkeypatch.setattr(search, "_SAMPLE_TOKENS_A_TOPIC", 0)
    themes = ["aa bb cc ", "dd ee ff ", "gg hh ii "]
    for number, theme in enumerate(themes):
        (tmp_path / f"{number}.txt").write_text(f"{theme * 4}\n" * 50 * (number + 1))
    parts, run, sizes = (
        lz.read_shards(tmp_path / "*.txt", Inline(), language="none"),
        tasks.run_search,
        [],
    )
    monkeypatch.setattr(
        tasks, "run_search", lambda *x: sizes.append(sum(map(len, x[2:]))) or run(*x)
    )
    model = lz.LDA(3, alpha=(0.3, 0.1, 0.2), eta=0.01)
    fit = model.fit(parts, lz.Gibbs(draws=3, chains=1), seed=0)
    assert sizes == [7 + 14 + 21]
    # Each topic is one shard's theme, and the larger take the larger concentrations.
    assert (fit.params["topic_word"].argmax("word") // 3).values.tolist() == [2, 0, 1]
    assert len(list(tmp_path.glob("latentzoo-results/*.npz"))) == 3


def test_tasks_can_be_repeated_as_after_the_loss_of_a_worker(parts, monkeypatch):
    def run():
        return lz.LDA(3).fit(parts, lz.Gibbs(warmup=5, draws=9, chains=1), seed=0).chains[0].stats

    once, move = run(), tasks.move
    monkeypatch.setattr(tasks, "move", lambda *inputs: move(*inputs) and move(*inputs))
    np.testing.assert_equal(run(), once)


def test_stored_states_change_nothing_and_are_cleared_away(parts, monkeypatch, tmp_path):
    def run():
        return lz.HDP().fit(parts, lz.Gibbs(warmup=25, draws=5, chains=2), seed=0)

    before = run()
    monkeypatch.setattr(sampler, "STORE_INTERVAL", 4)
    after = run()
    np.testing.assert_equal(before.sample_stats["lp"].values, after.sample_stats["lp"].values)
    assert len(list(tmp_path.glob("latentzoo-results/*.npz"))) == 2 * 2 * 3  # runs, chains, shards
    assert after.resume(draws=2).draws.count == 7


@pytest.mark.filterwarnings("ignore:the fit could not be saved")
def test_failed_saves_leave_the_last_good_checkpoint_whole(parts, tmp_path, monkeypatch):
    model, engine = lz.LDA(2, alpha=1), lz.Gibbs(warmup=3, draws=9, chains=1)
    unbroken, write, written = model.fit(parts, engine, seed=0), storage.write, []

    def twice_only(*args, **options):
        if len(written) == 2:
            raise OSError("the disk is full")
        written.append(write(*args, **options))

    monkeypatch.setattr(executors, "TURN_SECONDS", 0)
    monkeypatch.setattr(storage, "write", twice_only)
    model.fit(parts, engine, seed=0, checkpoint=lz.Checkpoint(tmp_path / "fit.nc", every=0))
    loaded = lz.load(tmp_path / "fit.nc")
    assert loaded.ended == "interrupted"
    resumed = loaded.resume(executor=parts.client)
    np.testing.assert_equal(resumed.chains[0].stats, unbroken.chains[0].stats)

    resumed.document_files[0].unlink()
    assert resumed.resume().document_files[0].read_text() == unbroken.document_files[0].read_text()
    assert resumed.similar("dd", 1)["doc"].tolist() == unbroken.similar("dd", 1)["doc"].tolist()
