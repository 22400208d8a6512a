"""Each function's keywords, for type checkers."""

# Written by python/tools/generate.py from the library's options. Do not edit.

from collections.abc import Callable
from typing import Any, TypedDict

from ._options import File, Name, Words


class Analyze(TypedDict, total=False):
    treated: Any
    control: Any
    covariates: Words | None
    exclude: Words | None
    categorical: Words | None
    propensity: Any
    strata: Name | None
    outcome_range: tuple[float, float] | None
    outcome_type: str | None
    event: Any
    order: Words | None
    dose: Name | None
    at: Words | None
    shift: Any
    cluster: Name | None
    status: Name | None
    horizon: float | None
    censored: Words | None
    competing: Words | None
    received: Name | None
    per: Name | None
    auxiliary: Words | None
    visit: Name | None
    weight: Name | None
    arms: Words | None
    dropout: str | None
    censoring_model: str | None
    output: File | None
    summary: File | None
    report: File | None
    estimates: File | None
    id: Name | None
    keep: Words | None
    alpha: float | None
    side: str | None
    confidence: float | None
    seed: int | None
    label_coverage: str | None
    estimated: bool | None
    accept: Words | None
    learner: Any
    score: str | None
    calibration: str | None
    train_fraction: float | None
    folds: int | None
    splits: int | None
    penalty: float | None
    gamma: float | None
    propensity_model: Any
    propensity_clip: float | None
    group: Name | None
    group_training: str | None
    by: Words | None
    cost: Any
    population: str | None
    margin: float | None
    better: str | None
    budget: float | None
    spend: float | None
    rule: str | None
    intervals_only: bool | None
    gamma_values: bool | None
    select: str | None
    fdr: float | None
    separator: str | None
    decimal: str | None
    date_order: str | None
    encoding: str | None
    na: Words | None
    sheet: str | None
    not_na: Words | None
    skip_rows: int | None
    exact_labels: bool | None
    effect_model: Any
    threads: int | None
    quiet: bool | None
    verbose: bool | None
    progress: bool | Callable[[str, int, int], object] | None


class Calibrate(TypedDict, total=False):
    outcome_range: tuple[float, float] | None
    estimate: Name | None
    spread: Name | None
    lower: Name | None
    upper: Name | None
    probabilities: Words | None
    cluster: Name | None
    weight: Name | None
    output: File | None
    summary: File | None
    report: File | None
    model: File | None
    id: Name | None
    keep: Words | None
    alpha: float | None
    side: str | None
    seed: int | None
    label_coverage: str | None
    estimated: bool | None
    accept: Words | None
    score: str | None
    group: Name | None
    separator: str | None
    decimal: str | None
    date_order: str | None
    encoding: str | None
    na: Words | None
    sheet: str | None
    not_na: Words | None
    skip_rows: int | None
    exact_labels: bool | None
    threads: int | None
    quiet: bool | None
    verbose: bool | None
    progress: bool | Callable[[str, int, int], object] | None


class Evaluate(TypedDict, total=False):
    treatment: Name | None
    outcome: Name | None
    treated: Any
    control: Any
    covariates: Words | None
    exclude: Words | None
    categorical: Words | None
    propensity: Any
    strata: Name | None
    outcome_range: tuple[float, float] | None
    outcome_type: str | None
    event: Any
    order: Words | None
    cluster: Name | None
    status: Name | None
    horizon: float | None
    censored: Words | None
    competing: Words | None
    received: Name | None
    weight: Name | None
    arms: Words | None
    dropout: str | None
    censoring_model: str | None
    summary: File | None
    report: File | None
    estimates: File | None
    id: Name | None
    confidence: float | None
    seed: int | None
    estimated: bool | None
    accept: Words | None
    propensity_model: Any
    propensity_clip: float | None
    group: Name | None
    by: Words | None
    cost: Any
    budget: float | None
    spend: float | None
    separator: str | None
    decimal: str | None
    date_order: str | None
    encoding: str | None
    na: Words | None
    sheet: str | None
    not_na: Words | None
    skip_rows: int | None
    exact_labels: bool | None
    threads: int | None
    quiet: bool | None
    verbose: bool | None
    progress: bool | Callable[[str, int, int], object] | None


