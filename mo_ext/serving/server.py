"""Runs the APIs on their ports, and watches the models' folders."""

import argparse
import logging
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from math import inf
from typing import Any, NoReturn

import uvicorn
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from mo_ext.errors import UsageError, printable

from . import messages
from .flags import parse_flags
from .grpc_api import grpc_server
from .repository import Loader, Repository
from .rest_api import METRICS_PATH, rest_application
from .settings import read_model_configs, read_text_message, single_model
from .signatures import load_signatures

_DRAIN_SECONDS = 25  # Kubernetes kills a process 30 s after SIGTERM.

_log = logging.getLogger(__name__)


def serve(argv: Sequence[str], loader: Loader = load_signatures) -> None:
    """Serve until a `KeyboardInterrupt`, then finish the requests that have begun."""
    flags, settings = parse_flags(argv)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("mo_ext").setLevel(logging.INFO)
    metrics_path = _metrics_path(flags)
    if flags.model_config_file:
        configs = read_model_configs(flags.model_config_file)
    else:
        configs = single_model(flags.model_name, flags.model_base_path)
    repository, checks = Repository(settings, loader), health.HealthServicer()
    # The ports open only after this, since deployments take an open port for readiness.
    repository.refresh(configs)
    if not repository.is_ready and not settings.file_system_poll_wait_seconds:
        raise UsageError("A model has no version to serve, and none is waited for.")
    _report_health(repository, checks)
    with ExitStack() as waits, ExitStack() as stops:
        if flags.port or flags.grpc_socket_path:
            server = _start_grpc(flags, repository, checks)
            stops.callback(lambda: waits.callback(server.stop(_DRAIN_SECONDS).wait))
        if flags.rest_api_port:
            rest, thread = _start_rest(flags, rest_application(repository, metrics_path))
            stops.callback(setattr, rest, "should_exit", True)
            waits.callback(thread.join)
        stops.callback(checks.enter_graceful_shutdown)
        try:
            _watch(flags, repository, configs, checks)
        except KeyboardInterrupt:
            _log.info("Finishing the requests that have begun")


def _metrics_path(flags: argparse.Namespace) -> str | None:
    if not flags.monitoring_config_file:
        return METRICS_PATH
    config = read_text_message(flags.monitoring_config_file, messages.MonitoringConfig())
    path = config.prometheus_config.path or METRICS_PATH
    return f"/{path.removeprefix('/')}" if config.prometheus_config.enable else None


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _start_grpc(flags: argparse.Namespace, repository: Repository, checks: Any) -> Any:
    threads = flags.grpc_max_threads or 2 * repository.settings.workers
    server = grpc_server(repository, threads, flags.grpc_channel_arguments or {})
    if flags.enable_grpc_healthcheck_service:
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    addresses = [_address(flags.host, flags.port)] if flags.port else []
    addresses += [f"unix:{flags.grpc_socket_path}"] if flags.grpc_socket_path else []
    for address in addresses:
        try:
            server.add_insecure_port(address)
        except RuntimeError:
            raise UsageError(f"Cannot listen on {address}. Is it in use?") from None
    server.start()
    _log.info(printable(f"Serving gRPC on {' and '.join(addresses)}"))
    return server


def _start_rest(flags: argparse.Namespace, application: Any) -> tuple[Any, threading.Thread]:
    address = _address(flags.host, flags.rest_api_port)
    family = socket.AF_INET6 if ":" in flags.host else socket.AF_INET
    try:
        listener = socket.create_server((flags.host, flags.rest_api_port), family=family)
    except OSError as error:
        raise UsageError(f"Cannot listen on {address}: {error.strerror}.") from None
    config = uvicorn.Config(
        application,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        timeout_keep_alive=620,  # longer than load balancers keep theirs, so that they close first
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="rest", daemon=True)
    thread.start()
    _log.info(printable(f"Serving REST on {address}"))
    return server, thread


def _report_health(repository: Repository, checks: Any) -> None:
    states = health_pb2.HealthCheckResponse
    checks.set("", states.SERVING if repository.is_ready else states.NOT_SERVING)


def _watch(
    flags: argparse.Namespace, repository: Repository, configs: list[Any], checks: Any
) -> NoReturn:
    folder_wait = flags.file_system_poll_wait_seconds or inf
    config_wait = (flags.model_config_file and flags.model_config_file_poll_wait_seconds) or inf
    read_at, complaint = time.monotonic(), ""
    while True:
        time.sleep(min(folder_wait, config_wait, 3600))
        if time.monotonic() - read_at >= config_wait:
            read_at = time.monotonic()
            try:
                configs, complaint = read_model_configs(flags.model_config_file), ""
            except UsageError as error:
                if complaint != (complaint := str(error)):
                    _log.error(printable(f"Keeping the last configuration. {complaint}"))
        if min(folder_wait, config_wait) < inf:
            repository.refresh(configs)
            _report_health(repository, checks)
