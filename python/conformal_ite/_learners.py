"""Users' models, as the native half calls them. The library deals the rows, so none learns from those that score it."""

from __future__ import annotations

import copy
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ._covariates import Column, Named, Numbers, Numeric, Original, Positional, key
from ._errors import DataError, SettingsError
from ._frames import Source
from ._own import AsFrame, Prefit, Quantiles

_READ_NAMES = ("ColumnTransformer", "FunctionTransformer", "Encoder", "Vectorizer")
# The indicators of one category: where leaving labels out costs only width, and where it would leave confounding.
_COMMON_LABELS, _MOST_LABELS = 100, 1000


def _members(model: Any) -> list[Any]:
    """The lower and upper model and any centre, or else the one model."""
    if isinstance(model, Quantiles):
        return [member for member in (model.lower, model.upper, model.centre) if member is not None]
    return [model]


def _bare(model: Any) -> Any:
    return model.model if isinstance(model, AsFrame) else model


def _parameters(model: Any) -> dict[str, Any]:
    return dict(model.get_params()) if hasattr(model, "get_params") else {}


def _has_step(model: Any, endings: str | tuple[str, ...]) -> bool:
    return any(type(step).__name__.endswith(endings) for step in _parameters(model).values())


def _takes_gaps(model: Any) -> bool:
    if _has_step(model, "Imputer"):
        return True
    # What a pipeline says of gaps need not hold for each of its steps.
    has_tags = hasattr(model, "__sklearn_tags__") and hasattr(model, "get_params") and not hasattr(model, "steps")
    return has_tags and bool(model.__sklearn_tags__().input_tags.allow_nan)


def _is_classifier(model: Any) -> bool:
    has_tags = hasattr(model, "__sklearn_tags__") and hasattr(model, "get_params")
    if has_tags and (kind := model.__sklearn_tags__().estimator_type) in ("classifier", "regressor"):
        return bool(kind == "classifier")
    return hasattr(model, "predict_proba") or hasattr(model, "decision_function")


def _feature_names(model: Any) -> list[str]:
    """Those of a fitted model, wherever its library keeps them."""
    for attribute in "feature_names_in_", "feature_name", "feature_names", "feature_names_":
        names = getattr(model, attribute, None)
        if names is not None and not isinstance(names, str):
            names = [str(name) for name in (names() if callable(names) else names)]
            # LightGBM and CatBoost make up names for an array's columns.
            made_up = [f"Column_{j}" for j in range(len(names))], [str(j) for j in range(len(names))]
            return [] if names in made_up else names
    return []


def _keep_whole(model: Any, y: Any, clusters: Sequence[int]) -> None:
    """Give the outermost `cv` of a search or a stack folds that keep the clusters whole."""
    if hasattr(model, "steps"):
        return _keep_whole(model.steps[-1][1], y, clusters)
    cv = _parameters(model).get("cv", "")
    if not (clusters and (cv is None or isinstance(cv, int) or hasattr(cv, "get_n_splits"))) and "Group" not in repr(
        cv
    ):
        return None
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    groups = np.asarray(clusters or range(len(y)))
    if "Group" not in repr(cv):
        folds = min(cv.get_n_splits(y, y) if hasattr(cv, "get_n_splits") else cv or 5, len(set(clusters)), 10)
        if folds < 2:
            return None
        cv = (StratifiedGroupKFold if _is_classifier(model) else GroupKFold)(folds)
    model.set_params(cv=list(cv.split(y, y, groups)))


def _name(model: Any) -> str:
    model = _bare(_members(_bare(model))[0])
    return _name(model.steps[-1][1]) if hasattr(model, "steps") else type(model).__name__


def _fresh(model: Any, seed: int) -> Any:
    """An unfitted copy, with the seed wherever its randomness was left open."""
    if not (hasattr(model, "get_params") and hasattr(model, "__sklearn_clone__")):
        model = copy.deepcopy(model)
    else:
        model = model.__sklearn_clone__()
    unset = [name for name, value in _parameters(model).items() if name.endswith("random_state") and value is None]
    if unset and hasattr(model, "set_params"):
        model.set_params(**dict.fromkeys(unset, seed % 2**31))
    return model


