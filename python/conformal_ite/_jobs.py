"""The commands, as functions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, overload

from . import _native
from ._call import Call
from ._errors import SettingsError
from ._frames import Frame, Path, Source
from ._keywords import Analyze, Calibrate, Fit, Generate, Panel, Simulate, Within
from ._model import Calibration, Model
from ._options import Name, Words, takes
from ._results import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack


@takes("analyze")
def analyze(
    study: Frame | Path, *, treatment: Name | None = None, outcome: Words, **keywords: Unpack[Analyze]
) -> Result:
    """Give every subject of a study an interval for their own effect.

    Args:
        study: A pandas, polars or Arrow frame with a row for each subject, or a file's path.
        treatment: The column of the treatment. If that is an amount, name it in `dose` instead.
        outcome: The column of the outcome, or a list of several. The table then has a row for each subject and outcome,
            and `summary["outcomes"]` has each one's summary.

    Returns:
        The table, with `ite_lower` and `ite_upper` among its columns, and the summary.

    Raises:
        StudyError: If a check finds what would make the numbers wrong, and its kind is not in `accept`.
        DataError: If the data cannot be used.
        SettingsError: If a keyword is unknown, out of range, or has no meaning with the others.

    Warns:
        StudyWarning: For each warning of the summary.
    """
    call = Call("analyze", {"treatment": treatment, "outcome": outcome, **keywords})
    rows = call.source(study)
    with call.request(rows) as request:
        table, findings = _native.analyze(rows.data, request)
    result = Result(rows.result(table), findings, call.text)
    call.finish(result, table)
    return result


@takes("fit")
def fit(
    study: Frame | Path,
    *,
    treatment: Name | None = None,
    outcome: Name,
    target: Frame | Path | None = None,
    **keywords: Unpack[Fit],
) -> Model:
    """Learn and calibrate a model for subjects who have neither outcome yet.

    Args:
        study: A pandas, polars or Arrow frame with a row for each subject, or a file's path.
        treatment: The column of the treatment. If that is an amount, name it in `dose` instead. With
            `no_treatment=True`, the outcome itself is predicted.
        outcome: The column of the outcome.
        target: The covariates of rows like those to come. Intervals, averages and the rule are then for them.

    Raises:
        StudyError: If a check finds what would make the numbers wrong, and its kind is not in `accept`.
    """
    call = Call("fit", {"treatment": treatment, "outcome": outcome, **keywords})
    if call.own and "model" in call.files:
        raise SettingsError("`model` writes a file that holds no code, so none of your own models; use pickle")
    rows = call.source(study)
    with call.request(rows) as request:
        model = Model(*_native.fit(rows.data, None if target is None else call.source(target).data, request), call.text)
    if "model" in call.files:
        model.save(call.files["model"])
    call.finish(model)
    return model


@takes("calibrate")
def calibrate(
    held_out: Frame | Path, new: Frame | Path, *, outcome: Name, **keywords: Unpack[Calibrate]
) -> Calibration:
    """Put intervals or sets around the predictions that some other model made.

    Args:
        held_out: Rows with an outcome and predictions, which the other model has never seen.
        new: Rows with predictions only.
        outcome: The column of the outcome.
        **keywords: Name the predictions in `estimate` and perhaps `spread`,
            or in `lower` and `upper`, or in `probabilities`.

    Raises:
        StudyError: If a check finds what would make the numbers wrong, and its kind is not in `accept`.
    """
    call = Call("calibrate", {"outcome": outcome, **keywords})
    rows = call.source(new)
    with call.request() as request:
        (table, findings), model = _native.calibrate(call.source(held_out).data, rows.data, request)
    result = Calibration(rows.result(table), findings, call.text, model)
    if "model" in call.files:
        result.model.save(call.files["model"])
    call.finish(result, table)
    return result


@takes("panel")
def panel(data: Frame | Path, *, unit: Name, time: Name, outcome: Name, **keywords: Unpack[Panel]) -> Result:
    """Give each treated unit of a panel an interval for its own effect, in each period and on average.

    Args:
        data: A frame with a row for each unit and period, or a file's path.
        unit: The column of the units.
        time: The column of the periods.
        outcome: The column of the outcome.
        **keywords: Say who is treated by `treatment`, by `treated_units` and `start`, or by a column of starts in
            `start`. Before a test, give `plan`.

    Returns:
        A row for each treated unit and period, and the summary, whose `units` has each one's mean effect.

    Raises:
        StudyError: If a check finds what would make the numbers wrong, and its kind is not in `accept`.
    """
    call = Call("panel", {"unit": unit, "time": time, "outcome": outcome, **keywords})
    rows = call.source(data)
    rows.keep_periods()
    with call.request() as request:
        table, findings = _native.panel(rows.data, request)
    result = Result(rows.keyed(table), findings, call.text)
    call.finish(result, table)
    return result


@takes("within")
def within(data: Frame | Path, *, unit: Name, treatment: Name, outcome: Name, **keywords: Unpack[Within]) -> Result:
    """Give each unit that is seen under both treatments an interval for its lasting effect.

    Args:
        data: A frame with a row for each time that a unit was seen, or a file's path.
        unit: The column of the units.
        treatment: The column of each row's treatment.
        outcome: The column of the outcome.
        **keywords: `model` saves a model of a new unit's contrast, which `load` opens.

    Returns:
        A row for each unit, and the summary, whose `heterogeneity` says whether they differ.

    Raises:
        StudyError: If a check finds what would make the numbers wrong, and its kind is not in `accept`.
    """
    call = Call("within", {"unit": unit, "treatment": treatment, "outcome": outcome, **keywords})
    rows = call.source(data)
    rows.keep_periods()
    with call.request() as request:
        (table, findings), model = _native.within(rows.data, "model" in call.files, request)
    result = Result(rows.keyed(table), findings, call.text)
    if model is not None:
        model.save(call.files["model"])
    call.finish(result, table)
    return result


@takes("simulate")
def simulate(scenario: str | None = None, *, like: Frame | Path | None = None, **keywords: Unpack[Simulate]) -> Result:
    """Repeat a study whose truth is known, and report coverage and width by method.

    Args:
        scenario: How the studies are drawn.
        like: A study to imitate in place of a scenario. Describe it with `treatment`, `outcome` and so on.
    """
    if like is not None and scenario is not None:
        raise SettingsError("`like` and `scenario` are both given; give one")
    call = Call("simulate", {"scenario": scenario, **keywords})
    rows = Source() if like is None else call.source(like)
    with call.request(rows) as request:
        table, findings = _native.simulate(rows.data, request)
    result = Result(rows.unindexed(table), findings, call.text)
    call.finish(result, table)
    return result


@overload
def generate(
    scenario: str | None = None, *, truth: Literal[True], **keywords: Unpack[Generate]
) -> tuple[Frame, Frame]: ...
@overload
def generate(
    scenario: str | None = None, *, truth: Literal[False] | Path | None = None, **keywords: Unpack[Generate]
) -> Frame: ...
@takes("generate")
def generate(scenario: str | None = None, *, truth: bool | Path | None = None, **keywords: Unpack[Generate]) -> Any:
    """Draw one synthetic study, with covariates, `treatment` and `outcome`.

    Args:
        scenario: How it is drawn.
        truth: True to return each subject's `propensity`, `y0`, `y1` and `ite` too, or a file to write them to.

    Returns:
        The study or, with `truth=True`, the study and its truth: frames of pandas, or else of polars or Arrow.
    """
    given = {"scenario": scenario, "truth": None if isinstance(truth, bool) else truth, **keywords}
    call = Call("generate", given)
    with call.request() as request:
        study, hidden = _native.generate(request)
    for name, path in call.files.items():
        (study if name == "output" else hidden).write(path)
    frame = Source().result
    return (frame(study), frame(hidden)) if truth is True else frame(study)
