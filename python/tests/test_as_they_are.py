"""Frames and models as people have them are read rightly, or refused by name."""

import multiprocessing
import pickle

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import QUICK, ROLES, trial
from pandas.testing import assert_frame_equal
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import conformal_ite as ci

TRIAL = {**ROLES, "propensity": 0.5}
SEEN = []


def test_an_index_in_another_order_is_refused(study):
    X, shuffled = study[["x1", "x2"]], study.t.sort_values()
    with pytest.raises(ci.DataError, match="index of `treatment`"):
        ci.ConformalITE(learner="linear").fit(X, study.y, treatment=shuffled)
    with pytest.raises(ci.DataError, match="index of `t`"):
        ci.analyze({"y": study.y, "t": shuffled}, **QUICK)
    mixed = study.set_axis(study.index + 5000).sample(frac=1, random_state=0)
    with pytest.raises(ci.DataError, match="index of `y`"):
        ci.ConformalITE(learner="linear").fit(X, mixed.y, treatment=mixed.t)
    plain = ci.ConformalITE(learner="linear", no_treatment=True).fit(X, study.y)
    with pytest.raises(ci.DataError, match="index of `y`"):
        plain.score(X, mixed.y)


def test_a_mask_is_a_gap_and_no_covariates_are_none(study):
    x = study[["x1", "x2"]].to_numpy()
    masked = np.ma.masked_greater(x, 1.0)
    fits = [
        ci.ConformalITE(learner="linear").fit(own, study.y, treatment=study.t)
        for own in (masked, masked.filled(np.nan))
    ]
    np.testing.assert_array_equal(*(fit.predict_interval(x) for fit in fits))
    assert ci.analyze(study, **QUICK, covariates=[]).summary["covariates"] == []


def test_ordered_categories_keep_their_order_in_a_frame_and_in_a_file(study, tmp_path):
    order = ["poor", "fair", "good"]
    study = study.assign(y=pd.qcut(study.y, 3, labels=order), x2=pd.qcut(study.x2, 3, labels=order))
    study.to_parquet(tmp_path / "study.parquet")
    for rows in study, tmp_path / "study.parquet":
        summary = ci.analyze(rows, **QUICK, outcome_type="ordinal", by="x2").summary
        assert summary["levels"] == [group["level"] for group in summary["subgroups"]] == order


def test_numbers_keep_their_stated_order_in_pandas_and_polars(study):
    grades = pd.Categorical(3 - np.digitize(study.y, [0, 2]), [3, 2, 1], ordered=True)
    steps = ci.analyze(study.assign(y=grades.codes + 1), **QUICK, outcome_type="ordinal", outcome_range=(1, 3))
    expected = steps.summary["average_effect"]
    enum = pl.from_pandas(study).with_columns(y=pl.Series(map(str, grades), dtype=pl.Enum(["3", "2", "1"])))
    for rows in study.assign(y=grades), enum:
        found = ci.analyze(rows, **QUICK, outcome_type="ordinal").summary["average_effect"]
        assert found["estimate"] == pytest.approx(expected["estimate"])


def test_odd_columns_and_numbered_ones(study):
    expected = ci.analyze(study[["x1", "t", "y"]], **QUICK).table
    odd = pl.from_pandas(study).with_columns(key=pl.int_range(400).cast(pl.Int128), thing=pl.Series([object()] * 400))
    np.testing.assert_array_equal(ci.analyze(odd, **QUICK, covariates="x1").table["ite_lower"], expected.ite_lower)
    numbered = study[["x1", "t", "y"]].set_axis(range(3), axis=1)
    assert_frame_equal(ci.analyze(numbered, **QUICK | {"treatment": 1, "outcome": 2}).table, expected)


