"""The manual's Python and R run. A page's blocks run in order, in one folder."""

import os
import re
import shutil

import pytest
from conftest import REPOSITORY, SCRIPTS, run_r, trial


def pages(language):
    block = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    paths = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
    found = {path.name: block.findall(path.read_text(encoding="utf-8")) for path in paths}
    assert any(found.values())
    return [pytest.param(blocks, id=name) for name, blocks in found.items() if blocks]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(REPOSITORY / "data", tmp_path / "data")
    # The tables that the page on plain prediction speaks of.
    prices = trial(80)[0][["x1", "x2", "y"]].rename(columns={"y": "price"})
    prices.to_csv(tmp_path / "prices.csv", index=False)
    prices.drop(columns="price").to_csv(tmp_path / "offers.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(SCRIPTS), prepend=os.pathsep)


@pytest.mark.parametrize("blocks", pages("python"))
def test_the_python_runs(blocks, request):
    names = {}
    for block in blocks:
        if "pyspark" in block:
            request.getfixturevalue("session")
        exec(block, names)


@pytest.mark.parametrize("blocks", pages("r"))
def test_the_r_runs(blocks):
    run_r("\n".join(blocks))
