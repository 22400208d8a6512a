"""`fit` and `predict` with scikit-learn's conventions."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from . import _frames
from ._call import check_names
from ._errors import DataError, SettingsError, StudyWarning
from ._frames import Frame
from ._jobs import analyze, fit
from ._options import FILES, KEYWORDS, READING, RUNNING, under

try:
    from sklearn.base import BaseEstimator
    from sklearn.exceptions import NotFittedError
except ImportError:
    BaseEstimator, NotFittedError = object, SettingsError

_ROW_ROLES = ("treatment", "propensity", "cluster", "strata", "group", "weight", "status", "received")
# What `score` needs to know of the design.
_DESIGN = {*under("The study", "The design"), *READING, "id", "threads", "seed", "accept"}
_DESIGN -= {"received", "no_treatment", "dropout", "censoring_model"}
_FOR_NEW_ROWS = {*READING, *RUNNING, "accept"} - {"verbose"}


def _array(values: Any) -> Any:
    """A masked array stays one, since Arrow takes its mask as gaps."""
    return values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)


def _column(name: str, values: Any, rows: int) -> Any:
    """One value for each row, by position."""
    if _frames.is_instance(values, "pandas", "Series"):
        column = _frames.pandas_array(values)
    elif _frames.is_instance(values, "polars", "Series") or isinstance(values, pa.Array | pa.ChunkedArray):
        column = pa.chunked_array(values)
    elif (array := _array(values)).ndim == 1 or array.shape[1:] == (1,):
        column = pa.array(array.ravel(), from_pandas=True)
    else:
        raise DataError(f"`{name}` must have one value for each row, but has the shape {array.shape}")
    if len(column) != rows:
        raise DataError(f"`{name}` has {len(column)} values, but X has {rows} rows")
    return column


def _is_frame(X: Any) -> bool:
    return hasattr(X, "__arrow_c_stream__") or _frames.is_instance(X, "pandas", "DataFrame")


def _table(X: Any, names: list[str] | None = None) -> Any:
    """X in Arrow. An array's columns take the `names` or else x1, x2 and so on."""
    if _is_frame(X):
        return _frames.source(X).arrow()
    array = X.toarray() if hasattr(X, "toarray") else _array(X)
    if array.ndim != 2:
        shape = f"a row for each subject and a column for each covariate, not the shape {array.shape}"
        raise DataError(f"X must have {shape}. Reshape your data")
    if array.dtype.kind == "c":
        raise DataError("Complex data not supported")
    if names is not None and len(names) != array.shape[1]:
        raise DataError(
            f"X has {array.shape[1]} features, but ConformalITE is expecting {len(names)} features as input"
        )
    names = names or [f"x{j + 1}" for j in range(array.shape[1])]
    return pa.table([pa.array(column, from_pandas=True) for column in array.T], names=names)


def _is_keyword(values: Any) -> bool:
    return values is None or isinstance(values, str | int | float | Mapping)


def _study(
    X: Any, y: Any, roles: Mapping[str, Any], keywords: Mapping[str, Any], names: list[str] | None = None
) -> tuple[Any, dict[str, Any], dict[str, str]]:
    """One table of X and all arrays, the keywords that describe it, and the column of each array."""
    if y is None:
        raise DataError("ConformalITE requires y to be passed, but the target y is None")
    _frames.check_aligned({"X": X, "y": y, **roles})
    table, keywords, added = _table(X, names), dict(keywords), {}
    taken = {name.casefold() for name in table.column_names}
    for role, values in {**roles, "outcome": y}.items():
        if role != "outcome" and _is_keyword(values):
            keywords[role] = keywords.get(role) if values is None else values
            continue
        name = role
        while name in taken:
            name += "_"
        keywords[role] = added[role] = name
        table = table.append_column(name, _column("y" if role == "outcome" else role, values, table.num_rows))
    return table, keywords, added


