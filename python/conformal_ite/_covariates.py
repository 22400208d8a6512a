"""The library's covariates as a user's model takes them.

The library has a number for everything: a category is its position among the labels, a date is days, a gap is NaN.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Numbers: TypeAlias = NDArray[np.float64]

_TRUTHS = {"false": 0.0, "no": 0.0, "true": 1.0, "yes": 1.0}
_SEEN_VALUES = 1000
_MOST_INDICATORS = 100
_MOST_DIGITS = 100_000


def key(label: object) -> object:
    """What is equal for two spellings of a label, such as "1", 1.0 and True."""
    text = str(label).strip().casefold()
    try:
        return _TRUTHS[text] if text in _TRUTHS else float(text)
    except ValueError:
        return text


@dataclass(frozen=True)
class Original:
    """What a column was like in the user's frame."""

    name: str
    values: list[Any]
    """Some of its distinct values, in order of appearance."""
    is_categorical: bool
    dtype: Any
    """Its type in pandas, if it is of whole numbers, truths or text."""
    digits: Numbers | None
    """Its distinct numbers, ascending."""

    @classmethod
    def of(cls, name: str, column: Any, dtype: Any) -> Original:
        is_categorical = pa.types.is_dictionary(column.type)
        values: list[Any] = []
        if not pa.types.is_nested(column.type):
            # Past the first rows, only a column that has shown no value yet is looked at.
            for rows in column.slice(0, _SEEN_VALUES), column:
                values = values or [value for value in dict.fromkeys(rows.to_pylist()) if value not in (None, "")]
        kind, digits = column.type, None
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            digits = np.unique(np.asarray(column.drop_null().to_numpy(), dtype=float))
            digits = digits if len(digits) <= _MOST_DIGITS else None
        if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
            dtype = dtype or (None if column.null_count else kind.to_pandas_dtype())
        else:
            is_text = not is_categorical and bool(values) and all(isinstance(value, str) for value in values)
            dtype = (dtype or object) if is_text else None
        return cls(name, values, is_categorical, dtype, digits)


def _widened(values: Numbers, digits: Numbers | None) -> Numbers:
    """Single precision undone: a number of the study as it was, and any other by its shortest digits."""
    single = values.astype(np.float32)
    wide, is_open = values.copy(), np.ones(len(values), dtype=bool)
    if digits is not None and len(digits):
        nearest = digits[np.searchsorted(digits.astype(np.float32), single).clip(max=len(digits) - 1)]
        is_open = nearest.astype(np.float32) != single
        wide = np.where(is_open, values, nearest)
    wide[is_open] = single[is_open].astype(str).astype(float)
    return wide


@dataclass(frozen=True)
class Column:
    """One of the columns that a model sees."""

    name: str
    place: int | None
    """Its position in the library's covariates. A column that is the same in every row has none."""
    labels: Sequence[Any] = ()
    """The value that each code stands for, as the user's frame has it."""
    is_date: bool = False
    is_categorical: bool = False
    constant: Any = None
    dtype: Any = None
    """The type that the user's frame has it in, if that is to be restored."""
    digits: Numbers | None = field(default=None, compare=False)

    @classmethod
    def of(cls, place: int, covariate: dict[str, Any], original: Original | None) -> Column:
        name, labels = covariate["name"], covariate["labels"]
        seen = original.values if original else []
        is_text = all(isinstance(value, str) for value in seen)
        if labels and not is_text:
            spelled = {key(value): value for value in seen}
            labels = [spelled.get(key(label), key(label)) for label in labels]
        elif seen and is_text and all(value.strip().casefold() in _TRUTHS for value in seen) and not labels:
            # The library reads yes and no as numbers.
            spelled = {key(value): value for value in seen}
            labels = [spelled.get(0.0, "no"), spelled.get(1.0, "yes")]
        is_categorical = bool(labels) and (is_text or (original is not None and original.is_categorical))
        column = cls(name, place, labels, covariate["is_date"], is_categorical)
        return replace(column, name=original.name, dtype=original.dtype, digits=original.digits) if original else column

    def values(self, x: Numbers) -> Any:
        import pandas as pd

        if self.place is None:
            return pd.Series(self.constant, index=range(len(x)))
        values = x[:, self.place]
        if self.is_date:
            return pd.to_datetime(values, unit="D")
        if self.labels:
            categories = pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), self.labels)
            if self.dtype is None:
                return categories if self.is_categorical else np.asarray(categories)
            column = pd.Series(np.asarray(categories), dtype=object if self.is_categorical else None)
        else:
            column = pd.Series(_widened(values, self.digits))
        # New rows may have gaps or fractions where the study had whole numbers, and digits in text are read as numbers.
        is_number = self.dtype is not None and pd.api.types.is_numeric_dtype(self.dtype)
        fits = bool((column % 1 == 0).all()) if is_number else self.is_categorical
        return column.astype(self.dtype) if self.dtype is not None and fits else column


class Named:
    """A pandas frame of the columns as they were."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns

    def __call__(self, x: Numbers) -> Any:
        import pandas as pd

        return pd.DataFrame({column.name: column.values(x) for column in self._columns}, index=range(len(x)))

    def with_categories(self) -> Named:
        """Text as categories and all numbers as floats, which is how boosting libraries take them."""
        return Named([replace(column, dtype=None) for column in self._columns])


class Positional:
    """An array of the columns as they were, for a model that was fitted on one."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns

    def __call__(self, x: Numbers) -> Any:
        if any(column.labels or column.place is None for column in self._columns):
            return Named(self._columns)(x).to_numpy()
        return np.column_stack([_widened(x[:, column.place or 0], column.digits) for column in self._columns])


class Numeric:
    """An array that any model can take. All that it needs it learns from the training rows `x`.

    A category becomes indicators of its commonest labels. Unless the model takes gaps, a gap in a number becomes the
    median, and an indicator of it follows the other columns.
    """

    def __init__(self, covariates: Sequence[dict[str, Any]], order: Sequence[int], x: Numbers, takes_gaps: bool):
        self._order = list(order)
        self._codes: dict[int, NDArray[np.intp]] = {}
        self._medians: dict[int, float] = {}
        self._gapped: list[int] = []
        for j in order:
            present = x[~np.isnan(x[:, j]), j]
            if covariates[j]["labels"]:
                counts = np.bincount(present.astype(int), minlength=len(covariates[j]["labels"]))
                self._codes[j] = np.sort(np.argsort(-counts, kind="stable")[:_MOST_INDICATORS])
            elif not takes_gaps:
                self._medians[j] = float(np.median(present)) if len(present) else 0.0
                self._gapped += [j] * (len(present) < len(x))

    def __call__(self, x: Numbers) -> Numbers:
        # A model needs some column, even if the study has no covariate.
        parts = [self._part(j, x[:, [j]]) for j in self._order] or [np.zeros((len(x), 1))]
        return np.hstack([*parts, np.isnan(x[:, self._gapped])], dtype=float)

    def _part(self, j: int, values: Numbers) -> Any:
        if j in self._codes:
            return values == self._codes[j]
        return np.nan_to_num(values, nan=self._medians[j]) if j in self._medians else values
