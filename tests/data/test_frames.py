import datetime
import decimal
import subprocess
import sys
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from latentzoo.data.tables import frames

COLUMNS = {
    "id": [2**62 + 1, None, 2**62 + 3],
    "count": [1, 2, 3],
    "size": [0.5, None, 2.0],
    "flag": [True, None, False],
    "text": ["007", None, "b"],
    "tokens": [["a", "b"], ["c", "d"], ["e", "f"]],
    "zoned": [datetime.datetime(2024, 3, d, 9, tzinfo=ZoneInfo("Asia/Tokyo")) for d in (1, 2, 3)],
    "wait": [datetime.timedelta(hours=2), None, datetime.timedelta(0)],
    "price": [decimal.Decimal("1.5"), None, decimal.Decimal("2.5")],
}


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame, pa.table, pa.record_batch])
def test_every_cell_of_a_table_survives(make):
    table = make(COLUMNS | {"day": [datetime.date(2024, 1, 31), None, datetime.date(2024, 2, 1)]})
    assert frames.is_frame(table)
    assert not frames.is_column(table)
    frame = frames.to_pandas(table)
    for name, cells in COLUMNS.items():
        assert frame[name].astype(object).where(frame[name].notna(), None).tolist() == cells
    assert frame["day"].dtype.kind == "M"
    assert frame["day"][2] == pd.Timestamp("2024-02-01")


@pytest.mark.parametrize("make", [pd.Series, pl.Series, pa.array, lambda x: pa.chunked_array([x])])
def test_a_column_becomes_a_series(make):
    column = make([3, 1, 2])
    assert frames.is_column(column)
    assert not frames.is_frame(column)
    pd.testing.assert_series_equal(frames.to_pandas(column), pd.Series([3, 1, 2]))


def test_declared_levels_keep_their_order():
    levels = ["low", "high", "unused"]
    enum = pl.Series(["high", "low"], dtype=pl.Enum(levels))
    for column in enum, pa.array(pd.Categorical(["high", "low"], levels)):
        assert frames.to_pandas(column).cat.categories.tolist() == levels


@pytest.mark.parametrize("labels", [pd.RangeIndex(5, 8, name="id"), pd.Index(["c", "a", "b"])])
def test_an_arrow_table_keeps_the_index_that_pandas_gave_it(labels):
    frame = pd.DataFrame({"x": [1.0, 2.0, 3.0]}, labels)
    pd.testing.assert_frame_equal(frames.to_pandas(pa.table(frame)), frame)


@pytest.mark.slow
def test_polars_needs_no_pyarrow():
    program = (
        "import sys; sys.modules['pyarrow'] = None; import datetime, polars as pl\n"
        "from latentzoo.data.tables.frames import to_pandas\n"
        "table = pl.DataFrame({'a': ['x', None], 'n': [1, None], 'd': [datetime.date.min] * 2})\n"
        "assert to_pandas(table).shape == (2, 3)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
