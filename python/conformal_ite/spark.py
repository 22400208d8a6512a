"""`analyze` and `predict` on Spark frames. It needs the extra `conformal-ite[spark]`, on the executors too."""

from __future__ import annotations

import math
import pickle
import textwrap
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.types import DoubleType, LongType, StringType, StructField, StructType

from . import _frames, _native
from ._call import NEW_ROWS, STUDY, TERMS, Call
from ._errors import DataError, SettingsError
from ._model import Model
from ._results import Result

__all__ = ["analyze", "predict"]


class SampledResult(Result):
    """A result for all rows whose summary is that of a sample, and opens by saying so."""

    def text(self, verbose: bool = False) -> str:
        note = self.summary["sample"]["note"]
        return (textwrap.fill(f"On Spark, {note}.", 100) + "\n\n" if note else "") + super().text(verbose)


def predict(model: Model, frame: DataFrame, **keywords: Any) -> DataFrame:
    """Give each row of a Spark frame its intervals or sets, as `Model.predict` does. The work is lazy.

    Args:
        model: The model, which is sent to the executors.
        frame: The new rows.
        **keywords: Those of `Model.predict`, but for `cost`, `budget` and `spend`. Spark's rows have no order, so
            without `id` and `keep` the result keeps all the frame's columns. `threads` is for each task, and is 1 by
            default.
    """
    _check_frame(frame)
    if not isinstance(model, Model):
        raise TypeError(f"`model` must be a conformal_ite.Model, not {type(model).__name__}")
    for name in TERMS.intersection(name for name, value in keywords.items() if value is not None):
        raise SettingsError(f"a new `{name}` holds among rows scored together, which Spark's are not; give it to `fit`")
    call = Call("spark.predict", keywords, NEW_ROWS)
    settings = {**call.settings, "threads": keywords.get("threads") or 1, "quiet": True}
    if "id" not in settings:
        settings.setdefault("keep", "*")
    first = 0 if "id" in settings else 1

    def run(model: _native.Model, rows: Any) -> Any:
        with Call("spark.predict", settings, NEW_ROWS).request() as request:
            table = pa.table(model.predict(rows, "alpha" in settings, request)[0])
        return table.select(range(first, table.num_columns))

    # No rows show the result's columns, and raise here whatever is wrong with the frame's.
    schema = _schema(run(model._model, _no_rows(frame)), frame)
    return _map(frame, model._model, run, schema)


def analyze(
    frame: DataFrame, *, treatment: str, outcome: str, id: str, sample_size: int = 200_000, **keywords: Any
) -> Result:
    """Give every subject of a Spark frame an interval for their own effect.

    The driver learns and calibrates on a random sample, which is all that it collects. The executors give all other
    rows their intervals, with the same claim. The frame is read several times and must have the same rows each time,
    so cache one that is costly or random.

    Args:
        frame: The study.
        treatment: The column of the treatment.
        outcome: The column of the outcome.
        id: A column that identifies the rows. With `seed` it decides the sample, whatever the partitions.
        sample_size: The rows to sample. With `cluster`, whole clusters are sampled until there are this many.
        **keywords: Those of `conformal_ite.analyze`, but for `select` and `output`. `threads` is for the driver.

    Returns:
        A result whose `table` is a lazy Spark frame of all rows. The figures of its summary are those of the sample,
        as `summary["sample"]` says.
    """
    _check_frame(frame)
    keywords = {"treatment": treatment, "outcome": outcome, "id": id, **keywords}
    call = Call("spark.analyze", keywords, STUDY | {"summary", "report"})
    if not isinstance(sample_size, Integral) or sample_size < 2:
        raise SettingsError(f"`sample_size` is {sample_size!r}, but it must be a whole number from 2")
    with call.request():
        pass  # Keywords of the wrong type are refused before the frame is read.
    ids, clusters = _column(frame, "id", id), keywords.get("cluster")
    rows, named = frame.select(functions.count("*"), functions.count(ids)).first()
    if named < rows:
        raise DataError(f"`id`: {rows - named:,} rows have no value in '{id}', which decides the sample")
    # The seed is hashed last, so that it mixes whatever the hash of the unit is.
    seed = functions.lit(str(call.settings.get("seed", 0)))
    draw = functions.xxhash64(ids, seed)
    if clusters is not None:
        units = _column(frame, "cluster", clusters)
        draw = functions.when(units.isNull(), draw).otherwise(functions.xxhash64(_spelled(units), seed))
    is_sampled = draw <= _last_draw(frame, draw, rows, int(sample_size))
    sample = _frames.numbered(_collected(frame.where(is_sampled).orderBy(ids)))

    note = (
        f"the summary's figures, checks and warnings come from a random sample of {sample.num_rows:,} of the "
        f"{rows:,} rows; every row has its interval, with the same claim"
    )
    note_if_partial = note if sample.num_rows < rows else None
    with call.request(_frames.Arrow(sample)) as request:
        (table, findings), imputer = _native.analyze_sample(sample, note_if_partial, request)
    table = pa.table(table)
    schema, settings = _schema(table, frame), {**call.settings, "threads": 1, "quiet": True}

    def run(imputer: _native.Imputer, rows: Any) -> Any:
        with Call("spark.analyze", settings, STUDY).request() as request:
            return pa.table(imputer.analyze(rows, request)[0])

    sampled = frame.sparkSession.createDataFrame(_by_place(table), _schema_by_place(schema)).toDF(*schema.names)
    others = _map(frame.where(~is_sampled), imputer, run, schema)
    result = SampledResult(sampled.union(others), findings, call.text)
    result.summary["sample"] = {"rows": sample.num_rows, "of_rows": rows, "note": note_if_partial}
    call.finish(result)
    return result


