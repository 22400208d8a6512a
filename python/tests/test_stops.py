"""A finding that would make the numbers wrong is an exception, and `accept` goes on."""

import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import QUICK, trial

import conformal_ite as ci


def stopped(call, kind):
    """What a call gives once the stop that it must raise is accepted."""
    with pytest.raises(ci.StudyError, match=f"accept=.*{kind}") as raised:
        call()
    assert kind in raised.value.kinds
    return call(accept=raised.value.kinds)


def test_a_stop_is_a_data_error_that_pickles_and_writes_nothing(study, tmp_path):
    with pytest.raises(ci.DataError) as raised:
        ci.analyze(study.assign(bill=2 * study.y), **QUICK, output=tmp_path / "e.csv", report=tmp_path / "r.html")
    again = pickle.loads(pickle.dumps(raised.value))
    assert (type(again), again.kinds, str(again)) == (ci.StudyError, raised.value.kinds, str(raised.value))
    assert "outcome-leak" in again.kinds
    assert "--" not in str(again)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("function", [ci.analyze, ci.fit])
def test_a_study_stops(study, function):
    result = stopped(lambda **accept: function(study.assign(bill=2 * study.y), **QUICK, **accept), "outcome-leak")
    assert "outcome-leak" in result.summary["accepted"]


def test_a_model_stops(study):
    model = ci.fit(study, **QUICK)
    stopped(lambda **accept: model.evaluate(study, propensity=0.5, **accept), "seen-rows")
    stopped(lambda **accept: model.predict(study.assign(x1=study.x1 + 100), **accept), "unfamiliar-rows")


def test_a_calibration_stops(study):
    rows = study.assign(y=study.y.mask(study.index % 10 == 0, -999))
    stopped(lambda **accept: ci.calibrate(rows, rows, outcome="y", estimate="x1", **accept), "missing-code")


def test_a_panel_stops():
    stores = ci.generate("panel", rows=30)
    stores.loc[(stores.groupby("unit")["treatment"].transform("max") == 1) & (stores["time"] > 16), "outcome"] *= 2
    columns = {name: name for name in ("unit", "time", "outcome", "treatment")}
    stopped(lambda **accept: ci.panel(stores, **columns, **accept), "different-trends")


def test_the_estimator_accepts_in_all_its_methods(study):
    X, later = study[["x1"]].assign(bill=2 * study.y), trial(400, seed=1)[0]
    fitted = stopped(
        lambda **accept: ci.ConformalITE(learner="linear", **accept).fit(X, study.y, study.t), "outcome-leak"
    )
    assert fitted.score(later[["x1"]].assign(bill=2 * later.y), later.y, later.t) <= 0
    stopped(lambda **accept: fitted.set_params(**accept).predict(X + 100), "unfamiliar-rows")


def test_ties_stop_the_estimator_only_where_it_decides(study):
    X = pd.DataFrame({"key": np.arange(400)})
    terms = {"learner": "linear", "covariates": [], "better": "higher", "budget": 0.3, "id": "key"}
    fitted = ci.ConformalITE(**terms).fit(X, study.y, study.t)
    unnamed = X.rename(columns={"key": "other"})
    assert len(fitted.predict(unnamed)) == 400
    with pytest.raises(ci.StudyError, match="unsplit-ties"):
        fitted.predict_table(unnamed)
    assert abs(fitted.predict_table(X).treat.mean() - 0.3) < 3 * np.sqrt(2 * 0.21 / 400)
