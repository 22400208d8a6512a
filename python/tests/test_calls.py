"""The functions: their keywords, results, files, errors and warnings."""

import copy
import inspect
import json
import pickle
import re
import xml.etree.ElementTree as ElementTree

import numpy as np
import pandas as pd
import pytest
from conftest import QUICK, ROLES, command, coverage, tolerance, trial
from pandas.testing import assert_frame_equal

import conformal_ite as ci


@pytest.mark.parametrize("name", ["analyze", "fit", "predict", "calibrate", "panel", "within", "simulate", "generate"])
def test_every_flag_is_a_keyword(name, study):
    model = ci.fit(study, **QUICK)
    run = {
        "analyze": lambda **keywords: ci.analyze(None, **{**ROLES, **keywords}),
        "fit": lambda **keywords: ci.fit(None, **{**ROLES, **keywords}),
        "predict": lambda **keywords: model.predict(None, **keywords),
        "calibrate": lambda **keywords: ci.calibrate(None, None, **{"outcome": "y", **keywords}),
        "panel": lambda **keywords: ci.panel(None, **{"unit": "u", "time": "t", "outcome": "y", **keywords}),
        "within": lambda **keywords: ci.within(None, **{"unit": "u", **ROLES, **keywords}),
        "simulate": ci.simulate,
        "generate": ci.generate,
    }[name]
    flags = set(re.findall(r"^ +(?:-\w, )?--([a-z-]+)", command(name, "--help").stdout, re.MULTILINE)) - {"help"}
    assert len(flags) > 8
    function = getattr(model if name == "predict" else ci, name)
    spelled = {word for word, own in inspect.signature(function).parameters.items() if own.kind == own.KEYWORD_ONLY}
    assert spelled - {"progress", "effect_model"} == {flag.replace("-", "_") for flag in flags} - {"scenario"}
    assert all(f"    {word}: " in function.__doc__ for word in spelled)
    for flag in flags:
        # Names are checked in order, so the one that no call has is reached only if the flag's was accepted.
        with pytest.raises(ci.SettingsError, match="has no keyword `unheard_of`"):
            run(**{flag.replace("-", "_"): "any"}, unheard_of=1)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"alfa": 0.1}, "did you mean `alpha`"),
        ({"alpha": 1.5}, "`alpha` is 1.5"),
        ({"alpha": "low"}, "`alpha`: .*expected a number"),
        ({"alpha": float("nan")}, "`alpha`"),
        ({"folds": -2}, "`folds`: .*whole number"),
        ({"score": "best"}, "`score`: .*'cqr'"),
        ({"folds": 3, "calibration": "split"}, '`folds` has no meaning with `calibration="split"`'),
        ({"reps": 3}, "`reps` has no meaning for analyze"),
        ({"target": "other.csv"}, "`target` has no meaning for analyze"),
        ({"threads": 0}, "`threads` is 0"),
        ({"progress": "yes"}, "`progress`"),
        ({"cluster": object()}, "`cluster` cannot be"),
        ({"cluster": np.arange(400)}, "`cluster`"),
        ({"report": "a", "summary": "a"}, "the same file"),
    ],
)
def test_bad_settings_are_named_as_keywords(study, keywords, message):
    with pytest.raises(ci.SettingsError, match=message) as raised:
        ci.analyze(study, **QUICK, **keywords)
    assert isinstance(raised.value, ValueError)
    assert "--" not in str(raised.value)
    assert len(str(raised.value)) < 300


def test_keywords_take_pythons_forms(study):
    plain = ci.analyze(
        study, **QUICK, covariates=["x1", "x2"], alpha=0.25, seed=3, outcome_range=[-99, "inf"], treated="1"
    )
    for covariates in "x1,x2", "x*", ("x1", "x2"), pd.Index(["x2", "x1"]), {"x1", "x2"}:
        keywords = {"alpha": np.float32(0.25), "seed": np.int64(3), "outcome_range": (-99, np.inf), "treated": 1}
        other = ci.analyze(study, **QUICK, covariates=covariates, cluster=None, threads=1, **keywords)
        assert_frame_equal(other.table, plain.table)


def test_warnings_have_a_kind_and_point_at_the_caller(study):
    with pytest.warns(ci.StudyWarning) as caught:
        result = ci.analyze(study.assign(later=study.y * 2), **QUICK, accept="outcome-leak")
    assert [found.message.kind for found in caught] == [warning["kind"] for warning in result.summary["warnings"]]
    leak = next(found for found in caught if found.message.kind == "outcome-leak")
    assert (leak.filename, leak.message.voids_claim) == (__file__, False)
    assert "`exclude" in leak.message.remedy
    assert pickle.loads(pickle.dumps(leak.message)).kind == "outcome-leak"


