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
    with pytest.warns(UserWarning, match="paired by position"):
        ci.ConformalITE(learner="linear").fit(X, study.y.set_axis(study.index + 7), treatment=study.t)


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
