"""On a real local Spark, with several partitions and several batches in each."""

import random

import numpy as np
import pytest
from conftest import QUICK, ROLES, coverage, tolerance, trial
from pandas.testing import assert_frame_equal
from pyspark.sql import functions

import conformal_ite as ci
from conformal_ite import spark

ROWS = 12_000


@pytest.fixture(scope="module")
def large(session):
    study, effects = trial(ROWS)
    study["id"] = np.arange(ROWS)
    return study, effects, session.createDataFrame(study).repartition(4).cache()


@pytest.fixture
def samples(monkeypatch):
    """Every table that the driver learns from."""
    samples, analyze_sample = [], spark._native.analyze_sample

    def spy(sample, *arguments):
        samples.append(sample.to_pandas())
        return analyze_sample(sample, *arguments)

    monkeypatch.setattr(spark._native, "analyze_sample", spy)
    return samples


def collected(frame):
    return frame.toArrow().sort_by("id").to_pandas()


def test_predict_gives_the_models_own_results(large):
    study, _, frame = large
    model = ci.fit(study[:500], **QUICK, exclude="id")
    expected = model.predict(study, id="id", alpha=0.2)
    assert_frame_equal(collected(spark.predict(model, frame, id="id", alpha=0.2)), expected, check_exact=True)

    typed = frame.withColumns({"at": functions.current_timestamp(), "tags": functions.array("t", "t")})
    whole = spark.predict(model, typed)
    assert "row" not in whole.columns
    assert whole.select(typed.columns).dtypes == typed.dtypes
    assert whole.where("tags[0] = t and ite_lower < ite_upper").count() == ROWS
    with pytest.raises(ci.DataError, match="lack the column 'x1'"):
        spark.predict(model, frame.drop("x1"))


def test_a_rule_reads_its_costs_and_splits_its_ties_in_any_batches(large):
    study, _, frame = large
    # With no covariate, all who pay the lower fee tie.
    study, frame = study.assign(fee=study.id % 2 / 4), frame.withColumn("fee", functions.expr("id % 2 / 4"))
    keywords = {**QUICK, "covariates": [], "id": "id", "better": "higher", "cost": "fee", "budget": 0.2}
    model = ci.fit(study[:2000], **keywords)
    table = collected(spark.predict(model, frame, id="id"))
    assert_frame_equal(table, model.predict(study, id="id"), check_exact=True)
    for treats in table.treat, collected(spark.analyze(frame, **keywords, sample_size=2000).table).treat:
        assert abs(treats[::2].mean() - 0.4) < 3 * np.sqrt(0.24 / 6000 + 0.16 / 2000)
        assert not treats[1::2].any()
    with pytest.raises(ci.SettingsError, match="a new `budget`"):
        spark.predict(model, frame, budget=0.1)


def in_batches(session, study):
    """Three partitions, which have the rows in their order."""
    return session.createDataFrame(study).repartitionByRange(3, "id").cache()


def test_text_is_read_as_in_the_whole_frame(session, samples):
    study, rows = trial(900)[0].assign(id=np.arange(900)), np.arange(900)
    # Only the first rows show that the day comes first, and that the point groups thousands.
    study["joined"] = [f"{13 if row < 200 else 1 + row % 12}/{1 + row % 11}/2024" for row in rows]
    study["income"] = [f"{1 + row % 9}.{100 + row % 800}" + ",5" * int(row < 200) for row in rows]
    study["y"] += rows % 9 + rows % 11
    frame, model = in_batches(session, study), ci.fit(study, **QUICK, id="id")
    assert_frame_equal(collected(spark.predict(model, frame, id="id")), model.predict(study, id="id"), check_exact=True)
    with pytest.raises(ci.DataError, match=r"column 'joined': .*`date_order"):
        spark.predict(model, frame.where("id >= 200"))
    mixed = functions.expr("if(id = 899, '1/13/2024', joined)")
    with pytest.raises(ci.DataError, match="is not a date like the others"):
        spark.predict(model, frame.withColumn("joined", mixed))

    # The one row that shows the mark is not in the sample.
    spark.analyze(frame, **QUICK, id="id", sample_size=200)
    one = f"if(id = {max(set(rows) - set(samples[0].id))}, '1.200.000', replace(income, ',5', ''))"
    with pytest.raises(ci.DataError, match="pass `decimal`"):
        spark.analyze(frame.withColumn("income", functions.expr(one)), **QUICK, id="id", sample_size=200)


