"""What the second release offered to Python. Add to this file, and never change it to fit a later release."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import REPOSITORY

import conformal_ite as ci

FIXTURES = REPOSITORY / "tests/fixtures/format-2"
NEW = pd.read_csv(FIXTURES / "new.csv")


@pytest.mark.parametrize("name", ["built-in", "array", "frame", "quantiles", "prefit", "labels", "estimator"])
def test_a_pickle_predicts_as_it_did(name):
    model = pickle.loads((FIXTURES / f"{name}.pickle").read_bytes())
    expected = pd.read_csv(FIXTURES / f"{name}.pickle.csv").select_dtypes("number").dropna(axis=1, how="all")
    found = model.predict_table(NEW[["a", "b", "kind"]]) if name == "estimator" else model.predict(NEW)
    assert {"ite_lower", "ite_upper", "cate"} <= set(expected)
    np.testing.assert_allclose(found[expected.columns].astype(float), expected, rtol=1e-5, atol=1e-5)
    whole = model.model_ if name == "estimator" else model
    assert whole.summary["command"] == "fit"
    assert "Claim" in whole.text()
    assert "<html" in whole.html()


def test_every_name_is_still_there():
    names = json.loads((FIXTURES / "keywords.json").read_text())["names"]
    lost = [(name, member) for name in names for member in names[name] if not hasattr(getattr(ci, name), member)]
    assert len(names) == 17
    assert not lost