class Fit(TypedDict, total=False):
    treated: Any
    control: Any
    covariates: Words | None
    exclude: Words | None
    categorical: Words | None
    propensity: Any
    strata: Name | None
    outcome_range: tuple[float, float] | None
    outcome_type: str | None
    event: Any
    order: Words | None
    no_treatment: bool | None
    dose: Name | None
    at: Words | None
    shift: Any
    cluster: Name | None
    status: Name | None
    horizon: float | None
    censored: Words | None
    competing: Words | None
    received: Name | None
    per: Name | None
    auxiliary: Words | None
    visit: Name | None
    weight: Name | None
    arms: Words | None
    dropout: str | None
    censoring_model: str | None
    ite_method: str | None
    rho: float | None
    summary: File | None
    report: File | None
    estimates: File | None
    model: File | None
    id: Name | None
    keep: Words | None
    alpha: float | None
    side: str | None
    confidence: float | None
    seed: int | None
    label_coverage: str | None
    estimated: bool | None
    accept: Words | None
    learner: Any
    score: str | None
    calibration: str | None
    train_fraction: float | None
    folds: int | None
    splits: int | None
    penalty: float | None
    gamma: float | None
    propensity_model: Any
    propensity_clip: float | None
    group: Name | None
    group_training: str | None
    by: Words | None
    cost: Any
    population: str | None
    margin: float | None
    better: str | None
    budget: float | None
    spend: float | None
    rule: str | None
    intervals_only: bool | None
    separator: str | None
    decimal: str | None
    date_order: str | None
    encoding: str | None
    na: Words | None
    sheet: str | None
    not_na: Words | None
    skip_rows: int | None
    exact_labels: bool | None
    effect_model: Any
    threads: int | None
    quiet: bool | None
    verbose: bool | None
    progress: bool | Callable[[str, int, int], object] | None


class Generate(TypedDict, total=False):
    rows: int | None
    dim: int | None
    noise_correlation: float | None
    output: File | None
    seed: int | None
    threads: int | None
    quiet: bool | None
    verbose: bool | None
    progress: bool | Callable[[str, int, int], object] | None


class Panel(TypedDict, total=False):
    treatment: Name | None
    lasting: bool | None
    treated_units: Words | None
    start: Any
    covariates: Words | None
    cluster: Name | None
    weight: Name | None
    scale: str | None
    absent: str | None
    anticipation: int | None
    plan: int | None
    choose: int | None
    outcome_range: tuple[float, float] | None
    output: File | None
    summary: File | None
    report: File | None
    estimates: File | None
    alpha: float | None
    side: str | None
    confidence: float | None
    seed: int | None
    accept: Words | None
    separator: str | None
    decimal: str | None
    date_order: str | None
    encoding: str | None
    na: Words | None
    sheet: str | None
    not_na: Words | None
    skip_rows: int | None
    exact_labels: bool | None
    threads: int | None
    quiet: bool | None
    verbose: bool | None
    progress: bool | Callable[[str, int, int], object] | None


class Predict(TypedDict, total=False):
    output: File | None
    summary: File | None
    report: File | None
    id: Name | None
    keep: Words | None
    alpha: float | None
    accept: Words | None
    cost: Any
    budget: float | None
    spend: float | None
    separator: str | None
    decimal: str | None
    date_order: str | None
    encoding: str | None
    na: Words | None
    sheet: str | None
    not_na: Words | None
    skip_rows: int | None
    exact_labels: bool | None
    threads: int | None
    quiet: bool | None
    verbose: bool | None
    progress: bool | Callable[[str, int, int], object] | None


class Simulate(TypedDict, total=False):
    rows: int | None
    dim: int | None
    noise_correlation: float | None
    effect: float | None
    reps: int | None
    test_rows: int | None
    methods: Words | None
    known_propensity: bool | None
    treatment: Name | None
    outcome: Name | None
    treated: Any
    control: Any
    covariates: Words | None
    exclude: Words | None
    categorical: Words | None
    propensity: Any
    strata: Name | None
    outcome_range: tuple[float, float] | None
    outcome_type: str | None
    event: Any
    order: Words | None
    cluster: Name | None
    status: Name | None
    horizon: float | None
    censored: Words | None
    competing: Words | None
    received: Name | None
    weight: Name | None
    arms: Words | None
    dropout: str | None
    censoring_model: str | None
    rho: float | None
    output: File | None
    summary: File | None
    report: File | None
    id: Name | None
    keep: Words | None
    alpha: float | None
    side: str | None
    seed: int | None
    label_coverage: str | None
    estimated: bool | None
    accept: Words | None
    learner: Any
    score: str | None
    calibration: str | None
    train_fraction: float | None
    folds: int | None
    splits: int | None
    penalty: float | None
    gamma: float | None
    propensity_model: Any
    propensity_clip: float | None
    intervals_only: bool | None
    separator: str | None
    decimal: str | None
    date_order: str | None
    encoding: str | None
    na: Words | None
    sheet: str | None
    not_na: Words | None
    skip_rows: int | None
    exact_labels: bool | None
    effect_model: Any
    threads: int | None
    quiet: bool | None
    verbose: bool | None
    progress: bool | Callable[[str, int, int], object] | None


class Within(TypedDict, total=False):
    time: Name | None
    treated: Any
    control: Any
    event: Any
    covariates: Words | None
    categorical: Words | None
    output: File | None
    summary: File | None
    report: File | None
    estimates: File | None
    model: File | None
    alpha: float | None
    side: str | None
    confidence: float | None
    seed: int | None
    accept: Words | None
    calibration: str | None
    margin: float | None
    better: str | None
    separator: str | None
    decimal: str | None
    date_order: str | None
    encoding: str | None
    na: Words | None
    sheet: str | None
    not_na: Words | None
    skip_rows: int | None
    exact_labels: bool | None
    threads: int | None
    quiet: bool | None
    verbose: bool | None
    progress: bool | Callable[[str, int, int], object] | None
