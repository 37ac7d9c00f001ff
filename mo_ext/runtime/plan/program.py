"""Turns a plan's nested instructions into one list of steps with jumps, and shares out buffers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..kernels import control
from ..kernels.elementwise import can_chain, chain
from ..kernels.sparse.matrices import FILLERS, fill_together
from ..kernels.tiles import by_tiles
from .binding import (
    BINDERS,
    BOOL,
    I32,
    Array,
    Body,
    Call,
    Instruction,
    InvalidPlan,
    PythonCall,
    Register,
    require,
)
from .evaluation import evaluated

TILES = "tiles"
_JUMPING = "if", "loop"
_LONGEST_CHAIN = 16
_STEP_NS, _PRODUCTS_PER_NS = 4, 40  # for a guess at the time of a row


@dataclass(slots=True)
class Line:
    """One step of a program."""

    call: Call | PythonCall
    outputs: Sequence[Register]
    name: str
    node: str
    target: int | None = None
    """The line that it may jump to, whose step's address is then its first argument."""


def _bound(step: Instruction) -> Call | PythonCall | None:
    """`None` for a branch or a loop."""
    if step.name in _JUMPING:
        return None
    try:
        binder = BINDERS.get(step.name)
        return (binder and binder(step, **step.fields)) or evaluated(step)
    except (InvalidPlan, TypeError, AttributeError, LookupError) as error:
        raise InvalidPlan(f"{step.name!r} of {step.node!r}: {error}") from error


def _with_fillers_together(steps: Sequence[Instruction]) -> Iterator[Instruction]:
    """The steps that fill a matrix wait until something else reads it."""
    waiting: dict[object, list[Instruction]] = {}
    for step in steps:
        is_filler = step.name in FILLERS and len(step.outputs) == 1
        earlier = waiting.pop(step.fields.get("matrix"), []) if is_filler else []
        for x in step.inputs:
            yield from waiting.pop(x, ())
        if is_filler:
            earlier.append(step)
            waiting[step.outputs[0]] = earlier
        else:
            yield step
    for fillers in waiting.values():
        yield from fillers


def _runs(steps: Sequence[Instruction]) -> list[list[tuple[Instruction, Call | PythonCall | None]]]:
    """Each step with its call. Fillers of one matrix share a run, and so do chained steps."""
    runs: list[list[Any]] = []
    for step in steps:
        call, last = _bound(step), runs[-1] if runs else []
        if last and step.name in FILLERS and last[-1][0].name in FILLERS:
            continues = step.fields["matrix"] in last[-1][0].outputs
        else:
            is_open = 0 < len(last) < _LONGEST_CHAIN and can_chain(last[-1][1])
            sources = {*step.inputs} if is_open and can_chain(call) else set()
            continues = any(x in sources for old, _ in last for x in (*old.outputs, *old.inputs))
        if continues:
            last.append((step, call))
        else:
            runs.append([(step, call)])
    return runs