class ConformalITE(BaseEstimator):  # type: ignore[misc]
    """Expected effects, and intervals for individual effects, for subjects who have neither outcome yet.

    There is no `effect_interval`. In EconML that is a confidence interval for the expected effect, which is far
    narrower than the interval of `predict_interval` for one subject's own effect.

    With scikit-learn's metadata routing, `fit`, `predict` and `score` request `treatment`, `cluster` and their like by
    those names. `set_fit_request(cluster="groups")` gives one another name.

    Args:
        alpha: The allowed miss rate.
        learner: The learner of the outcome: a built-in one's name, or a model of your own.
        propensity: The probability of treatment, if the design fixes it: a number, or a column of X.
        propensity_model: How to estimate it otherwise: a built-in model's name, or a classifier of your own.
        effect_model: A regressor of your own for the expected effect.
        seed: Fixes the result.
        **keywords: Any other keyword of `conformal_ite.fit`. They are parameters like those above.

    Attributes:
        model_: The fitted `Model`, with its report and `save`.
        summary_: Its summary.
        n_features_in_: The number of X's columns.
        feature_names_in_: Their names, if X was a frame.
    """

    # For estimators that were pickled without it.
    effect_model: Any = None

    __metadata_request__fit = __metadata_request__predict = dict.fromkeys(_ROW_ROLES, True)
    # A pipeline routes `sample_weight=None` to every `score`, and fails unless the name is known.
    __metadata_request__score = dict.fromkeys(_ROW_ROLES, True) | dict.fromkeys(["sample_weight"])

    def __init__(
        self,
        alpha: float = 0.1,
        *,
        learner: Any = "auto",
        propensity: float | str | Mapping[Any, float | str] | None = None,
        propensity_model: Any = "auto",
        effect_model: Any = None,
        seed: int = 0,
        **keywords: Any,
    ) -> None:
        self.alpha = alpha
        self.learner = learner
        self.propensity = propensity
        self.propensity_model = propensity_model
        self.effect_model = effect_model
        self.seed = seed
        self._keywords = keywords

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters and, with `deep`, those of your own models too, as in `learner__max_depth`."""
        named = ["alpha", "learner", "propensity", "propensity_model", "effect_model", "seed"]
        parameters = {**{name: getattr(self, name) for name in named}, **self._keywords}
        for name, model in list(parameters.items()):
            if deep and hasattr(model, "get_params") and not isinstance(model, type):
                parameters |= {f"{name}__{inner}": value for inner, value in model.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> ConformalITE:
        """Set any parameters, and return the estimator."""
        check_names(
            "ConformalITE", [name.partition("__")[0] for name in parameters], {*KEYWORDS["fit"], *RUNNING} - FILES
        )
        # A model is set before its own parameters are.
        for name in sorted(parameters, key=lambda name: "__" in name):
            outer, _, inner = name.partition("__")
            if not inner:
                (self.__dict__ if name in self.__dict__ else self._keywords)[name] = parameters[name]
            elif hasattr(model := self.get_params(deep=False).get(outer), "set_params"):
                model.set_params(**{inner: parameters[name]})  # type: ignore[union-attr]
            else:
                raise SettingsError(f"`{name}` has no meaning, since `{outer}` is no model with parameters")
        return self

    def fit(self, X: Any, y: ArrayLike, treatment: ArrayLike | str | None = None, **roles: Any) -> ConformalITE:
        """Learn and calibrate, and return the estimator.

        Args:
            X: The covariates: a frame or an array.
            y: The outcomes.
            treatment: Each subject's treatment, or its column in X. In a pipeline, pass `STEP__treatment`.
            **roles: Likewise `propensity`, `cluster`, `strata`, `group`, `weight`, `status` or `received`.

        Raises:
            StudyError: If a check finds what would make the numbers wrong, and its kind is not in `accept`.
        """
        check_names("ConformalITE.fit", roles, _ROW_ROLES)
        table, keywords, added = _study(X, y, {"treatment": treatment, **roles}, self.get_params(deep=False))
        names = table.column_names[: table.num_columns - len(added)]
        self.model_ = fit(table, **keywords)
        self._columns = {role: keywords.get(role) for role in _ROW_ROLES if role not in added}
        self.summary_, self.n_features_in_, self._names, self._added = self.model_.summary, len(names), names, added
        self.__dict__.pop("feature_names_in_", None)
        if _is_frame(X):
            self.feature_names_in_ = np.asarray(names, dtype=object)
        return self

    def predict(self, X: Any, **roles: ArrayLike) -> NDArray[np.float64]:
        """The expected effect at each row's covariates, `cate`. With `no_treatment`, the predicted outcome.

        With several `arms` there is a column for each treated arm. If `fit` was given each row's `propensity`, `strata`
        or `group`, they are needed here too.
        """
        return self._numbers(X, roles, ["cate"], ["estimate"])[..., 0]

    def predict_interval(self, X: Any, alpha: float | None = None, **roles: ArrayLike) -> NDArray[np.float64]:
        """An (n, 2) array that bounds each row's own effect or, with `no_treatment`, its outcome.

        With several `arms` the shape is (n, treated arms, 2). `alpha` asks for another miss rate than that of the fit.
        """
        return self._numbers(X, roles, ["ite_lower", "ite_upper"], ["lower", "upper"], alpha)

    def predict_table(self, X: Any, alpha: float | None = None, **roles: ArrayLike) -> Frame:
        """All the columns of `Model.predict`, with the bounds of both outcomes and each row's note."""
        rows = _frames.source(X) if _is_frame(X) else _frames.Source()
        table = self._predict(X, roles, alpha, decides=True)
        return rows.result(pa.Table.from_arrays(table.columns, names=table.column_names))

    def score(self, X: Any, y: ArrayLike, treatment: ArrayLike | None = None, **roles: ArrayLike) -> float:
        """Minus the R-loss of `predict` on held-out rows or, with `no_treatment`, minus its mean squared error.

        The loss's mean outcome and propensity are cross-fitted on these rows by the built-in models, so that it is the
        same loss for every candidate of a search.

        Args:
            X: The covariates, with the treatment's column if `fit` was given that by name.
            y: The outcomes.
            treatment: Otherwise each subject's treatment. A search passes it on if metadata routing is enabled.
            **roles: Whatever else `fit` was given for each row.
        """
        self._check_fitted()
        check_names("ConformalITE.score", roles, _ROW_ROLES)
        _frames.check_aligned({"X": X, "y": y})
        if self.summary_["design"]["horizon"] is not None:
            raise SettingsError("`score` is not built for `status`, since a censored time has no error")
        predicted = self.predict(X, **roles)
        if not self.summary_["new_subjects"]:
            return -float(np.nanmean((np.asarray(y, dtype=float).ravel() - predicted) ** 2))
        design = {name: value for name, value in self.get_params(deep=False).items() if name in _DESIGN}
        design |= {role: column for role, column in getattr(self, "_columns", {}).items() if role in _DESIGN}
        given = {"treatment": treatment, **{role: roles[role] for role in roles if role in _DESIGN}}
        table, keywords, _ = _study(X, y, given, design, self._names)
        if keywords["treatment"] is None:
            raise SettingsError("`score` needs `treatment`: pass it, or give fit the name of its column in X")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", StudyWarning)
            found = analyze(table, **keywords, learner="linear", calibration="split", quiet=True).table
        names = "outcome", "treatment", "propensity", "mean0", "mean1"
        outcome, treated, e, mean0, mean1 = (found[name].cast(pa.float64()).to_numpy() for name in names)
        losses = (outcome - e * mean1 - (1 - e) * mean0 - (treated - e) * predicted.ravel()) ** 2
        if (is_known := ~np.isnan(losses)).sum() == 0:
            raise DataError("`score` needs more rows in each arm")
        weights = table[str(keywords["weight"])].to_numpy() if keywords.get("weight") else np.ones(table.num_rows)
        return -float(np.average(losses[is_known], weights=weights.repeat(len(losses) // len(weights))[is_known]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _check_fitted(self) -> None:
        if not hasattr(self, "model_"):
            raise NotFittedError("this ConformalITE is not fitted yet; call fit first")

    def _predict(self, X: Any, roles: Mapping[str, ArrayLike], alpha: float | None, decides: bool = False) -> Any:
        self._check_fitted()
        # A router also passes on what `fit` was given as a column's name or a number.
        named = getattr(self, "_columns", {})
        arrays = [role for role, own in roles.items() if not (_is_keyword(own) and own == named.get(role))]
        check_names("this estimator's predictions", arrays, self._added)
        _frames.check_aligned({"X": X, **roles})
        table = _table(X, self._names)
        for role, name in self._added.items():
            if role in arrays:
                table = table.append_column(name, _column(role, roles[role], table.num_rows))
            elif name in self.model_.columns:
                raise SettingsError(f"`{role}` is needed for new rows, since fit was given it for each row")
        shared = {name: value for name, value in self._keywords.items() if name in _FOR_NEW_ROWS}
        is_limited = any(self._keywords.get(name) is not None for name in ("budget", "spend"))
        if not decides:
            # Ties matter only to the column `treat`.
            accepted = shared.get("accept") or []
            shared["accept"] = [*(accepted.split(",") if isinstance(accepted, str) else accepted), "unsplit-ties"]
        elif is_limited and str(self._keywords.get("id")) in table.column_names:
            shared["id"] = self._keywords["id"]
        return self.model_.predict(table, alpha=alpha, **shared)

    def _numbers(
        self, X: Any, roles: Mapping[str, ArrayLike], effect: list[str], plain: list[str], alpha: float | None = None
    ) -> NDArray[np.float64]:
        table = self._predict(X, roles, alpha)
        names = effect if self.summary_["new_subjects"] else plain
        if names[0] not in table.column_names:
            raise SettingsError("an outcome of classes has sets and no numbers; use predict_table")
        values = np.column_stack([table[name].to_numpy() for name in names])
        arms = len(self.summary_["comparisons"])
        return values.reshape(-1, arms, len(names)) if arms > 1 else values
