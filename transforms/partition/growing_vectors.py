"""Lets a loop that only adds to a vector take linear time."""

from collections import Counter
from collections.abc import Sequence

from mo_ext import ops
from mo_ext.ir import Value

from ..rewriter import rule


@rule(ops.Loop, stage="kernels")
def collect_runs(op: ops.Loop) -> Sequence[Value] | None:
    """A vector whose only use is to grow need not be carried: a plan joins rows of any length."""
    loop = op.open()
    uses = Counter([*(x for user in loop.needed() for x in user.inputs), *loop.results])
    for index, (initial, current, following) in enumerate(loop.carried):
        match following:
            case ops.Concat((first, run)) if first is current and run.rank == 1:
                if uses[current] == uses[following] == 1 and not run.is_static:
                    del loop.carried[index]
                    loop.rows.append(run)
                    *outputs, runs = loop.close()
                    outputs.insert(index, ops.concat([initial, runs]))
                    return outputs
    return None
