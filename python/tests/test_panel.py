import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import command
from pandas.testing import assert_frame_equal

import conformal_ite as ci

COLUMNS = {"unit": "unit", "time": "time", "outcome": "outcome"}


@pytest.fixture
def stores():
    return ci.generate("panel", rows=30)


def test_a_frame_gives_the_commands_result(stores, tmp_path):
    stores.to_parquet(source := tmp_path / "stores.parquet")
    flags = [word for name in [*COLUMNS, "treatment"] for word in (f"--{name}", name)]
    command("panel", source, *flags, "--output", tmp_path / "e.parquet", "--summary", tmp_path / "s.json")
    result = ci.panel(stores, **COLUMNS, treatment="treatment", covariates=[])
    assert_frame_equal(result.table, pd.read_parquet(tmp_path / "e.parquet"), check_exact=True)
    assert result.summary == json.loads((tmp_path / "s.json").read_text())
    assert {"effects", "event_study", "placebos"} < set(pickle.loads(pickle.dumps(result)).figures)


@pytest.mark.filterwarnings("ignore::conformal_ite.StudyWarning")
def test_times_keep_their_type_and_may_be_the_start(stores):
    expected = ci.panel(stores, **COLUMNS, treated_units=[3, 4], start=20).table["ite_lower"]
    weeks, months = pd.date_range("2024-01-01", periods=24, freq="7D"), pd.period_range("2023-01", periods=24, freq="M")
    steps = pd.Categorical(names := list("zyxwvutsrqponmlkjihgfedc"), names, ordered=True)
    for times in [weeks, weeks.date, months, steps]:
        frame = stores.assign(time=times[stores["time"].to_numpy() - 1])
        table = ci.panel(frame, **COLUMNS, treated_units=[3, 4], start=times[19]).table
        np.testing.assert_array_equal(table["ite_lower"], expected)
        assert table["time"][19] == times[19]
    indexed = ci.panel(stores.set_index(["unit", "time"]), **COLUMNS, treated_units="3,4", start=20)
    np.testing.assert_array_equal(indexed.table["ite_lower"], expected)


MONTHS = pd.period_range("2022-01", periods=24, freq="M")
DAYS = pd.date_range("2023-06-13", periods=24)


@pytest.mark.parametrize(
    ("times", "start"),
    [
        (MONTHS, "2023-07"),
        (MONTHS, "July 2023"),
        (MONTHS, "2023Q3"),
        (MONTHS.to_timestamp(how="end").date, "2023m7"),
        (MONTHS.strftime("%b %Y"), "2023-07"),
        (pd.period_range("2019Q1", periods=24, freq="Q-MAR"), "2023Q3"),
        (pd.period_range("2005", periods=24, freq="Y-JUN"), 2023),
        (pd.period_range("2023-02-27", periods=24, freq="W"), "2023-07-03/2023-07-09"),
        (DAYS.tz_localize("Asia/Tokyo"), "2023-07-01"),
        (DAYS.tz_localize("Asia/Tokyo"), pd.Timestamp("2023-07-01", tz="Asia/Tokyo")),
        (DAYS.tz_localize("Asia/Tokyo"), "2023-06-30T15:00:00Z"),
        ((DAYS + pd.Timedelta(hours=20)).tz_localize("America/New_York"), "2023-07"),
    ],
)
def test_a_start_is_read_in_the_calendar_and_the_zone_of_its_column(stores, times, start):
    frame = stores.assign(time=times[stores["time"].to_numpy() - 1])
    assert ci.panel(frame, **COLUMNS, treated_units=[3, 4], start=start).summary["units"][0]["periods"] == 6


@pytest.mark.parametrize("freq", ["M", "Q", "Q-MAR", "Y-JUN", "W", "W-WED", "D", "h"])
def test_a_file_of_pandas_periods_is_read_in_their_calendar(stores, tmp_path, freq):
    periods = pd.period_range("2001-03-05", periods=24, freq=freq)
    frame = stores.assign(time=periods[stores["time"].to_numpy() - 1])
    frame["began"] = frame["time"].where(frame["treatment"] == 1).groupby(frame["unit"]).transform("min")
    expected = ci.panel(stores, **COLUMNS, treatment="treatment").table["ite_lower"]
    frame.to_parquet(tmp_path / "p.parquet")
    frame.to_feather(tmp_path / "p.feather")
    for data in [frame, tmp_path / "p.parquet", tmp_path / "p.feather"]:
        table = ci.panel(data, **COLUMNS, start="began").table
        np.testing.assert_array_equal(table["ite_lower"], expected)
        assert table["time"][18] == periods[18]
        for start in [str(periods[18]), str(periods[18].start_time), str(periods[18].end_time.floor("min"))]:
            found = ci.panel(data, **COLUMNS, treated_units=[3, 4], start=start, accept="different-trends")
            assert found.summary["units"][0]["periods"] == 6, start