def test_files_as_their_writers_leave_them(study, tmp_path):
    study.set_index(pd.Index(np.arange(400) ** 2, name="patient")).to_parquet(tmp_path / "indexed.parquet")
    assert ci.analyze(tmp_path / "indexed.parquet", **QUICK).summary["covariates"] == ["region", "x1", "x2"]

    for part, unit in enumerate(["ms", "us"]):
        ends = pa.array(np.full(200, np.datetime64("9999-12-31", unit)))
        table = pa.table(study[200 * part :][:200].reset_index(drop=True)).append_column("until", ends)
        table = table.append_column(f"only in {part}", ends)
        (tmp_path / "parts").mkdir(exist_ok=True)
        pq.write_table(
            table, tmp_path / f"parts/{part}.parquet", use_deprecated_int96_timestamps=part, store_schema=False
        )
    table = ci.analyze(tmp_path / "parts", **QUICK, covariates="x1", keep="until").table
    assert (table.until.dt.year == 9999).all()

    remarks = ["said:\nrash, fever, cough, chills, aches, thirst, pain"] + ["none"] * 399
    study.assign(children=["0", "1", "2", "3+"] * 100, remarks=remarks).to_csv(tmp_path / "study.csv", index=False)
    baseline = ci.analyze(tmp_path / "study.csv", **QUICK, exclude="remarks").summary["baseline"]
    assert {own["level"] for own in baseline if own["covariate"] == "children"} == {"0", "1", "2", "3+"}


def spy(frame):
    SEEN.append(frame)
    return frame[["x1"]]


def test_a_pipeline_sees_the_frames_own_types_and_digits(study):
    study = study.assign(region=study.region.astype(object), visits=np.arange(400) % 7, smokes=study.x2 > 0.5)
    SEEN.clear()
    ci.analyze(study, **TRIAL, learner=make_pipeline(FunctionTransformer(spy), Ridge()))
    covariates = study.drop(columns=["t", "y"])
    assert len(SEEN[0].merge(covariates)) == len(SEEN[0]) > 100
    assert SEEN[0].dtypes.equals(covariates.dtypes)


def typed(rows, first_day):
    """A column of each type, with values that single precision cannot hold."""
    days = pd.to_datetime(first_day) + pd.to_timedelta(rows * 7 % 300, "D")
    columns = {
        "size": pd.Categorical.from_codes(rows % 3 - 1, ["small", "large", "unused"], ordered=True),
        "grade": pd.Categorical(rows % 3, [2, 1, 0], ordered=True),
        "flag": pd.Categorical(rows % 5 == 0),
        "band": pd.cut(rows % 9, 3),
        "midnight": days.tz_localize("America/New_York").as_unit("ms"),
        "day": days.date,
        "iso": days.strftime("%Y-%m-%d"),
        "month": days.to_period("M"),
        "wait": pd.to_timedelta(rows % 40 * 1500, "ms"),
        "opens": (days + pd.to_timedelta(rows % 11, "min")).time,
        "visits": pd.array([None if row % 9 == 0 else row % 4 for row in rows], "Int8"),
        "dose": (rows % 7 / 10).astype("float32"),
        "postcode": (90_210 + rows % 50).astype(str),
        "wave": pd.Categorical(["second"] * len(rows), ["first", "second"]),
    }
    return pd.DataFrame(columns)


def test_every_type_reaches_a_pipeline_in_the_study_and_in_new_rows(study):
    rows, learner = np.arange(400), make_pipeline(FunctionTransformer(spy), Ridge())
    own, new = (pd.concat([study[["x1"]], typed(rows, day)], axis=1) for day in ("2024-01-01", "2025-03-02"))
    own["moment"] = new["moment"] = pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta(rows % 50 * 3607, "s")
    model = ci.fit(own.assign(y=study.y), outcome="y", no_treatment=True, learner=learner, calibration="split")
    for frame in own, new:
        SEEN.clear()
        pickle.loads(pickle.dumps(model)).predict(frame, threads=1)
        assert_frame_equal(pd.concat(SEEN, ignore_index=True), frame, check_exact=True)
    SEEN.clear()
    model.predict(new.assign(visits=300), accept="unfamiliar-rows")
    assert (SEEN[0].visits == 300).all()


