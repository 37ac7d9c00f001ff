"""TensorFlow Serving's REST API as an ASGI application, with metrics and a health check."""

import asyncio
import re
import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from google.protobuf.json_format import MessageToDict
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from . import json_api, messages
from .methods import Version
from .metrics import REGISTRY, Call, recorded
from .repository import Repository
from .status import HTTP_STATUS, Code, RequestError

METRICS_PATH = "/monitoring/prometheus/metrics"

_TARGET = re.compile(
    r"(?P<name>[^/:]+)(?:/versions/(?P<version>\d{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<action>:predict|:classify|:regress|/metadata|)"
)


def rest_application(repository: Repository, metrics_path: str | None = METRICS_PATH) -> Starlette:
    api = _Api(repository)
    routes = [
        Route("/v1/models/{target:path}", api.handle, methods=["GET", "POST"]),
        Route("/healthz", api.health),
    ]
    if metrics_path:
        routes.append(Route(metrics_path, _metrics))
    application = Starlette(routes=routes, exception_handlers={HTTPException: _unrouted})
    if repository.settings.rest_api_enable_cors_support:
        rules: dict[str, Any] = {"allow_origins": ["*"], "allow_methods": ["GET", "POST"]}
        application.add_middleware(CORSMiddleware, **rules)
    return application


class _Api:
    """The event loop reads requests, and threads parse and compute them."""

    def __init__(self, repository: Repository) -> None:
        self._repository, self._settings = repository, repository.settings
        threads = self._settings.rest_api_num_threads or 2 * self._settings.workers
        self._threads = ThreadPoolExecutor(threads, "rest")
        self._pending = 0

    async def health(self, request: Request) -> Response:
        is_ready = self._repository.is_ready
        return _json({"status": "SERVING" if is_ready else "NOT_SERVING"}, 200 if is_ready else 503)

    async def handle(self, request: Request) -> Response:
        target = _TARGET.fullmatch(request.path_params["target"])
        if not target or target["action"].startswith(":") != (request.method == "POST"):
            return _json({"error": f"Malformed request: {request.method} {request.url.path}"}, 400)
        spec = messages.ModelSpec(name=target["name"], version_label=target["label"])
        if target["version"]:
            spec.version.value = int(target["version"])
        try:
            match target["action"]:
                case "":
                    return _json(_as_dict(self._repository.status(spec)))
                case "/metadata":
                    return _json(_metadata(self._repository.find(spec)))
            method = target["action"][1:]
            with recorded(method.title(), "REST") as call:
                body = await self._queued(request, spec, method, call)
            return Response(body, media_type="application/json")
        except RequestError as error:
            return _json({"error": str(error)}, HTTP_STATUS[error.code])

    async def _queued(self, request: Request, spec: Any, method: str, call: Call) -> bytes:
        settings, version = self._settings, self._repository.find(spec)
        call.model = version.model
        if self._pending >= settings.max_pending_requests:
            raise RequestError("the queue is full (--max_pending_requests)", Code.UNAVAILABLE)
        self._pending += 1
        try:
            async with asyncio.timeout(settings.rest_api_timeout_in_ms / 1000 or None):
                body = await self._read(request)
                is_gzip = request.headers.get("content-encoding") == "gzip"
                work = self._threads.submit(self._answer, version, method, body, is_gzip)
                return await asyncio.wrap_future(work)
        except TimeoutError:
            problem = "the request took longer than --rest_api_timeout_in_ms"
            raise RequestError(problem, Code.DEADLINE_EXCEEDED) from None
        except ClientDisconnect:
            raise RequestError("the client left before its request was whole") from None
        finally:
            self._pending -= 1

    async def _read(self, request: Request) -> bytes:
        self._check_size(int(request.headers.get("content-length", 0)))
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            self._check_size(len(body))
        return bytes(body)

    def _answer(self, version: Version, method: str, body: bytes, is_gzip: bool) -> bytes:
        if is_gzip:
            try:
                inflater = zlib.decompressobj(16 + zlib.MAX_WBITS)
                body = inflater.decompress(body, self._settings.max_request_bytes + 1)
            except zlib.error:
                raise RequestError("the body is not gzip, as its header says") from None
            self._check_size(len(body))
        return json_api.answer(version, method, body)

    def _check_size(self, size: int) -> None:
        if size > (most := self._settings.max_request_bytes):
            problem = f"the request is past the limit of {most:,} bytes (--max_request_bytes)"
            raise RequestError(problem, Code.RESOURCE_EXHAUSTED)


def _json(content: object, status: int = 200) -> Response:
    return Response(json_api.dump(content), status, media_type="application/json")


def _as_dict(message: Any) -> dict[str, Any]:
    return MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )


def _metadata(version: Version) -> object:
    spec = {"name": version.model, "signature_name": "", "version": str(version.number)}
    return {"model_spec": spec, "metadata": {"signature_def": _as_dict(version.metadata())}}


def _metrics(request: Request) -> Response:
    return Response(generate_latest(REGISTRY), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _unrouted(request: Request, error: Any) -> Response:
    return _json({"error": f"{error.detail}: {request.url.path}"}, error.status_code)
