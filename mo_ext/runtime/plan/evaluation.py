"""The instructions that run in Python: on OpenVINO, or by an op's own `evaluate` in numpy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..jit.steps import Rejected
from .binding import Array, Instruction, InvalidPlan, PythonCall, Register, binds


@binds("openvino")
def openvino_part(step: Instruction, parts: Sequence[Register], *, layers: str) -> PythonCall:
    engine = step.plan.compile_part(layers)
    return PythonCall(lambda *arrays: engine.run(arrays), parts, "OpenVINO")


def evaluated(step: Instruction) -> PythonCall:
    from mo_ext import ops  # most plans never need the converter's ops
    from mo_ext.errors import OpError
    from mo_ext.ir import Op

    kind = ops.INSTRUCTIONS.get(step.name)
    if kind is None or kind.evaluate is Op.evaluate or step.fields.keys() != {*kind.fields}:
        raise InvalidPlan("this release has no such instruction")
    # The op is not inferred anew: registers stand in for its inputs.
    op: Any = object.__new__(kind)
    vars(op).update(step.fields, dtype=step.outputs[0].dtype, rank=step.outputs[0].rank)

    def evaluate(*arrays: Array) -> Sequence[Array]:
        try:
            with np.errstate(all="ignore"):
                results = op.evaluate(*arrays)
        except (OpError, ValueError, IndexError, OverflowError) as error:
            raise Rejected(str(error).replace("{", "{{").replace("}", "}}")) from None
        return results if isinstance(results, tuple | list) else [results]

    return PythonCall(evaluate, step.inputs)
