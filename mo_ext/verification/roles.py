"""Works out what each input of a model is for, from the ops that read it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any, Literal

from mo_ext import ops
from mo_ext.ir import I64, STRING, Array, Dim, Graph, Op, Parameter, Port, Value, dims, in_order

Kind = Literal["plain", "coordinates", "extent", "row_splits", "row_lengths", "row_ids"]
_PARTITIONS = ("coordinates", "row_splits", "row_lengths", "row_ids")
_SPARSE_RANKS = (1, 2, 3, 4, 5)
_CLOSE = 7  # inputs in a column: two sparse triples, and one that tells the batch size


@dataclass
class Role:
    kind: Kind = "plain"
    limits: list[Dim] = field(default_factory=list)
    """The lengths of the axes that its elements index."""
    padding: Any = None
    """The value that the model takes for an absent element."""
    vocabulary: Array | None = None
    is_text: bool = False
    """Whether the vocabulary is for parts of its strings."""
    boundaries: Array | None = None
    extent: Value | None = None
    """The dense shape that goes with coordinates."""
    partition: Parameter | None = None
    """The input that says which row each of its elements is in."""
    twin: Parameter | None = None
    """For weights, the ids whose rows they must match."""

    @property
    def is_partition(self) -> bool:
        return self.kind in _PARTITIONS


def find_roles(flow: Graph, features: Mapping[str, Any] = {}) -> dict[Parameter, Role]:
    """`features` describes the inputs that are parts of parsed features."""
    finder = _Finder(flow)
    for x in flow.parameters:
        finder.follow(x)
    finder.pair_extents()
    finder.pair_values()
    finder.limit_by_shards()
    finder.pair_parts(features)
    return finder.roles


class _Finder:
    def __init__(self, flow: Graph) -> None:
        self.flow = flow
        self.roles = {x: Role() for x in flow.parameters}
        self.positions = {x: position for position, x in enumerate(flow.parameters)}
        self.computing = set(in_order(flow.results))
        """The ops that outputs need. The others only serve assertions."""
        self.pruned: set[Parameter] = set()
        self.never_negative: set[Parameter] = set()
        self.sources: dict[Op, frozenset[Parameter]] = {}
        for op in flow.ops:
            groups = {self.sources[value.op] for value in op.inputs}
            own = [op] if isinstance(op, Parameter) else []
            self.sources[op] = groups.pop() if len(groups) == 1 else frozenset(own).union(*groups)
        close = (group for group in dict.fromkeys(self.sources.values()) if len(group) <= _CLOSE)
        self.meetings = [*_declared_triples(flow.parameters), *sorted(close, key=len)]
        """The small sets of inputs that ops depend on. Inputs that belong together meet early."""

    def follow(self, x: Parameter) -> None:
        """Visit the readers of an input's elements, through ops that pass them on."""
        role, seen = self.roles[x], set[Value]([x])
        pending: list[tuple[Value, int, int]] = [(x, 1, 0)]  # value = x // divisor + offset
        while pending:
            value, divisor, offset = pending.pop()
            for user in self.flow.users[value]:
                if (limit := self._limit(user, value)) is not None:
                    role.limits.append((limit - offset) * divisor)
                if (divisor, offset) == (1, 0):
                    self._note_use(x, value, user)
                for step in _passed_on(user, value, divisor, offset):
                    if step[0] not in seen:
                        seen.add(step[0])
                        pending.append(step)
        if role.padding is None and x in self.pruned and x not in self.never_negative:
            role.padding = -1
        if x.dtype == STRING and role.vocabulary is None:
            tables = (_keys(op) for op in self.flow.ops if x in self.sources[op])
            words = (keys for keys in tables if keys is not None and keys.dtype == STRING)
            role.vocabulary = next(words, None)
            role.is_text = role.vocabulary is not None

    def _limit(self, user: Op, value: Value) -> Dim | None:
        match user:
            case ops.Take(data, indices, axis) | ops.Gather(data, indices, axis):
                return data.shape[axis] if indices is value else None
            case ops.OneHot(indices) if indices is value:
                return user.shape[user.axis]
            case ops.GatherNd(params, indices) if indices is value and user.depth:
                return params.shape[0] if user.depth == 1 else 2
            case ops.ScatterAt(_, indices) if indices is value and user.depth:
                return user.shape[0] if user.depth == 1 else 2
            case ops.Bincount(bins) if bins is value:
                return user.shape[-1]
            case ops.SegmentReduce(_, ids, Value()) if ids is value:
                return user.shape[0]
            case ops.DynamicPartition(_, partitions, count) if partitions is value:
                return count
            case ops.Less() | ops.GreaterEqual() if user not in self.computing:
                bound = user.inputs[1]
                if user.inputs[0] is value and not bound.rank and bound.items:
                    return None if bound.bounds[1] <= 1 else bound.items[0]
        return None

    def _note_use(self, x: Parameter, value: Value, user: Op) -> None:
        role = self.roles[x]
        is_vector, is_matrix = (x.is_integer and x.rank == rank for rank in (1, 2))
        if (keys := _keys(user)) is not None and keys.dtype.kind == x.dtype.kind:
            role.vocabulary = keys
        match user:
            case ops.NotEqual() | ops.Equal() if x.rank and user in self.computing:
                marker = _scalar(user.inputs[1])
                if marker in (-1, 0, b"") and role.padding is None:
                    role.padding = marker
            case ops.GreaterEqual() if value.is_integer and _scalar(user.inputs[1]) == 0:
                is_asserted = any(
                    isinstance(y, ops.ReduceLogicalAnd) for y in self.flow.users[user]
                )
                is_mask = user in self.computing and not is_asserted
                (self.pruned if is_mask else self.never_negative).add(x)
            case ops.Bucketize() if user.inputs[0] is value:
                role.boundaries = user.inputs[1].const
            case ops.SparseFillEmptyRows() | ops.SparseToDense() if user.indices is value:
                if is_matrix:
                    role.kind, role.extent = "coordinates", user.dense_shape
            case ops.SparseReshape() if user.indices is value and is_matrix:
                role.kind = "coordinates"
            case ops.SegmentReduce() if user.segment_ids is value and user.is_sorted:
                role.kind = "coordinates" if is_matrix else "row_ids" if is_vector else "plain"
            case ops.RowSplits() if user.splits is value and is_vector:
                role.kind = "row_splits"
            case ops.RaggedToTensor() if value in user.partitions and is_vector:
                is_ids = user.are_row_ids[user.partitions.index(value)]
                role.kind = "row_ids" if is_ids else "row_splits"
            case ops.CumSum() | ops.RowIds() if is_vector:
                role.kind = "row_lengths"
            case ops.Less() | ops.Subtract() if is_vector and _are_neighbours(*user.inputs):
                role.kind = "row_splits"

    def pair_extents(self) -> None:
        """Give each matrix of coordinates the closest input that can be its dense shape."""
        for group in self.meetings:
            integers = [x for x in self._in_order(group) if x.dtype == I64]
            for x, y in permutations(integers, 2):
                matrix, vector = self.roles[x], self.roles[y]
                fits = x.rank == 2 and y.shape == x.shape[1:] and y.shape[0] in _SPARSE_RANKS
                if fits and vector.kind == "plain" and matrix.extent not in self.roles:
                    matrix.kind, matrix.extent = "coordinates", y
                if matrix.extent is y:
                    vector.kind = "extent"

    def pair_values(self) -> None:
        """Join values to the inputs that divide them into rows, and weights to their ids."""
        roles = self.roles
        plain = [x for x, role in roles.items() if role.kind == "plain" and x.rank]
        for x in (x for x in plain if not _has_batch_axis(x)):
            dividers = (y for y in self._nearby(x) if roles[y].is_partition)
            fitting = (y for y in dividers if x.rank == 1 or roles[y].kind != "coordinates")
            roles[x].partition = next(fitting, None)
        with_ids = {roles[x].partition for x in plain if not x.is_float}
        for x in plain:
            role = roles[x]
            if x.is_float and (role.partition or role.padding is not None):
                ids = (y for y in self._nearby(x) if not y.is_float and y.rank == x.rank)
                role.twin = next((y for y in ids if roles[y].kind == "plain"), None)
            # Weights may have coordinates of their own, which must equal those of their ids.
            if role.twin and (leader := roles[role.twin].partition):
                for y in (*self._nearby(x), *self._nearby(leader)):
                    if y not in with_ids and roles[y].kind == roles[leader].kind:
                        roles[y].twin = leader
                        break

    def pair_parts(self, features: Mapping[str, Any]) -> None:
        """A parser gives parts that fit together, even those that the model does not read."""
        groups: dict[str, dict[str, Parameter]] = {}
        for x in self.roles:
            if feature := features.get(x.names[0]):
                groups.setdefault(feature["key"], {})[feature["part"]] = x
        for parts in groups.values():
            inner = parts.get("values")
            for name in "indices", "step_splits", "row_splits":
                if name in parts:
                    x = parts[name]
                    self.roles[x].kind = "coordinates" if name == "indices" else "row_splits"
                    self.roles[x].partition = None
                    if inner is not None:
                        self.roles[inner].partition = x
                    inner = x
            if parts.keys() >= {"indices", "dense_shape"}:
                self.roles[parts["indices"]].extent = parts["dense_shape"]
                self.roles[parts["dense_shape"]].kind = "extent"

    def limit_by_shards(self) -> None:
        """Ids that are dealt out to the shards of a table range over all of them."""
        for op in self.flow.ops:
            if isinstance(op, ops.DynamicPartition):
                lengths = [self._limit(y, x) for x in op.outputs for y in self.flow.users[x]]
                if rows := sum(length for length in lengths if isinstance(length, int)):
                    for x in self.sources[op]:
                        if x.is_integer and self.roles[x].kind == "plain":
                            self.roles[x].limits.append(rows)

    def _in_order(self, group: Iterable[Parameter]) -> list[Parameter]:
        return sorted(group, key=self.positions.__getitem__)

    def _nearby(self, x: Parameter) -> Iterator[Parameter]:
        """The inputs that `x` meets, the closest first."""
        for group in self.meetings:
            if x in group:
                yield from (y for y in self._in_order(group) if y is not x)


