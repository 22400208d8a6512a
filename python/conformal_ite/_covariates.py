"""The library's covariates as a user's model takes them.

The library has a number for everything: a category is its position among the labels, a date is days, a gap is NaN.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from . import _native

Numbers: TypeAlias = NDArray[np.float64]

_TRUTHS = {"false": 0.0, "no": 0.0, "true": 1.0, "yes": 1.0}
_MOST_DIGITS = 100_000


def key(label: object) -> object:
    """What is equal for two spellings of a label, such as "1", 1.0 and True."""
    text = str(label).strip().casefold()
    try:
        return _TRUTHS[text] if text in _TRUTHS else float(text)
    except ValueError:
        return text


def _per_number(kind: Any) -> float:
    """The microseconds in 1 of the library's numbers for times of this Arrow type, which are days or seconds."""
    return 86_400e6 if pa.types.is_timestamp(kind) or pa.types.is_date(kind) else 1e6


def _in_microseconds(kind: Any) -> Any:
    if pa.types.is_duration(kind):
        return pa.duration("us")
    return pa.time64("us") if pa.types.is_time(kind) else pa.timestamp("us", getattr(kind, "tz", None))


class Original:
    """A column of the user's frame: in Arrow and, if it came from there, in pandas."""

    def __init__(self, name: str, column: Any, series: Any) -> None:
        self.name, self._column, self._series = name, column, series
        self.kind = column.type
        self.is_text = self.kind in (pa.string(), pa.large_string(), pa.string_view())

    @cached_property
    def _plain(self) -> Any:
        """Without a dictionary or views, which Arrow cannot search."""
        chunks = self._column.chunks
        if pa.types.is_dictionary(self.kind):
            return pa.chunked_array([_without_views(chunk.dictionary).take(chunk.indices) for chunk in chunks])
        return pa.chunked_array([_without_views(chunk) for chunk in chunks])

    @cached_property
    def dtype(self) -> Any:
        """Its type in pandas."""
        if self._series is not None:
            return self._series.dtype
        if pa.types.is_dictionary(self.kind):
            levels = dict.fromkeys(level for chunk in self._column.chunks for level in chunk.dictionary.to_pylist())
            return import_module("pandas").CategoricalDtype(list(levels), self.kind.ordered)
        if pa.types.is_temporal(self.kind):
            return self._column.slice(0, 0).to_pandas().dtype
        if pa.types.is_integer(self.kind) or pa.types.is_floating(self.kind) or pa.types.is_boolean(self.kind):
            return np.dtype(float if self._column.null_count else self.kind.to_pandas_dtype())
        return np.dtype(object)

    @cached_property
    def values(self) -> dict[str, Any]:
        """Its distinct values, by the library's spelling of each."""
        distinct = pc.unique(self._plain).drop_null()
        if self._series is None:
            values = distinct.to_pylist()
        else:
            values = self._series.iloc[pc.index_in(distinct, self._plain).to_numpy()].tolist()
        spellings = _native.spelled(pa.table({"values": distinct}), "values")
        return {spelled.strip(): value for spelled, value in zip(spellings, values, strict=True) if spelled}

    @cached_property
    def digits(self) -> Numbers | None:
        """Its distinct numbers or times as the library counts them, ascending."""
        if pa.types.is_temporal(self.kind):
            ticks = self._column.drop_null().cast(_in_microseconds(self.kind), safe=False).cast(pa.int64())
            digits = np.unique(ticks.to_numpy()) / _per_number(self.kind)
        elif pa.types.is_integer(self.kind) or pa.types.is_floating(self.kind):
            digits = np.unique(np.asarray(self._column.drop_null().to_numpy(), dtype=float))
        else:
            return None
        return digits if len(digits) <= _MOST_DIGITS else None


def _without_views(array: Any) -> Any:
    return pa.array(array.to_pylist(), pa.large_string()) if array.type == pa.string_view() else array


def _shortest(single: Any) -> Numbers:
    return np.asarray(single.astype(str), dtype=float)


def _roundest(days: Any) -> Numbers:
    """Single precision has days to some minutes. Midnight is on a quarter of an hour in every zone."""
    quarters, minutes = (np.round(days.astype(float) * parts) / parts for parts in (96, 1440))
    return np.asarray(np.where(quarters.astype(np.float32) == days, quarters, minutes), dtype=float)


def _widened(values: Numbers, digits: Numbers | None, guess: Callable[[Any], Numbers] = _shortest) -> Numbers:
    """Single precision undone: a number of the study as it was, and any other by a guess."""
    single = values.astype(np.float32)
    wide, is_open = values.copy(), np.ones(len(values), dtype=bool)
    if digits is not None and len(digits):
        nearest = digits[np.searchsorted(digits.astype(np.float32), single).clip(max=len(digits) - 1)]
        is_open = nearest.astype(np.float32) != single
        wide = np.where(is_open, values, nearest)
    wide[is_open] = guess(single[is_open])
    return wide


