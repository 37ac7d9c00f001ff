"""What a node that parses examples is told, whichever of TensorFlow's ops it has."""

from collections.abc import Sequence
from typing import NamedTuple

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import Value

from ..extractor import Handle


class Parsing(NamedTuple):
    node: str
    op_type: str
    grammar: ops.Grammar
    features: Sequence[ops.FeatureSpec]
    is_batch: bool
    records: Value | Handle
    labels: Value | Handle | None
    """The records' names, which TensorFlow only counts and quotes."""
    defaults: Sequence[Value | Handle]

    @property
    def operands(self) -> list[Value | Handle]:
        return [self.records, *self.defaults]

    @property
    def feature_defaults(self) -> list[Value | Handle | None]:
        """For each feature its default, if it is of a kind that has one."""
        defaults = iter(self.defaults)
        return [next(defaults, None) if x.has_default else None for x in self.features]

    def outputs(self) -> list[list[Value]]:
        """The parts of each feature, parsed from the records."""
        tensors = [x for x in self.operands if isinstance(x, Value)]
        if len(tensors) < len(self.operands):
            raise OpError("its records or its defaults cannot be computed")
        records, *defaults = tensors
        if records.rank != self.is_batch:
            raise OpError(f"its records must be a {'vector' if self.is_batch else 'scalar'}")
        count = ops.size(ops.reshape(records, [-1]), 0)
        if isinstance(self.labels, Value) and self.labels.size != 0:
            given = ops.size(ops.reshape(self.labels, [-1]), 0)
            ops.check((given > 0) & ops.not_equal(given, count), "each record needs one name")
        if self.grammar == "sequence_example" and any(x.size == 0 for x in defaults):
            ops.check(ops.equal(count, 0), "a required feature needs at least one record")
        return ops.parse_examples(records, defaults, self.features, self.grammar)


class Cut(NamedTuple):
    """A parsing node whose features became inputs."""

    parsing: Parsing
    names: Sequence[Sequence[str]]
    """The input for each part of each feature."""
    batch: int
    """Equal for nodes that parse the same records."""
