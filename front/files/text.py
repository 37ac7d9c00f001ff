"""Turns models in protobuf's text format into the wire format."""

import re
from functools import cache

from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory, text_format

from mo_ext.limits import MAX_MESSAGE_DEPTH

from .tensors import REFERENCE_OFFSET, DataType
from .wire import MalformedError

# Each field is `name=number:type`, with `*` if it repeats. The contents of `Skipped` fields do
# not bear on a conversion. Any field that is not listed is an error, so no typo goes unnoticed.
_MESSAGES = {
    "Skipped": "",
    "SavedModel": "saved_model_schema_version=1:int64 meta_graphs=2:MetaGraphDef*",
    "MetaGraphDef": """meta_info_def=1:MetaInfo graph_def=2:GraphDef saver_def=3:Saver
        collection_def=4:CollectionEntry* signature_def=5:SignatureEntry*
        asset_file_def=6:AssetFileDef* object_graph_def=7:Skipped""",
    "MetaInfo": """meta_graph_version=1:bytes stripped_op_list=2:Skipped any_info=3:Skipped
        tags=4:bytes* tensorflow_version=5:bytes tensorflow_git_version=6:bytes
        stripped_default_attrs=7:bool function_aliases=8:Skipped*""",
    "Saver": """filename_tensor_name=1:bytes save_tensor_name=2:bytes restore_op_name=3:bytes
        max_to_keep=4:int32 sharded=5:bool keep_checkpoint_every_n_hours=6:float
        version=7:SaverVersion""",
    "CollectionEntry": "key=1:bytes value=2:Collection",
    "Collection": """node_list=1:NodeList bytes_list=2:Skipped int64_list=3:Skipped
        float_list=4:Skipped any_list=5:AnyList""",
    "NodeList": "value=1:bytes*",
    "AnyList": "value=1:google.protobuf.Any*",
    "AssetFileDef": "tensor_info=1:TensorInfo filename=2:bytes",
    "SignatureEntry": "key=1:bytes value=2:Signature",
    "Signature": "inputs=1:InfoEntry* outputs=2:InfoEntry* method_name=3:bytes defaults=4:Skipped*",
    "InfoEntry": "key=1:bytes value=2:TensorInfo",
    "TensorInfo": """name=1:bytes dtype=2:DataType tensor_shape=3:Shape coo_sparse=4:Sparse
        composite_tensor=5:Composite""",
    "Sparse": """values_tensor_name=1:bytes indices_tensor_name=2:bytes
        dense_shape_tensor_name=3:bytes""",
    "Composite": "type_spec=1:TypeSpec components=2:TensorInfo*",
    "TypeSpec": """type_spec_class=1:SpecClass type_state=2:Skipped type_spec_class_name=3:bytes
        num_flat_components=4:int32""",
    "GraphDef": """node=1:NodeDef* library=2:Library version=3:int32 versions=4:Versions
        debug_info=5:Skipped""",
    "Versions": "producer=1:int32 min_consumer=2:int32 bad_consumers=3:int32*",
    "NodeDef": """name=1:bytes op=2:bytes input=3:bytes* device=4:bytes attr=5:AttrEntry*
        experimental_debug_info=6:Skipped experimental_type=7:Skipped""",
    "AttrEntry": "key=1:bytes value=2:AttrValue",
    "AttrValue": """list=1:AttrList s=2:bytes i=3:int64 f=4:float b=5:bool type=6:DataType
        shape=7:Shape tensor=8:Tensor placeholder=9:bytes func=10:FunctionRef""",
    "AttrList": """s=2:bytes* i=3:int64* f=4:float* b=5:bool* type=6:DataType* shape=7:Shape*
        tensor=8:Tensor* func=9:FunctionRef*""",
    "FunctionRef": "name=1:bytes attr=2:AttrEntry*",
    "Shape": "dim=2:Dim* unknown_rank=3:bool",
    "Dim": "size=1:int64 name=2:bytes",
    "Tensor": """dtype=1:DataType tensor_shape=2:Shape version_number=3:int32
        tensor_content=4:bytes float_val=5:float* double_val=6:double* int_val=7:int32*
        string_val=8:bytes* scomplex_val=9:float* int64_val=10:int64* bool_val=11:bool*
        dcomplex_val=12:double* half_val=13:int32* resource_handle_val=14:Skipped*
        variant_val=15:Skipped* uint32_val=16:uint32* uint64_val=17:uint64* float8_val=18:bytes""",
    "Library": "function=1:Function* gradient=2:Skipped* registered_gradients=3:Skipped*",
    "Function": """signature=1:OpDef node_def=3:NodeDef* ret=4:NameEntry* attr=5:AttrEntry*
        control_ret=6:NameEntry* arg_attr=7:Skipped* resource_arg_unique_id=8:Skipped*""",
    "NameEntry": "key=1:bytes value=2:bytes",
    "OpDef": """name=1:bytes input_arg=2:Argument* output_arg=3:Argument* attr=4:AttrDef*
        summary=5:bytes description=6:bytes deprecation=8:Skipped is_aggregate=16:bool
        is_stateful=17:bool is_commutative=18:bool allows_uninitialized_input=19:bool
        control_output=20:bytes* is_distributed_communication=21:bool""",
    "Argument": """name=1:bytes description=2:bytes type=3:DataType type_attr=4:bytes
        number_attr=5:bytes type_list_attr=6:bytes handle_data=7:Skipped* is_ref=16:bool
        experimental_full_type=17:Skipped""",
    "AttrDef": """name=1:bytes type=2:bytes default_value=3:Skipped description=4:bytes
        has_minimum=5:bool minimum=6:int64 allowed_values=7:Skipped""",
}
_SPEC_CLASSES = """SPARSE_TENSOR INDEXED_SLICES RAGGED_TENSOR TENSOR_ARRAY DATA_DATASET
    DATA_ITERATOR OPTIONAL PER_REPLICA VARIABLE ROW_PARTITION RESERVED REGISTERED_TYPE
    EXTENSION_TYPE"""
