"""Function calls, branches and loops."""

from __future__ import annotations

from mo_ext.ir import Value

from ..extractor import Handle, extractor
from ..files.graph import FunctionRef
from ..importer import Call, Context, Failed


@extractor(
    "PartitionedCall",
    "StatefulPartitionedCall",
    irrelevant=["Tin", "Tout", "config", "config_proto", "executor_type"],
    takes_failed=True,
)
def call(*arguments: Value | Handle, f: FunctionRef, context: Context) -> Call | Failed:
    return context.call(f, arguments)
