import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import command
from pandas.testing import assert_frame_equal

import conformal_ite as ci

ROLES = {"unit": "unit", "treatment": "treatment", "outcome": "outcome", "time": "time"}


@pytest.fixture(scope="module")
def people():
    return ci.generate("crossover", rows=40, seed=1)


def test_a_frame_gives_what_the_command_does(people, tmp_path):
    people.to_csv(tmp_path / "rows.csv", index=False)
    flags = [word for name, value in ROLES.items() for word in (f"--{name}", value)]
    command("within", str(tmp_path / "rows.csv"), *flags, "--output", str(tmp_path / "units.csv"))
    result = ci.within(people, **ROLES)
    assert_frame_equal(result.table.drop(columns="note"), pd.read_csv(tmp_path / "units.csv").drop(columns="note"))
    assert list(result.figures) == ["effects", "distribution"]
    assert np.array_equal(ci.within(pl.from_pandas(people), **ROLES).table["ite_lower"], result.table.ite_lower)


def test_its_model_opens_predicts_and_is_judged(people, tmp_path):
    ci.within(people, **ROLES, model=tmp_path / "model")
    model, later = ci.load(tmp_path / "model"), ci.generate("crossover", rows=50, seed=2)
    assert {"ite_lower", "ite_upper", "cate"} <= set(model.predict(later[["unit"]]).columns)
    assert model.evaluate(later).summary["rows"]["used"] == 50
    with pytest.raises(ci.StudyError, match="seen-rows"):
        model.evaluate(people)