_OLD_TYPE_NAMES = {"float16": "half", "float32": "float", "float64": "double"}

_STRING_OR_COMMENT = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|#.*"""


def to_wire(text: str, message_name: str) -> bytes:
    pool = _schema()
    descriptor = pool.FindMessageTypeByName(f"tensorflow.{message_name}")
    message = message_factory.GetMessageClass(descriptor)()
    try:
        text_format.Parse(_empty_skipped_fields(text), message, descriptor_pool=pool)
    except (text_format.ParseError, ValueError) as error:
        problem = str(error).rstrip(".")
        # The parser quotes the whole line, which may hold a table.
        shortened = problem if len(problem) < 200 else f"{problem[:80]} ... {problem[-80:]}"
        raise MalformedError(f"its text does not parse at {shortened}") from None
    return message.SerializeToString()


def _empty_skipped_fields(text: str) -> str:
    """The text with only line ends left in its `Skipped` fields. Also bounds its nesting."""
    names = "|".join(re.findall(r"(\w+)=\d+:Skipped", " ".join(_MESSAGES.values())))
    skip = rf"\b(?:{names})[\s:]*+[{{<]"
    tokens = rf"{_STRING_OR_COMMENT}|(?P<skip>{skip})|(?P<open>[{{<])|(?P<close>[}}>])"
    kept = []
    start = depth = skipped_depth = 0
    for token in re.finditer(tokens, text):
        match token.lastgroup:
            case "close" if skipped_depth:
                skipped_depth -= 1
                if not skipped_depth:
                    kept.append("\n" * text.count("\n", start, token.start()))
                    start = token.start()
            case "open" | "skip" if skipped_depth:
                skipped_depth += 1
            case "skip":
                kept.append(text[start : token.end()])
                start, skipped_depth = token.end(), 1
            case "close":
                depth -= 1
            case "open":
                depth += 1
                if depth > MAX_MESSAGE_DEPTH:
                    raise MalformedError(f"it nests past the limit of {MAX_MESSAGE_DEPTH} levels")
    if depth > 0 or skipped_depth:
        raise MalformedError("it ends before its last brace is closed")
    return "".join(kept) + text[start:]


def _enums() -> dict[str, dict[str, int]]:
    types = {f"DT_{_OLD_TYPE_NAMES.get(t.name, t.name).upper()}": t.value for t in DataType}
    references = {f"{name}_REF": number + REFERENCE_OFFSET for name, number in types.items()}
    specs = {f"{name}_SPEC": number for number, name in enumerate(_SPEC_CLASSES.split(), 1)}
    return {
        "DataType": types | references,
        "SaverVersion": {"LEGACY": 0, "V1": 1, "V2": 2},
        "SpecClass": {"UNKNOWN": 0} | specs,
    }


@cache
def _schema() -> descriptor_pool.DescriptorPool:
    """A pool of our own, so that these names cannot clash with TensorFlow's in one process."""
    file = descriptor_pb2.FileDescriptorProto(
        name="model.proto", package="tensorflow", dependency=[any_pb2.DESCRIPTOR.name]
    )
    for name, values in _enums().items():
        enum = file.enum_type.add(name=name)
        for label, number in values.items():
            enum.value.add(name=label, number=number)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for label, number, kind, repeats in re.findall(r"(\w+)=(\d+):([\w.]+)(\*?)", fields):
            field = message.field.add(name=label, number=int(number))
            field.label = field.LABEL_REPEATED if repeats else field.LABEL_OPTIONAL
            if kind.islower():
                field.type = getattr(field, f"TYPE_{kind.upper()}")
            else:
                field.type_name = f".{kind}" if "." in kind else f".tensorflow.{kind}"
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(any_pb2.DESCRIPTOR.serialized_pb)
    pool.AddSerializedFile(file.SerializeToString())
    return pool
