"""`analyze` and `predict` on Spark frames. It needs the extra `conformal-ite[spark]`, on the executors too."""

from __future__ import annotations

import json
import math
import pickle
import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.types import DoubleType, LongType, StringType, StructField, StructType

from . import _frames, _native
from ._call import Call
from ._errors import DataError, SettingsError, warn
from ._model import Model
from ._options import FILES, READING
from ._results import Reported, Result

__all__ = ["analyze", "predict"]

_CHECKED_ROWS = 10_000
_UNSTEADY = "the frame has other rows each time it is read; cache it first"


class SampledResult(Result):
    """A result for all rows, part of whose summary is that of a sample. It opens by saying so."""

    def text(self, verbose: bool = False) -> str:
        note = self.summary["sample"]["note"]
        return (textwrap.fill(f"On Spark, {note}.", 100) + "\n\n" if note else "") + super().text(verbose)


def predict(model: Model, frame: DataFrame, **keywords: Any) -> DataFrame:
    """Give each row of a Spark frame its intervals or sets, as `Model.predict` does.

    The driver checks about 10,000 random rows, and stops or warns as it would for them. The rest of the work is lazy.

    Args:
        model: The model, which is sent to the executors.
        frame: The new rows.
        **keywords: Those of `Model.predict`, but for `cost`, `budget` and `spend`. Spark's rows have no order, so
            without `id` and `keep` the result keeps all the frame's columns. `threads` is for each task, and is 1 by
            default.

    Raises:
        StudyError: Where `Model.predict` would, for the rows that the driver checks.
    """
    _check_frame(frame)
    if not isinstance(model, Model):
        raise TypeError(f"`model` must be a conformal_ite.Model, not {type(model).__name__}")
    for name in {"cost", "budget", "spend"}.intersection(name for name, value in keywords.items() if value is not None):
        raise SettingsError(f"a new `{name}` holds among rows scored together, which Spark's are not; give it to `fit`")
    call = Call("spark.predict", keywords, without=FILES)
    settings = {**call.settings, "threads": keywords.get("threads") or 1, "quiet": True}
    if "id" not in settings:
        settings.setdefault("keep", "*")
    first = 0 if "id" in settings else 1

    def answer(model: _native.Model, rows: Any, settings: dict[str, Any]) -> tuple[Any, _native.Findings]:
        with Call("spark.predict", settings).request() as request:
            table, findings = model.predict(rows, request)
        table = pa.table(table)
        return table.select(range(first, table.num_columns)), findings

    checked = _frames.numbered(_collected(frame.sample(min(_CHECKED_ROWS / max(frame.count(), 1), 1.0), 0)))
    telling = _Telling.of(frame, checked, model._model.reads(), settings)
    with _without_places():
        table, findings = answer(model._model, telling.before(checked), settings)
    warn(Reported(findings, call.text).summary["warnings"])
    # A batch may have only the identical or the unfamiliar rows, and so does not judge for the frame.
    in_batches = {**settings, "accept": ["unsplit-ties", "unfamiliar-rows"]}
    return _map(frame, model._model, lambda own, rows: answer(own, rows, in_batches)[0], telling, _schema(table, frame))


