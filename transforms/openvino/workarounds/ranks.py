"""The runtime needs the rank of every tensor before it sees a request."""

from mo_ext import ops
from mo_ext.errors import NeedsLoad
from mo_ext.ir import Graph


def refuse_open_ranks(flow: Graph) -> Graph:
    for result in flow.results:
        if isinstance(result, ops.SqueezedResult):
            raise NeedsLoad(
                result.origin,
                "it comes from a Squeeze without axes, so its rank depends on its sizes. Fix those "
                'or bound them from below, as in --input "x[2..,16]"',
            )
    return flow
