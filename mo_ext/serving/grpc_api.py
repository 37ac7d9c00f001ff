"""TensorFlow Serving's gRPC services."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from threading import Semaphore
from typing import Any

import grpc

from . import messages
from .methods import Version
from .metrics import Call, recorded
from .repository import Repository
from .status import Code, RequestError

_SIGNATURES = "signature_def"
_SIGNATURES_TYPE = "type.googleapis.com/tensorflow.serving.SignatureDefMap"


def grpc_server(repository: Repository, threads: int, options: Mapping[str, object]) -> grpc.Server:
    """A server that has no port yet.

    Each request has a thread, so a slow client holds up no other. `threads` of them compute.
    """
    settings, turn = repository.settings, Semaphore(threads)

    def on_version(method: Callable[[Version, Any], Any]) -> Callable[[Any, Call], Any]:
        def answer(request: Any, call: Call) -> Any:
            first = next(iter(getattr(request, "tasks", ())), request)
            version = repository.find(getattr(first, "model_spec", None) or messages.ModelSpec())
            call.model = version.model
            return method(version, request)

        return answer

    services = {
        "PredictionService": {
            "Predict": (messages.PredictRequest, on_version(Version.predict)),
            "Classify": (messages.ExamplesRequest, on_version(Version.classify)),
            "Regress": (messages.ExamplesRequest, on_version(Version.regress)),
            "MultiInference": (messages.MultiInferenceRequest, on_version(Version.multi_inference)),
            "GetModelMetadata": (messages.GetModelMetadataRequest, on_version(_metadata)),
        },
        "ModelService": {
            "GetModelStatus": (
                messages.GetModelStatusRequest,
                lambda request, _: repository.status(request.model_spec),
            )
        },
    }
    defaults = {
        "grpc.max_receive_message_length": settings.max_request_bytes,
        "grpc.so_reuseport": 0,  # or a second server on the port would take half of the traffic
    }
    server = grpc.server(
        ThreadPoolExecutor(settings.max_pending_requests, "grpc"),
        options=[*(defaults | dict(options)).items()],
        maximum_concurrent_rpcs=settings.max_pending_requests,
    )
    for service, methods in services.items():
        handlers = {name: _handler(name, *method, turn) for name, method in methods.items()}
        generic = grpc.method_handlers_generic_handler(f"tensorflow.serving.{service}", handlers)
        server.add_generic_rpc_handlers([generic])
    return server


def _handler(
    name: str, request_type: Any, answer: Callable[[Any, Call], Any], turn: Semaphore
) -> Any:
    # It parses the bytes itself: gRPC would report a malformed request as its own fault.
    def handle(data: bytes, context: grpc.ServicerContext) -> Any:
        try:
            with recorded(name, "GRPC") as call, turn:
                if not context.is_active():
                    raise RequestError("the client has given up", Code.DEADLINE_EXCEEDED)
                return answer(request_type.FromString(data), call).SerializeToString()
        except RequestError as error:
            context.set_code(grpc.StatusCode[error.code.name])
            context.set_details(str(error))
            return b""

    return grpc.unary_unary_rpc_method_handler(handle)


def _metadata(version: Version, request: Any) -> Any:
    if set(request.metadata_field) != {_SIGNATURES}:
        raise RequestError(f"metadata_field must be {_SIGNATURES!r}")
    packed = {"type_url": _SIGNATURES_TYPE, "value": version.metadata().SerializeToString()}
    spec = version.spec("") | {"signature_name": ""}
    return messages.GetModelMetadataResponse(model_spec=spec, metadata={_SIGNATURES: packed})
