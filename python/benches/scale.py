"""Time and memory at scale, on Linux. Each measurement is a process of its own.

memory ROWS...   a frame in memory against the command on the same rows in a file
spark ROWS...    spark.analyze on generated rows: coverage, time by cores, and the driver's memory
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import conformal_ite as ci

ROLES = {"treatment": "treatment", "outcome": "outcome"}


def megabytes(field, process="self"):
    """A process's resident memory: VmRSS now, or VmHWM at its peak."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def in_memory(path):
    import pandas as pd
    import pyarrow as pa

    frame = pd.read_parquet(path)
    pa.default_memory_pool().release_unused()
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak of the reading.
    before, start = megabytes("VmRSS"), time.perf_counter()
    ci.analyze(frame, **ROLES)
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "added MB": megabytes("VmHWM") - before, "frame MB": frame.memory_usage().sum() / 2**20}


def as_command(path):
    from conformal_ite import _native

    flags = [word for name, value in ROLES.items() for word in (f"--{name}", value)]
    before, start = megabytes("VmRSS"), time.perf_counter()
    status = _native.command(["analyze", path, *flags, "--quiet", "--output", f"{path}.out{Path(path).suffix}"])
    assert status == 0
    return {"seconds": time.perf_counter() - start, "added MB": megabytes("VmHWM") - before}


def generated(rows, path):
    ci.generate("both-noisy", rows=rows, output=path)


def on_spark(rows, cores, sample_size):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    from pyspark.sql import SparkSession

    from conformal_ite import spark

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
    }
    session = SparkSession.builder.master(f"local[{cores}]").config(map=settings).getOrCreate()
    # The treatment depends on x1, and the noise on x2.
    frame = (
        session.range(rows, numPartitions=max(4, rows // 500_000))
        .selectExpr(
            "id",
            *(f"rand({1000 * j}) x{j}" for j in range(1, 11)),
            "rand(11000) u",
            "randn(12000) e0",
            "randn(13000) e1",
        )
        .selectExpr("*", "2 * x1 + x3 * x4 + (0.5 + x2) * e0 y0", "3 * x1 + x5 + (0.5 + x2) * e1 y1")
        .selectExpr("*", "int(u < 0.25 + x1 / 2) treatment")
        .selectExpr("*", "if(treatment = 1, y1, y0) outcome", "y1 - y0 ite")
        .drop("u", "e0", "e1", "y0", "y1")
    )
    start = time.perf_counter()
    result = spark.analyze(frame, **ROLES, id="id", keep="ite", sample_size=sample_size)
    learned = time.perf_counter()
    count, coverage = result.table.selectExpr("count(*)", "avg(int(ite between ite_lower and ite_upper))").first()
    assert count == rows
    return {
        "coverage": coverage,
        "sample seconds": learned - start,
        "all seconds": time.perf_counter() - start,
        "driver MB": megabytes("VmHWM"),
        "JVM with executors MB": megabytes("VmHWM", session._jvm.ProcessHandle.current().pid()),
    }


def measure(label, function, *arguments):
    words = [sys.executable, __file__, "--call", json.dumps([function.__name__, *arguments])]
    figures = json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])
    if figures:
        print(f"{label:36}", ", ".join(f"{name} {value:.4g}" for name, value in figures.items()), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["memory", "spark"])
    parser.add_argument("rows", type=int, nargs="+")
    parser.add_argument("--cores", type=int, nargs="+", default=[1, 2], help="for spark")
    parser.add_argument("--sample-size", type=int, default=200_000, help="for spark")
    options = parser.parse_args()
    for rows in options.rows:
        if options.kind == "spark":
            for cores in options.cores:
                measure(f"{rows:,} rows, local[{cores}]", on_spark, rows, cores, options.sample_size)
            continue
        with tempfile.TemporaryDirectory() as folder:
            for kind in "csv", "parquet":
                measure("", generated, rows, path := f"{folder}/study.{kind}")
                measure(f"{rows:,} rows, command on {kind}", as_command, path)
            measure(f"{rows:,} rows, pandas in memory", in_memory, path)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ci.StudyWarning)
    if sys.argv[1:2] == ["--call"]:
        name, *arguments = json.loads(sys.argv[2])
        print(json.dumps(globals()[name](*arguments)))
    else:
        main()