def analyze(
    frame: DataFrame,
    *,
    treatment: str | None = None,
    outcome: str,
    id: str,
    sample_size: int = 200_000,
    **keywords: Any,
) -> Result:
    """Give every subject of a Spark frame an interval for their own effect.

    The driver learns and calibrates on a random sample. The executors give all other rows their intervals, with the
    same claim, and sum their scores for the averages. The frame is read several times, so cache one that is costly. One
    whose rows change is refused.

    Args:
        frame: The study.
        treatment: The column of the treatment.
        outcome: The column of the outcome.
        id: A column that identifies the rows. With `seed` it decides the sample, whatever the partitions.
        sample_size: The rows to sample. With `cluster`, whole clusters are sampled until there are this many.
        **keywords: Those of `conformal_ite.analyze`, but for `select`, `auxiliary`, `visit` and `output`. `threads` is
            for the driver.

    Returns:
        A result whose `table` is a lazy Spark frame of all rows. The averages, ratios and subgroups of its summary are
        those of all rows, and its other figures those of the sample, as `summary["sample"]` says.

    Raises:
        StudyError: If a check of the sample finds what would make the numbers wrong, and its kind is not in `accept`.
    """
    _check_frame(frame)
    if treatment is None or keywords.get("dose") is not None:
        raise SettingsError("`treatment` is needed on Spark; for a `dose`, fit on a sample and use `spark.predict`")
    keywords = {"treatment": treatment, "outcome": outcome, "id": id, **keywords}
    call = Call("spark.analyze", keywords, without=["output"])
    if not isinstance(sample_size, Integral) or sample_size < 2:
        raise SettingsError(f"`sample_size` is {sample_size!r}, but it must be a whole number from 2")
    with call.request():
        pass  # Keywords of the wrong type are refused before the frame is read.
    if not isinstance(outcome, str) or ("," in outcome and outcome not in frame.columns):
        raise SettingsError("`outcome` must be one column's name on Spark; several are not built")
    ids, clusters = _column(frame, "id", id), keywords.get("cluster")
    roles = [ids, _column(frame, "treatment", treatment), _column(frame, "outcome", outcome)]
    checksum = functions.sum(functions.xxhash64(*roles).cast("decimal(38, 0)"))
    rows, named, first_reading = frame.select(functions.count("*"), functions.count(ids), checksum).first()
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
    if frame.select(checksum).first()[0] != first_reading:
        raise DataError(_UNSTEADY)

    with call.request(_frames.Arrow(sample)) as request:
        (table, findings), imputer = _native.analyze_sample(sample, request)
        reads = imputer.reads(request)
    table = pa.table(table)
    schema, settings = _schema(table, frame), {**call.settings, "threads": 1, "quiet": True}

    def run(imputer: _native.Imputer, rows: Any) -> Any:
        with Call("spark.analyze", settings).request() as request:
            return pa.table(imputer.analyze(rows, request)[0])

    telling = _Telling.of(frame, sample, reads, settings)
    if telling.places:
        with call.request() as request:
            own = sample.take([0, *(_native.telling_rows(sample, reads, request) or [])])
        with _without_places():
            _check_alike(run(imputer, own), telling.apply(run, imputer, own))

    note = None
    if sample.num_rows < rows:
        totals, what = [], "the summary's figures, checks and warnings"
        if imputer.has_totals():
            totals = _totals(frame.where(~is_sampled), draw if clusters else None, imputer, telling, settings)
            what = "the averages, ratios and subgroups use all rows, and the other figures, checks and warnings"
        note = (
            f"{what} come from a random sample of {sample.num_rows:,} of the {rows:,} rows; "
            "every row has its interval, with the same claim"
        )
        findings = imputer.extend(findings, json.dumps(totals), rows, note)

    sampled = frame.sparkSession.createDataFrame(_by_place(table), _schema_by_place(schema)).toDF(*schema.names)
    others = _map(frame.where(~is_sampled), imputer, run, telling, schema)
    result = SampledResult(sampled.union(others), findings, call.text)
    result.summary["sample"] = {"rows": sample.num_rows, "of_rows": rows, "note": note}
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
            raise DataError(_UNSTEADY)
        share *= 2
    return 2**63 - 1


