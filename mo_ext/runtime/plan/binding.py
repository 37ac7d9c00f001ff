"""How an instruction of a plan finds the code that computes it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..jit.compiling import Compiled

type Array = np.ndarray[Any, np.dtype[Any]]
type DType = np.dtype[Any]

BOOL, U8, I32, I64, F16, F32, F64, STRING = map(
    np.dtype, ("bool", "uint8", "int32", "int64", "float16", "float32", "float64", "object")
)


class InvalidPlan(Exception):
    """The plan is not one that the converter writes."""


class Stored(NamedTuple):
    """A constant as the `.bin` holds it."""

    array: Array
    """Its elements, perhaps in fewer bits. For strings, the bytes of one after another."""
    row_scales: Array | None = None
    ends: Array | None = None
    """Where each string ends."""


class Register:
    """A tensor of the plan. Sizes in `shape` are hints for choosing a kernel, or `None`."""

    def __init__(
        self, dtype: DType, shape: Sequence[int | None], stored: Stored | None = None
    ) -> None:
        self.dtype, self.shape, self.stored = dtype, tuple(shape), stored
        self.rank = len(self.shape)
        self.is_float, self.is_integer = dtype.kind == "f", dtype.kind in "iu"

    @classmethod
    def of(cls, array: Array) -> Register:
        """A new constant of numbers, such as an index that a kernel wants."""
        return cls(array.dtype, array.shape, Stored(np.require(array, requirements="C")))

    @property
    def is_index(self) -> bool:
        """Whether `integers` can read it."""
        return self.dtype in (I32, I64)

    @property
    def const(self) -> Array | None:
        return self.stored and self.array

    @cached_property
    def array(self) -> Array:
        """A constant's elements in its own type. Strings are `bytes`."""
        require(self.stored)
        assert self.stored
        array, row_scales, ends = self.stored
        if ends is not None:
            text, stops = array.tobytes(), ends.tolist()
            array = np.array([text[a:b] for a, b in zip([0, *stops], stops)], STRING)
        array = np.require(array, self.dtype, "C").reshape(self.shape)
        return array if row_scales is None else array * row_scales[:, None]

    @cached_property
    def memory(self) -> Array:
        """A constant's elements as kernels read them. A string is its address and its length."""
        assert self.stored
        text, _, ends = self.stored
        if ends is None:
            return self.array
        starts = np.concatenate([[0], ends[:-1]], dtype=I64)[: len(ends)]
        return np.stack([starts + text.ctypes.data, ends - starts], 1)


@dataclass(slots=True)
class Body:
    """A list of instructions, and the registers through which values enter and leave it."""

    inputs: tuple[Register, ...]
    instructions: list[Instruction]
    outputs: tuple[Register, ...]


@dataclass(slots=True, eq=False)
class Instruction:
    name: str
    node: str
    """The TensorFlow node that errors name."""
    fields: dict[str, Any]
    """Its ports and attributes. Lists are tuples."""
    inputs: tuple[Register, ...]
    outputs: tuple[Register, ...]
    plan: PlanContext

    def gives(self, *types: tuple[DType, int]) -> None:
        """Require the type and rank of each output, as a kernel relies on them."""
        require(types == tuple((x.dtype, x.rank) for x in self.outputs))


class PlanContext:
    """What the instructions of one loaded plan share."""

    def __init__(self, ignores_bad_indices: bool, compile_part: Callable[[str], Any]) -> None:
        self.ignores_bad_indices = ignores_bad_indices
        """Whether a bad index reads zeros and skips updates, instead of raising."""
        self.compile_part = compile_part
        self._made: dict[Hashable, Any] = {}

    def once[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives the first time for this key, such as a vocabulary's index."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]  # type: ignore[no-any-return]


class Call(NamedTuple):
    """A kernel, and what it finds in its step. The step's outputs are the instruction's."""

    kernel: Compiled
    inputs: Sequence[Register]
    arguments: Sequence[int | Compiled] = ()
    """A task becomes its address."""
    state: int = 0
    """How many words of state it needs."""
    shares: bool = False
    """Whether an output may be a view of the first input, or of a part of it."""
    explain: Callable[[str, int, int], str] | None = None
    """Makes the whole message, node included, from what was raised and the two details."""


class PythonCall(NamedTuple):
    """A function from an array for each input to a list with one for each output.

    It raises `Rejected` where TensorFlow raises.
    """

    function: Callable[..., Sequence[Array]]
    inputs: Sequence[Register]
    place: str = "numpy"


type Binder = Callable[..., Call | PythonCall | None]

BINDERS: dict[str, Binder] = {}


def binds[F: Binder](*names: str) -> Callable[[F], F]:
    """Declare how instructions of these names run.

    The function gets the `Instruction`, then its ports and attributes by name. It checks with
    `require` and `gives` all that its kernel needs for staying inside its tensors, apart from their
    sizes and elements. If it returns `None`, the op's `evaluate` runs in numpy.
    """

    def register(binder: F) -> F:
        assert not BINDERS.keys() & names, names
        BINDERS.update(dict.fromkeys(names, binder))
        return binder

    return register


def require(*conditions: object) -> None:
    if not all(conditions):
        raise InvalidPlan("its inputs, outputs and attributes do not fit together")
