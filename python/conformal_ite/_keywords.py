"""Each function's keywords, with their types and help. The library checks their values."""

import inspect
import os
from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeAlias, TypedDict, TypeVar, get_args

Name: TypeAlias = str | int
"""A column."""
Label: TypeAlias = str | float
Words: TypeAlias = Label | Iterable[Label]
"""One column or label, several, or several in comma-separated text."""
File: TypeAlias = str | os.PathLike[str]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def takes(keywords: Any) -> Callable[[_Function], _Function]:
    """Spell out a function's `**keywords` in its signature and its help, for notebooks and shells."""

    def spell(function: _Function) -> _Function:
        signature, lines = inspect.signature(function), []
        *parameters, rest = signature.parameters.values()
        for name, annotated in sorted(keywords.__annotations__.items()):
            kind, help = get_args(annotated)
            parameters.append(inspect.Parameter(name, rest.KEYWORD_ONLY, default=None, annotation=kind))
            lines.append(f"    {name}: {help}")
        function.__signature__ = signature.replace(parameters=[*parameters, rest])  # type: ignore[attr-defined]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Keyword Args:", *lines])
        return function

    return spell


class Running(TypedDict, total=False):
    threads: Annotated[int | None, "How many threads to use; by default all cores."]
    quiet: Annotated[bool | None, "Hide the progress."]
    verbose: Annotated[bool | None, "Print the method and the checks."]
    progress: Annotated[bool | Callable[[str, int, int], object] | None, "Whether to show it, or who to tell."]


class Reading(TypedDict, total=False):
    separator: Annotated[str | None, "That of a text file."]
    decimal: Annotated[str | None, 'The decimal mark in text: "point" or "comma".']
    date_order: Annotated[str | None, 'Of dates in text: "day-first" or "month-first".']
    encoding: Annotated[str | None, "That of a file which is not UTF-8."]
    na: Annotated[Words | None, "Further spellings of a gap."]
    not_na: Annotated[Words | None, "Usual spellings of a gap that are labels here."]
    sheet: Annotated[str | None, "The sheet of a workbook."]
    skip_rows: Annotated[int | None, "Rows of units directly under the header."]
    exact_labels: Annotated[bool | None, "Keep labels apart that differ only in letter case."]


class _Reported(Running, Reading, total=False):
    accept: Annotated[Words | None, "The kinds of stop that you have looked into, as in `StudyError.kinds`."]
    summary: Annotated[File | None, "A file for the summary, as JSON."]
    report: Annotated[File | None, "A file for the page."]


class _Table(_Reported, total=False):
    id: Annotated[Name | None, "A column that identifies the rows, and is copied to the result."]
    keep: Annotated[Words | None, "Further columns to copy."]


class _Level(TypedDict, total=False):
    alpha: Annotated[float | None, "The allowed miss rate; by default 0.1."]


class _Terms(TypedDict, total=False):
    cost: Annotated[Any, "What treating a subject costs, in the outcome's units: a number, a column, or a dict by arm."]
    budget: Annotated[float | None, "The largest share to treat, over all arms together."]
    spend: Annotated[float | None, "The most to spend, as the mean cost over all subjects."]


class _Output(TypedDict, total=False):
    output: Annotated[File | None, "A file for the table."]


class _Seed(TypedDict, total=False):
    seed: Annotated[int | None, "Fixes the result; by default 0."]


class _Saved(TypedDict, total=False):
    model: Annotated[File | None, "A file for the model."]


class _Grouped(TypedDict, total=False):
    group: Annotated[Name | None, "A column whose groups are each to be covered."]


class _Observed(_Table, _Seed, total=False):
    outcome_range: Annotated[tuple[float, float] | None, "The values that the outcome cannot leave."]
    cluster: Annotated[Name | None, "A column whose rows with one value are dependent."]
    weight: Annotated[Name | None, "Survey weights, or those of a covariate shift."]
    estimated: Annotated[bool | None, "The given propensities or weights are estimates."]


class _Scored(_Level, total=False):
    side: Annotated[str | None, 'Which bounds are finite: "both", "lower" or "upper".']
    label_coverage: Annotated[str | None, '"each" covers within every true label too; "overall" does not.']
    score: Annotated[str | None, 'The family of intervals or sets; by default "auto".']


class _Design(_Observed, total=False):
    treated: Annotated[Label | None, "The treated arm's label."]
    control: Annotated[Label | None, "The control's label."]
    arms: Annotated[Words | None, 'The arms to compare with the control, or "all".']
    covariates: Annotated[Words | None, "By default, every column with no other role that does not identify people."]
    exclude: Annotated[Words | None, "Columns that are no covariates."]
    categorical: Annotated[Words | None, "Columns whose numbers are codes."]
    propensity: Annotated[Any, "The known chance of treatment: a number, a column, or a dict by arm."]
    strata: Annotated[Name | None, "The blocks within which subjects were randomized."]
    received: Annotated[Name | None, "The treatment that was taken, where `treatment` is the one assigned."]
    outcome_type: Annotated[str | None, '"continuous", "binary", "classes" or "ordinal".']
    event: Annotated[Label | None, "The event, in a binary outcome or in `status`."]
    order: Annotated[Words | None, "An ordinal outcome's levels, lowest first."]
    status: Annotated[Name | None, "Whether a follow-up time ended in the event."]
    horizon: Annotated[float | None, "The time at which follow-up is cut off."]
    censored: Annotated[Words | None, "The values of `status` that mean censoring."]
    competing: Annotated[Words | None, "Those that mean a competing event."]
    censoring_model: Annotated[str | None, '"constant" keeps the covariates out of it.']
    dropout: Annotated[str | None, '"ignore" does not weight for missing outcomes.']
    propensity_model: Annotated[Any, "A built-in model's name, or a classifier of your own."]
    propensity_clip: Annotated[float | None, "How far estimated propensities stay from 0 and 1."]


