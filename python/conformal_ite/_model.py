"""Models for new rows."""

from __future__ import annotations

import os
import textwrap
from typing import TYPE_CHECKING, Any

from . import _native
from ._call import Call
from ._frames import Frame, Path
from ._keywords import Evaluate, Predict
from ._options import takes
from ._results import Reported, Result

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Model(Reported):
    """A calibrated model, from `fit`, `calibrate` or `load`. A row's result depends on that row and the model alone.

    It can be pickled, with any models of your own in it.

    Attributes:
        summary: That of the fit. A model file has less: the claim, the method and the study's warnings.
    """

    def __init__(self, model: _native.Model, findings: _native.Findings, call: str) -> None:
        super().__init__(findings, call)
        self._model = model

    @property
    def columns(self) -> list[str]:
        """The columns that new rows must have."""
        return self._model.columns()

    @takes("predict")
    def predict(self, new: Frame | Path, **keywords: Unpack[Predict]) -> Frame:
        """Give each new row its intervals or sets.

        Args:
            new: The rows. Columns are matched by name, and extra ones are ignored.

        Returns:
            A frame of the kind of `new`. For its summary too, use `apply`.

        Raises:
            StudyError: If a column has hardly any of the study's values, or identical rows would break the budget.
        """
        return self.apply(new, **keywords).table

    @takes("predict")
    def apply(self, new: Frame | Path, **keywords: Unpack[Predict]) -> Result:
        """Do as `predict` does, and return the table together with its summary and report."""
        call = Call("Model.predict", keywords)
        rows = call.source(new)
        with call.request() as request:
            table, findings = self._model.predict(rows.data, request)
        result = Result(rows.result(table), findings, call.text)
        call.finish(result, table)
        return result

    @takes("evaluate")
    def evaluate(self, study: Frame | Path, **keywords: Unpack[Evaluate]) -> Reported:
        """Judge the model on new rows that have outcomes: its coverage, its `cate` and its rule.

        Args:
            study: The rows. The treatment, the outcome, their labels and the covariates are the model's unless you
                name others. So are its design's columns, if the rows have them. State the rows' own `propensity`.

        Raises:
            StudyError: If the model learned from these rows, or a check finds what would make the numbers wrong.

        Warns:
            StudyWarning: Of the kind `model-failing`, if coverage is clearly too low or the rule clearly loses.
        """
        call = Call("Model.evaluate", keywords)
        rows = call.source(study)
        with call.request(rows) as request:
            result = Reported(self._model.evaluate(rows.data, request), call.text)
        call.finish(result)
        return result

    def save(self, path: Path) -> None:
        """Write the model file, which `load` and the command line open.

        Raises:
            SettingsError: If a model of your own is in it. A model file holds no code; use pickle.
        """
        self._model.save(path)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_model": self._model.pack()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _model=_native.Model.unpack(*state["_model"]))


class Calibration(Result):
    """The result of `calibrate`.

    Attributes:
        model: The calibration, for further rows.
    """

    def __init__(self, table: Frame, findings: _native.Findings, call: str, model: _native.Model) -> None:
        super().__init__(table, findings, call)
        self.model = Model(model, findings, call)


class _Loaded(Model):
    """A model from a file, which has no figures of its study's rows to show."""

    def text(self, verbose: bool = False) -> str:
        summary = self.summary
        lines = [f"A saved model of {summary['outcome']}, from {', '.join(self.columns) or 'no columns'}."]
        lines += [summary["claim"]["text"], *(f"Warning: {warning['message']}" for warning in summary["warnings"])]
        return "".join(textwrap.fill(line, 100) + "\n" for line in lines)


def load(path: Path) -> Model:
    """Open a model file, from `Model.save` or the command line. It holds numbers only, and opening it runs no code."""
    model = _native.Model.load(path)
    return _Loaded(model, model.findings(), f"conformal_ite.load({os.fspath(path)!r})")
