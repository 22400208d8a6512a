"""Results, and their forms for people."""

from __future__ import annotations

import html
import json
import pathlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from . import _native
from ._errors import SettingsError
from ._frames import Frame, Path, Polars, Source, is_instance

_OTHER_FORMATS = (".png", ".jpg", ".jpeg", ".pdf", ".eps", ".ps", ".tif", ".tiff", ".gif", ".bmp", ".webp", ".emf")


@dataclass(frozen=True)
class Figure:
    """One figure of the report. A notebook shows it.

    Attributes:
        name: Its key in `figures`.
        svg: A standalone SVG document.
    """

    name: str
    svg: str = field(repr=False)

    def save(self, path: Path) -> None:
        """Write the figure as an SVG file. The name of another format is refused."""
        if (suffix := pathlib.Path(path).suffix.lower()) in _OTHER_FORMATS:
            raise SettingsError(f"a figure is saved as .svg, and not as {suffix}")
        pathlib.Path(path).write_text(self.svg, encoding="utf-8")

    def _repr_svg_(self) -> str:
        return self.svg


class _Rendered:
    """Native findings in every form, which is how they are pickled."""

    def __init__(self, findings: _native.Findings | _Rendered, call: str) -> None:
        self._texts = (findings.text(False), findings.text(True))
        self._page, self._figures = findings.html(call), findings.figures()

    def text(self, verbose: bool) -> str:
        return self._texts[verbose]

    def html(self, call: str) -> str:
        return self._page

    def figures(self) -> list[tuple[str, str]]:
        return self._figures


class Reported:
    """What has a summary. `print` and a notebook show its short form.

    Attributes:
        summary: What ran, what it found and what it may claim: the command's JSON, as a dict.
    """

    def __init__(self, findings: _native.Findings, call: str) -> None:
        self._findings: _native.Findings | _Rendered = findings
        self._call = call
        self.summary: dict[str, Any] = json.loads(findings.json())

    def text(self, verbose: bool = False) -> str:
        """The summary as text. With `verbose` it has the method, the checks and every claim too."""
        return self._findings.text(bool(verbose))

    def html(self) -> str:
        """The report: a self-contained page with figures."""
        return self._findings.html(self._call)

    def report(self, path: Path) -> None:
        """Write the report's page to a file."""
        pathlib.Path(path).write_text(self.html(), encoding="utf-8")

    @property
    def estimates(self) -> Frame:
        """Every estimate, with its confidence interval: a row for each estimand, outcome, treated arm and subgroup.

        It is a frame of polars or Arrow if `table` is, and otherwise of the first of pandas, polars and Arrow that is
        installed.
        """
        import pyarrow as pa

        if "estimates" not in self.summary:
            raise AttributeError("a simulation, or a result that version 0.1 saved, has its figures in `summary` alone")
        names = [(name, pa.string()) for name in ("estimand", "outcome", "comparison", "subgroup")]
        figures = ("estimate", "standard_error", "df", "lower", "upper", "p_value", "adjusted_p_value")
        schema = pa.schema([*names, *((name, pa.float64()) for name in figures)])
        rows, like = pa.Table.from_pylist(self.summary["estimates"], schema), getattr(self, "table", None)
        if isinstance(like, pa.Table):
            return rows
        return Polars.unindexed(rows) if is_instance(like, "polars", "DataFrame") else Source().unindexed(rows)

    @cached_property
    def figures(self) -> Mapping[str, Figure]:
        """The report's figures, by name."""
        return {name: Figure(name, svg) for name, svg in self._findings.figures()}

    def __repr__(self) -> str:
        return self.text().rstrip("\n")

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_findings": _Rendered(self._findings, self._call)}


class Result(Reported):
    """A table with its summary.

    Attributes:
        table: The command's table, as the kind of frame that went in. From pandas, it has the input's index.
        summary: What ran, what it found and what it may claim: the command's JSON, as a dict.
    """

    def __init__(self, table: Frame, findings: _native.Findings, call: str) -> None:
        super().__init__(findings, call)
        self.table: Frame = table
