"""Users' own models are cloned, cross-fitted and calibrated."""

import pickle
import threading
import traceback

import numpy as np
import pandas as pd
import pytest
from conftest import ROLES, coverage, tolerance, trial
from lightgbm import LGBMRegressor
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeRegressor

import conformal_ite as ci

TRIAL = {**ROLES, "propensity": 0.5}
COVARIATES = ["x2", "region", "x1"]


def encoded(model):
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["region"]), remainder="passthrough"), model)


class Spy:
    """A model with no library behind it, which tells what it is shown."""

    def __init__(self, tell):
        self.tell = tell

    def fit(self, X, y):
        self.tell(X)
        self.mean = np.mean(y)

    def predict(self, X):
        return np.full(len(X), self.mean)


def test_a_model_that_memorizes_still_covers():
    study, effects = trial(4000)
    memorizer = KNeighborsRegressor(1)
    result = ci.analyze(study, **ROLES, learner=memorizer, propensity_model=LogisticRegression(), calibration="split")
    assert abs(coverage(result.table, effects) - 0.9) < tolerance(1000, 4000)
    assert not hasattr(memorizer, "n_features_in_")
    assert result.summary["arms"][0]["learners"] == {"KNeighborsRegressor": 1}
    assert result.summary["arms"][0]["score"] == "residual"
    assert result.summary["weighting"]["custom"] == "LogisticRegression"

    # The control: the same model, fitted on the study itself and passed off as fitted elsewhere.
    seen = encoded(KNeighborsRegressor(1)).fit(study[COVARIATES], study.y)
    assert coverage(ci.analyze(study, **TRIAL, learner=ci.Prefit(seen)).table, effects) < 0.5


def test_quantile_models_follow_the_noise():
    study, effects = trial(4000)
    pair = [
        LGBMRegressor(objective="quantile", alpha=level, n_estimators=60, num_leaves=8, n_jobs=1, verbose=-1)
        for level in (0.05, 0.95)
    ]
    result = ci.analyze(study, **TRIAL, learner=ci.Quantiles(*pair), calibration="split")
    widths = result.table.ite_upper - result.table.ite_lower
    assert abs(coverage(result.table, effects) - 0.9) < tolerance(1000, 4000)
    assert widths[study.x2 > 0.8].mean() > 1.4 * widths[study.x2 < 0.2].mean()
    assert result.summary["arms"][0]["score"] == "cqr"


def test_the_seed_fixes_a_random_model_on_any_number_of_threads(study):
    one, two = (ci.analyze(study, **TRIAL, learner=ExtraTreeRegressor(), threads=threads).table for threads in (1, 3))
    assert_frame_equal(one, two, check_exact=True)


def test_a_bare_model_gets_numbers_without_gaps(study):
    shown, threads = [], set()
    study.loc[::7, "x1"], study.loc[::9, "region"] = np.nan, None
    ci.analyze(study, **TRIAL, learner=Spy(lambda X: (shown.append(X), threads.add(threading.get_ident()))))
    # x2, three regions, x1, and whether x1 was a gap.
    assert {X.shape[1] for X in shown} == {6}
    assert all(np.isfinite(X).all() and np.isin(X[:, 0], study.x2.astype("float32")).all() for X in shown)
    assert threads == {threading.get_ident()}
    scaled = make_pipeline(StandardScaler(), LogisticRegression())
    assert ci.analyze(study, **ROLES, learner=Ridge(), propensity_model=scaled).table.ite_lower.notna().all()


def test_a_bare_model_adjusts_for_every_label():
    random, site = np.random.default_rng(0), np.arange(3000) % 200
    t = (random.uniform(size=3000) < 0.35 + 0.3 * (site % 2)).astype(int)
    study = pd.DataFrame({"site": pd.Categorical(site), "t": t, "y": 4 * (site % 2) + t + random.normal(size=3000)})
    own = {"learner": Ridge(0.01), "propensity_model": LogisticRegression(), "calibration": "split"}
    average = ci.analyze(study, **ROLES, **own).summary["average_effect"]
    assert abs(average["estimate"] - 1) < 3 * average["standard_error"] < 0.2
    with pytest.raises(ci.DataError, match="'site' has 1,200 categories"):
        ci.analyze(study.assign(site=np.arange(3000) % 1200), **ROLES, **own, categorical="site", covariates="site")


def test_a_frame_has_the_columns_as_they_were(study):
    shown, rows = [], np.arange(400)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rows % 30, "D")
    frame = study.assign(site=pd.Categorical(rows % 3 * 10), day=days, smokes=["Yes", "No"] * 200, wave="first")
    frame.loc[::7, "x1"] = np.nan
    ci.analyze(frame, **TRIAL, learner=ci.AsFrame(Spy(lambda X: shown.append(X))))
    X = pd.concat(shown)
    assert list(X) == ["x2", "region", "x1", "site", "day", "smokes", "wave"]
    for name in "region", "site", "day", "smokes", "wave":
        assert set(X[name]) == set(frame[name])
    assert X.x1.isna().any()


def test_a_pipeline_picks_columns_by_name(study):
    by_name = ci.analyze(study, **TRIAL, learner=encoded(Ridge())).table
    # A frame has all digits, and an array single precision.
    assert np.allclose(by_name.ite_lower, ci.analyze(study, **TRIAL, learner=Ridge()).table.ite_lower, atol=1e-5)


