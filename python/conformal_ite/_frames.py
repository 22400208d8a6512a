"""Frames of each library to Arrow, and results back to the same library."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Mapping
from importlib.util import find_spec
from typing import Any, TypeAlias

from ._errors import DataError

Frame: TypeAlias = Any
"""A pandas or polars frame, or anything else that is a table to Arrow."""

Path: TypeAlias = "str | os.PathLike[str]"

POSITION = b"conformal_ite.position"
"""A field's position in its frame. An id or a kept column has it still in the result, under whichever name."""


def is_instance(value: object, module: str, name: str) -> bool:
    """`isinstance` that imports nothing: an object's class has been imported already."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


class Source:
    """Rows that came from no frame. Their results are frames of the first library that is installed."""

    def __init__(self, data: Any = None) -> None:
        self.data = data
        """What the native half takes: a path or an Arrow stream."""

    def keyed(self, table: Any) -> Frame:
        """A table with rows of its own, whose copied columns have the types that they came with."""
        return self.unindexed(table)

    def result(self, table: Any) -> Frame:
        """A native table that has results for these rows, as a frame."""
        return self.unindexed(table)

    def unindexed(self, table: Any) -> Frame:
        """Any native table as a frame."""
        kind = Pandas if find_spec("pandas") else Polars if find_spec("polars") else Arrow
        return kind.unindexed(table)

    def arrow(self) -> Any:
        """The rows as a pyarrow table, if they are in memory."""
        return None

    def series(self, position: int) -> Any:
        """A column in pandas, if it came from there."""
        return None

    def keep_periods(self) -> None:
        """Pass periods on with their calendar, and not as the times at which they begin."""


class Arrow(Source):
    @staticmethod
    def unindexed(table: Any) -> Frame:
        import pyarrow as pa

        return pa.table(table)

    def arrow(self) -> Any:
        import pyarrow as pa

        return pa.table(self.data)


class Polars(Arrow):
    @staticmethod
    def unindexed(table: Any) -> Frame:
        import polars as pl

        return pl.DataFrame(table)


class Pandas(Arrow):
    def __init__(self, frame: Any, named: Collection[str]) -> None:
        import pyarrow as pa

        # A level of the index is a column only if a keyword names it.
        levels = [name for name in frame.index.names if name in named and name not in frame.columns]
        self.index = frame.index
        self.columns = [column for _, column in frame.items()]
        self.columns += [frame.index.get_level_values(name).to_series() for name in levels]
        arrays = [pandas_array(column) for column in self.columns]
        names = [str(name) for name in [*frame.columns, *levels]]
        super().__init__(numbered(pa.table(arrays, names=names)))

    @staticmethod
    def unindexed(table: Any) -> Frame:
        return Arrow.unindexed(table).to_pandas()

    def series(self, position: int) -> Any:
        return self.columns[position]

    def keep_periods(self) -> None:
        import pandas as pd
        import pyarrow as pa

        for position, column in enumerate(self.columns):
            if isinstance(column.dtype, pd.PeriodDtype) and column.dtype.freq.n == 1:
                periods = pa.array(column)
                self.data = self.data.set_column(position, self.data.field(position).with_type(periods.type), periods)

    def keyed(self, table: Any) -> Frame:
        import pandas as pd
        import pyarrow as pa

        frame = self.unindexed(table := pa.table(table))
        for field in filter(is_copy, table.schema):
            dtype = self.series(int(field.metadata[POSITION])).dtype
            if isinstance(dtype, pd.PeriodDtype) and pa.types.is_timestamp(field.type):
                frame[field.name] = frame[field.name].dt.to_period(dtype.freq)
        return frame

    def result(self, table: Any) -> Frame:
        import numpy as np
        import pyarrow as pa

        table = pa.table(table)
        copies = {j: int(field.metadata[POSITION]) for j, field in enumerate(table.schema) if is_copy(field)}
        frame = table.select([j for j in range(table.num_columns) if j not in copies]).to_pandas()
        # With several arms or outcomes, each subject has several rows.
        each = table.num_rows // max(len(self.index), 1)
        rows = np.repeat(np.arange(len(self.index)), each) if each > 1 else slice(None)
        for j, position in copies.items():
            frame.insert(j, table.column_names[j], self.columns[position].iloc[rows].reset_index(drop=True))
        frame.index = self.index[rows]
        return frame


def is_copy(field: Any) -> bool:
    return POSITION in (field.metadata or {})


def numbered(table: Any) -> Any:
    """The table with each field's position in its metadata."""
    import pyarrow as pa

    fields = [field.with_metadata({POSITION: str(j)}) for j, field in enumerate(table.schema)]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields))