def _matrix(numbers: bytes, rows: int) -> Numbers:
    return np.frombuffer(numbers).reshape(rows, -1)


def _find(label: str, among: Sequence[Any]) -> int | None:
    """The position of a label: as it is written, or else in another spelling."""
    for spell in str, key:
        spelled = [spell(other) for other in among]
        if spell(label) in spelled:
            return spelled.index(spell(label))
    return None


@dataclass
class _Learned:
    """One fitted model, with the form in which it takes its rows."""

    model: Any
    present: Callable[[Numbers], Any]

    def numbers(self, x: Numbers, method: str = "predict", most: int = 1) -> Numbers:
        """What a method gives, with a row for each of `x` and up to `most` columns."""
        values = np.asarray(getattr(self.model, method)(self.present(x)), dtype=float)
        if values.ndim not in (1, 2) or len(values) != len(x) or not len(x) <= values.size <= most * len(x):
            raise DataError(f"{_name(self.model)}.{method} gave the shape {values.shape} for {len(x)} rows")
        return values.reshape(len(x), -1)


@dataclass
class _Fitted:
    members: list[_Learned]

    def predict(self, x: bytes, rows: int) -> bytes:
        return self._answers(_matrix(x, rows)).T.tobytes()

    def _answers(self, x: Numbers) -> Numbers:
        """The centre, and then any quantiles."""
        values = np.hstack([member.numbers(x) for member in self.members])
        if len(self.members) == 1:
            return values
        return np.column_stack([values[:, 2] if len(self.members) > 2 else values.mean(axis=1), values[:, :2]])


class _Indicators(_Fitted):
    """Regressions of each label's indicator or, of two labels, of the second's."""

    def _answers(self, x: Numbers) -> Numbers:
        chances = np.clip(np.hstack([member.numbers(x) for member in self.members]), 0, 1)
        return chances if len(self.members) > 1 else np.hstack([1 - chances, chances])


@dataclass
class _Classifier(_Fitted):
    places: list[int]
    """For each of the model's classes, its position among the labels."""
    count: int

    def _answers(self, x: Numbers) -> Numbers:
        (member,), chances = self.members, np.zeros((len(x), self.count))
        method = "predict_proba" if hasattr(member.model, "predict_proba") else "decision_function"
        if not hasattr(member.model, method):
            classes = np.asarray(member.model.predict(member.present(x))).reshape(-1, 1)
            values = (classes == np.asarray(member.model.classes_)).astype(float)
        else:
            values = member.numbers(x, method, len(self.places))
            if method == "decision_function":
                values = np.hstack([np.zeros_like(values), values]) if values.shape[1] == 1 else values
                values = np.exp(values - np.logaddexp.reduce(values, axis=1, keepdims=True))
        if values.shape[1] == 1 and len(self.places) == 2:
            values = np.hstack([1 - values, values])
        if values.shape[1] != len(self.places):
            raise DataError(
                f"{_name(member.model)} gave {values.shape[1]} probabilities for {len(self.places)} classes"
            )
        chances[:, self.places] = values
        return chances


