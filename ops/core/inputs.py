"""Inputs of which more is known than their type and shape."""

from mo_ext.ir import Dim, Fact, Parameter


class BoundedInput(Parameter):
    """Integers whose range the user declared. The static stage makes the IR hold them to it."""

    declared_items: tuple[Dim, ...] | None = None
    """The range of each element of a short vector."""

    def infer(self) -> Fact:
        return super().infer()._replace(items=self.declared_items)
