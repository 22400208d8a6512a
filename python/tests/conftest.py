import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

REPOSITORY = Path(__file__).parents[2]
SCRIPTS = Path(sysconfig.get_path("scripts"))


def require(program):
    """Skip for want of a program, except in CI."""
    if shutil.which(program) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def run_r(script):
    """Run R with the package that ./run-tests installs. Skip for want of it, except in CI."""
    require("Rscript")
    if subprocess.run(["Rscript", "-e", "find.package('conformalite')"], capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the R package is not installed")
    subprocess.run(["Rscript", "-"], input=script, text=True, check=True)


def command(*arguments, check=True):
    words = [SCRIPTS / "conformal-ite", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, check=check)


def trial(rows, seed=0):
    """A randomized study whose noise grows with x2, and its true effects."""
    random = np.random.default_rng(seed)
    x1, x2, region = random.normal(size=rows), random.uniform(size=rows), random.choice(["east", "north", "west"], rows)
    y0 = 2 * x1 + 3 * (region == "north") + (0.2 + 2 * x2) * random.normal(size=rows)
    y1 = 3 * x1 + 3 * (region == "north") + 1 + (0.2 + 2 * x2) * random.normal(size=rows)
    t = random.integers(2, size=rows)
    return pd.DataFrame({"x2": x2, "region": region, "x1": x1, "t": t, "y": np.where(t, y1, y0)}), y1 - y0


def coverage(table, effects):
    return np.mean((np.asarray(table["ite_lower"]) <= effects) & (effects <= np.asarray(table["ite_upper"])))


def tolerance(*counts):
    """Three standard errors of a coverage of 0.9, from so many calibration rows and so many rows tried."""
    return 3 * np.sqrt(sum(0.09 / count for count in counts))


ROLES = {"treatment": "t", "outcome": "y"}
QUICK = {**ROLES, "propensity": 0.5, "learner": "linear"}


@pytest.fixture
def study():
    return trial(400)[0]


@pytest.fixture(scope="session")
def session(tmp_path_factory):
    require("java")
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        # A short-lived JVM gains nothing from its optimizing compiler.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "3",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "1000",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    # With CONNECT set, the same tests run through a Spark Connect server on this machine.
    start = SparkSession.builder.remote if os.environ.get("CONNECT") else SparkSession.builder.master
    session = start("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()
