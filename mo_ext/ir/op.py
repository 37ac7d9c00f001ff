"""The base of all ops: ports and attributes as fields, inference at construction."""

from annotationlib import Format, ForwardRef, get_annotations
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import (
    Any,
    ClassVar,
    NamedTuple,
    NoReturn,
    Self,
    TypeAliasType,
    Union,
    dataclass_transform,
    evaluate_forward_ref,
    get_args,
    get_origin,
)

import networkx as nx
import numpy as np

from mo_ext import limits
from mo_ext.errors import NeedsLoad, OpError, ShapeError

from . import dims
from .dims import Dim, Shape
from .facts import Array, Fact
from .scope import Scope, current_scope
from .tensor import Tensor

_ATTRIBUTE, _PORT, _PORT_LIST = range(3)
_REQUIRED = object()
_SMALL_RESULT = 256  # elements; shapes and their like always fold


type Operand = "Value | int | float | bool | bytes | Array | np.generic"
"""A value, or a plain constant that takes the type of the value beside it."""

OPERATORS: dict[str, Callable[[Any, Any], Value]] = {}
"""What each of Python's operators builds. The op library fills it in."""


def _operator(symbol: str) -> Callable[[Value, Operand], Value]:
    return lambda self, other: OPERATORS[symbol](self, other)


def _reflected(symbol: str) -> Callable[[Value, Operand], Value]:
    return lambda self, other: OPERATORS[symbol](other, self)


class Value(Tensor):
    """An output of an op. `==` is identity; `ops.equal` compares elements."""

    op: Op
    index: int

    __array_ufunc__ = None  # so that `array + value` builds an op too

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> NoReturn:
        raise TypeError("a Value is not iterable; an op with several outputs has `.outputs`")

    __add__, __radd__ = _operator("+"), _reflected("+")
    __sub__, __rsub__ = _operator("-"), _reflected("-")
    __mul__, __rmul__ = _operator("*"), _reflected("*")
    __truediv__, __rtruediv__ = _operator("/"), _reflected("/")
    __floordiv__, __rfloordiv__ = _operator("//"), _reflected("//")
    __mod__, __rmod__ = _operator("%"), _reflected("%")
    __and__, __rand__ = _operator("&"), _reflected("&")
    __or__, __ror__ = _operator("|"), _reflected("|")
    __xor__, __rxor__ = _operator("^"), _reflected("^")
    __lshift__, __rlshift__ = _operator("<<"), _reflected("<<")
    __rshift__, __rrshift__ = _operator(">>"), _reflected(">>")
    __lt__, __gt__ = _operator("<"), _operator(">")
    __le__, __ge__ = _operator("<="), _operator(">=")

    def __neg__(self) -> Value:
        return OPERATORS["neg"](self, None)

    def __invert__(self) -> Value:
        return OPERATORS["~"](self, None)

    def __getitem__(self, key: object) -> Value:
        """numpy's basic indexing: integers, slices, `None` and `...`. Slices may end at values."""
        return OPERATORS["[]"](self, key)


class Layer(NamedTuple):
    """An op as the IR spells it. An array among the inputs becomes a constant."""

    inputs: Sequence[Value | Array]
    data: Mapping[str, object] = {}
    type: str | None = None
    """The layer's type, where it is not the name of the op's class."""
    name: str | None = None
    """The layer's name, where it is not that of the op's TensorFlow node."""
    marks: Mapping[str, str] = {}
    """Attributes of the layer's `rt_info`."""
    children: Callable[[Any], str] | None = None
    """Given a `BodyWriter`, spells the bodies and port maps of a branch or loop."""


class Port(Value):
    """One output of an op that has several."""

    __match_args__ = ("op", "name")

    def __init__(self, op: Op, index: int, name: str) -> None:
        self.op, self.index, self.name = op, index, name


@dataclass_transform(eq_default=False)
class _Declared:
    """Tells type checkers that an op's fields are its constructor's parameters."""


