"""The state of a model at inference: its variables and lookup tables."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import STRING, Array, Const, DType, Value, type_name

from ..extractor import Handle
from ..files import NOT_SHARED, ModelFile, Node, variable_values

type Entries = tuple[Array, Array]
"""A vector of keys, and one value or row of values for each."""

KEEPS_STATE = (
    "so the model keeps state between requests, and an IR keeps none.\n"
    "If the answers need that state, export a function that takes it as an input and returns the "
    "new state as an output. If not, export one that leaves the write out"
)


class Resources:
    """The variables and tables of one model. Nodes with one shared name get the same one."""

    def __init__(self, model: ModelFile) -> None:
        self.saved = variable_values(model)
        self.variables: dict[object, Variable] = {}
        self.tables: dict[object, Table] = {}
        self.failure = ""
        """Why some of the model's initializers could not be run."""

    def variable_names(self) -> dict[Value, str]:
        """The constants that were read from variables."""
        return {x.value: x.name for x in self.variables.values() if x.value is not None}

    def identity(self, node: Node, prefix: str) -> object:
        shared_name = node.text("shared_name")
        if not shared_name and (node.attrs.get("use_node_name_sharing") or "Var" in node.op):
            shared_name = node.name
        if shared_name in ("", NOT_SHARED):
            return prefix + node.name
        return node.text("container"), shared_name


class Variable(Handle):
    description = "a variable"

    def __init__(self, resources: Resources, name: str) -> None:
        self.resources = resources
        self.name = name
        self.was_missed = False
        self.is_overwritten = False
        """Whether the request has replaced all of it, so that earlier requests do not matter."""
        self._early_reads: list[Callable[[], bool]] = []
        self.aliases: list[str] = []
        """In TensorFlow 1, the nodes whose output is the variable itself."""
        self._assigned: Array | None = None
        self.value: Value | None = None

    @property
    def has_value(self) -> bool:
        return self.name in self.resources.saved or self._assigned is not None

    def assign(self, array: Array | None) -> None:
        """Store new contents. `None` leaves the variable to the checkpoint."""
        self._assigned, self.value = array, None

    def begin_request(self) -> None:
        self.is_overwritten, self._early_reads, self.aliases = False, [], []

    @property
    def is_read_early(self) -> bool:
        """Whether the request uses what earlier requests could have left in it."""
        return any(is_used() for is_used in self._early_reads)

    def array(self) -> Array:
        self.peek()
        if self._assigned is not None:
            return self._assigned
        return self.resources.saved[self.name][0].array()

    def read(self, is_used: Callable[[], bool] = lambda: True) -> Value:
        if not self.is_overwritten:
            self._early_reads.append(is_used)
        return self.peek()

    def peek(self) -> Value:
        """The contents, for a node that is no read of them yet."""
        if self.value is None:
            self.value = self._load()
        return self.value.op.replace()  # the same constant, in the scope of whoever reads it

    def _load(self) -> Value:
        if not self.has_value:
            self.was_missed = True
            raise OpError(f"the variable '{self.name}' has no value")
        if self._assigned is not None:
            return Const(self._assigned)
        (stored,) = self.resources.saved[self.name]
        if stored.dtype.numpy.kind == "f":
            return ops.join_rows([Const(piece) for piece in stored.pieces])
        return Const(stored.array())


class Table(Handle):
    """A lookup table. What fills it is read when it is first used, and then it is sealed."""

    description = "a lookup table"

    def __init__(
        self, resources: Resources, name: str, key_type: DType, value_type: DType, is_mutable: bool
    ) -> None:
        self.resources = resources
        self.name = name
        self.key_type = key_type
        self.value_type = value_type
        self.is_mutable = is_mutable
        self.value_shape: tuple[int, ...] = ()
        self.vacant_keys: list[Array] = []
        """The keys that mark the empty and deleted slots of a dense table."""
        self.missed_a_write = False
        self._fills: list[Callable[[], Entries]] = []

    def fill(self, read: Callable[[], Entries], replaces: bool = True) -> None:
        """Add entries. Those of a mutable table join or replace the earlier ones."""
        if "entries" in vars(self):
            if self.is_mutable or not _same_entries(self.entries, self._unique(*read())):
                raise OpError(f"it changes the table '{self.name}' during inference")
        elif self.is_mutable and replaces:
            self._fills = [read]
        else:
            self._fills.append(read)

    def restore(self) -> None:
        if self.name in self.resources.saved:
            self.fill(self._read_checkpoint)

    def _read_checkpoint(self) -> Entries:
        keys, values = self.resources.saved[self.name]
        return keys.array(), values.array()

    @cached_property
    def entries(self) -> Entries:
        """Each key once, with its value."""
        if not self._fills or (self.is_mutable and self.missed_a_write):
            raise OpError(self._why_empty())
        parts = [self._unique(*read()) for read in self._fills]
        if self.is_mutable and len(parts) > 1:
            return self._unique(*map(np.concatenate, zip(*parts)))
        if not all(_same_entries(parts[0], part) for part in parts[1:]):
            raise OpError(f"the table '{self.name}' is initialized twice, with different contents")
        return parts[0]

    def _why_empty(self) -> str:
        if self.resources.failure:
            return (
                f"the table '{self.name}' needs initializers that could not be run:\n"
                + self.resources.failure.removesuffix(".")
            )
        if self.is_mutable:
            remedy = "Export a SavedModel, or give its checkpoint with --input_checkpoint"
        else:
            remedy = (
                "Export a SavedModel, or freeze it again with tf.compat.v1.tables_initializer() "
                "('init_all_tables') among the output nodes"
            )
        return f"the table '{self.name}' was frozen without its contents.\n{remedy}"

    def _unique(self, keys: Array, values: Array) -> Entries:
        if (keys.dtype, values.dtype) != (self.key_type, self.value_type):
            found = f"{type_name(keys.dtype)} keys and {type_name(values.dtype)} values"
            raise OpError(f"the table '{self.name}' cannot take {found}")
        keys = keys.reshape(-1)
        if values.size != keys.size * int(np.prod(self.value_shape)):
            raise OpError(f"the table '{self.name}' gets {keys.size} keys but {values.size} values")
        values = values.reshape(keys.size, *self.value_shape)
        for vacant in self.vacant_keys:
            keys, values = keys[keys != vacant], values[keys != vacant]
        kept, owners = _last_occurrences(keys)
        if len(kept) == len(keys):
            return keys, values
        if not self.is_mutable and (clashes := np.flatnonzero(values != values[owners])).size:
            at = clashes[0]
            raise OpError(
                f"the table '{self.name}' has both {values.item(at)!r} and "
                f"{values.item(owners[at])!r} for the key {keys.item(at)!r}, "
                "which TensorFlow rejects too"
            )
        return keys[kept], values[kept]


def _last_occurrences(keys: Array) -> tuple[Array, Array]:
    """The last position of each distinct key, and the same for each element."""
    if keys.dtype == STRING:  # Hashing is many times faster than sorting objects.
        listed = keys.tolist()
        last = dict(zip(listed, range(len(listed))))
        owners = np.fromiter(map(last.__getitem__, listed), np.int64, len(listed))
    else:
        order = np.argsort(keys, kind="stable")
        owners = order[np.searchsorted(keys, keys, "right", order) - 1]
    return np.flatnonzero(owners == np.arange(len(keys))), owners


def _same_entries(a: Entries, b: Entries) -> bool:
    if all(map(np.array_equal, a, b)):
        return True
    first, second = (dict(zip(keys.tolist(), values.tolist())) for keys, values in (a, b))
    return first == second
