"""The files that spell out the library's options."""

import runpy

from conftest import REPOSITORY


def test_the_generated_files_are_up_to_date() -> None:
    files = runpy.run_path(str(REPOSITORY / "python/tools/generate.py"))["files"]()
    assert len(files) == 3
    stale = [path.name for path, text in files.items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run `python python/tools/generate.py`"
