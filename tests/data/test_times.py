"""Times put rows in order and on a grid, in the same way from a file and from memory."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import latentzoo as lz

KNOWN = {"transition": [[0.9, 0.1], [0.2, 0.8]], "means": [0, 3], "covariances": [1, 1]}


@pytest.fixture(scope="module")
def fit():
    return lz.HMM(2).with_params(initial=[0.5, 0.5], **KNOWN)


@pytest.fixture(params=["file", "text", "read by pandas"])
def read(request, tmp_path):
    """Return the sequence 0, 1, 2 and so on at some times, with its rows in some order."""

    def read(times, order=slice(None), **options):
        frame = pd.DataFrame({"t": times, "x": range(len(times))}).iloc[order]
        frame.to_csv(path := tmp_path / "a.csv", index=False)
        if request.param == "file":
            return lz.read_sequences(path, time_column="t", **options)
        frame = frame if request.param == "text" else pd.read_csv(path)
        return lz.Sequences.from_frame(frame, time_column="t", **options)

    return read


@pytest.mark.parametrize(
    "times",
    [
        "9|10|11",
        "9/30/2024|10/1/2024|10/2/2024",
        "9/30/24|10/1/24|10/2/24",
        "9/30/2024 11:00 PM|10/1/2024 12:00 AM|10/1/2024 1:00 AM",
        "31 May 2024|1 June 2024|2 June 2024",
        "30-Apr-24|01-May-24|02-May-24",
        "2024年9月30日|2024年10月1日|2024年10月2日",
        "Jan|Feb|Mar|Apr",
        "Dec 2023|Jan 2024|Feb 2024",
        "11.2023|12.2023|01.2024",
        "2023.11|2023.12|2024.01",
        "202311|202312|202401",
        "30012024|31012024|01022024",
        "20240130|20240131|20240201",
        "Q3 1954|Q4 1954|Q1 1955",
        "2020-W52|2020-W53|2021-W01",
        "9:30|10:00|10:30",
        "week 9|week 10|week 11",
        "12/30/68|12/31/68|01/01/69",
        "1990.917|1991.0|1991.083",
    ],
)
@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)], ids=["on", "back"])
def test_times_as_people_write_them(read, times, order):
    data = read(times := times.split("|"), order)
    assert np.asarray(data).tolist() == list(range(len(times)))
    assert not data.is_irregular


def test_a_format_is_used_or_refused(read):
    assert read(["12/31/68", "01/01/69"], time_format="%m/%d/%y").index.year.tolist() == [
        1968,
        1969,
    ]
    assert read(["01022024", "02022024"], time_format="%d%m%Y").index.month.tolist() == [2, 2]
    frame = pd.DataFrame({"t": pd.date_range("2024", periods=2), "x": [1, 2]})
    with pytest.raises(ValueError, match="holds times already"):
        lz.Sequences.from_frame(frame, time_column="t", time_format="%Y")
    for option in ({"time_format": "%Y"}, {"time_step": 2}):
        with pytest.raises(ValueError, match="needs a time_column"):
            lz.Sequences.from_frame(frame, "x", **option)


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ("23:59|00:00", "another day"),
        ("Nov|Dec|Jan", "another year"),
        ("Jul|Aug|Sep|Oct|Nov|Dec|Jan|Feb|Mar|Apr|May|Jun", "another year"),
        ("01/02/2024|02/02/2024", "set time_format"),
        ("01022024|02022024", "set time_format"),
        ("301224|311224|010125", "set time_format"),
        ("pre|post", "cannot read the time 'pre'"),
    ],
)
def test_unclear_times_are_refused(read, times, cause):
    with pytest.raises(ValueError, match=cause):
        read(times.split("|"))


def test_ordered_categories_are_times():
    when = pd.Categorical(["post", "pre"], ["pre", "post"], ordered=True)
    data = lz.Sequences.from_frame(pd.DataFrame({"t": when, "x": [2, 1]}), time_column="t")
    assert np.asarray(data).tolist() == [1, 2]


GRIDS = {
    "years": pd.Index(range(1950, 2010), name="year"),
    "tenths": pd.Index(np.arange(60) / 10, name="time"),
    "hours": pd.date_range("2024-03-30", periods=60, freq="h", tz="Europe/Paris"),
    "days": pd.date_range("2024-03-01", periods=60, tz="Europe/Paris"),
    "weekdays": pd.bdate_range("2024-03-01", periods=60),
    "six days": pd.bdate_range("2024-03-01", periods=60, freq="C", weekmask="1111110"),
    "opening hours": pd.date_range("2024-03-01 09:00", periods=64, freq="bh"),
    "weeks": pd.date_range("2024-03-03", periods=60, freq="W"),
    "month ends": pd.date_range("2020-01-31", periods=60, freq="ME"),
    "quarters": pd.period_range("2001Q1", periods=60, freq="Q"),
    "durations": pd.timedelta_range(0, periods=60, freq="5min"),
}


@pytest.mark.parametrize("index", GRIDS.values(), ids=GRIDS)
@settings(max_examples=8)
@given(absent=st.sets(st.integers(2, 57), max_size=6), seed=st.integers(0, 9))
def test_an_absent_row_is_a_gap_in_any_order(fit, index, absent, seed):
    rng = np.random.default_rng(seed)
    whole = pd.Series(rng.normal(1.5, 2, len(index)), index)
    whole.iloc[list(absent)] = np.nan
    shuffled = whole.dropna().sample(frac=1, random_state=seed)
    data = lz.Sequences.of(shuffled)
    np.testing.assert_array_equal(data, whole)
    assert (data.num_absent, data.is_irregular) == (len(absent), False)
    assert index.dtype == float or data.index.equals(index)
    pd.testing.assert_frame_equal(fit.smooth(shuffled), fit.smooth(whole).loc[shuffled.index])


@pytest.mark.parametrize("spelling", ["%m/%d/%Y", "%Y-%m-%d", "date", None])
def test_newest_first_gives_the_same_results_under_the_users_index(fit, spelling, tmp_path):
    days = pd.date_range("2024-09-25", periods=12)
    labels = (
        days if spelling is None else days.date if spelling == "date" else days.strftime(spelling)
    )
    onwards = pd.Series([0.0] * 6 + [3.0] * 6, labels).drop(labels[4])
    backwards = onwards[::-1]
    pd.testing.assert_series_equal(fit.decode(backwards), fit.decode(onwards)[::-1])
    assert fit.decode(backwards).index.equals(backwards.index)
    pd.testing.assert_frame_equal(fit.forecast(backwards), fit.forecast(onwards))
    assert fit.forecast(backwards).index[0] == pd.Timestamp("2024-10-07")
    states = (backwards > 1).astype(int)
    for y in (states, states[::-1], states.to_numpy()):
        assert fit.accuracy(backwards, y) == 1
    lz.Sequences.of(backwards).to_dataset().to_netcdf(tmp_path / "a.nc")
    saved = lz.Sequences.from_dataset(xr.load_dataset(tmp_path / "a.nc"))
    assert list(fit.decode(saved).items()) == list(fit.decode(backwards).items())


def test_row_numbers_are_no_times_and_a_mixtures_rows_have_none():
    series = pd.Series([1, 2, 3], [9, 4, 5])
    assert np.asarray(lz.Sequences.of(series)).tolist() == [1, 2, 3]
    assert np.asarray(lz.Table.of(series.rename_axis("year"))).tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="no time_step"):
        lz.Table.of(series, time_step=1)


def test_an_index_of_several_series_is_split_or_refused():
    days = pd.date_range("2024", periods=3)
    index = pd.MultiIndex.from_product([["a", "b"], days], names=["shop", "day"])
    data = lz.Sequences.of(pd.Series(range(6), index).sort_index(level="day"))
    assert (data.lengths.tolist(), np.asarray(data).tolist()) == ([3, 3], list(range(6)))
    frame = pd.DataFrame({"x": range(6)}, index)[::-1].reset_index("shop")
    data = lz.Sequences.from_frame(frame, sequence_column="shop")
    assert np.asarray(data).tolist() == [3, 4, 5, 0, 1, 2]
    with pytest.raises(ValueError, match="comes twice"):
        lz.Sequences.of(frame["x"].sample(frac=1, random_state=0))


def test_events_are_a_step_a_row_and_the_fit_says_so():
    rng = np.random.default_rng(0)
    for times in (rng.exponential(size=50).cumsum(), rng.geometric(0.1, 50).cumsum()):
        frame = pd.DataFrame({"t": times, "x": rng.integers(2, size=50)})
        data = lz.Sequences.from_frame(frame, time_column="t")
        assert data.num_steps == 50
        assert "no regular grid" in repr(lz.MarkovChain().fit(data, seed=0))
    accepted = lz.Sequences.from_frame(frame, time_column="t", time_step="row")
    assert "grid" not in repr(lz.MarkovChain().fit(accepted, seed=0))
    filled = lz.Sequences.from_frame(frame, time_column="t", time_step=1)
    assert filled.num_steps == times[-1] - times[0] + 1
    assert "have no row" in repr(lz.MarkovChain().fit(filled, seed=0))


@pytest.mark.parametrize(
    ("step", "count"), [("row", 3), ("D", 5), ("B", 3), ("12h", 9), (pd.Timedelta(days=1), 5)]
)
def test_time_step_settles_the_grid(step, count):
    series = pd.Series([1, 2, 3], pd.bdate_range("2024-03-01", periods=3))
    assert lz.Sequences.of(series, time_step=step).num_steps == count


@pytest.mark.parametrize(
    ("step", "cause"),
    [("2D", "not a whole number of steps"), ("soon", "must be"), (1, "must be"), ("us", "limit")],
)
def test_a_time_step_that_cannot_apply_is_refused(step, cause):
    with pytest.raises(ValueError, match=cause):
        lz.Sequences.of(pd.Series([1, 2], pd.date_range("2024", periods=2)), time_step=step)


def test_new_data_take_the_fits_time_step():
    series = pd.Series(list("abbaab"), pd.date_range("2024", periods=6))
    fit = lz.MarkovChain().fit(series, seed=0)
    assert fit.score(series[::2]) == fit.score(["a", None, "b", None, "a"])


def test_a_tagger_has_no_gaps_for_absent_positions():
    frame = pd.DataFrame({"t": [1, 2, 4, 5], "w": list("abab"), "tag": list("XYXY")})
    data = lz.Sequences.from_frame(frame, time_column="t", state_column="tag")
    assert lz.MEMM().fit(data).predict(data).to_dict() == {1: "X", 2: "Y", 4: "X", 5: "Y"}


@settings(max_examples=20)
@given(
    order=st.permutations(range(8)), make=st.sampled_from([pd.DataFrame, pl.DataFrame, pa.table])
)
def test_neither_row_order_nor_library_changes_a_long_table(fit, order, make):
    columns = {
        "id": ["042"] * 5 + ["0042"] * 3,
        "t": [f"{day}/2024" for day in "9/29 9/30 10/1 10/3 10/4 9/30 10/1 10/2".split()],  # noqa: SIM905
        "x": [0.5, None, 3.0, 2.5, 0.0, 1.0, 4.0, 3.5],
        "s": [0, None, None, 1, None, None, 1, None],
    }
    roles = {"sequence_column": "id", "time_column": "t"}
    clean = lz.Sequences.from_frame(pd.DataFrame(columns), "x", state_column="s", **roles)
    table = make({name: [cells[at] for at in order] for name, cells in columns.items()})
    found = fit.smooth(lz.Sequences.from_frame(table, "x", **roles), y=table["s"])
    expected = fit.smooth(clean, y=pd.Series(columns["s"]))
    assert clean.with_states(pd.Series(columns["s"])).states.tolist() == clean.states.tolist()
    assert clean.lengths.tolist() == [6, 3]
    pd.testing.assert_frame_equal(found.sort_index(), expected.sort_index())


def test_removed_trials_give_the_fit_of_empty_ones(real_data):
    frame = pd.read_csv(real_data / "sequences/speed.csv")
    is_end = frame["trial"].isin([1, *frame.groupby("series")["trial"].max()])
    is_kept = is_end | (np.random.default_rng(0).random(len(frame)) > 0.4)
    roles = {"sequence_column": "series", "time_column": "trial"}
    removed = lz.Sequences.from_frame(frame[is_kept], "rt", **roles)
    empty = lz.Sequences.from_frame(frame.assign(rt=frame["rt"].where(is_kept)), "rt", **roles)
    assert removed.same_as(empty)
    assert removed.index.equals(empty.index)


@pytest.mark.parametrize(
    "codes",
    [
        [100 * year + week for year in (2021, 2022) for week in range(1, 53)],
        [10 * year + quarter for year in (2021, 2022, 2023) for quarter in range(1, 5)],
        [year + quarter / 10 for year in (2021, 2022, 2023) for quarter in range(1, 5)],
        [1000 * year + day for year in (2021, 2022) for day in range(1, 366)],
    ],
    ids=["weeks", "quarters", "decimal quarters", "days"],
)
def test_new_year_is_no_gap_among_numbered_periods(codes):
    frame = pd.DataFrame({"when": codes, "x": np.arange(len(codes)) / 7})
    data = lz.Sequences.from_frame(frame[::-1], "x", time_column="when")
    assert isinstance(data.index, pd.DatetimeIndex)
    np.testing.assert_array_equal(data.values[:, 0], frame["x"])