@dataclass(frozen=True)
class _Telling:
    """The few rows of a frame that settle its decimal marks, its order of day and month, and its codes of a status.

    Every batch is read together with them, and so as the whole frame would be.
    """

    places: list[int]
    """The positions of their columns in the frame."""
    rows: Any = None

    @classmethod
    def of(cls, frame: DataFrame, some: Any, reads: str, settings: dict[str, Any]) -> _Telling:
        """It reads the frame only if its types, which are those of `some` of its rows, leave anything to settle."""
        settings = {name: value for name, value in settings.items() if name in READING}

        def find(rows: Any) -> list[int] | None:
            with Call("spark.predict", {**settings, "threads": 1, "quiet": True}).request() as request:
                return _native.telling_rows(rows, reads, request)

        def among(rows: Any) -> Any:
            return rows.take(pa.array(find(rows.rename_columns(names)), pa.int64()))

        def partition(batches: Iterator[Any]) -> Iterator[Any]:
            if found := [among(pa.table(batch)) for batch in batches]:
                yield from among(pa.concat_tables(found)).to_batches()

        if find(some.slice(0, 0)) is None:
            return cls([])
        # Of the other types, only a status has a say.
        is_text = [field.type in (pa.string(), pa.large_string()) for field in some.schema]
        places = [j for j, own in enumerate(is_text) if own or find(some.slice(0, 0).select([j])) is not None]
        names = [some.column_names[j] for j in places]
        narrow = frame.toDF(*_places(len(frame.columns))).select(*(f"c{j}" for j in places))
        return cls(places, among(narrow.mapInArrow(partition, narrow.schema).toArrow()))

    def before(self, rows: Any) -> Any:
        """These rows and then a batch's, from whose first they take their other columns."""
        if not self.places or not rows.num_rows:
            return rows
        columns = rows.take(np.zeros(self.rows.num_rows, dtype=int)).columns
        for place, column in zip(self.places, self.rows.columns, strict=True):
            columns[place] = column.cast(columns[place].type)
        return pa.concat_tables([pa.Table.from_arrays(columns, schema=rows.schema), rows])

    def apply(self, run: Callable[[Any, Any], Any], learned: Any, rows: Any) -> Any:
        """The results of a batch alone. With several arms, each row has several."""
        results = run(learned, together := self.before(rows))
        return results.slice((together.num_rows - rows.num_rows) * (results.num_rows // together.num_rows))


@contextmanager
def _without_places() -> Iterator[None]:
    """A row's number on the driver says nothing of where it is in the frame."""
    try:
        yield
    except DataError as error:
        error.args = (re.sub(r"^(column '.*?'), row \d+:", r"\1:", str(error)),)
        raise


def _check_alike(sampled: Any, whole: Any) -> None:
    """Refuse a sample whose results change once it is read as the whole frame is."""
    for own, other in zip(sampled.columns, whole.columns, strict=True):
        if own.type == pa.float64() and not np.allclose(own.to_numpy(), other.to_numpy(), rtol=1e-4, equal_nan=True):
            remedy = "pass `decimal` for numbers in text, or `event` for a status"
            raise DataError(f"the sample alone is read otherwise than the whole frame; {remedy}")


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
    frame: DataFrame,
    learned: _native.Model | _native.Imputer,
    run: Callable[[Any, Any], Any],
    telling: _Telling,
    schema: StructType,
) -> DataFrame:
    """Send what was learned, and have `run` apply it to each of the frame's Arrow batches."""
    # Spark Connect has no broadcast variables. A classic session broadcasts a large function by itself.
    packed, names = cloudpickle.dumps(learned.pack()), frame.columns
    is_model = isinstance(learned, _native.Model)

    def partition(batches: Iterator[Any]) -> Iterator[Any]:
        learned = (_native.Model if is_model else _native.Imputer).unpack(*pickle.loads(packed))
        for batch in batches:
            if batch.num_rows:
                rows = pa.Table.from_arrays(batch.columns, names=names)
                yield from _by_place(telling.apply(run, learned, rows)).to_batches()

    return frame.toDF(*_places(len(names))).mapInArrow(partition, _schema_by_place(schema)).toDF(*schema.names)


def _totals(
    frame: DataFrame, unit: Column | None, imputer: _native.Imputer, telling: _Telling, settings: dict[str, Any]
) -> list[dict[str, Any]]:
    """For each cell of the averages, the sums of these rows' three scores, and those of their products by `unit`."""
    packed, names, is_clustered = cloudpickle.dumps(imputer.pack()), frame.columns, unit is not None
    pairs = [(j, k) for j in range(3) for k in range(3)]
    sums, products = ["rows", "s0", "s1", "s2"], [f"p{j}{k}" for j, k in pairs]
    # A cluster may span batches, so its products must wait for its sums. Those of a row are taken at once.
    keys, columns = (["cell", "unit"], sums) if is_clustered else (["cell"], [*sums, *products])

    def partition(batches: Iterator[Any]) -> Iterator[Any]:
        imputer = _native.Imputer.unpack(*pickle.loads(packed))
        for batch in filter(len, batches):
            together = telling.before(pa.Table.from_arrays(batch.columns[:-1], names=names))
            with Call("spark.analyze", settings).request() as request:
                scores = pa.table(imputer.score(together, request))
            places = scores["row"].to_numpy() - (together.num_rows - batch.num_rows)
            found = {name: scores[name].to_numpy()[places >= 0] for name in ("cell", *sums[1:])}
            found |= {"unit": batch.columns[-1].to_numpy()[places[places >= 0]], "rows": np.ones(len(found["cell"]))}
            found |= {f"p{j}{k}": found[f"s{j}"] * found[f"s{k}"] for j, k in pairs if not is_clustered}
            summed = pa.table(found).group_by(keys, use_threads=False).aggregate([(name, "sum") for name in columns])
            yield from (
                summed.select([*keys, *(f"{name}_sum" for name in columns)]).rename_columns(keys + columns).to_batches()
            )

    def summed(parts: DataFrame, keys: list[str], columns: list[str]) -> DataFrame:
        return parts.groupBy(*keys).agg(*(functions.sum(name).alias(name) for name in columns))

    keyed = frame.select("*", functions.lit(0) if unit is None else unit).toDF(*_places(len(names) + 1))
    schema = ", ".join([*(f"{name} long" for name in keys), *(f"`{name}` double" for name in columns)])
    parts = keyed.mapInArrow(partition, schema)
    if is_clustered:
        parts = summed(parts, keys, sums)
        parts = parts.withColumns({f"p{j}{k}": parts[f"s{j}"] * parts[f"s{k}"] for j, k in pairs})
    parts = parts.withColumn("units", functions.lit(1.0) if is_clustered else parts["rows"])
    return [
        {
            "cell": row["cell"],
            "rows": int(row["rows"]),
            "units": row["units"],
            "sums": [row[name] for name in sums[1:]],
            "products": [[row[f"p{j}{k}"] for k in range(3)] for j in range(3)],
        }
        for row in summed(parts, ["cell"], [*sums, *products, "units"]).collect()
    ]
