"""Runs a version before it takes traffic."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from mo_ext.errors import DataError, InferenceError
from mo_ext.scoring.tfrecord import read_records

from . import messages
from .methods import Version
from .signatures import DEFAULT_SIGNATURE, Signature
from .status import RequestError
from .tensors import numpy_type

_REQUESTS = "assets.extra/tf_serving_warmup_requests"
_MOST_REQUESTS = 1000  # as in TensorFlow Serving


def warm_up(version: Version, folder: Path) -> None:
    """A recorded request that fails marks the version as broken."""
    for signature in version.served.values():
        # Nothing says that the model takes blanks.
        with suppress(InferenceError, RequestError):
            _run_on_blanks(signature)
    path = folder / _REQUESTS
    if not path.exists():
        return
    records = (record for batch in read_records(path, _MOST_REQUESTS) for record in batch.records)
    for number, record in enumerate(islice(records, _MOST_REQUESTS), 1):
        try:
            for _ in range(max(1, version.settings.num_request_iterations_for_warmup)):
                _replay(version, record)
        except (DecodeError, InferenceError, RequestError) as error:
            raise DataError(f"Record {number} of {path} fails: {error}") from None


def _run_on_blanks(signature: Signature) -> None:
    feeds = {}
    for key, info in signature.definition.inputs.items():
        if info.name:
            dtype = numpy_type(key, info.dtype)
            shape = [1 if dim.size < 0 else dim.size for dim in info.tensor_shape.dim]
            shape = [1] if info.tensor_shape.unknown_rank else shape
            feeds[key] = np.full(shape, b"" if dtype.hasobject else 0, dtype)
    signature(feeds)


def _replay(version: Version, record: bytes) -> None:
    log = messages.PredictionLog.FromString(record)
    if not (kind := log.WhichOneof("kind")):
        raise RequestError("it is no PredictionLog of Predict, Classify, Regress or MultiInference")
    request = getattr(log, kind).request
    tasks = request.tasks if kind == "multi_inference_log" else [request]
    names = (task.model_spec.signature_name or DEFAULT_SIGNATURE for task in tasks)
    # A signature that was not converted must not take the others down.
    if not any(isinstance(version.signatures.get(name), str) for name in names):
        getattr(version, kind.removesuffix("_log"))(request)
