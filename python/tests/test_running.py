"""How work runs: beside other threads, with progress, until it is interrupted, and as a command."""

import multiprocessing
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import QUICK, REPOSITORY, SCRIPTS, command
from pandas.testing import assert_frame_equal
from sklearn.linear_model import Ridge

import conformal_ite as ci
from conformal_ite import _progress

ENDLESS = {"reps": 100_000, "rows": 300, "test_rows": 50, "methods": "linear-residual"}


def test_importing_loads_no_other_library():
    heavy = "{'numpy', 'pandas', 'polars', 'pyarrow', 'pyspark', 'sklearn'}"
    script = f"import sys, conformal_ite; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_progress_reaches_the_callers_thread(study):
    steps = []
    ci.analyze(study, **QUICK, progress=lambda *step: steps.append((threading.get_ident(), *step)))
    assert {thread for thread, *_ in steps} == {threading.get_ident()}
    assert any(stage == "learning outcomes" and done == all_steps > 0 for _, stage, done, all_steps in steps)


def test_the_progress_line_is_drawn_for_people_only_and_then_erased(study, capsys, monkeypatch):
    monkeypatch.setattr(_progress, "_DELAY", 0)
    ci.analyze(study, **QUICK)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    ci.analyze(study, **QUICK, quiet=True)
    assert capsys.readouterr().err == ""
    ci.analyze(study, **QUICK)
    shown = capsys.readouterr().err
    assert "%" in shown
    assert shown.endswith(" \r")


def test_ctrl_c_stops_work_that_has_released_the_interpreter():
    """The thread that sends the signal can run only while the interpreter's lock is free."""
    script = f"""
import os, signal, threading, time, conformal_ite as ci
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
try:
    ci.simulate("randomized", **{ENDLESS})
except KeyboardInterrupt:
    while os.path.isdir("/proc/self/task") and len(os.listdir("/proc/self/task")) > 1:
        time.sleep(0.05)
    print("stopped")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr, done.returncode) == ("stopped\n", "", 0)


def test_calls_from_several_threads_do_not_mix(study):
    def run(seed):
        return ci.analyze(study, **{**QUICK, "learner": Ridge()}, seed=seed).table

    with ThreadPoolExecutor(3) as pool:
        for seed, table in enumerate(pool.map(run, range(3))):
            assert_frame_equal(table, run(seed))


def width(study):
    return ci.analyze(study, **QUICK).summary["intervals"]["median_width"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_process_can_work_too(study):
    expected = width(study)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(width, [study]).get(60) == expected


def test_the_command_has_its_exit_statuses():
    sample = [REPOSITORY / "data/nsw.csv", "--treatment", "treat", "--learner", "linear"]
    assert command("--version").stdout == f"conformal-ite {ci.__version__}\n"
    assert len(command("analyze", *sample, "--outcome", "re78").stdout.splitlines()) == 446
    assert command("analyze", *sample, "--outcome", "absent", check=False).returncode == 1
    assert command("analyze", *sample, check=False).returncode == 2


def test_an_interrupted_command_leaves_no_file(tmp_path):
    flags = [word for name, value in ENDLESS.items() for word in (f"--{name.replace('_', '-')}", str(value))]
    words = [SCRIPTS / "conformal-ite", "simulate", *flags, "--output", tmp_path / "out.csv"]
    with subprocess.Popen(words, stderr=subprocess.PIPE) as process:
        while not any(tmp_path.iterdir()):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.05)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode, list(tmp_path.iterdir())) == (130, [])
