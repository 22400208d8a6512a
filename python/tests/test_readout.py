"""Several outcomes, rates and dropout, from frames."""

import pickle

import numpy as np
import pytest
from conftest import QUICK
from pandas.testing import assert_frame_equal

import conformal_ite as ci


def test_a_list_of_outcomes_gives_a_row_for_each_subject_and_outcome(study):
    study = study.assign(**{"high, or not": study.y > 2}).set_axis(np.arange(len(study)) * 10)
    result = ci.analyze(study, **{**QUICK, "outcome": ["y", "high, or not"]})
    assert list(result.table.index[:3]) == [0, 0, 10]
    alone = ci.analyze(study, **QUICK, exclude="high, or not")
    assert_frame_equal(result.table[result.table.outcome_name == "y"][alone.table.columns], alone.table)

    averages = result.estimates.query("estimand == 'average'")
    assert list(averages.outcome) == ["y", "high, or not"]
    assert averages.adjusted_p_value.min() == 2 * averages.p_value.min()
    assert {"average", "y/effects", "y/curves"} <= set(result.figures)
    assert pickle.loads(pickle.dumps(result)).text() == result.text()
    with pytest.raises(ci.SettingsError, match="only analyze"):
        ci.fit(study, **{**QUICK, "outcome": ["y", "high, or not"]})


def test_a_denominator_and_a_population_are_keywords(study):
    study = study.assign(y=study.y.abs(), days=1 + np.arange(len(study)) % 5)
    result = ci.analyze(study, **QUICK, per="days", population="treated")
    treated = study[study.t == 1]
    average = result.summary["average_effect"]
    assert average["estimand"] == "treated"
    assert average["mean1"]["estimate"] == pytest.approx(treated.y.sum() / treated.days.sum(), rel=0.01)
    assert "days" not in result.summary["covariates"]
