from pathlib import Path

import h5netcdf
import numpy as np
import pytest
import xarray as xr

import latentzoo as lz


@pytest.fixture
def saved(text_fit, tmp_path):
    text_fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_a_loaded_fit_prepares_text_the_same_way(text_fit, saved):
    loaded, new = lz.load(saved), ["The KITTEN chased a bank"]
    assert loaded.model == text_fit.model
    assert loaded.transform(new).equals(text_fit.transform(new))
    assert loaded.data.texts is None
    assert b"Cats purr" not in saved.read_bytes()


def test_xarray_opens_the_parameters(text_fit, saved):
    with xr.open_dataset(saved, group="params") as params:
        assert params.equals(text_fit.params)


def test_words_and_priors_of_every_kind_survive(tmp_path):
    corpus = lz.Corpus.from_tokens([["a/b", "", "한국어"], [], ["NA", "=sum"]], ids=["x", "", "é"])
    model = lz.LDA(2, alpha=[1, 2], eta=lz.Gamma(2, 3))
    model.fit(corpus, lz.Gibbs(draws=1, warmup=0), seed=2**70).save(tmp_path / "fit.nc")
    loaded = lz.load(tmp_path / "fit.nc")
    assert (loaded.model, loaded.seed, loaded.data.ids) == (model, 2**70, corpus.ids)
    assert loaded.data.same_as(corpus)


def test_a_failed_save_keeps_the_earlier_file(text_fit, saved, monkeypatch):
    def fill_the_disk(descriptor):
        raise OSError("no space left")

    before = saved.read_bytes()
    monkeypatch.setattr("os.fsync", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        text_fit.save(saved, overwrite=True)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]


@pytest.mark.parametrize(
    ("attribute", "value", "cause"),
    [
        ("latentzoo_format", 99, "upgrade"),
        ("model", '{"type": "eval", "source": "1"}', "needs the class 'eval'"),
        ("model", '{"type": "LDA", "num_topics": 5}', "damaged"),
    ],
)
def test_a_newer_or_altered_file_is_refused(saved, attribute, value, cause):
    with h5netcdf.File(saved, "a") as file:
        file.attrs[attribute] = value
    with pytest.raises(ValueError, match=cause):
        lz.load(saved)


def test_a_truncated_or_foreign_file_is_refused(saved):
    for spoil in (
        lambda: saved.write_bytes(saved.read_bytes()[:5000]),
        lambda: saved.write_text("id,text"),
        lambda: xr.Dataset({"a": 1}).to_netcdf(saved, engine="h5netcdf"),
    ):
        spoil()
        with pytest.raises(ValueError, match="damaged, or not a saved fit"):
            lz.load(saved)


def test_format_1_still_opens_and_resumes():
    fit = lz.load(Path(__file__).parents[1] / "fixtures" / "lda-format-1.nc")
    with xr.open_dataset(
        Path(__file__).parents[1] / "fixtures" / "lda-format-1.nc", group="params"
    ) as params:
        xr.testing.assert_allclose(fit.params, params)
    assert fit.top_words(1)["word"].tolist() == ["bonds", "cats"]
    assert np.argmax(fit.transform("A cat")) == 1
    assert fit.resume(draws=5).to_arviz().posterior.sizes["draw"] == 25


@pytest.mark.parametrize(
    ("name", "score"),
    [("hmm", -15.607412302), ("markov-chain", -5.703782475), ("gaussian-mixture", -12.539926617)],
)
def test_format_1_of_the_sequence_models_still_opens(name, score):
    path = Path(__file__).parents[1] / "fixtures" / f"{name}-format-1.nc"
    fit = lz.load(path)
    with xr.open_dataset(path, group="params") as params:
        xr.testing.assert_allclose(fit.params, params)
    assert fit.score() == pytest.approx(score)
    if name == "hmm":
        assert str(fit.resume(draws=2).forecast().index[0]) == "2020-09"