def pandas_array(column: Any) -> Any:
    """A pandas column in Arrow, which shares its memory where it can."""
    import pandas as pd
    import pyarrow as pa

    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    elif isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif isinstance(column.dtype, pd.IntervalDtype):
        column = column.astype("category")
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind == "O":
        codes = column.cat.codes.to_numpy()
        labels = pa.array([str(label) for label in column.cat.categories], pa.string())
        return pa.DictionaryArray.from_arrays(codes, labels, mask=codes < 0, ordered=bool(column.cat.ordered))
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        # Objects of mixed types have no type in common but their text, which the library reads as it would a file's.
        return pa.array(column.astype(object).map(str).to_numpy(object), pa.string(), mask=column.isna().to_numpy())


def check_aligned(named: Mapping[Any, Any]) -> None:
    """Refuse pandas objects whose rows may not belong together by position."""
    indexes = [(name, value.index) for name, value in named.items() if is_instance(value, "pandas", "DataFrame")]
    indexes += [(name, value.index) for name, value in named.items() if is_instance(value, "pandas", "Series")]
    for name, index in indexes[1:]:
        first, reference = indexes[0]
        if len(index) == len(reference) and not index.equals(reference):
            remedy = "align them with .loc or, if their rows are in the same order, pass .to_numpy()"
            raise DataError(f"the index of `{name}` is not that of `{first}`; {remedy}")


def _polars_table(frame: Any) -> Any:
    """A type that Arrow lacks becomes text, so that it matters only if the column is used."""
    import polars as pl
    import pyarrow as pa

    def portable(column: Any) -> Any:
        try:
            if column.dtype != pl.Object:
                pa.chunked_array(column.head(0))
                return column
        except pa.ArrowException:
            pass
        return pl.Series(column.name, [None if value is None else str(value) for value in column.to_list()], pl.String)

    return pa.table(pl.DataFrame([portable(column) for column in frame.get_columns()]))


def source(data: object, named: Collection[str] = ()) -> Source:
    """Any table that a user may pass. `named` has the words among the call's keywords."""
    if isinstance(data, str | os.PathLike):
        return Source(os.fspath(data))
    if is_instance(data, "pandas", "DataFrame"):
        return Pandas(data, named)
    if is_instance(data, "polars", "LazyFrame"):
        data = data.collect()  # type: ignore[attr-defined]
    if type(data).__module__.startswith("pyspark."):
        raise TypeError("for a Spark frame, use conformal_ite.spark.analyze or conformal_ite.spark.predict")
    if not (hasattr(data, "__arrow_c_stream__") or isinstance(data, Mapping)):
        kinds = "a pandas, polars or Arrow frame, a dict of columns, or a file's path"
        raise TypeError(f"a table must be {kinds}, not {type(data).__name__}")
    import pyarrow as pa

    if isinstance(data, Mapping):
        check_aligned(data)
        data = {
            str(name): pandas_array(values) if is_instance(values, "pandas", "Series") else values
            for name, values in data.items()
        }
    try:
        return Polars(_polars_table(data)) if is_instance(data, "polars", "DataFrame") else Arrow(pa.table(data))
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise DataError(f"the {type(data).__name__} is not a table: {error}") from error
