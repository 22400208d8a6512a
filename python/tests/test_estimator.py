"""ConformalITE keeps scikit-learn's conventions."""

import pickle

import numpy as np
import polars as pl
import pytest
from conftest import QUICK, trial
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted

import conformal_ite as ci


def estimator(**keywords):
    return ci.ConformalITE(**{"learner": "linear", "propensity": 0.5, **keywords})


def test_it_gives_the_numbers_of_fit(study):
    X, new = study.drop(columns=["t", "y"]), trial(30, seed=1)[0].set_axis(range(100, 130))
    fitted, expected = estimator().fit(X, study.y, treatment=study.t), ci.fit(study, **QUICK).predict(new)
    assert np.array_equal(fitted.predict(new), expected.cate)
    assert np.array_equal(fitted.predict_interval(new), expected[["ite_lower", "ite_upper"]])
    assert fitted.predict_table(new).equals(expected)
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict(pl.from_pandas(new)), expected.cate)
    assert (fitted.n_features_in_, list(fitted.feature_names_in_)) == (3, list(X))
    assert not hasattr(fitted, "effect_interval")
    named = estimator().fit(study.drop(columns="y"), study.y.tolist(), treatment="t")
    assert np.array_equal(named.predict(new), expected.cate)


def test_parameters_are_cloned_and_set():
    original = estimator(learner=Ridge(alpha=3), score="residual")
    copy = clone(original).set_params(alpha=0.2, folds=3, learner__alpha=5)
    assert original.get_params().items() >= {"alpha": 0.1, "score": "residual", "learner__alpha": 3}.items()
    assert clone(copy).get_params().items() >= {"alpha": 0.2, "folds": 3, "learner__alpha": 5}.items()
    assert "folds=3" in repr(copy)
    with pytest.raises(ci.SettingsError, match="did you mean `folds`"):
        copy.set_params(fold=3)
    with pytest.raises(NotFittedError):
        check_is_fitted(copy)
    with pytest.raises(NotFittedError):
        copy.predict([[1.0]])


def test_it_ends_a_pipeline(study):
    X = study[["x1", "x2"]].to_numpy()
    pipeline = clone(Pipeline([("scale", StandardScaler()), ("ite", estimator())]))
    pipeline.fit(X, study.y.to_numpy(), ite__treatment=study.t.to_numpy())
    assert np.corrcoef(pipeline.predict(X), study.x1)[0, 1] > 0.8
    assert pipeline[-1].predict_interval(pipeline[:-1].transform(X)).shape == (400, 2)


def test_roles_may_be_arrays_and_never_clash_with_columns(study):
    X, chances = study[["x1", "x2"]].set_axis(["outcome", "Treatment"], axis=1), np.linspace(0.45, 0.55, 400)
    fitted = estimator(propensity=None).fit(X, study.y, study.t, propensity=chances, cluster=np.arange(400) // 2)
    assert sorted(fitted.summary_["covariates"]) == ["Treatment", "outcome"]
    assert np.allclose(fitted.predict_table(X, propensity=chances).propensity, chances)
    with pytest.raises(ci.SettingsError, match="`propensity` is needed"):
        fitted.predict(X)


@config_context(enable_metadata_routing=True)
def test_the_design_is_routed_to_it(study):
    X, schools = study[["x1", "x2"]], np.arange(400) // 4
    design = {"treatment": study.t, "cluster": schools, "weight": 1 + study.x2, "propensity": np.full(400, 0.5)}
    own = estimator(propensity=None, calibration="split")
    expected = clone(own).fit(X, study.y, **design)
    search = GridSearchCV(own, {"alpha": [0.1]}, cv=GroupKFold(2), error_score="raise")
    assert search.fit(X, study.y, groups=schools, **design).best_estimator_.summary_ == expected.summary_
    train, test = next(GroupKFold(2).split(X, groups=schools))
    fitted, held_out = ({role: values[rows] for role, values in design.items()} for rows in (train, test))
    score = clone(own).fit(X.loc[train], study.y[train], **fitted).score(X.loc[test], study.y[test], **held_out)
    assert search.cv_results_["split0_test_score"][0] == score

    renamed = clone(own).set_fit_request(cluster="groups")
    pipeline = Pipeline([("same", "passthrough"), ("ite", renamed)])
    pipeline.fit(X, study.y, groups=design.pop("cluster"), **design)
    chances = {"propensity": design["propensity"]}
    assert np.array_equal(pipeline.predict(X, **chances), expected.predict(X, **chances))
    assert pipeline.score(X, study.y, **design) == expected.score(X, study.y, **design)

    named = {"treatment": "t", "cluster": "school"}
    scores = cross_validate(own, X.assign(t=study.t, school=schools), study.y, cv=2, params=named, error_score="raise")
    assert (scores["test_score"] < 0).all()


def test_several_arms_and_plain_prediction_have_their_shapes(study):
    X, arms = study[["x1", "x2"]].to_numpy(), np.array(["A", "B", "C"])[np.arange(400) % 3]
    several = estimator(propensity=None, arms="all", control="C").fit(X, study.y + 50 * (arms == "B"), arms)
    assert several.predict_interval(X).shape == (400, 2, 2)
    assert np.allclose(several.predict(X).mean(axis=0), [0, 50], atol=2)
    plain = estimator(propensity=None, no_treatment=True).fit(X, study.y)
    assert (plain.predict(X).shape, plain.predict_interval(X).shape) == ((400,), (400, 2))


def test_wrong_shapes_are_refused(study):
    X = study[["x1", "x2"]].to_numpy()
    with pytest.raises(ci.DataError, match="`treatment` has 399 values, but X has 400 rows"):
        estimator().fit(X, study.y, study.t[1:])
    with pytest.raises(ci.SettingsError, match="`treatment` is needed"):
        estimator().fit(X, study.y)
    with pytest.raises(ci.DataError, match="X has 1 features"):
        estimator().fit(X, study.y, study.t).predict(X[:, :1])


def test_it_passes_the_checks_of_scikit_learn():
    estimator = ci.ConformalITE(learner="linear", no_treatment=True, calibration="split", outcome_type="continuous")
    excused = {
        "check_do_not_raise_errors_in_init_or_set_params": "it sets a parameter that is named after **keywords",
        "check_estimators_empty_data_messages": "a study may have no covariates",
        "check_fit2d_1sample": "the library counts rows, and not samples",
    }
    results = check_estimator(estimator, expected_failed_checks=excused, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30
