"""Writes of constants to variables, made at conversion if every request repeats them alike."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I64, Array, Const, Scope, Value, current_scope

from ...extractor import Extractor, Handle, extractor
from ...files import VARIABLE_OPS, node_of
from ...importer import Context
from ...interface.outputs import STATE_WRITERS
from ...interface.readers import SHAPE_READERS
from ...state.resources import KEEPS_STATE, Variable
from ...topology import producer
from ..array.indexing import slice_masks, strided_slice
from .variables import variable_of

_LIMITS = "constants, written alike on every request and before the variable is read"
_IRRELEVANT = ["dtype", "use_locking"]

type _Combine = Callable[[Array, Array], Array]
type _Update = Callable[..., Array]
"""The new contents, from a function that gives the old ones and from the node's other inputs."""


def _write(
    context: Context,
    target: Value | Handle,
    operands: tuple[Value, ...],
    update: _Update,
    accumulates: bool = False,
) -> Value:
    frame = context.frame
    variable, aliases = (target, []) if isinstance(target, Variable) else _reference(context)
    subject = f"the variable '{variable.name}'"
    if current_scope() is not frame.importer.inputs.scope:
        raise OpError(f"it changes {subject} inside a branch or loop, {KEEPS_STATE}")
    arrays = [x.const for x in operands]
    if any(array is None for array in arrays):
        raise OpError(f"it changes {subject} by what each request gives, {KEEPS_STATE}")
    if accumulates and not variable.is_overwritten:
        raise OpError(f"it changes {subject} further with each request, {KEEPS_STATE}")
    contents = update(variable.array, *arrays)
    is_same = variable.has_value and np.array_equal(contents, variable.array())
    if not is_same and (variable.is_read_early or _has_readers(context, aliases)):
        raise OpError(f"it changes {subject} after a request has read it, {KEEPS_STATE}")
    variable.assign(contents)
    written = Const(contents)
    frame.produced.update(dict.fromkeys(aliases, written))
    return written


def _reference(context: Context) -> tuple[Variable, list[str]]:
    """A variable of TensorFlow 1, and the nodes that stand for it: its own, and earlier writes."""
    nodes, produced, aliases = context.frame.nodes, context.frame.produced, []
    node = producer(nodes, context.node)
    while node and node.name in produced and node.op.startswith((*VARIABLE_OPS, *STATE_WRITERS)):
        aliases.append(node.name)
        if node.op in VARIABLE_OPS:
            variable = variable_of(context._replace(node=node))
            variable.aliases += [*aliases, context.node.name]
            return variable, [name for name in variable.aliases if name in produced]
        node = producer(nodes, node)
    raise OpError(f"it changes what is no variable of the graph's top level, {KEEPS_STATE}")


def _has_readers(context: Context, aliases: list[str]) -> bool:
    frame = context.frame
    converted = (frame.nodes[name] for name in frame.produced if name not in aliases)
    readers = (node for node in converted if node.op not in SHAPE_READERS)
    return bool(aliases) and any(node_of(x) in aliases for node in readers for x in node.inputs)


@extractor(
    "Assign", "AssignVariableOp", irrelevant=[*_IRRELEVANT, "validate_shape"], limits=_LIMITS
)
def assign(target: Value | Handle, value: Value, *, context: Context) -> Value:
    written = _write(context, target, (value,), lambda _, new: new)
    variable = target if isinstance(target, Variable) else _reference(context)[0]
    variable.is_overwritten = True
    return written


def _shifting(name: str, combine: _Combine) -> Extractor:
    @extractor(f"Assign{name}", f"Assign{name}VariableOp", irrelevant=_IRRELEVANT, limits=_LIMITS)
    def shift(target: Value | Handle, value: Value, *, context: Context) -> Value:
        def update(old: Callable[[], Array], step: Array) -> Array:
            if step.shape != old().shape:
                raise OpError("the value does not have the variable's shape")
            return np.asarray(combine(old(), step))

        return _write(context, target, (value,), update, accumulates=True)

    return shift


def _scattered(old: Array, indices: Array, updates: Array, combine: _Combine | None) -> Array:
    """`indices` has the coordinates of each slice on its last axis. Updates apply in order."""
    depth, result = indices.shape[-1], old.copy()
    if depth > old.ndim or ((indices < 0) | (indices >= old.shape[:depth])).any():
        raise OpError("an index is out of range")
    shape = indices.shape[:-1] + old.shape[depth:]
    if updates.ndim and updates.shape != shape:
        raise OpError("the updates do not have the shape of the indexed slices")
    slices = np.broadcast_to(updates, shape)
    for at in np.ndindex(indices.shape[:-1]):
        place = tuple(indices[at])
        result[place] = combine(result[place], slices[at]) if combine else slices[at]
    return result


def _scattering(name: str, combine: _Combine | None) -> list[Extractor]:
    accumulates = name not in ("Update", "Min", "Max")

    def at_coordinates(
        target: Value | Handle, indices: Value, updates: Value, *, context: Context
    ) -> Value:
        def update(old: Callable[[], Array], places: Array, new: Array) -> Array:
            return _scattered(old(), places, new, combine)

        return _write(context, target, (indices, updates), update, accumulates)

    def at_rows(target: Value | Handle, rows: Value, updates: Value, *, context: Context) -> Value:
        return at_coordinates(target, ops.expand_dims(rows, rows.rank), updates, context=context)

    # A bad index is refused, so the policy for one makes no difference.
    any_policy = [*_IRRELEVANT, "bad_indices_policy"]
    by_row = f"Scatter{name}", f"ResourceScatter{name}"
    by_place = f"ScatterNd{name}", f"ResourceScatterNd{name}"
    forms = [
        extractor(*by_row, irrelevant=_IRRELEVANT, limits=_LIMITS)(at_rows),
        extractor(*by_place, irrelevant=any_policy, limits=_LIMITS)(at_coordinates),
    ]
    return forms[:1] if name in ("Mul", "Div") else forms


def _divide(x: Array, y: Array) -> Any:
    if x.dtype.kind == "f":
        return x / y
    if not y.all():
        raise OpError("it divides an integer by zero")
    return (x - np.fmod(x, y)) // y  # towards zero


WRITERS = [
    _shifting("Add", np.add),
    _shifting("Sub", np.subtract),
    *_scattering("Update", None),
    *_scattering("Min", np.minimum),
    *_scattering("Max", np.maximum),
    *_scattering("Add", np.add),
    *_scattering("Sub", np.subtract),
    *_scattering("Mul", np.multiply),
    *_scattering("Div", _divide),
]


@extractor("StridedSliceAssign", "ResourceStridedSliceAssign", limits=_LIMITS)
def assign_slice(
    target: Value | Handle,
    begin: Value,
    end: Value,
    strides: Value,
    value: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    context: Context,
) -> Value:
    masks = slice_masks(context.node)

    def update(old: Callable[[], Array], *operands: Array) -> Array:
        result = old().copy()
        numbers = np.arange(result.size, dtype=I64).reshape(result.shape)
        with Scope() as scope:
            scope.fold_limit = result.size
            chosen = strided_slice(Const(numbers), begin, end, strides, **masks)
            places = chosen.constant("the slice")
        result.flat[places.ravel()] = np.broadcast_to(operands[-1], places.shape).ravel()
        return result

    return _write(context, target, (begin, end, strides, value), update)
