"""TensorFlow Serving's protobuf messages, declared here so that nothing imports TensorFlow.

Names and numbers are those of the original, so the wire, text and JSON forms agree with it.
"""

import re
from typing import TYPE_CHECKING, Any

from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory, wrappers_pb2

from .status import Code

_PACKAGE = "tensorflow.serving"

# A field is `name=number:type`, then `*` if it repeats, `{}` if it maps strings to that type, or
# `|` if it is one of the message's alternatives.
_MESSAGES = {
    "Shape": "dim=2:Dim* unknown_rank=3:bool",
    "Dim": "size=1:int64 name=2:string",
    "Tensor": """dtype=1:DataType tensor_shape=2:Shape tensor_content=4:bytes float_val=5:float*
        double_val=6:double* int_val=7:int32* string_val=8:bytes* int64_val=10:int64*
        bool_val=11:bool* half_val=13:int32* uint32_val=16:uint32* uint64_val=17:uint64*""",
    # On the wire, a list of floats is its bytes.
    "RawTensor": "float_val=5:bytes double_val=6:bytes",
    "Example": "features=1:Features",
    "Features": "feature=1:Feature{}",
    "Feature": "bytes_list=1:BytesList| float_list=2:FloatList| int64_list=3:Int64List|",
    "BytesList": "value=1:bytes*",
    "FloatList": "value=1:float*",
    "Int64List": "value=1:int64*",
    # Of a SavedModel, only the signatures.
    "SavedModel": "meta_graphs=2:MetaGraph*",
    "MetaGraph": "meta_info_def=1:MetaInfo signature_def=5:SignatureDef{}",
    "MetaInfo": "tags=4:string*",
    "SignatureDefMap": "signature_def=1:SignatureDef{}",
    "SignatureDef": """inputs=1:TensorInfo{} outputs=2:TensorInfo{} method_name=3:string
        defaults=4:Tensor{}""",
    "TensorInfo": "name=1:string| dtype=2:DataType tensor_shape=3:Shape coo_sparse=4:CooSparse|",
    "CooSparse": """values_tensor_name=1:string indices_tensor_name=2:string
        dense_shape_tensor_name=3:string""",
    "ModelSpec": """name=1:string version=2:google.protobuf.Int64Value| version_label=4:string|
        signature_name=3:string""",
    "PredictRequest": "model_spec=1:ModelSpec inputs=2:Tensor{} output_filter=3:string*",
    "PredictResponse": "outputs=1:Tensor{} model_spec=2:ModelSpec",
    # Classify and Regress take the same fields. Their examples stay serialized for the model.
    "ExamplesRequest": "model_spec=1:ModelSpec input=2:Input",
    "Input": "example_list=1:ExampleList| example_list_with_context=2:ExampleList|",
    "ExampleList": "examples=1:bytes* context=2:bytes",
    "ClassificationResponse": "result=1:ClassificationResult model_spec=2:ModelSpec",
    "ClassificationResult": "classifications=1:Classifications*",
    "Classifications": "classes=1:Class*",
    "Class": "label=1:bytes score=2:float",
    "RegressionResponse": "result=1:RegressionResult model_spec=2:ModelSpec",
    "RegressionResult": "regressions=1:Regression*",
    "Regression": "value=1:float",
    "MultiInferenceRequest": "tasks=1:InferenceTask* input=2:Input",
    "InferenceTask": "model_spec=1:ModelSpec method_name=2:string",
    "MultiInferenceResponse": "results=1:InferenceResult*",
    "InferenceResult": """model_spec=1:ModelSpec classification_result=2:ClassificationResult|
        regression_result=3:RegressionResult|""",
    "GetModelMetadataRequest": "model_spec=1:ModelSpec metadata_field=2:string*",
    "GetModelMetadataResponse": "model_spec=1:ModelSpec metadata=2:google.protobuf.Any{}",
    "GetModelStatusRequest": "model_spec=1:ModelSpec",
    "GetModelStatusResponse": "model_version_status=1:ModelVersionStatus*",
    "ModelVersionStatus": "version=1:int64 state=2:State status=3:Status",
    "Status": "error_code=1:Code error_message=2:string",
    "PredictionLog": """classify_log=2:ExamplesLog| regress_log=3:ExamplesLog|
        multi_inference_log=4:MultiInferenceLog| predict_log=6:PredictLog|""",
    "ExamplesLog": "request=1:ExamplesRequest",
    "MultiInferenceLog": "request=1:MultiInferenceRequest",
    "PredictLog": "request=1:PredictRequest",
    "ModelServerConfig": "model_config_list=1:ModelConfigList",
    "ModelConfigList": "config=1:ModelConfig*",
    "ModelConfig": """name=1:string base_path=2:string model_type=3:ModelType
        model_platform=4:string model_version_policy=7:VersionPolicy version_labels=8:int64{}""",
    "VersionPolicy": "latest=100:Latest| all=101:All| specific=102:Specific|",
    "Latest": "num_versions=1:uint32",
    "All": "",
    "Specific": "versions=1:int64*",
    "MonitoringConfig": "prometheus_config=1:PrometheusConfig",
    "PrometheusConfig": "enable=1:bool path=2:string",
}
_TYPE_NAMES = """INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8
    QUINT8 QINT32 BFLOAT16 QINT16 QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64"""
DATA_TYPES = {f"DT_{name}": number for number, name in enumerate(_TYPE_NAMES.split())}
_ENUMS = {
    "DataType": DATA_TYPES,
    "Code": {code.name: code.value for code in Code},
    "State": {"UNKNOWN": 0, "LOADING": 20, "AVAILABLE": 30, "END": 50},
    "ModelType": {"MODEL_TYPE_UNSPECIFIED": 0, "TENSORFLOW": 1},
}


def _add_field(message: Any, name: str, number: int, kind: str, mark: str = "") -> None:
    if mark == "{}":
        entry = message.nested_type.add(name=f"{name.title().replace('_', '')}Entry")
        entry.options.map_entry = True
        _add_field(entry, "key", 1, "string")
        _add_field(entry, "value", 2, kind)
        kind, mark = f"{_PACKAGE}.{message.name}.{entry.name}", "*"
    field = message.field.add(name=name, number=number)
    field.label = field.LABEL_REPEATED if mark == "*" else field.LABEL_OPTIONAL
    if kind.islower():
        field.type = getattr(field, f"TYPE_{kind.upper()}")
    else:
        field.type_name = f".{kind}" if "." in kind else f".{_PACKAGE}.{kind}"
    if mark == "|":
        field.oneof_index = 0


def _declare() -> dict[str, Any]:
    """The classes, in a pool of their own: the original's may be in the same process."""
    pool = descriptor_pool.DescriptorPool()
    file = descriptor_pb2.FileDescriptorProto(name="api.proto", package=_PACKAGE, syntax="proto3")
    for module in any_pb2, wrappers_pb2:
        file.dependency.append(pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb).name)
    for name, values in _ENUMS.items():
        file.enum_type.add(name=name, value=[{"name": k, "number": n} for k, n in values.items()])
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name, oneof_decl=[{"name": "kind"}] * ("|" in fields))
        for label, number, kind, mark in re.findall(r"(\w+)=(\d+):([\w.]+)(\S*)", fields):
            _add_field(message, label, int(number), kind, mark)
    declared = pool.AddSerializedFile(file.SerializeToString()).message_types_by_name
    return {name: message_factory.GetMessageClass(declared[name]) for name in _MESSAGES}


globals().update(_declare())

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
