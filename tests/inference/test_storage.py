import json

import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import example, given
from hypothesis import strategies as st

import latentzoo as lz
from latentzoo.inference.results.checksums import append_checksum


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
    with pytest.raises(ValueError, match=r"upgrade|damaged"):
        lz.load(saved)
    with saved.open("r+b") as file:
        append_checksum(file)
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


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    path = tmp_path_factory.mktemp("sound") / "fit.nc"
    lz.MarkovChain().fit("abcabbca", lz.Direct(draws=5), seed=0).save(path)
    return path


@given(place=st.integers(-40, 10**6), bit=st.integers(0, 7))
@example(place=0, bit=0)
@example(place=-1, bit=0)  # the checksum's line
@example(place=-5, bit=5)  # its digits
@example(place=-15, bit=0)  # its mark
def test_any_flipped_bit_is_an_error(sound, place, bit):
    content = bytearray(sound.read_bytes())
    content[place % len(content)] ^= 1 << bit
    (spoilt := sound.with_name("spoilt.nc")).write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        lz.load(spoilt)


def test_a_flipped_bit_in_a_small_array_or_a_name_is_an_error(sound, tmp_path):
    content, draws = sound.read_bytes(), lz.load(sound).chains[0].trace["transition"]
    for part in (draws.tobytes(), b'"a", "b", "c"'):
        spoilt = bytearray(content)
        spoilt[content.index(part) + 1] ^= 4
        (tmp_path / "fit.nc").write_bytes(spoilt)
        with pytest.raises(ValueError, match="damaged"):
            lz.load(tmp_path / "fit.nc")


NIGHT = pd.date_range("2024-10-27", periods=6, freq="h", tz="Europe/Paris")  # the clocks go back


@pytest.mark.parametrize(
    ("index", "stored"),
    [
        (NIGHT, NIGHT.tz_convert(None)),
        (pd.period_range("2020", periods=6, freq="Y"), pd.date_range("2020", periods=6, freq="YS")),
        (pd.CategoricalIndex(list("abcdef")), list("abcdef")),
        (pd.Index(range(6), dtype="Int64"), range(6)),
        (pd.interval_range(0, 6), [f"({n}, {n + 1}]" for n in range(6)]),
    ],
    ids=["zoned", "periods", "categories", "nullable", "intervals"],
)
def test_arviz_can_write_any_index(index, stored, tmp_path):
    series = pd.Series([0.1, 0.4, 0.2, 9.3, 8.1, 9.9], index)
    fit = lz.HMM(2).fit(series, lz.Gibbs(draws=4, warmup=4, chains=1), seed=0)
    fit.save(tmp_path / "fit.nc")
    result = lz.load(tmp_path / "fit.nc").to_arviz(log_likelihood=True, posterior_predictive=True)
    result.to_netcdf(tmp_path / "all.nc", engine="h5netcdf")
    fit.to_arviz(log_likelihood=True).to_netcdf(tmp_path / "own.nc", engine="h5netcdf")
    times = xr.load_dataset(tmp_path / "own.nc", group="log_likelihood")["time"]
    np.testing.assert_array_equal(times, stored)
    assert times.attrs.get("time_zone") == ("Europe/Paris" if index is NIGHT else None)


def test_half_an_emoji_stops_nothing(tmp_path):
    rows = [{"text": "cats purr \ud83d", "title": "cut \ud83d"}, {"text": "bonds", "title": "é"}]
    (tmp_path / "posts.jsonl").write_text("\n".join(map(json.dumps, rows)))
    fit = lz.Unigram().fit(lz.read_corpus(tmp_path / "posts.jsonl"))
    assert fit.top_documents(0)["excerpt"].tolist() == ["cats purr ?", "bonds"]
    fit.save(tmp_path / "fit.nc")
    assert lz.load(tmp_path / "fit.nc").data.metadata["title"].tolist() == ["cut ?", "é"]