class _Study(_Design, _Scored, total=False):
    learner: Annotated[Any, "Of the outcome: a built-in one's name, or a model of your own."]
    effect_model: Annotated[Any, "A regressor of your own for the expected effect."]
    calibration: Annotated[str | None, '"split", "cv-plus", "jackknife-plus" or "full".']
    train_fraction: Annotated[float | None, "The share of rows that a split learns from."]
    folds: Annotated[int | None, "The folds of CV+."]
    splits: Annotated[int | None, "How many splits to join."]
    penalty: Annotated[float | None, "That of the linear learner."]
    gamma: Annotated[float | None, "The hidden confounding to withstand; by default 1."]


class _Averages(_Grouped, _Terms, total=False):
    by: Annotated[Words | None, "Columns in whose levels the average effect is wanted."]
    confidence: Annotated[float | None, "Of every estimate's limits; by default 0.95."]


class _Decisions(_Study, _Averages, total=False):
    group_training: Annotated[str | None, '"separate" gives each group its own models.']
    margin: Annotated[float | None, "An effect counts only beyond this."]
    better: Annotated[str | None, '"higher" or "lower", to learn a rule for whom to treat.']
    rule: Annotated[str | None, '"tree" is a rule of at most two questions.']
    intervals_only: Annotated[bool | None, "Leave out the averages and expected effects."]


class _Scenario(_Seed, _Output, total=False):
    rows: Annotated[int | None, "The subjects in a study, or the units in a panel."]
    dim: Annotated[int | None, "Its covariates, or a panel's periods."]
    noise_correlation: Annotated[float | None, "Between a subject's two outcomes."]


class Analyze(_Decisions, _Output, total=False):
    gamma_values: Annotated[bool | None, "Add the hidden confounding that each interval withstands."]
    select: Annotated[str | None, 'Select responders with a "positive" or "negative" effect.']
    fdr: Annotated[float | None, "Their false discovery rate; by default 0.1."]


class Fit(_Decisions, _Saved, total=False):
    ite_method: Annotated[str | None, 'How the two outcomes are combined; by default "auto".']
    rho: Annotated[float | None, 'Their correlation, for the method "correlated".']
    population: Annotated[str | None, 'Whom new subjects are like: "all", "treated" or "control".']
    no_treatment: Annotated[bool | None, "Predict the outcome itself."]


class Predict(_Table, _Level, _Terms, _Output, total=False):
    pass


class Evaluate(_Design, _Averages, total=False):
    treatment: Annotated[Name | None, "The column of the treatment; by default the model's."]
    outcome: Annotated[Name | None, "The column of the outcome; by default the model's."]


class Calibrate(_Observed, _Scored, _Grouped, _Saved, _Output, total=False):
    estimate: Annotated[Name | None, "The other model's predictions."]
    spread: Annotated[Name | None, "The predicted size of their errors."]
    lower: Annotated[Name | None, "Its lower quantile."]
    upper: Annotated[Name | None, "Its upper quantile."]
    probabilities: Annotated[Words | None, "Its chances of each class."]


class Panel(_Reported, _Level, _Seed, _Output, total=False):
    treatment: Annotated[Name | None, "The column that is 1 from a unit's first treated period on."]
    treated_units: Annotated[Words | None, "In its place, the units treated from `start` on; or a plan's group."]
    start: Annotated[Any, "Their first treated period: a number, a date, a month, a quarter or a label."]
    covariates: Annotated[Words | None, "None by default. Their values from before the treatment are used."]
    anticipation: Annotated[int | None, "Periods before the start that may already be affected."]
    plan: Annotated[int | None, "Before a test: give the effect that could be detected over this many periods."]
    outcome_range: Annotated[tuple[float, float] | None, "The values that the outcome cannot leave."]
    side: Annotated[str | None, 'Which bounds are finite: "both", "lower" or "upper".']
    confidence: Annotated[float | None, "Of the limits of the average and the event study; by default 0.95."]


class Simulate(_Study, _Scenario, total=False):
    treatment: Annotated[Name | None, "That of the study in `like`."]
    outcome: Annotated[Name | None, "Its outcome."]
    effect: Annotated[float | None, "With `like`, an average effect for which the power is wanted."]
    reps: Annotated[int | None, "How many studies to draw."]
    test_rows: Annotated[int | None, "New subjects for each."]
    methods: Annotated[Words | None, "The methods to compare."]
    known_propensity: Annotated[bool | None, "Tell them the true propensity."]
    rho: Annotated[float | None, 'For the method "correlated".']


class Generate(Running, _Scenario, total=False):
    pass
