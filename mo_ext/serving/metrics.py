"""Counts and times requests for Prometheus, under TensorFlow Serving's names."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from time import perf_counter
from typing import Any

from google.protobuf.message import DecodeError
from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector

from mo_ext.errors import InferenceError

from .status import Code, RequestError

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)
# A `Counter` would add "_total" to the name that dashboards know.
_COUNT = Gauge(
    ":tensorflow:serving:request_count", "Requests", ["model_name", "status"], registry=REGISTRY
)
_LATENCY = Histogram(
    ":tensorflow:serving:request_latency",
    "Microseconds to answer a request",
    ["model_name", "API", "entrypoint"],
    buckets=[10 * 1.8**k for k in range(33)],
    registry=REGISTRY,
)

_log = logging.getLogger(__name__)


class Call:
    """A request. It is given a model's name only once that is found, which bounds the labels."""

    model = ""


@cache
def _series(metric: Any, *labels: str) -> Any:
    return metric.labels(*labels)


@contextmanager
def recorded(method: str, entrypoint: str) -> Iterator[Call]:
    """Record the block's outcome. Whatever goes wrong in it comes out as a `RequestError`."""
    call, start = Call(), perf_counter()
    try:
        yield call
    except Exception as error:
        failure = _as_request_error(error)
        _series(_COUNT, call.model, failure.code.name).inc()
        raise RequestError(str(failure), failure.code) from None
    _series(_COUNT, call.model, "OK").inc()
    _series(_LATENCY, call.model, method, entrypoint).observe((perf_counter() - start) * 1e6)


def _as_request_error(error: Exception) -> RequestError:
    if isinstance(error, RequestError):
        return error
    if isinstance(error, InferenceError | DecodeError):
        return RequestError(str(error))
    if isinstance(error, MemoryError):
        return RequestError("the request needs more memory than there is", Code.RESOURCE_EXHAUSTED)
    _log.error("A request met a fault in mo-serve", exc_info=error)
    return RequestError("a fault in mo-serve; see the server's log", Code.INTERNAL)