@pytest.mark.parametrize(
    ("unit", "freq", "label"),
    [("tm", "MS", "2002m7"), ("tq", "QS", "2005q3"), ("th", "6MS", "2010h1"), ("tw", "7D", "2001w19")],
)
def test_statas_periods_are_read_and_shown_as_stata_shows_them(stores, tmp_path, unit, freq, label):
    days = pd.date_range("2001-01-01", periods=24, freq=freq)
    frame = stores.assign(time=days[stores["time"].to_numpy() - 1])
    frame.to_stata(source := tmp_path / "p.dta", convert_dates={"time": unit}, write_index=False)
    for start in [label, days[18] + pd.Timedelta(days=3)]:
        found = ci.panel(source, **COLUMNS, treated_units=[3, 4], start=start, output=tmp_path / "e.csv")
        assert found.summary["units"][0]["start"] == pd.read_csv(tmp_path / "e.csv")["time"][18] == label


def test_levels_order_the_periods_unless_they_are_alphabetical(stores):
    def bounds(labels, levels=None, ordered=False):
        times = pd.Categorical(np.array(labels)[stores["time"] - 1], levels, ordered=ordered)
        frame = stores.assign(time=times).sample(frac=1, random_state=0)
        return ci.panel(frame, **COLUMNS, treatment="treatment").table["ite_lower"]

    expected = bounds(range(24))
    weeks, counted = [f"W{(k + 40) % 52 + 1}" for k in range(24)], [f"week {k}" for k in range(24)]
    np.testing.assert_array_equal(bounds(weeks, weeks), expected)
    np.testing.assert_array_equal(bounds(counted, ordered=True), expected)
    for arguments in [(weeks, None, True), (counted, [counted[17], *counted[:17], *counted[18:]], True)]:
        with pytest.raises(ci.StudyError) as stop:
            bounds(*arguments)
        assert list(stop.value.kinds) == ["period-order"]


def test_a_column_of_starts_is_read_in_the_zone_of_the_periods(stores):
    frame = stores.assign(time=DAYS.tz_localize("Asia/Tokyo")[stores["time"].to_numpy() - 1])
    began = frame["time"].where(frame["treatment"] == 1).groupby(frame["unit"]).transform("min")
    expected = ci.panel(stores, **COLUMNS, treatment="treatment").table["ite_lower"]
    for starts in [began, began.dt.tz_convert("UTC"), began.dt.date, began + pd.Timedelta(hours=23)]:
        table = ci.panel(frame.assign(began=starts), **COLUMNS, start="began").table
        np.testing.assert_array_equal(table["ite_lower"], expected)


def test_a_start_that_could_be_two_days_is_refused(stores):
    frame = stores.assign(time=MONTHS[stores["time"].to_numpy() - 1])
    with pytest.raises(ci.DataError, match="`start`"):
        ci.panel(frame, **COLUMNS, treated_units=[3, 4], start="01/07/2023")


def test_a_plan_comes_back_as_the_kind_of_frame_that_went_in(stores):
    plan = ci.panel(pl.from_pandas(stores), **COLUMNS, treated_units=[1, 2, 3], plan=4)
    assert plan.table["treatment"].sum() == 3
    assert isinstance(plan.table, pl.DataFrame)
    assert plan.summary["detectable_effect"] > 0


def test_clusters_weights_and_a_choice_of_units_are_keywords(stores):
    stores = stores.assign(region=stores["unit"] // 3, people=2.0, outcome=np.log(stores["outcome"]))
    found = ci.panel(stores, **COLUMNS, treatment="treatment", cluster="region", weight="people", scale="log").summary
    assert (found["cluster"], found["weight"]) == ("region", "people")
    assert found["average_effect"]["relative"]["estimate"] == pytest.approx(
        np.expm1(found["average_effect"]["estimate"])
    )
    plan = ci.panel(stores, **COLUMNS, plan=4, choose=3)
    assert [str(unit) for unit in plan.table.query("treatment == 1")["unit"]] == plan.summary["chosen"]


def test_a_studys_keyword_is_refused(stores):
    with pytest.raises(ci.SettingsError, match="`strata` has no meaning for panel"):
        ci.panel(stores, **COLUMNS, treatment="treatment", strata="unit")
    with pytest.raises(ci.SettingsError, match="`unit` has no meaning for analyze"):
        ci.analyze(stores, treatment="treatment", outcome="outcome", unit="unit")
