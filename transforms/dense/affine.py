"""The arithmetic with constants around a layer, as of batch norm, as one scale and one shift."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from mo_ext import ops
from mo_ext.ir import Array, Graph, Op, Value


class Affine(NamedTuple):
    """`x * scale + shift`, with one number for all channels or one for each."""

    scale: Array = np.ones(1)
    shift: Array = np.zeros(1)

    @property
    def scales(self) -> bool:
        return bool((self.scale != 1).any())

    def then(self, other: Affine) -> Affine | None:
        """Both in turn, unless float32 cannot hold that."""
        with np.errstate(all="ignore"):
            both = Affine(self.scale * other.scale, self.shift * other.scale + other.shift)
            return both if all(np.isfinite(x.astype(np.float32)).all() for x in both) else None


def _as_step(op: Value, axis: int) -> tuple[Value, Affine] | None:
    """What `op` scales or shifts along the channels' axis, which counts from the end, and how."""
    if not isinstance(op, ops.Add | ops.Subtract | ops.Multiply | ops.Divide):
        return None
    commutes = isinstance(op, ops.Add | ops.Multiply)
    source, other = op.inputs[::-1] if commutes and op.left.const is not None else op.inputs
    if other.const is None or op.shape != source.shape:
        return None
    if any(size != 1 for at, size in enumerate(other.shape, -other.rank) if at != axis):
        return None
    numbers = other.const.ravel().astype(float)
    if isinstance(op, ops.Add | ops.Subtract):
        return source, Affine(shift=numbers if commutes else -numbers)
    with np.errstate(all="ignore"):
        return source, Affine(scale=numbers if commutes else 1 / numbers)


def affine_after(flow: Graph, layer: Op, axis: int, may_scale: bool) -> tuple[list[Op], Affine]:
    """`layer` and the arithmetic that alone reads it, and what that amounts to."""
    chain, affine = [layer], Affine()
    while len(users := flow.users[chain[-1]]) == 1 and (step := _as_step(users[0], axis)):
        longer = affine.then(step[1])
        if longer is None or (longer.scales and not may_scale):
            break
        chain.append(users[0])
        affine = longer
    return chain, affine


def affine_before(
    flow: Graph, x: Value, taken: Container[Value], most_shift: float
) -> tuple[Value, Affine]:
    """What `x` is a scaled and shifted copy of, along its last axis, short of any `taken` op."""
    affine = Affine()
    while x not in taken and (step := _as_step(x, -1)):
        longer = step[1].then(affine)
        if longer is None or (abs(longer.shift) > most_shift).any():
            break
        x, affine = step[0], longer
        if len(flow.users[x]) > 1:
            break
    return x, affine
