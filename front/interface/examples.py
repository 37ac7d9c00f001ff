"""Cuts a graph where it parses `tf.train.Example`s, and makes the features its inputs."""

from collections.abc import Sequence

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I64, DType, Parameter, Value, current_scope, dims, in_order

from ..extractor import Handle
from ..importer import FAILED, Context
from .input_spec import DimSpec, InputSpec
from .inputs import Declared, Inputs, Sizes, common_size, inferred_size
from .parsing import Cut, Parsing

type Ports = Sequence[Sequence[int]]
"""For each part of each feature, the node's port."""

_ANY = DimSpec()


def parse(context: Context, parsing: Parsing, ports: Ports) -> list[list[Value]] | None:
    """The parts of each feature, as inputs if the model can be cut here. `None` if it fails."""
    inputs = context.frame.importer.inputs
    if inputs.cuts_parsing and current_scope() is inputs.scope:
        examples = _Examples(inputs, parsing)
        try:
            return examples.cut(ports)
        except _NameTaken:
            pass
    return None if FAILED in parsing.operands else parsing.outputs()


class _NameTaken(Exception):
    """One input cannot stand for two features, nor for one in two types or shapes."""


class _Examples:
    """The features of one parsing node. They all describe the same batch."""

    def __init__(self, inputs: Inputs, parsing: Parsing) -> None:
        self.inputs, self.parsing, self.is_batch = inputs, parsing, parsing.is_batch
        self.source = parsing.node if isinstance(parsing.records, Handle) else parsing.records
        inputs.batch_sizes.setdefault(self.source, None)
        self.number = list(inputs.batch_sizes).index(self.source)
        name = f"batch_{self.number + 1}" if self.number else "batch"
        self.batch: int | DimSpec = DimSpec(name=name) if inputs.batch is None else inputs.batch

    def cut(self, ports: Ports) -> list[list[Value]]:
        inputs, parsing, records = self.inputs, self.parsing, self.parsing.records
        if isinstance(records, Value):
            inputs.optional.update(op for op in in_order([records.op]) if isinstance(op, Parameter))
            if records.rank:
                self._fit_batch(inferred_size(records.shape[0]))
        names = [self._names(feature) for feature in parsing.features]
        for feature, own in zip(parsing.features, names):
            for each, part in zip(own, feature.parts):
                meaning = self.number, feature.key, feature.is_list, part
                if inputs.meanings.setdefault(each, meaning) != meaning:
                    raise _NameTaken
            shape = inputs.unplaced.get(own[0], InputSpec()).shape
            if shape and self.is_batch and not feature.parts[0]:
                self._fit_batch(shape[0])
        parts = list(map(self._parts, parsing.features, names, ports))
        inputs.cuts.append(Cut(parsing, names, self.number))
        inputs.notes.append(
            f"Cut at {parsing.op_type} '{parsing.node}': the IR's inputs are its features, "
            "by their keys."
        )
        return parts

    def _names(self, feature: ops.FeatureSpec) -> list[str]:
        """Features of a second batch of examples may have the keys of the first."""
        key = feature.key.decode(errors="backslashreplace")
        suffix = f"_{self.number + 1}" if self.number else ""
        return [f"{key}/{part}{suffix}" if part else key + suffix for part in feature.parts]

    def _fit_batch(self, size: int | DimSpec) -> None:
        common = common_size(size, self.batch) or self.batch
        if isinstance(common, DimSpec) and common.low == common.high:
            common = common.low
        self.batch = common

    def _parts(
        self, feature: ops.FeatureSpec, names: Sequence[str], ports: Sequence[int]
    ) -> list[Value]:
        if feature.layout == "sparse":
            return self._sparse(feature, names, ports)
        if feature.layout == "ragged":
            return self._ragged(feature, names, ports)
        steps = (_ANY,) * (feature.layout == "padded")
        parts = [self._dense(names[0], ports[0], feature.dtype, (*steps, *feature.shape))]
        if feature.is_list:
            parts.append(self._dense(names[1], ports[1], I64, ()))
            self.inputs.optional.add(parts[1])
        return parts

    def _dense(self, name: str, port: int, dtype: DType, sizes: Sizes) -> Value:
        value = self._input(name, port, dtype, (self.batch, *sizes) if self.is_batch else sizes)
        if self.is_batch:
            self._rows(ops.size(value, 0), name)
        return value

    def _sparse(
        self, feature: ops.FeatureSpec, names: Sequence[str], ports: Sequence[int]
    ) -> list[Value]:
        rank = self.is_batch + feature.is_list + 1
        indices = self._input(names[0], ports[0], I64, (_ANY, rank))
        values = self._input(names[1], ports[1], feature.dtype, (inferred_size(indices.shape[0]),))
        dense_shape = self._input(names[2], ports[2], I64, (rank,))
        if self.is_batch:
            rows = self._rows(dense_shape[0], names[2])
            if dense_shape.const is None:
                dense_shape = ops.vector([rows, *ops.elements_of(dense_shape)[1:]])
        return [indices, values, dense_shape]

    def _ragged(
        self, feature: ops.FeatureSpec, names: Sequence[str], ports: Sequence[int]
    ) -> list[Value]:
        values = self._input(names[0], ports[0], feature.dtype, (_ANY,))
        splits = ops.const([], feature.splits_type)
        if self.is_batch:
            length = self.batch + 1 if isinstance(self.batch, int) else self.inputs.splits_length
            splits = self._input(names[1], ports[1], feature.splits_type, (length,))
            self._rows(ops.size(splits, 0) - 1, names[1])
        if not feature.is_list:
            return [values, splits]
        return [values, splits, self._input(names[2], ports[2], feature.splits_type, (DimSpec(1),))]

    def _rows(self, claimed: Value, name: str) -> Value:
        """The size of the batch, with which what one feature claims has to agree."""
        sizes = self.inputs.batch_sizes
        rows = ops.const(self.batch, I64) if isinstance(self.batch, int) else claimed
        rows = sizes[self.source] or rows
        sizes[self.source] = rows
        if rows.as_dims() != claimed.as_dims():
            if dims.differ(rows.as_dims()[0], claimed.as_dims()[0]):
                raise OpError(f"'{name}' has another batch size than the other features")
            current_scope().origin = self.parsing.node
            ops.check(ops.not_equal(claimed, rows), f"'{name}' has another batch size")
        return rows

    def _input(self, name: str, port: int, dtype: DType, shape: Sizes) -> Value:
        inputs, declared = self.inputs, Declared(dtype, shape)
        if name not in inputs.features:
            spec, tensor = inputs.unplaced.get(name, InputSpec()), f"{self.parsing.node}:{port}"
            value = inputs.add([name], tensor, declared, spec, has_batch=False)
            inputs.features[name] = declared, value
            current_scope().origin = self.parsing.node
        known, value = inputs.features[name]
        if known != declared:
            raise _NameTaken
        return value