def test_the_types_of_polars_reach_a_pipeline(study):
    own = typed(np.arange(400), "2024-01-01")[["size", "midnight", "wait", "dose"]]
    frame = pl.from_pandas(pd.concat([study, own], axis=1)).cast({"size": pl.Enum(own["size"].cat.categories)})
    SEEN.clear()
    ci.analyze(frame, **TRIAL, learner=make_pipeline(FunctionTransformer(spy), Ridge()), calibration="split")
    assert SEEN[0][own.columns].dtypes.equals(own.dtypes)
    assert len(SEEN[0].merge(pd.concat([study, own], axis=1))) == len(SEEN[0])


def test_a_fitted_booster_gets_its_columns_in_its_order(study):
    other = trial(2000, seed=1)[0]
    widths = []
    for columns in ["x1", "x2"], ["x2", "x1"]:
        booster = lightgbm.train({"verbose": -1, "num_leaves": 4}, lightgbm.Dataset(other[columns], other.y), 40)
        widths.append(ci.analyze(study, **TRIAL, learner=ci.Prefit(booster)).summary["intervals"]["median_width"])
    assert widths[0] == pytest.approx(widths[1], rel=0.01)


class Forgetful(RegressorMixin, BaseEstimator):
    """Notes whether it is asked about a school, which is the first column, that it learned from."""

    def fit(self, X, y):
        self.schools_ = set(X[:, 0])
        return self

    def predict(self, X):
        return np.zeros(len(X))

    def score(self, X, y):
        SEEN.append(bool(self.schools_ & set(X[:, 0])))
        return 0.0


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_a_search_keeps_clusters_whole(study, cv):
    study = study[["t", "y"]].assign(place=np.arange(400) // 8, school=np.arange(400) // 8)
    mixed = []
    for design in {"cluster": "school"}, {"exclude": "school"}:
        SEEN.clear()
        ci.analyze(study, **TRIAL, **design, learner=GridSearchCV(Forgetful(), {}, cv=cv), intervals_only=True)
        mixed.append(any(SEEN))
    assert mixed == [False, True]


def test_own_models_reach_the_means_and_cate(study):
    stack = StackingRegressor([("a", Ridge()), ("b", Ridge(9))])
    flat, fitted = (
        ci.analyze(study, **TRIAL, learner=own, effect_model=own).table for own in (DummyRegressor(), stack)
    )
    assert flat.cate.std() < 1e-9
    assert flat.mean0.std() < 1e-9
    assert np.corrcoef(fitted.cate, study.x1)[0, 1] > 0.8
    model = ci.fit(study, **QUICK, effect_model=Ridge())
    assert_frame_equal(pickle.loads(pickle.dumps(model)).predict(study), model.predict(study))


def test_a_search_finds_the_better_model_of_the_effect():
    study = trial(1500)[0]
    search = GridSearchCV(ci.ConformalITE(learner="linear"), {"effect_model": [DummyRegressor(), Ridge()]}, cv=2)
    search.fit(study.drop(columns="y"), study.y, treatment="t")
    assert isinstance(search.best_params_["effect_model"], Ridge)
    given = ci.ConformalITE(learner="linear").fit(study[["x1"]], study.y, treatment=study.t)
    with pytest.raises(ci.SettingsError, match="needs `treatment`"):
        given.score(study[["x1"]], study.y)
    assert given.score(study[["x1"]], study.y, treatment=study.t) < 0


def analyzed(study):
    return ci.analyze(study, **QUICK)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_follow_a_page_and_a_figure_is_only_svg(study, tmp_path):
    figure = analyzed(study).figures["effects"]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert len(pool.apply_async(analyzed, [study]).get(60).table) == 400
    with pytest.raises(ci.SettingsError, match="svg"):
        figure.save(tmp_path / "effects.png")