class _Node(Value):
    """What every op holds beside its fields."""

    opset: ClassVar[str | None] = None
    """The OpenVINO opset of this op. An op without one has to `lower`."""
    output_names: ClassVar[tuple[str, ...] | None] = None
    """The names of the output ports. `None` where the op is its own only output."""
    moves: ClassVar[tuple[str, ...]] = ()
    """The ports whose elements the op only selects or rearranges, whatever their type."""
    in_ports_count: ClassVar[int | None] = 0
    """`None` where a port is a list."""
    out_ports_count: ClassVar[int | None] = 1
    """`None` where it depends on the inputs."""
    fields: ClassVar[tuple[str, ...]] = ()
    body_fields: ClassVar[tuple[str, ...]] = ()
    """The attributes that are graphs, as those of a branch or a loop are."""

    args: tuple[Any, ...]
    """The fields' values, in order."""
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    origin: str
    """The name of the TensorFlow node that this op stands for."""
    key: object
    """Equal for ops that compute the same."""
    equalities: tuple[tuple[Dim, Dim], ...] = ()
    """Pairs of dims that the op needs to be equal, but that were not provably so."""


class Op(_Node, _Declared):
    """An immutable node of the graph. An op with one output is that output.

    Fields typed `Value`, `Value | None` or `tuple[Value, ...]` are the input ports, in order, and
    the other fields are attributes, which must be hashable. The class keyword `outputs` names the
    output ports, if there is not exactly one; `outputs=...` leaves their number to `infer`.
    """

    _kinds: ClassVar[tuple[int, ...]] = ()
    _defaults: ClassVar[dict[str, object]] = {}
    _only_ports: ClassVar[int | None] = 0  # how many plain ports lead, when no other port follows

    def __init_subclass__(cls, opset: str | None = None, outputs: Any = None) -> None:
        kinds, defaults = dict(zip(cls.fields, cls._kinds)), dict(cls._defaults)
        optional = cls._only_ports is None
        for name, annotation in get_annotations(cls, format=Format.FORWARDREF).items():
            types = _alternatives(annotation, cls)
            if ClassVar in (types[0], get_origin(types[0])):
                continue
            items = [item for x in types if get_origin(x) is tuple for item in get_args(x)]
            is_list = any(Value in _alternatives(item, cls) for item in items)
            kinds[name] = _PORT_LIST if is_list else _PORT if Value in types else _ATTRIBUTE
            defaults[name] = cls.__dict__.get(name, _REQUIRED)
            optional |= Value in types and type(None) in types
            if isinstance(types[0], type) and issubclass(types[0], nx.DiGraph):
                cls.body_fields += (name,)
        cls.fields, cls._kinds, cls._defaults = tuple(kinds), tuple(kinds.values()), defaults
        setattr(cls, "__match_args__", cls.fields)  # noqa: B010 - type checkers derive their own
        count = cls._kinds.count(_PORT)
        cls.in_ports_count = None if _PORT_LIST in cls._kinds else count
        plain = not optional and not any(cls._kinds[count:]) and _PORT_LIST not in cls._kinds
        cls._only_ports = count if plain else None
        if opset is not None:
            cls.opset = opset
        if outputs is not None:
            cls.output_names = () if outputs is ... else outputs
            cls.out_ports_count = None if outputs is ... else len(outputs)

    def __new__(cls, *args: Any, **named: Any) -> Self:
        if named or len(args) != len(cls.fields):
            args = cls._bind(args, named)
        scope = current_scope()
        key = cls._key(args)
        if (existing := scope.ops.get(key)) is not None:
            return existing  # type: ignore[no-any-return]
        op = object.__new__(cls)
        op.__dict__.update(zip(cls.fields, args))
        op.args, op.key, op.origin, op.op, op.index = args, key, scope.origin, op, 0
        op.inputs = args[: cls._only_ports] if cls._only_ports is not None else op._gather_inputs()
        op._make_outputs(scope)
        scope.ops[key] = op
        return op

    @classmethod
    def _bind(cls, args: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        rest = [named.pop(name, cls._defaults[name]) for name in cls.fields[len(args) :]]
        if named or len(args) > len(cls.fields) or any(arg is _REQUIRED for arg in rest):
            raise TypeError(f"{cls.__name__} takes ({', '.join(cls.fields)})")
        return (*args, *rest)

    @classmethod
    def _key(cls, args: tuple[Any, ...]) -> object:
        return cls, args

    def _gather_inputs(self) -> tuple[Value, ...]:
        inputs: list[Value] = []
        for kind, arg in zip(self._kinds, self.args):
            if kind == _PORT_LIST:
                inputs += arg
            elif kind == _PORT and arg is not None:
                inputs.append(arg)
        return tuple(inputs)

    def _make_outputs(self, scope: Scope) -> None:
        inferred = self.infer()
        facts = (inferred,) if isinstance(inferred, Fact) else inferred
        if self.output_names is None:
            self.outputs = (self,)
        else:
            names = self.output_names or [str(index) for index in range(len(facts))]
            self.outputs = tuple(Port(self, index, name) for index, name in enumerate(names))
        consts: Sequence[Array | None] | None = None
        for value in self.inputs:
            if value.const is None:
                break
        else:
            consts = self._fold(facts, scope)
        for output, fact in zip(self.outputs, facts, strict=True):
            if consts or not hasattr(output, "dtype"):
                output._learn(fact, consts[output.index] if consts else None)

    def _fold(self, facts: Sequence[Fact], scope: Scope) -> Sequence[Array | None] | None:
        """The outputs for constant inputs, unless they would be too large to store."""
        if not (self.inputs and facts):
            return None
        arrays = [value.const for value in self.inputs if value.const is not None]
        given = sum(array.size for array in arrays)
        made = max(dims.upper_bound(dims.product(fact.shape)) for fact in facts)
        allowed = max(scope.fold_limit, given if self.is_view else min(given, limits.FOLDED_SIZE))
        if made > allowed and (made != float("inf") or given > scope.fold_limit):
            return None
        if _SMALL_RESULT < made < float("inf") and not self.is_view:
            scope.folded += int(made)
            if scope.folded > limits.FOLDED_TOTAL:
                return None
        if type(self).evaluate is Op.evaluate:
            return self._fold_lowering(facts)
        if made == float("inf"):
            return None
        with np.errstate(all="ignore"):
            results = self.evaluate(*arrays)
        results = results if isinstance(results, tuple | list) else (results,)
        return [np.asarray(array, fact.dtype) for array, fact in zip(results, facts)]

    def _fold_lowering(self, facts: Sequence[Fact]) -> Sequence[Array | None] | None:
        if type(self).lower is Op.lower:
            return None
        for output, fact in zip(self.outputs, facts):
            output._learn(fact, None)  # a lowering may read its own op's facts
        try:
            with Scope() as trial:
                lowered = self.lower()
        except NeedsLoad:
            return None
        consts = [value.const for value in ([lowered] if isinstance(lowered, Value) else lowered)]
        # A check that is left would fail or cannot be decided, so the op has to run.
        return None if trial.checks or any(const is None for const in consts) else consts

    # What an op class defines.

    is_view: ClassVar[bool] = False
    """Whether `evaluate` copies nothing, so that constants of any size fold."""

    sized_by: ClassVar[tuple[str, ...]] = ()
    """The ports whose elements set the shape, which is static only if they are constants."""

    treats_rows_apart: ClassVar[bool] = False
    """Whether axis 0 is a batch whose rows never meet, so that a static IR may pad it."""

    def infer(self) -> Fact | Sequence[Fact]:
        """The facts of the outputs. Rejects impossible inputs through `require`."""
        raise NotImplementedError(f"{type(self).__name__} defines no infer")

    evaluate: ClassVar[Callable[..., Any]] = NotImplemented
    """Computes the outputs in numpy from one array for each input."""

    def lower(self) -> Value | Sequence[Value]:
        """The outputs, computed by simpler ops."""
        raise OpError(f"{type(self).__name__} has neither an opset nor a lowering")

    def layer(self) -> Layer:
        """How the IR spells the op: by default, its ports and its attributes as they are."""
        return Layer(self.inputs, self.attributes)

    # What an op class uses.

    def require(self, condition: object, problem: str) -> None:
        if not condition:
            raise OpError(problem)

    def same(self, a: Dim, b: Dim, what: str) -> Dim:
        """The better known of two dims that must be equal; `what` is their name in the plural."""
        if a == b:
            return a
        if dims.differ(a, b):
            raise ShapeError(f"{what} differ: {_with_source(a)} and {_with_source(b)}")
        self.equalities += ((a, b),)
        return b if dims.upper_bound(b) < dims.upper_bound(a) or isinstance(b, int) else a

    def same_shape(self, a: Shape, b: Shape, what: str) -> Shape:
        self.require(len(a) == len(b), f"the ranks of {what} differ: {len(a)} and {len(b)}")
        return tuple(self.same(x, y, f"the sizes of {what}") for x, y in zip(a, b))

    # What passes use.

    @property
    def attributes(self) -> dict[str, Any]:
        triples = zip(self.fields, self._kinds, self.args)
        return {name: arg for name, kind, arg in triples if kind == _ATTRIBUTE}

    @property
    def moved_inputs(self) -> list[Value]:
        """The values on the ports in `moves`."""
        ports = [getattr(self, name) for name in self.moves]
        return [value for port in ports for value in (port if type(port) is tuple else (port,))]

    def replace(self, **changes: Any) -> Self:
        """The same op with other values in some fields."""
        return type(self)(**{**dict(zip(self.fields, self.args)), **changes})

    def map_inputs(
        self, change: Callable[[Value], Value], ports: Sequence[str] | None = None
    ) -> Self:
        """The same op on `change(value)` for each input, or for those on the named ports."""
        args = list(self.args)
        for position, kind in enumerate(self._kinds):
            arg = args[position]
            if kind and arg is not None and (ports is None or self.fields[position] in ports):
                args[position] = change(arg) if kind == _PORT else tuple(map(change, arg))
        return type(self)(*args)

    def with_input(self, old: Value, new: Value) -> Self:
        """The same op, reading `new` wherever it read `old`."""
        return self.map_inputs(lambda value: new if value is old else value)

    def __repr__(self) -> str:
        results = ", ".join(Value.__repr__(output) for output in getattr(self, "outputs", ()))
        return f"{type(self).__name__}:{results}"


def _alternatives(annotation: Any, owner: type) -> tuple[Any, ...]:
    """The types that a field may have, whether its annotation is a type, an alias or a string."""
    if isinstance(annotation, TypeAliasType):
        return _alternatives(annotation.__value__, owner)
    if isinstance(annotation, str):
        annotation = ForwardRef(annotation)
    if isinstance(annotation, ForwardRef):
        names = {"Value": Value}  # which a plugin may import for its type checker only
        found = evaluate_forward_ref(
            annotation, owner=owner, locals=names, format=Format.FORWARDREF
        )
        return (found,) if isinstance(found, ForwardRef) else _alternatives(found, owner)
    if get_origin(annotation) is Union:
        return tuple(x for arg in get_args(annotation) for x in _alternatives(arg, owner))
    return (annotation,)


def lowering(kind: type[Op]) -> Callable[[Callable[[Any], Value | Sequence[Value]]], None]:
    """Declares a function as the `lower` of an op class that is defined elsewhere.

    A neutral op has only ports and `infer`, and gets OpenVINO's recipe from `ops/openvino/`.
    """
    if "lower" in vars(kind):
        raise TypeError(f"{kind.__name__} has a lowering already")
    return partial(setattr, kind, "lower")


def _with_source(dim: Dim) -> str:
    sources = {s.origin[0].op.origin for s in dims.symbols(dim) if s.origin}
    if not sources:
        return str(dim)
    low, high = dims.bounds(dim)
    span = f"{low}..{'' if high == float('inf') else high}"
    return f"{dim} ({span}, from {', '.join(sorted(sources))})"