def test_a_status_means_the_same_in_every_batch(session, monkeypatch):
    # In R's codes 1 is censored, and the last partition has no other.
    study, rows = trial(900)[0].assign(id=np.arange(900)), np.arange(900)
    study = study.assign(y=1 + rows * 37 % 100, status=np.where((rows < 550) & (rows % 4 > 0), 2, 1))
    frame, keywords = in_batches(session, study), {**QUICK, "id": "id", "status": "status", "horizon": 50}
    found = collected(spark.analyze(frame, **keywords, sample_size=400).table)
    plain = frame.withColumn("status", functions.expr("status - 1"))
    assert_frame_equal(found, collected(spark.analyze(plain, **keywords, sample_size=400).table))

    # The control: each batch on its own.
    monkeypatch.setattr(spark._native, "telling_rows", lambda *_: None)
    assert not found.equals(collected(spark.analyze(frame, **keywords, sample_size=400).table))


def test_the_driver_stops_for_the_frame_and_no_batch_for_itself(session):
    study = trial(900)[0].assign(id=np.arange(900))
    model = ci.fit(study, **QUICK, id="id")
    study.loc[550:, "region"] = "south"
    frame = in_batches(session, study)
    with pytest.warns(ci.StudyWarning, match="350 of 900 rows"):
        assert_frame_equal(collected(spark.predict(model, frame, id="id")), model.predict(study, id="id"))
    with pytest.raises(ci.StudyError, match="unfamiliar-rows"):
        spark.predict(model, frame.where("id >= 550"))
    assert spark.predict(model, frame.where("id >= 550"), accept="unfamiliar-rows").count() == 350

    leaky = frame.withColumn("bill", functions.expr("2 * y"))
    with pytest.raises(ci.StudyError, match="outcome-leak") as raised:
        spark.analyze(leaky, **QUICK, id="id", sample_size=400)
    assert spark.analyze(leaky, **QUICK, id="id", sample_size=400, accept=raised.value.kinds).table.count() == 900


def test_every_row_is_covered_and_the_sample_has_the_drivers_results(large, samples):
    _, effects, frame = large
    result = spark.analyze(frame, **QUICK, id="id", sample_size=3000)
    table, (sample,) = collected(result.table), samples
    assert table.id.tolist() == list(range(ROWS))
    assert abs(coverage(table, effects) - 0.9) < tolerance(3000, ROWS)
    assert abs(coverage(table, effects + 1.5) - 0.9) > tolerance(3000, ROWS)
    assert table.cate.notna().all()

    assert len(sample) == 3000
    assert abs(sample.id.mean() / ROWS - 0.5) < 3 * np.sqrt(1 / 12 / 3000)
    expected = ci.analyze(sample, **QUICK, id="id").table
    assert_frame_equal(table.loc[sample.id].reset_index(drop=True), expected, check_exact=True)
    assert (result.summary["sample"]["rows"], result.summary["sample"]["of_rows"]) == (3000, ROWS)
    assert "sample of 3,000" in " ".join(str(result).split())
    assert "sample of 3,000 of the 12,000 rows" in result.html()


def test_the_seed_and_not_the_partitions_decides_the_sample(large, samples):
    frame = large[2]
    for rows, seed in (frame, 0), (frame.repartition(3), 0), (frame, 1):
        spark.analyze(rows, **QUICK, id="id", sample_size=300, seed=seed)
    assert_frame_equal(samples[0], samples[1])
    assert len(set(samples[0].id) & set(samples[2].id)) < 30


