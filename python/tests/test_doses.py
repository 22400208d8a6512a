import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import command

import conformal_ite as ci

ROLES = {"dose": "dose", "outcome": "outcome", "learner": "linear"}


@pytest.fixture(scope="module")
def study():
    return ci.generate("doses", rows=400, dim=4, seed=1)


def test_a_frame_gives_what_the_command_does(study, tmp_path):
    study.to_csv(tmp_path / "rows.csv", index=False)
    flags = [word for name, value in ROLES.items() for word in (f"--{name}", value)]
    command("analyze", str(tmp_path / "rows.csv"), *flags, "--at", "0,2.5", "--output", str(tmp_path / "out.csv"))
    result = ci.analyze(study, at=np.array([0, 2.5]), **ROLES)
    np.testing.assert_allclose(result.table["ite_lower"], pd.read_csv(tmp_path / "out.csv")["ite_lower"])
    assert list(result.table.index[:4]) == [0, 0, 1, 1]
    assert list(result.estimates.query("estimand == 'dose_mean'")["comparison"]) == ["0", "2.5"]


def test_a_pickled_model_of_a_shift_needs_the_dose(study):
    model = ci.fit(study, shift="10%", **ROLES)
    again = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(model.predict(study)["ite_upper"], again.predict(study)["ite_upper"])
    with pytest.raises(ci.DataError, match="the dose to shift"):
        model.predict(study.drop(columns="dose"))
