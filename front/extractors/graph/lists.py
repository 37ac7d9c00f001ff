"""Tensor lists, and the tensor arrays of TensorFlow 1."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, DType, Scope, Value, current_scope, dims

from ...control_flow.lists import ElementShape, TensorList, UnevenList
from ...control_flow.ragged_lists import Encoded, RaggedList
from ...extractor import Handle, extractor
from ...files import DataType, Shape

_ELEMENT_TYPE = ["element_dtype"]
_TYPES = [*_ELEMENT_TYPE, "shape_type"]

type _Items = TensorList | UnevenList


def _list(handle: Handle | Value) -> _Items:
    if not isinstance(handle, TensorList | UnevenList):
        found = handle.description if isinstance(handle, Handle) else "a tensor"
        raise OpError(f"it takes a tensor list, not {found}")
    return handle


def _ready_for(handle: Handle, shape: Sequence[dims.Dim]) -> _Items:
    """The list, in a form that can take an element of this shape."""
    items = _list(handle)
    return items if isinstance(items, TensorList) and items.takes(shape) else UnevenList.of(items)


def _put(handle: Handle, index: Value, item: Value, grows: bool) -> _Items:
    items = _list(handle)
    # A list of one element is even whatever replaces it. Keras keeps a loop's last output so.
    is_replaced = isinstance(items, TensorList) and items.rows.shape[0] == 1 and index.is_always(0)
    return (items if is_replaced else _ready_for(items, item.shape)).put(index, item, grows)


def _shape(shape: Value) -> ElementShape:
    """An input in which -1 stands for an unknown size, or alone for an unknown rank."""
    if not shape.rank or not isinstance(shape.shape[0], int):
        return None
    return [
        (dim if dim >= 0 else None) if isinstance(dim, int) else _not_negative(shape[axis])
        for axis, dim in enumerate(shape.as_dims())
    ]


def _not_negative(size: Value) -> Value:
    return size if size.bounds[0] >= 0 else ops.maximum(size, 0)


def _length(count: Value) -> Value:
    count = ops.reshape(count, [])
    ops.check(count < 0, "the length of a list is negative")
    return _not_negative(count)


def _counts_up_to(indices: Value, length: Value) -> bool:
    """Whether `indices` provably are all positions below `length`, in order."""
    if indices.shape != length.items:
        return False
    if indices.const is not None:
        return np.array_equal(indices.const, np.arange(indices.const.size))
    match indices:
        case ops.Range(start, _, step):
            return start.is_always(0) and step.is_always(1)
    return False


@extractor("TensorListReserve", irrelevant=["shape_type"])
def reserve(
    element_shape: Value, count: Value, *, element_dtype: DataType
) -> TensorList | RaggedList:
    if element_dtype is DataType.variant:
        return RaggedList(ops.full([_length(count)], -1, I32))
    return TensorList.blank(_length(count), element_dtype.numpy, _shape(element_shape))


@extractor(
    "EmptyTensorList",
    irrelevant=["shape_type"],
    limits="Growing past `max_num_elements` is no error.",
)
def empty(element_shape: Value, most: Value, *, element_dtype: DType) -> TensorList:
    return TensorList.blank(ops.const(0, I32), element_dtype, _shape(element_shape))


@extractor("TensorListFromTensor", irrelevant=_TYPES)
def from_tensor(tensor: Value, element_shape: Value) -> TensorList:
    return TensorList.of(tensor)


@extractor("TensorListLength")
def length(handle: Handle) -> Value:
    return (
        ops.size(handle.slots, 0, I32) if isinstance(handle, RaggedList) else _list(handle).length
    )


@extractor("TensorListGetItem", irrelevant=_ELEMENT_TYPE)
def get_item(handle: Handle, index: Value, element_shape: Value) -> Value | Encoded:
    if isinstance(handle, RaggedList):
        return Encoded(ops.take(handle.slots, ops.reshape(index, [])), handle.encoded().pool)
    return _list(handle).get(index, _shape(element_shape))


@extractor("TensorListSetItem", irrelevant=_ELEMENT_TYPE)
def set_item(
    handle: Handle,
    index: Value,
    item: Value | Handle,
    *,
    resize_if_index_out_of_bounds: bool = False,
) -> _Items | RaggedList:
    if isinstance(handle, RaggedList) and isinstance(item, Encoded):
        return handle.put(index, item, resize_if_index_out_of_bounds)
    if isinstance(item, Handle):
        raise OpError(f"the list cannot hold {item.description}")
    return _put(handle, index, item, resize_if_index_out_of_bounds)


@extractor("TensorListPushBack", irrelevant=_ELEMENT_TYPE)
def push_back(handle: Handle, item: Value) -> _Items:
    return _ready_for(handle, item.shape).append(item)


@extractor("TensorListPopBack", irrelevant=_ELEMENT_TYPE)
def pop_back(handle: Handle, element_shape: Value) -> dict[str, Any]:
    items = _list(handle)
    if isinstance(items, TensorList):
        items = TensorList.of(items.to_read(_shape(element_shape)))
    last = items.get(items.length - 1, _shape(element_shape))
    if isinstance(items, TensorList):
        return {"output_handle": TensorList.of(items.rows[:-1]), "tensor": last}
    return {"output_handle": items.resized(ops.maximum(items.length - 1, 0)), "tensor": last}


@extractor("TensorListStack", irrelevant=_ELEMENT_TYPE)
def stack(handle: Handle, element_shape: Value, *, num_elements: int = -1) -> Value | Encoded:
    if num_elements != -1:
        ops.check(ops.not_equal(length(handle), num_elements), "the list has another length")
    if isinstance(handle, RaggedList):
        return handle.encoded()
    return _list(handle).to_read(_shape(element_shape))


@extractor("TensorListGather", irrelevant=_ELEMENT_TYPE)
def gather(handle: Handle, indices: Value, element_shape: Value) -> Value:
    return _gathered(_list(handle), indices, _shape(element_shape))


def _gathered(items: _Items, indices: Value, shape: ElementShape) -> Value:
    if _counts_up_to(indices, items.length):
        return items.to_read(shape)
    if isinstance(items, UnevenList):
        return items.selected(indices).to_read(shape)
    return ops.take(items.to_read(shape), indices)


@extractor("TensorListScatter", "TensorListScatterV2", irrelevant=_TYPES)
def scatter(
    tensor: Value, indices: Value, element_shape: Value, count: Value | None = None
) -> TensorList:
    count = ops.const(-1, I32) if count is None else count
    ops.check((indices >= count) & (count >= 0), ops.OUTSIDE_LIST)
    blank = TensorList.blank(_not_negative(count), tensor.dtype, None)
    return _scattered(blank, indices, tensor, grows=count.bounds[0] < 0)


@extractor("TensorListScatterIntoExistingList", irrelevant=_ELEMENT_TYPE)
def scatter_into(handle: Handle, tensor: Value, indices: Value) -> _Items:
    return _scattered_into(handle, indices, tensor, grows=True)


def _scattered_into(handle: Handle, indices: Value, tensor: Value, grows: bool) -> _Items:
    items = _ready_for(handle, tensor.shape[1:])
    if isinstance(items, TensorList):
        return _scattered(items, indices, tensor, grows)
    return items.with_rows(tensor, lambda layout, new: _scattered(layout, indices, new, grows))


def _scattered(items: TensorList, indices: Value, tensor: Value, grows: bool) -> TensorList:
    if indices.rank != 1 or not tensor.rank:
        raise OpError("it takes a vector of indices, and a tensor with a row for each")
    given = ops.size(tensor, 0, I32)
    covers = items.rows.shape[0] == tensor.shape[0]
    if grows:
        covers = dims.at_most(items.rows.shape[0], tensor.shape[0])
    if covers and _counts_up_to(indices, given):
        return TensorList.of(tensor)
    ops.check_same_size(indices, 0, tensor, 0, "there is not one index for each row")
    indices = ops.force_shape(indices, [given])
    items = items.shaped(ops.sizes(tensor)[1:])
    rows = ops.fit_rows(items.rows, tensor, items.is_open)
    if grows:
        highest = ops.reduce_max(ops.concat([indices, ops.const([-1], I32)]))
        rows = ops.extend_rows(rows, highest + 1)
    count = ops.size(rows, 0, I32)
    bad = ops.outside(indices, count)
    ops.check_index(bad, ops.OUTSIDE_LIST)
    sources = ops.ScatterElements(
        ops.arange(count + 1, I32), ops.where(bad, count, indices), ops.arange(given, I32) + count
    )
    return TensorList.of(ops.gather(ops.concat([rows, tensor]), sources[:count]))


@extractor("TensorListResize")
def resize(handle: Handle, count: Value) -> _Items:
    return _list(handle).resized(_length(count))


@extractor("TensorListElementShape")
def element_shape(handle: Handle, *, shape_type: DType) -> Value:
    if isinstance(handle, UnevenList) and not handle.even:
        return ops.const([-1 if size is None else size for size in handle.known], shape_type)
    return ops.vector(ops.sizes(_list(handle).to_read())[1:], shape_type)


@extractor("TensorListConcat", "TensorListConcatV2", irrelevant=[*_TYPES, "element_shape"])
def concat(handle: Handle, *hints: Value) -> dict[str, Value]:
    tensor, lengths = _list(handle).joined(_shape(hints[0]) if hints else None)
    return {"tensor": tensor, "lengths": lengths}


@extractor("TensorListSplit", irrelevant=_TYPES)
def split(tensor: Value, element_shape: Value, lengths: Value) -> _Items:
    return _parted(tensor, lengths)


def _parted(tensor: Value, lengths: Value) -> _Items:
    if lengths.rank != 1 or not tensor.rank:
        raise OpError("it takes a tensor with rows, and a vector of lengths")
    total, *rest = ops.sizes(tensor)
    problem = "the lengths are negative or do not add up"
    ops.check((lengths < 0) | (lengths > total), problem)
    ops.check(ops.not_equal(ops.reduce_sum(lengths), total), problem)
    if lengths.const is None or len(set(lengths.const.tolist())) > 1:
        kept = ops.minimum(ops.maximum(lengths, 0), total)
        return UnevenList.parted(tensor, ops.cast(kept, I32))
    count = ops.size(lengths, 0)
    each = total // ops.maximum(count, 1)
    return TensorList.of(ops.reshape(tensor[: count * each], [count, each, *rest]))


class TensorArray(Handle):
    """The array itself. Its contents travel as a list, on the `flow` edges that order its uses."""

    description = "a tensor array"

    def __init__(self, grows: bool, clears: bool) -> None:
        self.grows = grows
        self.writes = _Uses("an element is written twice")
        self.reads = _Uses("an element is read twice, but was cleared") if clears else None


class _Uses:
    """The positions of an array that have been written, or read. None may come again."""

    def __init__(self, problem: str) -> None:
        self._problem = problem
        self._known: dict[Scope, set[int]] = defaultdict(set)
        self._varying: dict[Scope, list[Value]] = defaultdict(list)

    def add(self, indices: Value, items: _Items) -> None:
        """Only what this graph or body used, and those around it, has surely come before."""
        scopes = [current_scope()]
        while isinstance(scopes[-1], ops.Trace):
            scopes.append(scopes[-1].outer)
        positions = ops.flatten(indices)
        others = [x for scope in scopes for x in self._varying[scope]]
        if positions.const is None:
            self._varying[scopes[0]].append(positions)
            known = [k for scope in scopes for k in self._known[scope]]
            others += [ops.const(known, I32)] if known else []
        else:
            new = positions.const.tolist()
            is_fresh = all(self._known[scope].isdisjoint(new) for scope in scopes)
            ops.check(ops.const(not is_fresh or len(set(new)) < len(new)), self._problem)
            self._known[scopes[0]].update(new)
        if positions.size == 1:
            if others:
                ops.check(ops.equal(ops.concat(others), positions), self._problem)
        elif others or not (positions.const is not None or isinstance(positions, ops.Range)):
            counts = ops.count_ids(ops.concat([positions, *others]), items.length)
            ops.check(counts > 1, self._problem)


def _array(array: Handle) -> TensorArray:
    if not isinstance(array, TensorArray):
        raise OpError("it takes a tensor array")
    return array


def _reading(array: Handle, indices: Value, flow: Handle) -> _Items:
    if isinstance(array, TensorArray) and array.reads:
        array.reads.add(indices, _list(flow))
    return _list(flow)


def _written(array: Handle, indices: Value, items: _Items) -> _Items:
    _array(array).writes.add(indices, items)
    return items


@extractor(
    "TensorArrayV3",
    irrelevant=["identical_element_shapes", "tensor_array_name"],
    limits="Using an element again is no error after a branch, or a loop's step, has used it.",
)
def tensor_array(
    size: Value,
    *,
    dtype: DType,
    element_shape: Shape = None,
    dynamic_size: bool = False,
    clear_after_read: bool = True,
) -> dict[str, Handle]:
    contents = TensorList.blank(_length(size), dtype, element_shape)
    return {"handle": TensorArray(dynamic_size, clear_after_read), "flow": contents}


@extractor("TensorArraySizeV3")
def array_size(array: Handle, flow: Handle) -> Value:
    return _list(flow).length


@extractor("TensorArrayReadV3", irrelevant=["dtype"])
def array_read(array: Handle, index: Value, flow: Handle) -> Value:
    return _reading(array, index, flow).get(index)


@extractor("TensorArrayWriteV3")
def array_write(array: Handle, index: Value, item: Value, flow: Handle) -> _Items:
    return _written(array, index, _put(flow, index, item, _array(array).grows))


@extractor("TensorArrayGatherV3", irrelevant=["dtype"])
def array_gather(
    array: Handle, indices: Value, flow: Handle, *, element_shape: Shape = None
) -> Value:
    return _gathered(_reading(array, indices, flow), indices, element_shape)


@extractor("TensorArrayScatterV3")
def array_scatter(array: Handle, indices: Value, tensor: Value, flow: Handle) -> _Items:
    return _written(array, indices, _scattered_into(flow, indices, tensor, _array(array).grows))


@extractor("TensorArrayConcatV3", irrelevant=["dtype"])
def array_concat(
    array: Handle, flow: Handle, *, element_shape_except0: Shape = None
) -> dict[str, Value]:
    shape = None if element_shape_except0 is None else (None, *element_shape_except0)
    value, lengths = _list(flow).joined(shape)
    return {"value": value, "lengths": lengths}


@extractor("TensorArraySplitV3")
def array_split(array: Handle, tensor: Value, lengths: Value, flow: Handle) -> _Items:
    if not _array(array).grows:
        differs = ops.not_equal(ops.size(lengths, 0, I32), _list(flow).length)
        ops.check(differs, "the array has another size")
    return _parted(tensor, lengths)


@extractor("TensorArrayCloseV3")
def array_close(array: Handle) -> None:
    return None