def _typed(column: Any, dtype: Any) -> Any:
    """Numbers in a type, if it can hold them. New rows may have gaps or fractions where the study had none."""
    if dtype.kind == "f":
        return column.astype(dtype)
    with suppress(TypeError, ValueError):
        typed = column.astype(dtype)
        if dtype.kind in "iub" and np.array_equal(typed.to_numpy(float, na_value=np.nan), column, equal_nan=True):
            return typed
    return column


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
    time: Any = None
    """Its type in Arrow, if it has times or durations that are to be restored."""
    is_text: bool = False
    """Whether its whole numbers or dates are text in the user's frame."""

    @classmethod
    def of(cls, place: int, covariate: dict[str, Any], original: Original | None) -> Column:
        labels, is_date = covariate["labels"], covariate["is_date"]
        if original is None:
            return cls(covariate["name"], place, labels, is_date, is_categorical=bool(labels))
        has_words = original.is_text or pa.types.is_dictionary(original.kind)
        column = cls(original.name, place, is_date=is_date, dtype=original.dtype)
        if labels:
            return replace(column, labels=[original.values.get(own, own) for own in labels], is_categorical=has_words)
        if not has_words:
            time = original.kind if pa.types.is_temporal(original.kind) else None
            return replace(column, digits=original.digits, time=time)
        # The library reads yes and no as numbers, and so it does digits and dates in text.
        truths = {_TRUTHS.get(spelled.casefold()): value for spelled, value in original.values.items()}
        if None not in truths:
            return replace(column, labels=[truths.get(0.0, "no"), truths.get(1.0, "yes")], is_categorical=True)
        # Text can be written again only if it has one plain spelling.
        is_text = all(re.fullmatch(r"\d{4}-\d\d-\d\d|-?[1-9]\d{0,6}|0", spelled) for spelled in original.values)
        return replace(column, is_text=True) if is_text and original.is_text else replace(column, dtype=None)

    def values(self, x: Numbers) -> Any:
        import pandas as pd

        if self.place is None:
            return pd.Series([self.constant] * len(x), dtype=self.dtype)
        values = x[:, self.place]
        if self.time is not None:
            return self._times(_widened(values, self.digits, _roundest if self.is_date else _shortest))
        if self.is_text:
            days_or_numbers = pd.Series(values)
            spell = (lambda days: str(np.datetime64(int(days // 1), "D"))) if self.is_date else "{:.7g}".format
            return days_or_numbers.map(spell, na_action="ignore").astype(self.dtype)
        if self.is_date:
            return pd.to_datetime(values, unit="D")
        if not self.labels:
            numbers = pd.Series(_widened(values, self.digits))
            return numbers if self.dtype is None else _typed(numbers, self.dtype)
        categories = pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), self.labels)
        if self.dtype is None or (
            categories.isna().any() and isinstance(self.dtype, np.dtype) and not self.is_categorical
        ):
            return categories if self.is_categorical else np.asarray(categories)
        return pd.Series(categories).astype(object).astype(self.dtype)

    def _times(self, numbers: Numbers) -> Any:
        import pandas as pd

        ticks = np.round(np.nan_to_num(numbers) * _per_number(self.time)).astype(np.int64)
        times = pa.array(ticks, mask=np.isnan(numbers)).cast(_in_microseconds(self.time)).cast(self.time, safe=False)
        if isinstance(self.dtype, pd.PeriodDtype):
            return times.to_pandas().dt.to_period(self.dtype.freq)
        return times.to_pandas().astype(self.dtype)

    def plain(self) -> Column:
        """With text as categories, and with numbers and durations as floats."""
        is_category = getattr(self.dtype, "name", "") == "category"
        return self if is_category else replace(self, dtype=None, time=None, is_text=False)


class Named:
    """A pandas frame of the columns as they were."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns

    def __call__(self, x: Numbers) -> Any:
        import pandas as pd

        return pd.DataFrame({column.name: column.values(x) for column in self._columns}, index=range(len(x)))

    def with_categories(self) -> Named:
        """Text as categories and all numbers as floats, which is how boosting libraries take them."""
        return Named([column.plain() for column in self._columns])


class Positional:
    """An array of the columns as they were, for a model that was fitted on one."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns

    def __call__(self, x: Numbers) -> Any:
        if any(column.labels or column.place is None for column in self._columns):
            return Named(self._columns).with_categories()(x).to_numpy()
        return np.column_stack([_widened(x[:, column.place or 0], column.digits) for column in self._columns])


class Numeric:
    """An array that any model can take. All that it needs it learns from the training rows `x`.

    A category becomes indicators of its `most` commonest labels. Unless the model takes gaps, a gap in a number becomes
    the median, and an indicator of it follows the other columns.
    """

    def __init__(
        self, covariates: Sequence[dict[str, Any]], order: Sequence[int], x: Numbers, takes_gaps: bool, most: int
    ):
        self._order = list(order)
        self._codes: dict[int, NDArray[np.intp]] = {}
        self._medians: dict[int, float] = {}
        self._gapped: list[int] = []
        for j in order:
            present = x[~np.isnan(x[:, j]), j]
            if covariates[j]["labels"]:
                counts = np.bincount(present.astype(int), minlength=len(covariates[j]["labels"]))
                self._codes[j] = np.sort(np.argsort(-counts, kind="stable")[:most])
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
