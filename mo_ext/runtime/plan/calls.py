"""Runs requests through a plan."""

import os
import weakref
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any, NamedTuple

from mo_ext.errors import InferenceError, printable

from ..feeds import Feeds
from ..jit.compiling import Compiled
from ..kernels import control, load_kernels, tiles
from ..weights import Weights
from .binding import Array, Call, InvalidPlan, PlanContext, PythonCall, Register, require
from .interpreter import Interpreter
from .program import Program
from .reading import PlanReader

_loaded: weakref.WeakSet[PlanCalls] = weakref.WeakSet()


class StepTime(NamedTuple):
    """How long one step of a plan took."""

    instruction: str
    node: str
    place: str
    """`kernel`, `numpy` or `OpenVINO`."""
    seconds: float


class _Entrance(NamedTuple):
    feeds: Feeds
    registers: Sequence[Register]
    line: int


class PlanCalls:
    """A plan that any thread may call, up to `workers` calls at a time.

    `feeds` has the inputs of each form of request: the features, and the records if it parses any.
    """

    def __init__(
        self,
        plan: Any,
        weights: Weights,
        feeds: Sequence[Feeds],
        compile_part: Callable[[str], Any],
        workers: int,
        threads: int,
    ) -> None:
        load_kernels()
        self._workers, self._threads = workers, threads
        self._program = Program()
        self._entrances: list[_Entrance] = []
        self._lane_table, self._lane_count = tiles.lane_table(), threads + workers - 1
        self._lane_start: int | None = None
        try:
            context = PlanContext(plan["ignores_bad_indices"], compile_part)
            self._assemble(plan, PlanReader(plan, weights, context), feeds)
            self._make_workers()
        except (InvalidPlan, TypeError, AttributeError, LookupError, ValueError) as error:
            problem = f"its plan is not valid ({error}); convert the model again"
            raise InferenceError(printable(problem)) from error
        _loaded.add(self)

    def _assemble(self, plan: Any, reader: PlanReader, feeds: Sequence[Feeds]) -> None:
        program, main = self._program, reader.body(plan["main"])
        if "parser" in plan:
            parser = reader.body(plan["parser"])
            self._add_entrance(feeds[1], parser.inputs)
            program.add_body(parser)
            for parsed, feature in zip(parser.outputs, main.inputs, strict=True):
                require(parsed.dtype == feature.dtype, parsed.rank == feature.rank)
            # The parser's outputs stay live to the end, so no step takes their buffers.
            program.add(Call(control.alias, parser.outputs), main.inputs, "alias")
        self._add_entrance(feeds[0], main.inputs)
        if (last := plan["main"].get("row_wise")) and self._lane_count <= tiles.MOST_LANES:
            rows, counts = (reader.registers(last[key]) for key in ("rows", "counts"))
            self._lane_start = program.add_in_tiles(
                main, last["steps"], rows, counts, self._lane_table
            )
        else:
            program.add_body(main)
        self._outputs = main.outputs

    def _add_entrance(self, feeds: Feeds, registers: Sequence[Register]) -> None:
        declared = [(x.array_type, len(x.sizes)) for x in feeds.inputs]
        require(declared == [(x.dtype, x.rank) for x in registers])
        self._entrances.insert(0, _Entrance(feeds, registers, len(self._program.lines)))
        limits = [number for limit in feeds.size_limits() for number in limit]
        check = Call(control.check_sizes, registers, limits, explain=lambda *_: _BAD_SIZES)
        self._program.add(check, [], "check_inputs")

    def _make_workers(self) -> None:
        self._idle: SimpleQueue[tuple[Interpreter, list[int]]] = SimpleQueue()
        for _ in range(self._workers):
            interpreter = Interpreter(self._program, self._threads)
            self._idle.put((interpreter, [interpreter.door(x.registers) for x in self._entrances]))
        if (first := self._lane_start) is not None and self._workers:
            self._lanes = [Interpreter(self._program, 1, first) for _ in range(self._lane_count)]
            self._lane_table[: self._lane_count] = [(lane.address, 0) for lane in self._lanes]

    @property
    def kernels(self) -> list[Compiled]:
        """In the order in which a worker needs them."""
        calls = (line.call for line in self._program.lines if isinstance(line.call, Call))
        named = (x for call in calls for x in (*call.arguments, call.kernel))
        return [*dict.fromkeys(x for x in named if isinstance(x, Compiled))]

    def run(
        self, values: tuple[Any, ...], form: int = 0, seconds: list[float] | None = None
    ) -> list[Array]:
        """The outputs for one value for each input of that form, in any type that `Feeds` takes."""
        feeds, _, line = self._entrances[form]
        interpreter, doors = worker = self._idle.get()
        try:
            if not interpreter.enter(doors[form], values):
                values = feeds.convert(values)
                if not interpreter.enter(doors[form], values):
                    values = feeds.convert(values, checks_strings=True)
                    feeds.check_shapes([x.shape for x in values])
                    require(interpreter.enter(doors[form], values))
            interpreter.run(line, seconds)
            return [*map(interpreter.array, self._outputs)]
        except InferenceError as error:
            if str(error) == _BAD_SIZES:
                for feeds, registers, _ in reversed(self._entrances[: form + 1]):
                    feeds.check_shapes([*map(interpreter.shape, registers)])
            raise
        finally:
            interpreter.finish()
            self._idle.put(worker)

    def profile(self, values: tuple[Any, ...], form: int, repeats: int) -> list[StepTime]:
        lines = self._program.lines
        runs = [[0.0] * len(lines) for _ in range(repeats)]
        for seconds in runs:
            self.run(values, form, seconds)
        return [
            StepTime(x.name, x.node, x.call.place if type(x.call) is PythonCall else "kernel", time)
            for x, time in zip(lines, map(min, zip(*runs)))
            if time
        ]


_BAD_SIZES = "an input has sizes that the model does not take"


def _renew_workers() -> None:
    """A forked child lacks the helper threads, and any worker that was in a call."""
    for calls in _loaded:
        calls._make_workers()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_workers)
