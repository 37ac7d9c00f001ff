"""A program laid out in memory, and the loop that runs its steps."""

import ctypes
import weakref
from collections.abc import Sequence
from math import prod
from time import perf_counter
from typing import Any

import numpy as np

from mo_ext.errors import InferenceError, printable
from mo_ext.limits import KEPT_CALL_BYTES

from ..jit.arrays import FIRST_ITEM, Classes, kind_of, read_array, write_array
from ..jit.compiling import Compiled, entry_point
from ..jit.memory import release, rewind
from ..jit.native import c_function, call
from ..jit.spans import item_size, span
from ..jit.steps import Arena, Buffer, Rejected, Step, Tensor, Worker
from ..jit.structs import Words, address_of, struct_at
from ..jit.threads import count_call, pool_with
from ..kernels.control import keep
from .binding import STRING, Array, Call, PythonCall, Register
from .program import TILES, Line, Program

_STEP, _TENSOR, _WORKER, _CLASSES = Step.kind, Tensor.kind, Worker.kind, Classes.kind
_LARGEST_COPY = 1 << 18  # elements of a result; a larger one takes its memory along
_free = c_function("free", 1)


def _take_arrays(address: int, arrays: int, is_request: int) -> bool:
    """Set a step's outputs from a tuple of arrays. Its arguments are `Classes` and the kinds."""
    step = struct_at(address, _STEP)
    classes = struct_at(step.arguments[0], _CLASSES)
    if is_request:
        rewind(step.worker, step.worker.strings)
    values = span(arrays + FIRST_ITEM, len(step.outputs), np.int64)
    for k in range(len(values)):
        rewind(step.worker, step.worker.temporaries)
        if not read_array(step, classes, values[k], step.arguments[k + 1], step.outputs[k]):
            return False
        if not is_request:
            keep(step, step.outputs[k], step.outputs[k])
    return True


def _run_steps(address: int, first: int, most: int) -> int:
    """Run up to `most` steps. Returns the next one, which may be Python's, or zero at the end."""
    worker = struct_at(address, _WORKER)
    worker.following = first
    count_call(worker, 1)
    while worker.following and most:
        step = struct_at(worker.following, _STEP)
        if not step.kernel:
            break
        worker.current, worker.following = address_of(step), step.following
        rewind(worker, worker.temporaries)
        call(step.kernel, (step,))
        most -= 1
    count_call(worker, -1)
    return worker.following  # type: ignore[no-any-return]


def _give_array(tensor: int, array: int) -> None:
    write_array(struct_at(tensor, _TENSOR), array)


def _detach(worker: int, tensor: int) -> int:
    """Take from the worker the block that a tensor fills, if there is one."""
    x = struct_at(tensor, _TENSOR)
    buffer = x.buffer
    if not address_of(buffer) or x.address != buffer.address:
        return 0
    if buffer.capacity > 2 * x.size * x.item_size:
        return 0
    block: int = buffer.block
    struct_at(worker, _WORKER).held_bytes -= buffer.capacity
    buffer.block = buffer.address = buffer.capacity = 0
    return block


def _free_block(block: int) -> None:
    _free(block)


def _tidy(address: int, has_raised: int) -> None:
    worker = struct_at(address, _WORKER)
    count_call(worker, -has_raised)
    if not has_raised:
        release(worker)


_TAKE, _GIVE, _TIDY = entry_point(_take_arrays), entry_point(_give_array), entry_point(_tidy)
_DETACH, _FREE = entry_point(_detach), entry_point(_free_block)
_RUN = entry_point(_run_steps, nogil=True)


def is_first_load() -> bool:
    return _RUN.is_yet_to_be_stored


def _let_go(tidy: Any, worker: int, words: Words) -> None:
    tidy(worker, 0)


