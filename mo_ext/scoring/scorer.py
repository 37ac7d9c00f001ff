"""Turns a batch of rows into a table of scores."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mo_ext.errors import DataError, InferenceError, UsageError

from .feeds import Feeder, features_of
from .files import Batch

type Shapes = Mapping[str, Sequence[int | None]]


class Scorer:
    """Any thread may call it, and it can be pickled."""

    def __init__(self, model: Any, output_shapes: Shapes, keep: Sequence[str]) -> None:
        self._model, self._shapes, self._keep = model, output_shapes, keep
        self._feeder = Feeder(model)
        self.columns = self._feeder.columns | set(keep)
        if taken := set(keep) & {name.removesuffix(":0") for name in model.output_names}:
            raise UsageError(f"--keep cannot name '{min(taken)}', which is an output too.")

    def __call__(self, batch: Batch) -> Any:
        try:
            return self._score(batch.rows)
        except InferenceError as error:
            raise self._blame(batch, error) from None

    def _score(self, rows: Any) -> Any:
        results = self._model(self._feeder.feeds(rows))
        return pa.table(self._kept(rows) | dict(self._outputs(results, len(rows))))

    def _blame(self, batch: Batch, error: InferenceError) -> DataError:
        """Narrow the failure down to the first row, or to rows that fail only together."""
        if len(batch.rows) == 1:
            return DataError(f"{batch.place()}: {error}")
        for half in batch.halves():
            try:
                self._score(half.rows)
            except InferenceError as narrower:
                return self._blame(half, narrower)
        return DataError(f"{batch.place()}, and the {len(batch.rows) - 1:,} after it: {error}")

    def _kept(self, rows: Any) -> dict[str, Any]:
        if not isinstance(rows, list):
            if missing := set(self._keep) - set(rows.schema.names):
                raise InferenceError(f"there is no column {min(missing)!r} to --keep")
            return {key: rows.column(key) for key in self._keep}
        features = features_of(rows, self._keep) if self._keep else {}
        for key in self._keep:
            if key not in features or features[key].value_lengths().unique().to_pylist() != [1]:
                raise InferenceError(f"the feature {key!r} to --keep must have one value")
        return {key: features[key].flatten() for key in self._keep}

    def _outputs(self, results: Mapping[str, Any], count: int) -> Iterator[tuple[str, Any]]:
        for name, array in results.items():
            key, _, part = name.rpartition("/")
            if part == "row_splits" and f"{key}/values" in results:
                continue
            if count == 1 and array.ndim == len(self._shapes.get(name, ())) - 1:
                array = array[None]  # which a Squeeze without axes has taken away
            column = self._column(name, array) if array.ndim else ()
            if part == "values" and f"{key}/row_splits" in results:
                splits = pa.array(results[f"{key}/row_splits"], pa.int32())
                name, column = key, pa.ListArray.from_arrays(splits, column)
            if len(column) != count:
                raise InferenceError(
                    f"the output {name!r} does not have a row for each of the data's; "
                    "leave it out with the --output of mo-convert"
                )
            yield name.removesuffix(":0"), column

    def _column(self, name: str, array: NDArray[Any]) -> Any:
        """Further axes are lists, except that an output which is always `[?,1]` is plain."""
        column = pa.array(array.ravel(), pa.binary() if array.dtype.hasobject else None)
        if list(self._shapes.get(name, ()))[1:] == [1]:
            return column
        for axis in reversed(range(1, array.ndim)):
            starts = np.arange(np.prod(array.shape[:axis]) + 1) * array.shape[axis]
            column = pa.ListArray.from_arrays(pa.array(starts, pa.int32()), column)
        return column
