"""The flags of `mo-serve`, which are those of `tensorflow_model_server`."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from mo_ext.cli.commands import Parser
from mo_ext.errors import UsageError

from .settings import Settings


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) >> 31:
        raise argparse.ArgumentTypeError(f"takes a whole number below 2**31, not {text!r}")
    return int(text)


def _positive(text: str) -> int:
    if not _count(text):
        raise argparse.ArgumentTypeError("cannot be 0")
    return int(text)


def _port(text: str) -> int:
    if _count(text) >> 16:
        raise argparse.ArgumentTypeError(f"takes a port up to 65535, not {text}")
    return int(text)


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or float(text) > 1e9:
        raise argparse.ArgumentTypeError(f"takes a number of seconds, not {text!r}")
    return float(text)


def _switch(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise argparse.ArgumentTypeError(f"takes true or false, not {text!r}")
    return text.lower() in ("true", "1")


def _channel_arguments(text: str) -> dict[str, object]:
    pairs = [item.strip().partition("=")[::2] for item in text.split(",") if item.strip()]
    if not all(key and value for key, value in pairs):
        raise argparse.ArgumentTypeError(f"takes key=value,key=value, not {text!r}")
    return {key: int(x) if x.removeprefix("-").isdecimal() else x for key, x in pairs}


def _file(text: str) -> Path | None:
    return Path(text).expanduser() if text else None


_FLAGS: dict[str, tuple[Any, str]] = {
    "model_name": (str, "the name that clients ask for"),
    "model_base_path": (str, "a folder of numbered folders, each with a SavedModel or an IR"),
    "model_config_file": (_file, "a ModelServerConfig in text form, in place of those two"),
    "model_config_file_poll_wait_seconds": (_seconds, "how often to read it again; 0 is never"),
    "file_system_poll_wait_seconds": (_seconds, "how often to look for versions; 0 is once"),
    "saved_model_tags": (str, "the tags of the graph to serve"),
    "host": (str, "the address to listen on; 0.0.0.0 lets other machines in"),
    "port": (_port, "the port for gRPC; 0 is none"),
    "grpc_socket_path": (_file, "a Unix socket for gRPC"),
    "rest_api_port": (_port, "the port for REST, metrics and the health check; 0 is none"),
    "max_request_bytes": (_positive, "the largest request"),
    "max_pending_requests": (_positive, "how many requests may wait or run, on each API"),
    "rest_api_timeout_in_ms": (_count, "how long a REST request may take"),
    "tensorflow_inter_op_parallelism": (_count, "requests computed at once; 0 is one a core"),
    "tensorflow_intra_op_parallelism": (_count, "threads for one request; 0 is automatic"),
    "tensorflow_session_parallelism": (_count, "sets both of those"),
    "grpc_max_threads": (_count, "threads for gRPC; 0 is automatic"),
    "rest_api_num_threads": (_count, "threads for REST; 0 is automatic"),
    "grpc_channel_arguments": (_channel_arguments, "gRPC's own options, as key=value,key=value"),
    "rest_api_enable_cors_support": (_switch, "let pages of any origin call the REST API"),
    "enable_serialization_as_tensor_content": (_switch, "answer Predict with raw bytes"),
    "enable_grpc_healthcheck_service": (_switch, "serve grpc.health.v1"),
    "monitoring_config_file": (_file, "a MonitoringConfig in text form, for the metrics' path"),
    "enable_model_warmup": (_switch, "run a version before it takes traffic"),
    "num_request_iterations_for_warmup": (_count, "how often to run each recorded request"),
    "max_num_load_retries": (_count, "further tries at a broken version whose files stay the same"),
    "load_retry_interval_micros": (int, "the time between those tries"),
    "allow_version_labels_for_unavailable_models": (_switch, "always so"),
}
_DEFAULTS = {field.name: field.default for field in fields(Settings)} | {
    "model_name": "default",
    "model_config_file_poll_wait_seconds": 0,
    "host": "127.0.0.1",
    "port": 8500,
    "rest_api_port": 0,
    "enable_grpc_healthcheck_service": True,
}

_BATCH_IN_CLIENTS = "Each request runs as it arrives, at little fixed cost. Leave the flag out."
_USE_A_PROXY = "End TLS in a proxy in front of mo-serve."
_NO_TENSORFLOW = "It tunes TensorFlow, which does not run here. Leave it out."
_NOT_OFFERED = {
    "enable_batching": _BATCH_IN_CLIENTS,
    "batching_parameters_file": _BATCH_IN_CLIENTS,
    "enable_per_model_batching_parameters": _BATCH_IN_CLIENTS,
    "ssl_config_file": _USE_A_PROXY,
    "use_alts_credentials": _USE_A_PROXY,
    "num_load_threads": "Versions load one at a time, while requests are served.",
    "num_unload_threads": "A version is freed when its last request ends.",
    "enable_signature_method_name_check": "A signature's keys decide which methods it serves.",
} | dict.fromkeys(
    """enable_profiler flush_filesystem_caches mixed_precision num_tflite_interpreters_per_pool
    num_tflite_pools per_process_gpu_memory_fraction platform_config_file prefer_tflite_model
    remove_unused_fields_from_bundle_metagraph skip_initialize_tpu tensorflow_session_config_file
    thread_pool_factory_config_file xla_cpu_compilation_enabled xla_gpu_compilation_enabled
    """.split(),  # noqa: SIM905
    _NO_TENSORFLOW,
)


def parse_flags(argv: Sequence[str]) -> tuple[argparse.Namespace, Settings]:
    parser = Parser(
        "mo-serve",
        "--model_name=NAME --model_base_path=DIR [options]",
        "Serve models to TensorFlow Serving's clients.",
    )
    for name, (kind, text) in _FLAGS.items():
        default = _DEFAULTS.get(name)
        bare: dict[str, Any] = {"nargs": "?", "const": True} if kind is _switch else {}
        text += f" (default: {default})" if default else ""
        parser.add_argument(f"--{name}", type=kind, default=default, help=text, metavar="X", **bare)
    for name in _NOT_OFFERED:
        parser.add_argument(
            f"--{name}", nargs="?", const="true", default="", help=argparse.SUPPRESS
        )
    flags = parser.parse_args(argv)
    for name, remedy in _NOT_OFFERED.items():
        if getattr(flags, name).lower() not in ("", "0", "0.0", "false"):
            raise UsageError(f"--{name} is not offered.\n{remedy}")
    if not (flags.model_base_path or flags.model_config_file):
        parser.error("Give --model_base_path or --model_config_file.")
    if not (flags.port or flags.rest_api_port or flags.grpc_socket_path):
        parser.error("Give --port, --rest_api_port or --grpc_socket_path.")
    if flags.port and flags.port == flags.rest_api_port:
        parser.error("--port and --rest_api_port must differ.")
    if not flags.host:
        parser.error("--host cannot be empty.")
    if both := flags.tensorflow_session_parallelism:
        flags.tensorflow_inter_op_parallelism = flags.tensorflow_intra_op_parallelism = both
    return flags, Settings(**{field.name: getattr(flags, field.name) for field in fields(Settings)})