def test_prefit_models_serve_their_arms_and_leave_all_rows_to_calibrate():
    (study, effects), earlier = trial(2000), trial(2000, seed=1)[0]
    columns = ["x1", "region", "x2"]
    control, treated = (encoded(Ridge()).fit(arm[columns], arm.y) for _, arm in earlier.groupby("t"))
    result = ci.analyze(study, **TRIAL, learner=ci.Prefit(control=control, treated=treated))
    assert abs(coverage(result.table, effects) - 0.9) < tolerance(2000, 2000)
    assert [arm["size"] - arm["calibration_rows"] for arm in result.summary["arms"]] == [1, 1]
    centres = np.where(study.t, control.predict(study[columns]), treated.predict(study[columns]))
    missing = np.where(
        study.t, result.table.y0_lower + result.table.y0_upper, result.table.y1_lower + result.table.y1_upper
    )
    assert np.allclose(missing / 2, centres, atol=1e-4)
    by_label = ci.analyze(study, **TRIAL, learner=ci.Prefit({1: treated, 0: control}))
    assert_frame_equal(by_label.table, result.table)

    # One model that has the treatment among its features is told the arm.
    joint = LinearRegression().fit(earlier[["t", "x1"]], earlier.y)
    table = ci.fit(study, **TRIAL, learner=FrozenEstimator(joint), ite_method="naive").predict(study)
    assert np.allclose((table.y1_lower + table.y1_upper - table.y0_lower - table.y0_upper) / 2, joint.coef_[0])


def test_a_prefit_array_model_gets_the_frames_order(study):
    model = LinearRegression().fit(study[["x2", "x1"]].to_numpy(), study.x2 * 100)
    table = ci.fit(study, outcome="y", no_treatment=True, covariates="x*", learner=ci.Prefit(model)).predict(study)
    assert np.allclose(table.estimate, study.x2 * 100, atol=1e-3)


def test_a_prefit_classifiers_classes_are_matched_by_label(study):
    study["t"] = np.where(study.x1 + np.random.default_rng(1).logistic(size=400) > 0, "drug", "placebo")
    model = LogisticRegression().fit(study[["x1"]], study.t)
    keywords = {"treated": "drug", "learner": "linear", "propensity_clip": 0}
    table = ci.analyze(study, **ROLES, **keywords, propensity_model=ci.Prefit(model)).table
    assert np.allclose(table.propensity, model.predict_proba(study[["x1"]])[:, 0], atol=1e-5)


@pytest.mark.parametrize("learner", [LogisticRegression(), LinearSVC(), Ridge(), DecisionTreeClassifier(max_depth=4)])
@pytest.mark.parametrize("cuts", [[0], [-0.6, 0.6]])
def test_labels_are_learned_by_any_model(study, learner, cuts):
    study["y"] = np.array(["no", "yes", "maybe"])[np.digitize(study.x1, cuts)]
    model = ci.fit(study.drop(columns="t"), outcome="y", no_treatment=True, learner=learner, score="threshold")
    assert model.predict(study.assign(x1=-2.0)[:1]).set[0] == "{no}"
    assert model.predict(study.assign(x1=2.0)[:1]).set[0] == ("{yes}" if len(cuts) == 1 else "{maybe}")


def test_such_a_model_pickles_but_is_not_saved(study, tmp_path):
    model = ci.fit(study, **ROLES, learner=encoded(Ridge()), propensity_model=LogisticRegression())
    assert_frame_equal(pickle.loads(pickle.dumps(model)).predict(study), model.predict(study), check_exact=True)
    with pytest.raises(ci.SettingsError, match=r"holds no code.*pickle"):
        model.save(tmp_path / "m.model")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("raised", [ZeroDivisionError("mine"), KeyboardInterrupt()])
@pytest.mark.parametrize("keyword", ["learner", "propensity_model"])
def test_the_users_exception_comes_back_as_it_was_raised(study, keyword, raised):
    def fail(_):
        raise raised

    with pytest.raises(type(raised)) as caught:
        ci.analyze(study, **ROLES, **{"learner": "linear", keyword: Spy(fail)})
    assert caught.value is raised
    assert traceback.extract_tb(raised.__traceback__)[-1].name == "fail"


class Broken(Ridge):
    def predict(self, X):
        return np.full(len(X), np.nan) if self.alpha else np.zeros(3)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"learner": Ridge}, ci.SettingsError, r"pass an instance: Ridge\(\)"),
        ({"learner": 3}, ci.SettingsError, "fit and predict"),
        ({"learner": LogisticRegression()}, ci.SettingsError, "the outcome is a number"),
        ({"learner": Ridge(), "score": "cqr"}, ci.SettingsError, "Quantiles"),
        ({"learner": Broken()}, ci.DataError, "not finite"),
        ({"learner": Broken(0)}, ci.DataError, r"shape \(3,\)"),
        ({"learner": ci.Prefit({0: Ridge().fit(pd.DataFrame({"x1": [0, 1]}), [0, 1])})}, ci.SettingsError, "arm '1'"),
        ({"learner": ci.Prefit(Ridge().fit(pd.DataFrame({"z": [0, 1]}), [0, 1]))}, ci.SettingsError, "column 'z'"),
        ({"learner": ci.Prefit(Ridge().fit([[0], [1]], [0, 1]))}, ci.SettingsError, "1 unnamed columns"),
        ({"propensity_model": LinearSVC()}, ci.SettingsError, "predict_proba"),
        ({"propensity_model": LogisticRegression(), "propensity": 0.5}, ci.SettingsError, "propensity is known"),
    ],
)
def test_misuse_is_explained(study, keywords, error, message):
    with pytest.raises(error, match=message):
        ci.analyze(study, **ROLES, **{"learner": "linear", **keywords})