class Adapter:
    """The model that was given as `keyword`."""

    def __init__(self, keyword: str, given: Any, study: Source, settings: Mapping[str, Any]) -> None:
        if type(given).__name__ == "FrozenEstimator":
            given = Prefit(given.estimator)
        self._keyword, self._given, self._treatment = keyword, given, settings.get("treatment")
        self._study, self._table = study, study.arrow()
        self.is_prefit = isinstance(given, Prefit)
        models = given.models if self.is_prefit else [given]
        for model in models:
            self._check(model)
        kinds = {isinstance(model, Quantiles) for model in models}
        if len(kinds) != 1:
            raise SettingsError(f"`{keyword}` needs a model for each arm, and Quantiles for all of them or for none")
        self.has_quantiles = kinds.pop()
        self.name = _name(models[0])
        is_known = ("propensity" in settings or "strata" in settings) and not settings.get("estimated")
        self._adjusts = bool(self._treatment) and not (is_known or self.has_quantiles or keyword == "effect_model")
        score = settings.get("score") if keyword == "learner" else None
        if score in ("scaled", "shortest") or (score == "adaptive" and self.has_quantiles):
            raise SettingsError(f'`score="{score}"` needs more than your own `learner` gives; leave it out')
        if score == "cqr" and not self.has_quantiles:
            raise SettingsError('`score="cqr"` needs `learner=Quantiles(lower, upper)`, or a built-in learner')

    def _check(self, given: Any) -> None:
        keyword, is_propensity = self._keyword, self._keyword == "propensity_model"
        if keyword != "learner" and isinstance(given, Quantiles):
            raise SettingsError(f"Quantiles has no meaning for `{keyword}`")
        for model in map(_bare, _members(given)):
            if isinstance(model, type):
                raise SettingsError(f"`{keyword}` is the class {model.__name__}; pass an instance: {model.__name__}()")
            if isinstance(model, Prefit | Quantiles | AsFrame):
                raise SettingsError(f"`{keyword}` must be nested as Prefit(Quantiles(AsFrame(model), ...))")
            # A stack has its methods only once it is fitted, but its class has them.
            predicts = any(hasattr(own, name) for own in (model, type(model)) for name in ("predict", "predict_proba"))
            if not predicts or not (self.is_prefit or hasattr(model, "fit")):
                kinds = "a name, or " * (keyword != "effect_model") + "a model with the methods fit and predict"
                raise SettingsError(f"`{keyword}` must be {kinds}, not {type(model).__name__}")
            if keyword == "effect_model" and _is_classifier(model):
                raise SettingsError(f"`effect_model` must be a regressor, but {_name(model)} is a classifier")
            if is_propensity and _is_classifier(model) and not hasattr(model, "predict_proba"):
                remedy = "wrap it in CalibratedClassifierCV"
                raise SettingsError(
                    f"`{keyword}` must give probabilities, but {_name(model)} has no predict_proba; {remedy}"
                )

    def fit(
        self, task_json: str, x_bytes: bytes, y_bytes: bytes, count: int, seed: int, clusters: list[int]
    ) -> _Fitted:
        """Learn a continuous outcome or, unless `count` is 0, that many labels."""
        task, y = json.loads(task_json), np.frombuffer(y_bytes).copy()
        x = _matrix(x_bytes, len(y))
        given = self._of_arm(task["arm"]) if self.is_prefit else self._given
        members = _members(given)

        def attempt(member: Any, y: Any, present: Callable[[Numbers], Any]) -> _Learned:
            if self.is_prefit:
                if isinstance(present, Named) and hasattr(_bare(member), "predict"):
                    _bare(member).predict(present(x[:1]))
                return _Learned(_bare(member), present)
            model = _fresh(_bare(member), seed)
            _keep_whole(model, y, clusters)
            model.fit(present(x), y)
            return _Learned(model, present)

        def learn(member: Any, y: Any) -> _Learned:
            present = self._as_fitted(member, task) if self.is_prefit else self._presenter(member, task, x)
            try:
                return attempt(member, y, present)
            except (TypeError, ValueError):
                if not isinstance(present, Named):
                    raise
            return attempt(member, y, present.with_categories())

        is_classifier = any(_is_classifier(_bare(member)) for member in members)
        if count == 0:
            if is_classifier:
                remedy = 'pass a regressor, or `outcome_type="classes"`'
                raise SettingsError(f"`learner` is the classifier {self.name}, but the outcome is a number; {remedy}")
            return _Fitted([learn(member, y) for member in members])
        if self.has_quantiles:
            raise SettingsError("Quantiles has no meaning for an outcome of labels; pass a classifier as `learner`")
        if not is_classifier:
            if self.is_prefit and count > 2:
                raise SettingsError(f"`{self._keyword}` must be a classifier, since there are {count} labels")
            return _Indicators([learn(given, (y == k).astype(float)) for k in ([1] if count == 2 else range(count))])
        # Some libraries want the labels of the training rows to be 0, 1, 2 and so on.
        seen, codes = np.unique(y.astype(int), return_inverse=True)
        learned = learn(given, codes)
        places = self._places(learned.model, task["labels"], count) if self.is_prefit else seen.tolist()
        return _Classifier([learned], places, count)

    def _of_arm(self, arm: tuple[int, str] | None) -> Any:
        prefit = self._given
        if prefit.model is not None and not isinstance(prefit.model, Mapping):
            return prefit.model
        if arm is None:
            raise SettingsError(f"`{self._keyword}` is not fitted by arm here, so Prefit takes one model")
        position, label = arm
        place = position if prefit.model is None else _find(label, list(prefit.model))
        if place is None or place >= len(prefit.models):
            raise SettingsError(f"`learner` has no model for the arm '{label}'; give Prefit a dict by the arms' labels")
        return prefit.models[place]

    def _places(self, model: Any, labels: list[str], count: int) -> list[int]:
        """Match a prefit model's classes with the study's labels. Codes from 0 that are no labels are positions."""
        classes = list(getattr(model, "classes_", range(count)))
        places = [place for label in classes if (place := _find(str(label), labels)) is not None]
        if len(set(places)) == len(classes):
            return places
        if [key(label) for label in classes] == list(range(count)):
            return list(range(count))
        listed = ", ".join(map(str, classes))
        raise SettingsError(f"`{self._keyword}` has the classes {listed}, but the labels are {', '.join(labels)}")

    @cached_property
    def _names(self) -> list[str]:
        return [] if self._table is None else self._table.column_names

    @cached_property
    def _originals(self) -> dict[str, Original]:
        columns = enumerate(self._names)
        return {name.strip(): Original(name, self._table.column(j), self._study.series(j)) for j, name in columns}

    def _order(self, task: dict[str, Any]) -> list[int]:
        """The library's covariates in the order of the user's frame."""
        places = {name.strip(): j for j, name in enumerate(self._names)}
        covariates = task["covariates"]
        return sorted(range(len(covariates)), key=lambda j: places.get(covariates[j]["name"], 0))

    def _columns(self, task: dict[str, Any]) -> list[Column]:
        """The covariates, in the frame's order. The library drops those that never vary, but a model may name them."""
        varying = {covariate["name"]: (j, covariate) for j, covariate in enumerate(task["covariates"])}
        columns = []
        for name in self._originals or varying:
            original = self._originals.get(name)
            if name in varying:
                columns.append(Column.of(*varying[name], original))
            elif original and name in task["constant"]:
                constant = next(iter(original.values.values()), np.nan)
                columns.append(
                    Column(original.name, None, constant=constant, dtype=original.dtype if original.values else None)
                )
        return columns

    def _presenter(self, member: Any, task: dict[str, Any], x: Numbers) -> Callable[[Numbers], Any]:
        if isinstance(member, AsFrame) or _has_step(member, _READ_NAMES):
            return Named(self._columns(task))
        for own in task["covariates"]:
            if self._adjusts and len(own["labels"]) > _MOST_LABELS:
                problem = f"'{own['name']}' has {len(own['labels']):,} categories, too many for an array of indicators"
                remedy = "give it an encoder in a pipeline, wrap it in AsFrame, or use a built-in model"
                raise DataError(f"`{self._keyword}` could not adjust for confounding, since {problem}; {remedy}")
        most = _MOST_LABELS if self._adjusts else _COMMON_LABELS
        return Numeric(task["covariates"], self._order(task), x, _takes_gaps(member), most)

    def _as_fitted(self, member: Any, task: dict[str, Any]) -> Callable[[Numbers], Any]:
        """The columns that a prefit model names or, if it names none, all covariates."""
        model, columns = _bare(member), self._columns(task)
        if not (names := _feature_names(model)):
            if (wanted := getattr(model, "n_features_in_", len(columns))) != len(columns):
                found = f"the study has {len(columns)} covariates; choose them with `covariates`"
                raise SettingsError(f"`{self._keyword}` was fitted on {wanted} unnamed columns, but {found}")
            return Named(columns) if isinstance(member, AsFrame) else Positional(columns)
        if task["arm"] and self._treatment:
            label, original = task["arm"][1], self._originals.get(self._treatment.strip())
            if original and label in original.values:
                columns.append(Column(self._treatment, None, constant=original.values[label], dtype=original.dtype))
            else:
                columns.append(Column(self._treatment, None, constant=key(label)))
        # LightGBM replaces the spaces in names.
        known = {spelled: column for column in columns for spelled in (column.name.replace(" ", "_"), column.name)}
        for name in names:
            if name not in known:
                raise SettingsError(f"`{self._keyword}` was fitted on the column '{name}', which is no covariate here")
        return Named([known[name] for name in names])
