"""One call's keywords. The library knows its settings and checks them; only those about running are known here."""

from __future__ import annotations

import difflib
import errno
import json
import math
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

from . import _native
from ._errors import SettingsError, warn
from ._frames import Source, source
from ._options import COLUMNS, FILES, KEYWORDS, OWN_MODELS, RUNNING
from ._progress import ProgressLine
from ._results import Reported

_KNOWN = {*RUNNING, "target", "like"}.union(*KEYWORDS.values())
_MOST_THREADS = 1024


def check_names(function: str, names: Iterable[str], allowed: Collection[str]) -> None:
    for name in names:
        if name in _KNOWN and name not in allowed:
            raise SettingsError(f"`{name}` has no meaning for {function}")
        if name not in allowed:
            hint = "".join(f"; did you mean `{near}`?" for near in difflib.get_close_matches(name, allowed, n=1))
            raise SettingsError(f"{function} has no keyword `{name}`{hint}")


def _plain(name: str, value: Any) -> Any:
    """A keyword's value as JSON takes it."""
    if name in COLUMNS and isinstance(value, Integral) and not isinstance(value, bool):
        return str(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if name == "start" and not isinstance(value, Iterable) and not isinstance(value, Real):
        # A period is found by the time at which it begins.
        return str(getattr(value, "start_time", value))
    if isinstance(value, Mapping):
        return ",".join(f"{json.dumps(k) if k is True or k is False else k}={v}" for k, v in value.items())
    if hasattr(value, "tolist"):
        return _plain(name, value.tolist())
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [_plain(name, item) for item in value]
    raise SettingsError(f"`{name}` cannot be of the type {type(value).__name__}")


class Call:
    """The keywords of one call. None stands for a keyword's default.

    The name of `function` ends in its command's. It takes that command's options, but for those in `without`.
    """

    def __init__(self, function: str, keywords: Mapping[str, Any], without: Collection[str] = ()) -> None:
        self.command = function.rpartition(".")[2]
        allowed = KEYWORDS[self.command].keys() - without
        given = {name: value for name, value in keywords.items() if value is not None}
        check_names(function, [name for name in keywords if name in given or name not in _KNOWN], {*allowed, *RUNNING})
        self.files = {name: given.pop(name) for name in FILES if name in given}
        self.running = {name: given.pop(name) for name in RUNNING if name in given}
        self.own = {
            name: given.pop(name)
            for name in OWN_MODELS
            if name in given and (name == "effect_model" or not isinstance(given[name], str))
        }
        self.settings = {name: _plain(name, value) for name, value in given.items()}
        is_study = "treatment" in given or "dose" in given or given.get("no_treatment")
        # To the library, an empty list is the default of all columns.
        if self.settings.get("covariates") in ([], "") and "exclude" in allowed and is_study:
            self.settings |= {"covariates": [], "exclude": ["*"]}
        shown = [f"{name}={value!r}" for name, value in {**self.settings, **self.own}.items()]
        self.text = f"conformal_ite.{function}({', '.join(['...', *shown])})"
        self._check_running()
        self._check_files()

    def _check_running(self) -> None:
        threads = self.running.get("threads", 1)
        if not isinstance(threads, Integral) or not 1 <= int(threads) <= _MOST_THREADS:
            raise SettingsError(f"`threads` is {threads!r}, but it must be a whole number from 1 to {_MOST_THREADS}")
        if not callable(progress := self.running.get("progress", False)) and not isinstance(progress, bool):
            raise SettingsError("`progress` must be True, False, or a function of a stage, its done steps and all")
        if self.running.get("quiet") and self.running.get("verbose"):
            raise SettingsError("`quiet` and `verbose` are both given; give one")

    def _check_files(self) -> None:
        """Refuse now what would fail only after all the work."""
        for name, path in self.files.items():
            if not isinstance(path, str | os.PathLike):
                raise SettingsError(f"`{name}` must be a file's path")
            if not os.path.isdir(os.path.dirname(path) or "."):
                raise FileNotFoundError(errno.ENOENT, f"the folder of `{name}` does not exist", os.fspath(path))
            self._check_apart(path, f"`{name}`", name)

    def _check_apart(self, path: Any, what: str, own: str = "") -> None:
        for name, other in self.files.items():
            if name != own and os.path.realpath(other) == os.path.realpath(path):
                raise SettingsError(f"{what} and `{name}` are the same file")

    def source(self, data: object) -> Source:
        values = [value if isinstance(value, list) else [value] for value in self.settings.values()]
        rows = source(data, {word for words in values for word in words if isinstance(word, str)})
        if isinstance(rows.data, str):
            self._check_apart(rows.data, "an input")
        return rows

    @contextmanager
    def request(self, study: Source | None = None) -> Iterator[_native.Request]:
        """The native request, for as long as the work lasts. Users' own models learn from `study`."""
        adapters = {}
        if self.own:
            from ._learners import Adapter

            adapters = {
                name: Adapter(name, model, study or Source(), self.settings) for name, model in self.own.items()
            }
        line, progress = ProgressLine(), self.running.get("progress")
        if progress is None:
            progress = not self.running.get("quiet") and line.is_watched()
        try:
            yield _native.Request(
                self.command,
                json.dumps(self.settings),
                adapters.get("learner"),
                adapters.get("propensity_model"),
                adapters.get("effect_model"),
                self.running.get("threads", 0),
                line if progress is True else progress or None,
            )
        finally:
            line.clear()

    def finish(self, result: Reported, table: _native.Table | None = None) -> None:
        """Write the files that were asked for, and issue the warnings."""
        if table is not None and "output" in self.files:
            table.write(self.files["output"])
        if "estimates" in self.files and isinstance(result._findings, _native.Findings):
            result._findings.estimates().write(self.files["estimates"])
        if "summary" in self.files:
            with open(self.files["summary"], "w", encoding="utf-8") as file:
                json.dump(result.summary, file, indent=2, ensure_ascii=False)
        if "report" in self.files:
            result.report(self.files["report"])
        if self.running.get("verbose"):
            print(result.text(verbose=True), end="", file=sys.stderr)
        warn(result.summary["warnings"])
