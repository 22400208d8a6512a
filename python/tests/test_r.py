"""R, Python and the command give the same numbers, and open each other's models."""

import json

import pandas as pd
from conftest import command, run_r, trial

import conformal_ite as ci

SCRIPT = """
library(conformalite)
study <- read.csv("study.csv", stringsAsFactors = TRUE)
result <- ite_analyze(y ~ ., study, t, by = region, seed = 7, summary = "r.json")
write.csv(result$table, "r.csv", row.names = FALSE)
ite_save(ite_fit(y ~ ., study, t, learner = "linear", seed = 7), "r.model")
write.csv(predict(ite_load("python.model"), study), "r-new.csv", row.names = FALSE)
"""


def assert_same(table, expected):
    """R writes 15 digits. Any other seed or reading of a column would differ in the first few."""
    pd.testing.assert_frame_equal(
        table.drop(columns="note"), expected.drop(columns="note"), check_dtype=False, rtol=1e-12, atol=1e-12
    )


def test_the_three_agree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = trial(300)[0].round(4)
    study.to_csv("study.csv", index=False)
    model = ci.fit(study, treatment="t", outcome="y", learner="linear", seed=7, model="python.model")
    run_r(SCRIPT)

    result = ci.analyze(study, treatment="t", outcome="y", by="region", seed=7)
    flags = ["--treatment", "t", "--outcome", "y", "--by", "region", "--seed", 7]
    command("analyze", "study.csv", *flags, "--output", "command.csv")
    assert_same(pd.read_csv("r.csv"), result.table)
    assert_same(pd.read_csv("command.csv"), result.table)
    assert json.loads((tmp_path / "r.json").read_text(encoding="utf-8")) == result.summary

    command("predict", "r.model", "study.csv", "--output", "command-new.csv")
    assert_same(pd.read_csv("r-new.csv"), model.predict(study))
    assert_same(pd.read_csv("command-new.csv"), model.predict(study))
