import json

import h5netcdf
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


@pytest.mark.parametrize("room", [100, 30_000])
def test_a_full_disk_keeps_the_earlier_file(text_fit, saved, room):
    resource = pytest.importorskip("resource")
    before, limits = saved.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            text_fit.save(saved, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]


def test_a_file_is_not_replaced_unasked(text_fit, saved):
    with pytest.raises(FileExistsError, match="overwrite=True"):
        text_fit.save(saved, data=False)
    assert lz.load(saved).has_data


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


def test_half_an_emoji_stops_nothing(tmp_path):
    rows = [{"text": "cats purr \ud83d", "title": "cut \ud83d"}, {"text": "bonds", "title": "é"}]
    (tmp_path / "posts.jsonl").write_text("\n".join(map(json.dumps, rows)))
    fit = lz.Unigram().fit(lz.read_corpus(tmp_path / "posts.jsonl"))
    assert fit.top_documents(0)["excerpt"].tolist() == ["cats purr ?", "bonds"]
    fit.save(tmp_path / "fit.nc")
    assert lz.load(tmp_path / "fit.nc").data.metadata["title"].tolist() == ["cut ?", "é"]