def _check_frame(frame: object) -> None:
    if not isinstance(frame, DataFrame):
        raise TypeError(f"the frame must be a Spark DataFrame, not {type(frame).__name__}")


def _column(frame: DataFrame, keyword: str, name: str) -> Column:
    if not isinstance(name, str):
        raise SettingsError(f"`{keyword}` must be a column's name on Spark")
    if name.casefold() not in (column.casefold() for column in frame.columns):
        raise DataError(f"`{keyword}`: there is no column '{name}'; the columns are {', '.join(frame.columns[:15])}")
    return functions.col("`" + name.replace("`", "``") + "`")


def _spelled(labels: Column) -> Column:
    """Labels that are equal wherever the library would join them, so that no cluster is sampled in part."""
    return functions.regexp_replace(functions.lower(labels.cast("string")), r"[.,]00?\s*$|00:00:00\s*$|(?U)\s", "")


def _last_draw(frame: DataFrame, draw: Column, rows: int, size: int) -> int:
    """The `size`-th smallest of the rows' draws, which are uniform on the 64-bit integers. No row is collected."""
    share = (size + 6 * math.sqrt(size)) / max(rows, 1)
    while rows > size:
        # Only draws that have a chance are sorted. Clusters of uneven sizes may need a wider net.
        bound = min(int(share * 2**64) - 2**63, 2**63 - 1)
        smallest = frame.select(draw.alias("draw")).where(functions.col("draw") <= bound).orderBy("draw").limit(size)
        found, last = smallest.select(functions.count("*"), functions.max("draw")).first()
        if found == size:
            return int(last)
        if share >= 1:
            raise DataError("the frame has other rows each time it is read; cache it first")
        share *= 2
    return 2**63 - 1


def _no_rows(frame: DataFrame) -> Any:
    return _frames.numbered(_collected(frame.limit(0)))


def _places(count: int) -> list[str]:
    """Names for columns on their way through Arrow, where Spark would misread a dot."""
    return [f"c{j}" for j in range(count)]


def _collected(frame: DataFrame) -> Any:
    return frame.toDF(*_places(len(frame.columns))).toArrow().rename_columns(frame.columns)


def _by_place(table: Any) -> Any:
    return pa.Table.from_arrays(table.columns, names=_places(table.num_columns))


def _schema_by_place(schema: StructType) -> StructType:
    return StructType(
        [StructField(name, field.dataType) for name, field in zip(_places(len(schema)), schema, strict=True)]
    )


def _schema(result: Any, frame: DataFrame) -> StructType:
    """The Spark schema of a result. An id or a kept column has the type that it has in the frame."""

    def kind(field: Any) -> Any:
        if _frames.is_copy(field):
            return frame.schema[int(field.metadata[_frames.POSITION])].dataType
        return {pa.float64(): DoubleType, pa.int64(): LongType, pa.string(): StringType}[field.type]()

    return StructType([StructField(field.name, kind(field)) for field in result.schema])


def _map(
    frame: DataFrame, learned: _native.Model | _native.Imputer, run: Callable[[Any, Any], Any], schema: StructType
) -> DataFrame:
    """Send what was learned, and have `run` apply it to each of the frame's Arrow batches."""
    # Spark Connect has no broadcast variables. A classic session broadcasts a large function by itself.
    packed, names = cloudpickle.dumps(learned.pack()), frame.columns
    is_model = isinstance(learned, _native.Model)

    def partition(batches: Iterator[Any]) -> Iterator[Any]:
        learned = (_native.Model if is_model else _native.Imputer).unpack(*pickle.loads(packed))
        for batch in batches:
            if batch.num_rows:
                yield from _by_place(run(learned, pa.Table.from_arrays(batch.columns, names=names))).to_batches()

    return frame.toDF(*_places(len(names))).mapInArrow(partition, _schema_by_place(schema)).toDF(*schema.names)
