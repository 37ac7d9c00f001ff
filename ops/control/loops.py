"""Loops."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mo_ext.errors import OpError
from mo_ext.ir import (
    BOOL,
    I32,
    INT32_MAX,
    BodyWriter,
    Check,
    Dim,
    Fact,
    Graph,
    Layer,
    Op,
    Value,
    current_scope,
    unknown,
)

from ..core.constants import common_type, const
from ..core.elementwise import hull
from ..core.reductions import reduce_any
from .bodies import (
    Argument,
    Trace,
    check_flags,
    check_messages,
    inline,
    is_same,
    port_entry,
    port_map,
    replay,
    take_checks,
)

_ROWS = ' axis="0" start="0" end="-1" stride="1" part_size="1"'


class Loop(Op, opset="opset5", outputs=...):
    """Runs a body `trips` times or, where that is -1, for as long as it says. See `while_loop`.

    The body takes the number of the step, the carried values and the captured ones. It gives
    whether to go on, the next carried values, and rows. The outputs are the last carried values,
    and then the rows of all steps, joined along their first axis of length one.
    """

    trips: Value
    starts: Value
    initial: tuple[Value, ...]
    captured: tuple[Value, ...]
    body: Graph
    is_fallback: bool = False
    """Whether it runs only where a faster copy of it does not apply."""

    def infer(self) -> Sequence[Fact]:
        results = [result.value for result in self.body.results[1:]]
        facts = []
        for first, current, following in zip(self.initial, self.body.parameters[1:], results):
            shape = _carried_shape(first, current, following)
            facts.append(Fact(common_type((first, following)), shape, hull((first, following))))
        for row in results[len(self.initial) :]:
            facts.append(Fact(row.dtype, self._joined_shape(row), row.bounds))
        return facts

    def _joined_shape(self, row: Value) -> tuple[Dim, ...]:
        low, high = self.trips.bounds
        goes_on = self.starts.is_always(True) and self.body.results[0].value.is_always(True)
        if goes_on and 0 < low == high and row.is_static:
            return (low, *row.shape[1:])
        # After no step at all, the runtime knows none of the sizes.
        return tuple(unknown() for _ in row.shape)

    def layer(self) -> Layer:
        def children(write: BodyWriter) -> str:
            layers, ids = write(self.body)
            step, *parameters = self.body.parameters
            proceeds, *results = self.body.results
            carried = len(self.initial)
            ports = port_entry("input", -1, ids[step], ' purpose="current_iteration"')
            ports += port_map("input", enumerate(parameters, 2), ids)
            ports += port_entry("output", -1, ids[proceeds], ' purpose="execution_condition"')
            for k, result in enumerate(results):
                more = _ROWS if k >= carried else ""
                ports += port_entry("output", len(self.inputs) + k, ids[result], more)
            edges = "".join(
                f'<edge from-layer="{ids[result]}" to-layer="{ids[parameter]}"/>'
                for result, parameter in zip(results[:carried], parameters)
            )
            return (
                f"<port_map>{ports}</port_map><back_edges>{edges}</back_edges><body>{layers}</body>"
            )

        return Layer(self.inputs, children=children)

    def open(self) -> OpenLoop:
        results = [result.value for result in self.body.results[1:]]
        loop = OpenLoop(self.trips, self.starts)
        with loop.trace:
            current = [
                Argument((), first.dtype, _carried_shape(first, old, following), old.bounds)
                for first, old, following in zip(self.initial, self.body.parameters[1:], results)
            ]
            loop.proceeds, *results = inline(self.body, (loop.step, *current, *self.captured))
        loop.carried = list(map(Carried, self.initial, current, results))
        loop.rows = results[len(current) :]
        return loop


def _carried_shape(first: Value, current: Value, following: Value) -> tuple[Dim, ...]:
    triples = zip(first.shape, current.shape, following.shape, strict=True)
    return tuple(start if before == after else unknown() for start, before, after in triples)


class Carried(NamedTuple):
    """A variable of a loop: before the loop, during a step, and after that step."""

    initial: Value
    current: Value
    following: Value


class OpenLoop:
    """A loop whose body reads the values around it directly, and may be changed."""

    def __init__(self, trips: Value, starts: Value) -> None:
        self.trips = trips
        self.starts = starts
        self.trace = Trace()
        with self.trace:
            self.step: Value = Argument((), I32, (), (0, INT32_MAX - 1))
            self.proceeds = const(True)
        self.carried: list[Carried] = []
        self.rows: list[Value] = []

    @property
    def is_counted(self) -> bool:
        """Whether it takes exactly `trips` steps."""
        return not self.trips.is_always(-1)

    @property
    def results(self) -> list[Value]:
        return [self.proceeds, *(variable.following for variable in self.carried), *self.rows]

    def needed(self) -> list[Op]:
        return self.trace.needed([*self.results, *self.trace.checks])

    def substitute(self, replacements: dict[Value, Value]) -> None:
        """Make the body read each replacement instead of its key."""
        copies = dict(replacements)
        with self.trace:
            replay([op for op in self.needed() if op.inputs], copies)
        self.trace.checks = [copies[check].op for check in self.trace.checks]
        self.proceeds, *results = (copies.get(value, value) for value in self.results)
        self.carried = [old._replace(following=new) for old, new in zip(self.carried, results)]
        self.rows = results[len(self.carried) :]

    def close(self) -> list[Value]:
        """The outputs of the `Loop`."""
        carried, proceeds = list(self.carried), self.proceeds
        # The body hands its checks out as flags: the runtime would drop them, or be left damaged.
        checks = take_checks(self.trace)
        if messages := check_messages(checks):
            clean = const([False] * len(messages), BOOL)
            with self.trace:
                flags, earlier = check_flags(checks), Argument((), BOOL, clean.shape)
                carried.append(Carried(clean, earlier, earlier | flags))
                if not self.is_counted:
                    proceeds &= ~reduce_any(flags)  # on bad values it might never end
        own = [self.step, *(variable.current for variable in carried)]
        following = [variable.following for variable in carried]
        body, captured = self.trace.close(own, [proceeds, *following, *self.rows])
        initial = tuple(variable.initial for variable in carried)
        outputs = list(Loop(self.trips, self.starts, initial, captured, body).outputs)
        if messages:
            current_scope().checks.append(Check(outputs.pop(len(self.carried)), messages))
        return outputs


def while_loop(
    condition: Callable[..., Value], body: Callable[..., Sequence[Value]], initial: Sequence[Value]
) -> list[Value]:
    """Replace the values by `body(*values)` for as long as the scalar `condition(*values)` holds.

    The functions may read any value from around them. Sizes may change from step to step, but not
    types or ranks. `body` is traced until it is clear what changes.
    """

    def step(*current: Value) -> Step:
        following = body(*current)
        return Step(following, lambda: condition(*following))

    return repeat_steps(condition(*initial), step, initial)


class Step(NamedTuple):
    following: Sequence[Value]
    proceeds: Callable[[], Value]


def repeat_steps(starts: Value, step: Callable[..., Step], initial: Sequence[Value]) -> list[Value]:
    """`while_loop`, where each step says whether another follows."""
    if starts.is_always(False):
        return list(initial)
    changing: dict[int, frozenset[int]] = {}  # the values that change, and their axes that do
    while True:
        loop = OpenLoop(const(-1, I32), starts)
        with loop.trace:
            current = [
                _variable(x, changing[k]) if k in changing else x for k, x in enumerate(initial)
            ]
            following, proceeds = step(*current)
            found = _changes(current, following, changing)
            if found == changing:
                loop.proceeds = proceeds()
                break
        changing = found
    loop.carried = [Carried(initial[k], current[k], following[k]) for k in changing]
    final = dict(zip(changing, loop.close()))
    return [final.get(k, value) for k, value in enumerate(initial)]


def _variable(first: Value, changing_axes: frozenset[int]) -> Value:
    shape = (unknown() if axis in changing_axes else dim for axis, dim in enumerate(first.shape))
    return Argument((), first.dtype, tuple(shape))


def _changes(
    current: Sequence[Value], following: Sequence[Value], known: dict[int, frozenset[int]]
) -> dict[int, frozenset[int]]:
    found = {}
    for k, (old, new) in enumerate(zip(current, following, strict=True)):
        if old.dtype != new.dtype or old.rank != new.rank:
            raise OpError(f"a step turns a {Value.__repr__(old)} into a {Value.__repr__(new)}")
        if k in known or not is_same(old, new):
            axes = {axis for axis in range(old.rank) if old.shape[axis] != new.shape[axis]}
            found[k] = known.get(k, frozenset()) | axes
    return found