class Interpreter:
    """The memory and the state for one call at a time. A lane starts at a later `first` line."""

    def __init__(self, program: Program, threads: int, first: int = 0) -> None:
        self._program, self._words, lines = program, Words(), program.lines[first:]
        self._take, self._run, self._give, self._tidy, self._detach, self._free = (
            function.callable for function in (_TAKE, _RUN, _GIVE, _TIDY, _DETACH, _FREE)
        )
        words = self._words
        self._buffers = [words.struct(Buffer) for _ in range(program.buffer_count)]
        self._worker = words.struct(
            Worker,
            temporaries=words.struct(Arena),
            strings=words.struct(Arena),
            buffers=self._buffers,
            details=[0, 0],
            lock=[0],
            threads=threads,
            pool=pool_with(threads),
        )
        weakref.finalize(self, _let_go, self._tidy, self._worker, words).atexit = False
        self._held_bytes = Worker.field(self._worker, "held_bytes")
        self._classes = words.struct(Classes, array=id(np.ndarray), bytes=id(bytes), str=id(str))
        self._tensors: dict[Register, int] = {}
        self._readers: dict[Register, tuple[Any, Any, int, Any]] = {}
        self._steps = [*map(self._step, lines), 0]
        self._lines = dict(zip(self._steps, lines))
        for step, following, line in zip(self._steps, self._steps[1:], lines):
            Step.field(step, "following").value = following
            if line.target is not None:
                arguments = Step.field(step, "arguments").value
                ctypes.c_int64.from_address(arguments).value = self._steps[line.target]

    @property
    def address(self) -> int:
        """Of its first step."""
        return self._steps[0]

    def door(self, registers: Sequence[Register]) -> int:
        """A step through which arrays enter these registers."""
        kinds = [self._classes, *(kind_of(x.dtype) for x in registers)]
        tensors = [*map(self._tensor, registers)]
        return self._words.struct(Step, worker=self._worker, outputs=tensors, arguments=kinds)

    def enter(self, door: int, arrays: tuple[Any, ...]) -> bool:
        """Take a request, if it is contiguous arrays of the right types and ranks."""
        try:
            return self._take(door, id(arrays), 1)  # type: ignore[no-any-return]
        except Rejected as error:
            raise InferenceError(str(error)) from None

    def run(self, line: int, seconds: list[float] | None = None) -> None:
        """Run from a line to the end, adding each line's time to `seconds` if that is given."""
        step = self._steps[line]
        while step:
            if seconds and self._lines[step].name == TILES:  # which would hide the steps after it
                step = Step.field(step, "following").value
            start, timed = seconds and perf_counter(), step
            try:
                step = self._run(self._worker, step, -1 if seconds is None else 1)
            except BaseException as error:
                self._tidy(self._worker, isinstance(error, Exception))
                if isinstance(error, Rejected):
                    raise self._explained(error, self._field("current")) from None
                raise
            if step and (seconds is None or (step == timed and self._is_python(step))):
                step = self._run_python(step)
            if start and seconds:
                spent = perf_counter() - start
                seconds[self._steps.index(timed)] += spent

    def array(self, x: Register, is_final: bool = True) -> Array:
        """What a register holds. Once the last step has run, a large tensor is not copied."""
        shape, dtype, tensor, size = self._readers.get(x) or self._reader(x)
        is_large = size.value > _LARGEST_COPY and is_final and dtype != STRING
        if not (block := is_large and self._detach(self._worker, tensor)):
            array = np.empty(shape[:], dtype)
            self._give(tensor, id(array))
            return array
        address = Tensor.field(tensor, "address").value
        memory = (ctypes.c_char * (size.value * dtype.itemsize)).from_address(address)
        weakref.finalize(memory, self._free, block).atexit = False
        return np.frombuffer(memory, dtype).reshape(shape[:])

    def shape(self, x: Register) -> tuple[int, ...]:
        return tuple(self._reader(x)[0])

    def finish(self) -> None:
        """An unusually large request does not keep its memory."""
        if self._held_bytes.value > KEPT_CALL_BYTES:
            self._tidy(self._worker, 0)

    def _reader(self, x: Register) -> tuple[Any, Any, int, Any]:
        tensor = self._tensor(x)
        shape = (ctypes.c_int64 * x.rank).from_address(Tensor.field(tensor, "shape").value)
        return self._readers.setdefault(x, (shape, x.dtype, tensor, Tensor.field(tensor, "size")))

    def _is_python(self, step: int) -> bool:
        return isinstance(self._lines[step].call, PythonCall)

    def _run_python(self, step: int) -> int:
        line = self._lines[step]
        assert isinstance(line.call, PythonCall)
        given = (x.array if x.stored else self.array(x, is_final=False) for x in line.call.inputs)
        try:
            results = zip(line.call.function(*given), line.outputs, strict=True)
            arrays = tuple(np.asarray(array, x.dtype, "C") for array, x in results)
            if not self._take(step, id(arrays), 0):
                raise Rejected("the result does not have the rank that was inferred")
        except Rejected as error:
            raise self._explained(error, step) from None
        return Step.field(step, "following").value

    def _explained(self, error: Rejected, step: int) -> InferenceError:
        line, problem = self._lines[step], str(error)
        details = (ctypes.c_int64 * 2).from_address(self._field("details"))
        if isinstance(line.call, Call) and line.call.explain:
            return InferenceError(printable(line.call.explain(problem, *details)))
        return InferenceError(printable(f"{line.node}: {problem.format(*details)}"))

    def _field(self, name: str) -> int:
        return Worker.field(self._worker, name).value

    def _tensor(self, x: Register) -> int:
        if x not in self._tensors:
            shape: Any = x.shape if x.stored else [0] * x.rank
            buffer = self._program.buffer_of.get(x)
            self._tensors[x] = self._words.struct(
                Tensor,
                address=x.memory.ctypes.data if x.stored else 0,
                size=prod(shape) if x.stored else 0,
                item_size=item_size(x.dtype),
                shape=shape,
                buffer=0 if buffer is None else self._buffers[buffer],
            )
        return self._tensors[x]

    def _step(self, line: Line) -> int:
        call = line.call
        if isinstance(call, PythonCall):
            return self.door(line.outputs)
        arguments = [x.address if isinstance(x, Compiled) else int(x) for x in call.arguments]
        return self._words.struct(
            Step,
            kernel=call.kernel.address,
            worker=self._worker,
            inputs=[*map(self._tensor, call.inputs)],
            outputs=[*map(self._tensor, line.outputs)],
            arguments=arguments if line.target is None else [0, *arguments],
            state=[0] * call.state,
        )
