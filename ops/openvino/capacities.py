"""The inputs and outputs through which a static IR takes and gives tensors of varying size."""

from mo_ext.ir import Dim, Parameter, Result, Shape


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
