"""Turns the features that a graph parses from `tf.train.Example`s into inputs."""

from __future__ import annotations

from collections.abc import Sequence

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I64, DType, Parameter, Value, current_scope, dims, in_order

from ..extractor import Handle
from ..files import Shape
from ..importer import Context
from .input_spec import DimSpec, InputSpec
from .inputs import Declared, Sizes, common_size, inferred_size, stored_sizes

_ANY = DimSpec()


class Examples:
    """The features of one parsing node. They all describe the same batch."""

    def __init__(self, context: Context, serialized: Value | Handle, is_batch: bool) -> None:
        self.inputs = inputs = context.frame.importer.inputs
        if current_scope() is not inputs.scope:
            raise OpError("parsing inside a branch or loop is not supported")
        self.node = context.frame.prefix + context.node.name
        self.source = serialized if isinstance(serialized, Value) else self.node
        self.is_batch = is_batch
        self.ports = 0
        """How many of the node's outputs have been made."""
        inputs.batch_sizes.setdefault(self.source, None)
        self.number = list(inputs.batch_sizes).index(self.source)
        name = f"batch_{self.number + 1}" if self.number else "batch"
        self.batch: int | DimSpec = DimSpec(name=name) if inputs.batch is None else inputs.batch
        if isinstance(serialized, Value):
            above = in_order([serialized.op])
            inputs.optional.update(op for op in above if isinstance(op, Parameter))
            if serialized.rank:
                self._fit_batch(inferred_size(serialized.shape[0]))
        inputs.notes.append(
            f"Cut at {context.node.op} '{self.node}': the inputs are its features, by their keys."
        )

    def parse(
        self,
        sparse_keys: Sequence[str],
        sparse_types: Sequence[DType],
        dense_keys: Sequence[str],
        dense_types: Sequence[DType],
        dense_shapes: Sequence[Shape],
        has_steps: bool = False,
    ) -> dict[str, list[Value]]:
        """The outputs of the node for sparse and dense features, or for lists of them."""
        if has_steps:
            dense_shapes = [None if shape is None else (None, *shape) for shape in dense_shapes]
        _require_as_many(sparse_keys, sparse_types)
        _require_as_many(dense_keys, dense_types, dense_shapes)
        for key in dense_keys:
            if self.is_batch and (shape := self.inputs.unplaced.get(key, InputSpec()).shape):
                self._fit_batch(shape[0])
        first, first_dense = self.ports, self.ports + 3 * len(sparse_keys)
        dense = [
            self._dense(key, first_dense + k, dtype, shape)
            for k, (key, dtype, shape) in enumerate(zip(dense_keys, dense_types, dense_shapes))
        ]
        sparse = [
            self._sparse(key, range(first + k, first_dense, len(sparse_keys)), dtype, has_steps)
            for k, (key, dtype) in enumerate(zip(sparse_keys, sparse_types))
        ]
        self.ports = first_dense + len(dense)
        parsed = {
            "sparse_indices": [indices for indices, _, _ in sparse],
            "sparse_values": [values for _, values, _ in sparse],
            "sparse_shapes": [dense_shape for _, _, dense_shape in sparse],
            "dense_values": dense,
        }
        if has_steps:
            ports = enumerate(dense_keys, self.ports)
            parsed["dense_lengths"] = [
                self._dense(f"{key}/lengths", k, I64, ()) for k, key in ports
            ]
            self.inputs.optional.update(parsed["dense_lengths"])
        return parsed

    def ragged(
        self, keys: Sequence[str], value_types: Sequence[DType], split_types: Sequence[DType]
    ) -> dict[str, list[Value]]:
        """The outputs for its ragged features, which follow those of `parse`."""
        _require_as_many(keys, value_types, split_types)
        values, splits = [], []
        for k, key in enumerate(keys):
            port = self.ports + k
            values.append(self._feature(f"{key}/values", port, value_types[k], (_ANY,)))
            splits.append(self._row_splits(f"{key}/row_splits", port + len(keys), split_types[k]))
        self.ports += 2 * len(keys)
        return {"ragged_values": values, "ragged_row_splits": splits}

    def _fit_batch(self, size: int | DimSpec) -> None:
        common = common_size(size, self.batch) or self.batch
        if isinstance(common, DimSpec) and common.low == common.high:
            common = common.low
        self.batch = common

    def _dense(self, key: str, port: int, dtype: DType, shape: Shape) -> Value:
        sizes = stored_sizes(shape)
        if sizes is None:
            raise OpError(f"the feature '{key}' has no known rank")
        value = self._feature(key, port, dtype, (self.batch, *sizes) if self.is_batch else sizes)
        if self.is_batch:
            self._rows(ops.size(value, 0), key)
        return value

    def _sparse(
        self, key: str, ports: range, dtype: DType, has_steps: bool
    ) -> tuple[Value, Value, Value]:
        rank = self.is_batch + has_steps + 1
        names = [f"{key}/{part}" for part in ("indices", "values", "dense_shape")]
        indices = self._feature(names[0], ports[0], I64, (_ANY, rank))
        values = self._feature(names[1], ports[1], dtype, (inferred_size(indices.shape[0]),))
        dense_shape = self._feature(names[2], ports[2], I64, (rank,))
        if self.is_batch:
            rows = self._rows(dense_shape[0], names[2])
            if dense_shape.const is None:
                dense_shape = ops.vector([rows, *ops.elements_of(dense_shape)[1:]])
        return indices, values, dense_shape

    def _row_splits(self, name: str, port: int, dtype: DType) -> Value:
        if not self.is_batch:
            return self._feature(name, port, dtype, (2,))
        length = self.batch + 1 if isinstance(self.batch, int) else self.inputs.splits_length
        splits = self._feature(name, port, dtype, (length,))
        self._rows(ops.size(splits, 0) - 1, name)
        return splits

    def _rows(self, claimed: Value, name: str) -> Value:
        """The size of the batch, with which what one feature claims has to agree."""
        sizes = self.inputs.batch_sizes
        rows = ops.const(self.batch, I64) if isinstance(self.batch, int) else claimed
        rows = sizes[self.source] or rows
        sizes[self.source] = rows
        if rows.as_dims() != claimed.as_dims():
            if dims.differ(rows.as_dims()[0], claimed.as_dims()[0]):
                raise OpError(f"'{name}' has another batch size than the other features")
            current_scope().origin = self.node
            ops.check(ops.not_equal(claimed, rows), f"'{name}' has another batch size")
        return rows

    def _name(self, key: str) -> str:
        """Features of a second batch of examples may have the keys of the first."""
        return f"{key}_{self.number + 1}" if self.number else key

    def _feature(self, key: str, port: int, dtype: DType, shape: Sizes) -> Value:
        inputs, name = self.inputs, self._name(key)
        declared = Declared(dtype, shape)
        if name not in inputs.features:
            if any(
                name in parameter.names for parameter in inputs.tensors.keys() - inputs.optional
            ):
                raise OpError(f"the feature '{name}' has the name of another input")
            spec = inputs.unplaced.get(name, InputSpec())
            value = inputs.add([name], f"{self.node}:{port}", declared, spec, has_batch=False)
            inputs.features[name] = declared, value
        known, value = inputs.features[name]
        if known != declared:
            raise OpError(f"the feature '{name}' is parsed twice, with different types or shapes")
        return value


def _require_as_many(keys: Sequence[str], *others: Sequence[object]) -> None:
    if any(len(other) != len(keys) for other in others):
        raise OpError("its keys, types and shapes differ in number")