def _has_batch_axis(x: Parameter) -> bool:
    """Whether it is declared so, as parsed features are."""
    symbol = dims.symbol_of(x.shape[0])
    return symbol is not None and symbol.name == "batch"


def _declared_triples(inputs: Sequence[Parameter]) -> Iterator[frozenset[Parameter]]:
    """Inputs in a row that have the shapes of a sparse tensor, whose parts may never meet alone."""
    for indices, values, shape in zip(inputs, inputs[1:], inputs[2:]):
        is_triple = indices.dtype == shape.dtype == I64 and (indices.rank, values.rank) == (2, 1)
        if is_triple and shape.shape == indices.shape[1:] and shape.is_static:
            yield frozenset((indices, values, shape))


def _passed_on(
    user: Op, value: Value, divisor: int, offset: int
) -> Iterator[tuple[Value, int, int]]:
    """The outputs of `user` that hold the elements of `value`."""
    if user.output_names and user.outputs:
        for name in ("indices", "values"):
            is_unique = name == "values" and isinstance(user, ops.Unique)
            if is_unique or getattr(user, name, None) is value:
                ports = (y for y in user.outputs if isinstance(y, Port) and y.name == name)
                yield from ((port, divisor, offset) for port in ports)
    elif user.outputs:
        number = _scalar(user.inputs[-1]) if value.is_integer else None
        keeps = isinstance(user, ops.Convert | ops.Assume | ops.Clamp | ops.Maximum)
        fills = isinstance(user, ops.SparseToDense) and user.values is value
        if keeps or fills or value in user.moved_inputs:
            yield from ((output, divisor, offset) for output in user.outputs)
        elif isinstance(user, ops.Add | ops.Subtract) and number is not None:
            yield user, divisor, offset + (number if isinstance(user, ops.Add) else -number)
        elif isinstance(user, ops.Divide) and number and number > 0 and not offset:
            yield user, divisor * number, 0


def _scalar(value: Value) -> Any:
    return value.const.item() if value.const is not None and value.const.size == 1 else None


def _keys(op: Op) -> Array | None:
    """The keys of a lookup table."""
    keys = getattr(op, "keys", None)
    return keys.const if isinstance(keys, Value) and keys.size else None


def _are_neighbours(a: Value, b: Value) -> bool:
    """Whether these are like `x[1:]` and `x[:-1]`."""
    return isinstance(a, ops.Slice) and isinstance(b, ops.Slice) and a.inputs[0] is b.inputs[0]
