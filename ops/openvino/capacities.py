"""The inputs and outputs through which a static IR takes and gives tensors of varying size."""

from __future__ import annotations

from mo_ext.ir import Dim, Fact, Parameter, Result, Shape


class BoundedInput(Parameter):
    """Integers whose range the user declared. The static stage makes the IR hold them to it."""

    declared_items: tuple[Dim, ...] | None = None
    """The range of each element of a short vector."""

    def infer(self) -> Fact:
        return super().infer()._replace(items=self.declared_items)


class PaddedInput(Parameter):
    """An input at its capacity, of which a request fills the front of each axis."""

    requested_shape: Shape = ()
    is_bounded: bool = False
    """Whether it stands for a `BoundedInput`."""


class LengthInput(Parameter):
    """How far a request fills the axes whose requested size is `dim`."""

    dim: Dim = 0


class LengthOutput(Result):
    """How far the output at `position` is filled along `axis`."""

    position: int = 0
    axis: int = 0