def test_clusters_are_sampled_whole(large, samples):
    names = functions.expr("concat(if(id % 2 = 0, 'School ', 'school  '), id div 20)")
    result = spark.analyze(large[2].withColumn("school", names), **QUICK, id="id", cluster="school", sample_size=2010)
    assert (samples[0].id // 20).value_counts().tolist() == [20] * 101
    assert result.table.where("ite_lower < ite_upper").count() == ROWS


def test_own_models_and_several_arms_reach_the_executors(large):
    class Local:
        def fit(self, X, y):
            self.slopes = np.linalg.lstsq(X, y, rcond=None)[0]

        def predict(self, X):
            return X @ self.slopes

    frame = large[2].withColumn("t", functions.expr("if(id % 3 = 0, 'C', if(t = 1, 'A', 'B'))"))
    keywords = {"arms": "all", "control": "C", "propensity_model": "constant", "learner": Local()}
    result = spark.analyze(frame, **ROLES, **keywords, id="id", sample_size=900)
    assert any("between treated arms" in reason for reason in result.summary["left_out"])
    table = collected(result.table)
    assert table.id.tolist() == np.repeat(range(ROWS), 2).tolist()
    assert np.isfinite(table.ite_lower[table.treatment.notna()]).all()


def test_a_small_frame_is_its_own_sample(large):
    study, _, frame = large
    result = spark.analyze(frame.where("id < 300"), **QUICK, id="id")
    assert_frame_equal(collected(result.table), ci.analyze(study[:300], **QUICK, id="id").table)
    assert result.summary["sample"]["note"] is None


def test_what_cannot_work_is_refused(large):
    study, _, frame = large
    with pytest.raises(ci.DataError, match="`id`: there is no column 'key'"):
        spark.analyze(frame, **QUICK, id="key")
    with pytest.raises(ci.DataError, match="1 rows have no value"):
        spark.analyze(frame.withColumn("id", functions.expr("nullif(id, 7)")), **QUICK, id="id")
    with pytest.raises(ci.SettingsError, match="`select`"):
        spark.analyze(frame, **QUICK, id="id", select="positive", sample_size=300)
    unsteady = functions.udf(lambda: random.random(), "double").asNondeterministic()
    with pytest.raises(ci.DataError, match="cache it first"):
        spark.analyze(frame.where("id < 300").withColumn("y", unsteady()), **QUICK, id="id")
    with pytest.raises(TypeError, match="Spark DataFrame"):
        spark.analyze(study, **QUICK, id="id")
    with pytest.raises(TypeError, match=r"spark\.analyze"):
        ci.analyze(frame, **QUICK)


def test_names_may_have_dots_and_spaces(large):
    study, _, frame = large
    names = {"x1": "lab.value", "x2": "body mass", "id": "row.id"}
    renamed = frame.where("id < 900").toDF(*(names.get(name, name) for name in frame.columns))
    model = ci.fit(study[:500].rename(columns=names), **QUICK, id="row.id")
    assert spark.predict(model, renamed).where("`lab.value` is not null and ite_lower < ite_upper").count() == 900
    table = spark.analyze(renamed, **QUICK, id="row.id", keep="lab.value", sample_size=400).table
    assert table.where("`row.id` >= 0 and `lab.value` is not null and ite_lower < ite_upper").count() == 900


@pytest.mark.parametrize("design", [{}, {"cluster": "family", "population": "treated", "propensity": None}])
def test_the_averages_ratios_and_subgroups_use_all_rows(session, design):
    study, random = trial(ROWS)[0].assign(id=np.arange(ROWS), family=np.arange(ROWS) // 4), np.random.default_rng(1)
    # With clusters, families share their arm and part of their outcome.
    study["t"] = random.integers(2, size=ROWS)[study.family if design else study.id]
    study["y"] = np.exp(
        0.2 * study.x1 + 0.3 * study.t + 0.3 * random.normal(size=ROWS)[study.family if design else study.id]
    )
    keywords = {**QUICK, "id": "id", "covariates": ["x1", "x2"], "by": "region", **design}
    frame = session.createDataFrame(study).repartition(4).cache()
    result = spark.analyze(frame, **keywords, sample_size=2000)
    assert "the averages, ratios and subgroups use all rows" in result.summary["sample"]["note"]

    both = result.estimates.merge(ci.analyze(study, **keywords).estimates, on=["estimand", "subgroup"])
    both = both[both.estimand.isin(["average", "treated", "overlap", "mean0", "mean1", "ratio"])]
    assert len(both) >= 10
    assert np.allclose(both.standard_error_x, both.standard_error_y, rtol=0.05)
    assert (abs(both.estimate_x - both.estimate_y) < 0.5 * both.standard_error_y).all()
    assert sum(level["rows"] for level in result.summary["subgroups"]) == ROWS


def test_what_sums_cannot_give_stays_the_samples_or_is_refused(large):
    _, _, frame = large
    summary = spark.analyze(frame, **QUICK, id="id", gamma=1.5, sample_size=1000).summary
    assert "not built for `gamma`" in " ".join(summary["left_out"])
    assert summary["sample"]["note"].startswith("the summary's figures")
    for keywords in {"outcome": "y,x1"}, {"auxiliary": "x1"}:
        with pytest.raises(ci.SettingsError, match="not built"):
            spark.analyze(frame, **{**QUICK, **keywords}, id="id", sample_size=1000)
    with pytest.raises(ci.SettingsError, match="for a `dose`"):
        spark.analyze(frame, dose="x1", outcome="y", id="id")
