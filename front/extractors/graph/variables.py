"""Variables, which are constants at inference."""

from itertools import chain

from mo_ext import ops
from mo_ext.errors import OpError
from mo_ext.ir import I32, DType, Value

from ...extractor import Handle, extractor
from ...files import node_of
from ...importer import Context
from ...state.resources import Variable
from ...topology import upstream
from ..array.indexing import gather_v2
from ..sparse.scatter import gather_nd

DECLARATION = ["container", "dtype", "shape", "shared_name"]


def variable_of(context: Context) -> Variable:
    """The variable that a node declares."""
    resources, prefix = context.frame.importer.resources, context.frame.prefix
    new = Variable(resources, prefix + context.node.name)
    return resources.variables.setdefault(resources.identity(context.node, prefix), new)


def require_variable(resource: Value | Handle) -> Variable:
    if not isinstance(resource, Variable):
        raise OpError("its first input must be a variable")
    return resource


def _read(resource: Value | Handle) -> Value:
    # Freezing may put a constant in place of the handle and leave its readers.
    return resource if isinstance(resource, Value) else require_variable(resource).read()


def _peek(resource: Value | Handle) -> Value:
    return resource if isinstance(resource, Value) else require_variable(resource).peek()


@extractor("Variable", "VariableV2", irrelevant=DECLARATION)
def reference_variable(*, context: Context) -> Value:
    return variable_of(context).peek()


@extractor("VarHandleOp", irrelevant=[*DECLARATION, "allowed_devices", "debug_name"])
def var_handle(*, context: Context) -> Handle:
    return variable_of(context)


@extractor("ReadVariableOp", irrelevant=["dtype"])
def read_variable(resource: Value | Handle, *, context: Context) -> Value:
    frame, name = context.frame, context.node.name

    def is_used() -> bool:
        """`v[0].assign(...)` waits for a read of `v` that nothing needs."""
        needed = (frame.nodes[other] for other in upstream(frame.nodes, frame.results))
        # In a function, a result without a port is only waited for.
        results = (x for x in frame.results if ":" in x or not frame.depth)
        return name in map(node_of, chain(results, *(node.inputs for node in needed)))

    return resource if isinstance(resource, Value) else require_variable(resource).read(is_used)


@extractor("ResourceGather", irrelevant=["dtype", "validate_indices"])
def resource_gather(resource: Value | Handle, indices: Value, *, batch_dims: int = 0) -> Value:
    picked: Value = gather_v2(_read(resource), indices, ops.const(0), batch_dims=batch_dims)
    return picked


@extractor("ResourceGatherNd", irrelevant=["dtype"])
def resource_gather_nd(resource: Value | Handle, indices: Value) -> Value:
    picked: Value = gather_nd(_read(resource), indices)
    return picked


@extractor("VariableShape")
def variable_shape(input: Value | Handle, *, out_type: DType = I32) -> Value:
    return ops.shape_of(_peek(input), out_type)


@extractor("VarIsInitializedOp", "IsVariableInitialized", irrelevant=["dtype"])
def is_initialized(resource: Value | Handle) -> Value:
    _peek(resource)  # A variable without a value means an incomplete model, not the answer "no".
    return ops.const(True)


@extractor("DisableCopyOnRead")
def disable_copy_on_read(resource: Value | Handle) -> None:
    return None
