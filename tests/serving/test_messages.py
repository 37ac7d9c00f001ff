"""Our declarations of the API's messages agree with the original's."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    prediction_log_pb2,
)
from tensorflow_serving.config import model_server_config_pb2

from mo_ext.serving import messages
from mo_ext.serving.status import RequestError
from mo_ext.serving.tensors import read_tensors, write_tensor

ORIGINALS = [
    tf.train.Example,
    saved_model_pb2.SavedModel,
    get_model_metadata_pb2.GetModelMetadataRequest,
    get_model_metadata_pb2.GetModelMetadataResponse,
    get_model_metadata_pb2.SignatureDefMap,
    get_model_status_pb2.GetModelStatusResponse,
    model_server_config_pb2.ModelServerConfig,
    prediction_log_pb2.PredictionLog,
]
TYPES = "float16 float32 float64 bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 bytes"


def assert_agrees(ours, original):
    for field in ours.fields:
        # One of our messages stands for the list of examples with a context, and without.
        if (field.name, original.name) == ("context", "ExampleList"):
            continue
        other = original.fields_by_name[field.name]
        assert (field.number, field.is_repeated) == (other.number, other.is_repeated)
        if field.type != field.TYPE_BYTES:
            assert field.type == other.type
        if field.message_type:
            assert_agrees(field.message_type, other.message_type)
        for value in field.enum_type.values if field.enum_type else ():
            assert other.enum_type.values_by_name[value.name].number == value.number


@pytest.mark.parametrize("original", ORIGINALS, ids=lambda original: original.__name__)
def test_fields_have_the_names_numbers_and_types_of_the_original(original):
    assert_agrees(getattr(messages, original.__name__).DESCRIPTOR, original.DESCRIPTOR)


def read(tensor):
    return read_tensors({"x": messages.Tensor.FromString(tensor.SerializeToString())}, {}, 999)["x"]


@pytest.mark.parametrize("as_content", [False, True])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
@pytest.mark.parametrize("dtype", TYPES.split())
def test_tensors_pass_both_ways(dtype, shape, as_content):
    array = (np.arange(np.prod(shape, dtype=int)) - 2).reshape(shape).astype(dtype)
    array = array.astype(object) if dtype == "bytes" else array
    original = tf.make_tensor_proto(array, tf.as_dtype(array.dtype))
    write_tensor(array, ours := messages.Tensor(), as_content)
    written = type(original).FromString(ours.SerializeToString())
    for result in read(original), read(written), tf.make_ndarray(written):
        np.testing.assert_array_equal(result, array, strict=True)


@pytest.mark.parametrize("values", [[1.5, 2.5], [b"a", b"b\0"], [7]])
def test_a_short_list_repeats_its_last_value_within_a_limit(values):
    tensor = tf.make_tensor_proto(values, shape=[2, 2])
    assert (
        read(tensor).tolist()
        == tf.io.parse_tensor(tensor.SerializeToString(), tensor.dtype).numpy().tolist()
    )
    tensor.tensor_shape.dim[0].size = 2**40
    with pytest.raises(RequestError, match="max_request_bytes"):
        read(tensor)
