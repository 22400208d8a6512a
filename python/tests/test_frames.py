"""Frames go in and come out as they are, with the command's numbers."""

import datetime
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import QUICK, REPOSITORY, command
from pandas.testing import assert_frame_equal, assert_index_equal, assert_series_equal

import conformal_ite as ci


def test_the_result_is_the_commands(tmp_path):
    sample, table, summary = REPOSITORY / "data/nsw.csv", tmp_path / "e.parquet", tmp_path / "s.json"
    command("analyze", sample, "--treatment", "treat", "--outcome", "re78", "--output", table, "--summary", summary)
    result = ci.analyze(pd.read_csv(sample), treatment="treat", outcome="re78")
    assert_frame_equal(result.table, pd.read_parquet(table), check_exact=True)
    expected = json.loads(summary.read_text())
    assert result.summary.keys() == expected.keys()
    for key in ["rows", "arms", "intervals", "weighting", "diagnostics"]:
        assert result.summary[key] == expected[key]


@pytest.fixture
def typed(study):
    rows = np.arange(len(study))
    return study.assign(
        site=pd.Categorical(rows % 3 * 10),
        count=pd.array(np.where(rows % 9 == 0, None, rows % 7), "Int16"),
        flag=pd.array(np.where(rows % 11 == 0, None, rows % 4 == 0), "boolean"),
        day=pd.Timestamp("2024-01-01", tz="Europe/Paris") + pd.to_timedelta(rows * 37 % 101, "D"),
        grade=pd.Categorical(np.array(["low", "high", None])[rows // 2 % 3], ["low", "high"], ordered=True),
        small=study.x2.astype("float32") ** 2,
    )


def test_every_kind_of_frame_gives_the_numbers_of_its_file(typed, tmp_path):
    arrow = pa.table(typed)
    pq.write_table(arrow, tmp_path / "study.parquet")
    expected = ci.analyze(tmp_path / "study.parquet", **QUICK, categorical="site").table
    chunked = pa.concat_tables([arrow.slice(0, 7), arrow.slice(7, 0), arrow.slice(7)])
    polars = pl.from_arrow(arrow.set_column(5, "site", pa.array(typed.site.astype(str).astype("category"))))
    for frame, kind in [
        (typed, pd.DataFrame),
        (typed.astype({"x1": "double[pyarrow]", "region": object}), pd.DataFrame),
        (chunked, pa.Table),
        (arrow.to_reader(50), pa.Table),
        (polars, pl.DataFrame),
        (polars.lazy(), pl.DataFrame),
    ]:
        table = ci.analyze(frame, **QUICK, categorical="site").table
        assert isinstance(table, kind)
        assert np.array_equal(np.asarray(table["ite_lower"]), expected.ite_lower)


def test_kept_columns_and_the_index_survive_in_pandas(typed):
    index = pd.MultiIndex.from_arrays([np.arange(400) // 2, typed.region], names=["pair", None])
    frame = typed.assign(
        note=[{"a": 1}, 2] * 200,
        big=pd.array(2**63 + np.arange(400, dtype="uint64"), "UInt64"),
        month=pd.period_range("2000-01", periods=400, freq="M"),
        band=pd.cut(typed.x1, 3),
    ).set_axis(index)
    before, kept = frame.copy(), ["count", "flag", "day", "grade", "site", "month", "band"]
    table = ci.analyze(frame, **QUICK, id="big", keep=[*kept, "note"]).table
    assert_index_equal(table.index, index)
    assert_frame_equal(table[["big", *kept]], frame[["big", *kept]])
    assert table.kept_note.tolist() == frame.note.tolist()
    assert_frame_equal(frame, before)


def test_kept_columns_survive_in_polars(study):
    frame = pl.from_pandas(study).with_columns(
        level=pl.col("region").cast(pl.Enum(["west", "north", "east"])),
        kind=pl.col("region").cast(pl.Categorical),
        day=pl.lit(datetime.date(2024, 2, 29)),
        price=pl.lit(Decimal("1.10")),
        tags=pl.concat_list("t", "t"),
        nothing=None,
    )
    kept = ["level", "kind", "day", "price", "tags", "nothing"]
    table = ci.analyze(frame.slice(3), **QUICK, keep=kept).table
    assert table.select(kept).schema == frame.select(kept).schema
    assert table.select(kept).equals(frame.slice(3).select(kept))


def test_odd_pandas_columns_are_covariates(study):
    frame = study.assign(
        band=pd.cut(study.x2, 3),
        month=pd.PeriodIndex([f"2024-{1 + row % 12}" for row in range(400)], freq="M"),
        mixed=["a", 1, None, 2.5, "b", "c"] * 66 + ["a"] * 4,
        rare=pd.arrays.SparseArray(np.arange(400) % 5 == 0),
    )
    frame[7] = np.cos(np.arange(400))
    assert {"band", "month", "mixed", "rare", "7"} < set(ci.analyze(frame, **QUICK).summary["covariates"])


def test_a_level_of_the_index_takes_a_role_only_by_name(study):
    frame = study.set_axis(pd.Index([f"p{row}" for row in range(400)], name="patient"))
    assert "patient" not in ci.analyze(frame, **QUICK).summary["covariates"]
    assert ci.analyze(frame, **QUICK, id="patient").table.patient.tolist() == frame.index.tolist()


def test_several_arms_repeat_the_index(study):
    frame = study.assign(t=np.array(["A", "B", "C", "C"])[np.arange(400) % 4]).set_axis(range(1000, 1400))
    chances = {"A": 0.25, "B": 0.25, "C": 0.5}
    table = ci.analyze(frame, **{**QUICK, "propensity": chances}, arms="A,B", control="C", keep="x1").table
    assert table.index.tolist() == np.repeat(frame.index, 2).tolist()
    assert table.comparison.tolist() == ["A", "B"] * 400
    assert_series_equal(table.x1, frame.x1.repeat(2))


def test_rows_that_are_set_aside_keep_their_place(study):
    study.loc[5, "t"] = np.nan
    table = ci.analyze(study, **QUICK).table
    assert table.ite_lower.isna().tolist() == [row == 5 for row in range(400)]
    assert table.note[5] == "no treatment"


def test_no_new_rows_give_an_empty_frame(study):
    model = ci.fit(study, **QUICK)
    for empty in study[:0], pl.from_pandas(study).clear(), pa.table(study).slice(0, 0):
        table = model.predict(empty, keep="x1")
        assert (type(table), table.shape) == (type(empty), (0, model.predict(study, keep="x1").shape[1]))


@pytest.mark.parametrize("table", [None, np.zeros((3, 3)), [1, 2]])
def test_other_things_are_no_tables(table):
    with pytest.raises(TypeError, match="pandas, polars or Arrow"):
        ci.analyze(table, **QUICK)


def test_bad_frames_are_refused_by_cause(study):
    for frame, cause in [
        (study[:0], "no rows"),
        (pd.concat([study, study.x1], axis=1), "'x1' twice"),
        (study.assign(x1=np.inf), "column 'x1', row 1"),
        (study.assign(tags=[[1, 2]] * 400), "'tags' has the type"),
        (study.drop(columns="y"), "`outcome`: there is no column 'y'"),
        ({"t": [0, 1], "y": [1.0]}, "not a table"),
    ]:
        with pytest.raises(ci.DataError, match=cause):
            ci.analyze(frame, **QUICK)