def test_a_result_shows_itself(study, tmp_path):
    result = ci.analyze(study.rename(columns={"y": "<b>é"}), **{**QUICK, "outcome": "<b>é"})
    assert "<b>é" in str(result)
    assert len(result.text(verbose=True)) > len(str(result))
    assert "&lt;b&gt;é" in result._repr_html_()
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "conformal_ite.analyze(" in page
    assert "<b>é" not in page
    assert len(result.figures) > 2
    for name, figure in result.figures.items():
        figure.save(tmp_path / f"{name}.svg")
        assert ElementTree.parse(tmp_path / f"{name}.svg").getroot().tag == "{http://www.w3.org/2000/svg}svg"
    again = pickle.loads(pickle.dumps(result))
    assert (str(again), again.html(), again.summary) == (str(result), page, result.summary)


def test_files_are_written_as_by_the_command(study, tmp_path):
    study.to_csv(source := tmp_path / "study.csv", index=False)
    flags = [word for name, value in QUICK.items() for word in (f"--{name}", value)]
    result = ci.analyze(source, **QUICK, output=tmp_path / "e.csv", summary=tmp_path / "s.json")
    assert (tmp_path / "e.csv").read_text() == command("analyze", source, *flags).stdout
    assert json.loads((tmp_path / "s.json").read_text()) == result.summary
    with pytest.raises(ci.SettingsError, match="an input and `output`"):
        ci.analyze(source, **QUICK, output=source)
    with pytest.raises(FileNotFoundError, match="`report`"):
        ci.analyze(source, **QUICK, report=tmp_path / "absent/report.html")
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        ci.analyze(tmp_path / "absent.csv", **QUICK)


def test_a_table_of_many_pieces_is_the_commands(study, tmp_path):
    ci.fit(study, **QUICK, model=(path := tmp_path / "m.model"))
    trial(9000, seed=1)[0].to_parquet(new := tmp_path / "new.parquet")
    command("predict", path, new, "--keep", "region", "--output", tmp_path / "p.parquet")
    table = ci.load(path).predict(new, keep="region")
    assert_frame_equal(table, pd.read_parquet(tmp_path / "p.parquet"), check_exact=True)


def test_a_model_is_the_same_saved_pickled_and_on_the_command_line(study, tmp_path):
    model, new = ci.fit(study, **QUICK), trial(50, seed=1)[0].drop(columns=["t", "y"])
    expected = model.predict(new)
    model.save(path := tmp_path / "m.model")
    for other in ci.load(path), pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert_frame_equal(other.predict(new), expected, check_exact=True)
        assert other.summary["claim"] == model.summary["claim"]
        assert "true effects" in " ".join(str(other).split())
        assert "0 used of 0" not in str(other)
    new.to_parquet(tmp_path / "new.parquet")
    command("predict", path, tmp_path / "new.parquet", "--output", tmp_path / "p.parquet")
    assert_frame_equal(pd.read_parquet(tmp_path / "p.parquet"), expected, check_exact=True)
    assert sorted(model.columns) == ["region", "x1", "x2"]
    assert (model.predict(new, alpha=0.5).ite_upper < expected.ite_upper).all()
    assert model.apply(new).summary["rows"]["read"] == 50

    with pytest.raises(ci.DataError, match="lack the column 'x1'"):
        model.predict(new.drop(columns="x1"))
    with pytest.raises(ci.SettingsError, match="`seed` has no meaning"):
        model.predict(new, seed=1)
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(ci.DataError, match="truncated"):
        ci.load(path)


def test_plain_prediction_and_calibration(study):
    model = ci.fit(study, outcome="y", no_treatment=True, learner="linear", target=study[study.x1 > 0])
    assert model.summary["weighting"]["source"] == "estimated"
    held_out = pd.DataFrame({"y": np.arange(1.0, 100), "guess": 0.0})
    result = ci.calibrate(held_out, pd.DataFrame({"guess": [5.0]}, index=["a"]), outcome="y", estimate="guess")
    assert result.table.loc["a", ["lower", "upper"]].tolist() == [-85, 95]
    assert result.model.predict(held_out).upper[0] == 90


def test_generated_studies_are_covered():
    study, truth = ci.generate("randomized", rows=4000, seed=2, truth=True)
    assert_frame_equal(ci.generate("randomized", rows=4000, seed=2), study)
    keywords = {"treatment": "treatment", "outcome": "outcome", "learner": "linear"}
    for alpha, covers in (0.1, True), (0.2, False):
        found = coverage(ci.analyze(study, **keywords, alpha=alpha).table, truth.ite)
        assert (abs(found - 0.9) < tolerance(4000, 4000)) == covers


def test_simulate(study):
    small = {"reps": 2, "rows": 200, "test_rows": 50, "methods": "linear-residual,oracle"}
    result = ci.simulate("randomized", **small)
    assert set(result.table.method) == {"linear-residual", "oracle"}
    assert "oracle" in str(result)
    assert set(ci.simulate(like=study, **ROLES, **small).table.method) == {"linear-residual", "oracle"}
    with pytest.raises(ci.SettingsError, match="without `like`"):
        ci.simulate(**ROLES, **small)
