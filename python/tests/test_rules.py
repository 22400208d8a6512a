"""Costs, budgets, trees, targets and the evaluation of a saved model."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import QUICK, command, trial
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import conformal_ite as ci

RULE = {**QUICK, "better": "higher"}


def kinds(result):
    return {warning["kind"] for warning in result.summary["warnings"]}


def test_the_table_of_estimates_is_the_summarys_and_the_files(tmp_path):
    result = ci.analyze(trial(400)[0], **RULE, by="region", estimates=tmp_path / "estimates.csv")
    whole = result.estimates[result.estimates.subgroup.isna()].set_index("estimand")
    assert whole.estimate["average"] == result.summary["average_effect"]["estimate"]
    assert whole.upper["gain"] == result.summary["policy"]["gain"]["upper"]
    written = pd.read_csv(tmp_path / "estimates.csv", dtype={"comparison": str})
    pd.testing.assert_frame_equal(written, result.estimates, check_dtype=False)


def encoded(model):
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["region"]), remainder="passthrough"), model)


@pytest.fixture(scope="module")
def model():
    return ci.fit(trial(1500)[0], **RULE, cost=1, budget=0.3)


def test_costs_may_be_a_dict_of_numbers_and_columns():
    study = trial(900)[0]
    study["t"] = np.where(study.t == 0, "none", np.where(study.index % 2, "mail", "call"))
    study["fee"] = 0.2 + study.index % 3 / 10
    keywords = {**RULE, "propensity": None, "arms": "all", "control": "none", "spend": 0.05}
    result = ci.analyze(study, **keywords, cost={"none": 0, "mail": 0.1, "call": "fee"})
    best = result.table.best_arm.to_numpy()[::2]
    spent = np.select([best == "mail", best == "call"], [0.1, study.fee]).mean()
    assert 0.049 < spent <= 0.05 + 1e-9
    assert result.summary["allocation"]["spent"] == pytest.approx(spent)


def test_new_terms_hold_in_the_frame(model):
    new = trial(1000, seed=1)[0].assign(fee=np.tile([0, 100], 500))
    treats = model.predict(new, cost="fee", budget=0.1).treat.to_numpy()
    assert (treats[::2].sum(), treats[1::2].sum()) == (100, 0)
    with pytest.raises(ci.SettingsError, match="`budget` and `spend`"):
        model.predict(new, budget=0.1, spend=1)


def test_a_tree_asks_about_what_matters():
    leaves = ci.analyze(trial(1500)[0], **RULE, cost=1, rule="tree").summary["policy"]["leaves"]
    assert any(condition.startswith("x1 > ") for leaf in leaves if leaf["treat"] for condition in leaf["conditions"])


def test_evaluate_gives_the_commands_summary(model, tmp_path):
    new = trial(1000, seed=1)[0]
    new.to_parquet(tmp_path / "new.parquet")
    model.save(tmp_path / "model")
    command("evaluate", tmp_path / "model", tmp_path / "new.parquet", "--propensity", 0.5, "--summary", tmp_path / "s")
    result, expected = model.evaluate(new, propensity=0.5), json.loads((tmp_path / "s").read_text())
    assert all(result.summary[key] == expected[key] for key in ("diagnostics", "cate_slope", "allocation"))
    assert "no sign" in str(result)
    with pytest.warns(ci.StudyWarning, match="is failing"):
        model.evaluate(new.assign(y=new.y + 3), propensity=0.5)
    with pytest.raises(ci.SettingsError, match="`learner` has no meaning"):
        model.evaluate(new, learner="linear")


def test_own_models_are_evaluated_and_see_only_the_users_columns():
    study, new = trial(1500)[0], trial(1000, seed=1)[0]
    model = ci.fit(study, **{**RULE, "learner": encoded(LinearRegression())}, budget=0.3)
    prefit = ci.Prefit(encoded(LogisticRegression()).fit(study[["x2", "region", "x1"]], study.t))
    for own in encoded(LogisticRegression()), prefit:
        result = model.evaluate(new, propensity_model=own)
        assert result.summary["weighting"]["custom"] == "LogisticRegression"
        assert result.summary["policy"]["gain_over_random"]["lower"] > 0
        assert "model-failing" not in kinds(result)


def test_a_target_ends_the_warning_of_another_mix(model):
    others = trial(3000, seed=2)[0].query("x1 > -0.5")
    with pytest.warns(ci.StudyWarning, match="another mix"):
        model.predict(others)
    carried = ci.fit(trial(1500)[0], **RULE, target=others[["x1", "x2", "region"]])
    assert "shifted-population" not in kinds(carried.apply(others))
    lower, upper = carried.summary["average_effect"]["interval"].values()
    assert 1 < lower < 1 + others.x1.mean() < upper