class Program:
    """What all workers of a model share. A buffer is used again once no live tensor is in it."""

    def __init__(self) -> None:
        self.lines: list[Line] = []
        self.buffer_of: dict[Register, int] = {}
        self.buffer_count = 0
        self._held: dict[Register, set[int]] = {}
        self._holders = Counter[int]()
        self._free: list[int] = []

    def add_body(self, body: Body) -> list[Register]:
        """Returns those of its outputs that it made, which are still live."""
        steps = [*_with_fillers_together(body.instructions)]
        last_use = {x: step for step in steps for x in (*step.outputs, *step.inputs)}
        made: set[Register] = set()
        kept = set(body.outputs)
        for run in _runs(steps):
            ends = {step for step, _ in run}
            touched = dict.fromkeys(x for step, _ in run for x in (*step.outputs, *step.inputs))
            made.update(x for step, _ in run for x in step.outputs)
            dead = [x for x in touched if last_use[x] in ends and x in made and x not in kept]
            links: Any = [(call, *step.outputs) for step, call in run]
            if len(run) > 1 and run[0][0].name in FILLERS:
                self.add(fill_together([call for call, _ in links]), [], "columns", run[0][0].node)
            elif len(run) > 1:
                self.add(chain(links, set(dead)), [], "elementwise", run[-1][0].node)
            for step, call in run:
                if call:
                    self.add(call, step.outputs, step.name, step.node)
                else:
                    (self._add_branches if step.name == "if" else self._add_loop)(
                        step, **step.fields
                    )
            self._release(dead)
        return [x for x in dict.fromkeys(body.outputs) if x in made]

    def add_in_tiles(
        self, body: Body, count: int, rows: list[Register], counts: list[Register], lanes: Array
    ) -> int | None:
        """Adds a body whose last `count` steps are row-wise. Returns the line where lanes start."""
        require(0 < count <= len(body.instructions))
        earlier, last = body.instructions[:-count], body.instructions[-count:]
        made = {x for step in last for x in step.outputs}
        given = dict.fromkeys(
            x for step in last for x in step.inputs if x not in made and not x.stored
        )
        require(given.keys() >= {*rows, *counts}, not any(x.name in _JUMPING for x in last))
        whole = list(given.keys() - {*rows, *counts})
        outputs = [x for x in dict.fromkeys(body.outputs) if x in made]
        self.add_body(Body(body.inputs, earlier, (*given, *body.outputs)))
        weights = (x.fields["b"] for x in last if x.name in ("dense", "matmul"))
        products = sum(x.stored.array.size for x in weights if x.stored)
        time = count * _STEP_NS + products // _PRODUCTS_PER_NS
        first = len(self.lines)
        self.add(by_tiles(rows, counts, whole, outputs, time, lanes), [], TILES)
        self.add_body(Body((), last, body.outputs))
        if all(isinstance(line.call, Call) for line in self.lines[first:]):
            return first
        del self.lines[first]  # a lane cannot go back to Python
        return None

    def add(
        self, call: Call | PythonCall, outputs: Sequence[Register], name: str, node: str = ""
    ) -> Line:
        for x in outputs:
            self._place(x, call.inputs[0] if isinstance(call, Call) and call.shares else None)
        self.lines.append(Line(call, outputs, name, node))
        return self.lines[-1]

    def _place(self, x: Register, viewed: Register | None = None) -> None:
        if x in self._held:
            return
        if not self._free:
            self._free.append(self.buffer_count)
            self.buffer_count += 1
        own = self.buffer_of[x] = self._free.pop()
        self._held[x] = {own, *(self._held.get(viewed, ()) if viewed else ())}
        self._holders.update(self._held[x])

    def _release(self, registers: Iterable[Register]) -> None:
        for x in registers:
            for buffer in self._held.pop(x):
                self._holders[buffer] -= 1
                if not self._holders[buffer]:
                    self._free.append(buffer)

    def _copy(self, step: Instruction, sources: Sequence[Register], to: Sequence[Register]) -> None:
        require(len(sources) == len(to))
        for source, target in zip(sources, to):
            require(source.dtype == target.dtype, source.rank == target.rank)
            self.add(Call(control.assign, [source]), [target], step.name, step.node)

    def _jump(self, step: Instruction, target: int | None = None) -> Line:
        line = self.add(Call(control.jump, []), [], step.name, step.node)
        line.target = target
        return line

    def _add_branches(
        self, step: Instruction, predicate: Register, then_body: Body, else_body: Body, **_: object
    ) -> None:
        require(predicate.dtype == BOOL, not then_body.inputs, not else_body.inputs)
        skip = self.add(Call(control.jump_unless, [predicate]), [], step.name, step.node)
        for x in step.outputs:
            self._place(x)
        for body in then_body, else_body:
            made = self.add_body(body)
            self._copy(step, body.outputs, step.outputs)
            self._release(made)
            ended, skip = skip, self._jump(step, len(self.lines) + 1)
            ended.target = len(self.lines)

    def _add_loop(
        self,
        step: Instruction,
        trips: Register,
        starts: Register,
        initial: Sequence[Register],
        body: Body,
        **_: object,
    ) -> None:
        (number, *current), (proceeds, *results) = body.inputs, body.outputs
        count, goes_on = len(initial), Register(BOOL, starts.shape)
        latest, joined = step.outputs[:count], step.outputs[count:]
        require(trips.is_index, starts.dtype == proceeds.dtype == BOOL, len(current) == count)
        require((number.dtype, number.rank) == (I32, 0), len(results) == len(step.outputs))

        def add(call: Call, *outputs: Register) -> Line:
            return self.add(call, outputs, step.name, step.node)

        self._copy(step, initial, latest)
        sizes = [size or 0 for row in results[count:] for size in row.shape]
        add(Call(control.start_loop, [starts], sizes), number, goes_on, *joined)
        top, test = len(self.lines), add(Call(control.next_trip, [trips, goes_on]), number)
        for old, new in zip(latest, current):
            require(old.dtype == new.dtype, old.rank == new.rank)
            add(Call(control.hand_over, [old]), new)
        made = self.add_body(body)
        add(Call(control.set_flag, [proceeds]), goes_on)
        self._copy(step, results[:count], latest)
        for row, rows in zip(results[count:], joined):
            require(row.dtype == rows.dtype, row.rank == rows.rank > 0)
            add(Call(control.append_rows, [row]), rows)
        self._jump(step, top)
        test.target = len(self.lines)
        self._release([*made, *body.inputs, goes_on])
