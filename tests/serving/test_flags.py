"""Flags and configuration files work as in TensorFlow Serving, or are refused by name."""

import socket

import pytest

from mo_ext.errors import UsageError
from mo_ext.serving.flags import parse_flags
from mo_ext.serving.server import serve
from mo_ext.serving.settings import read_model_configs

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_flags_are_spelled_as_in_tensorflow_serving():
    command = """--model_base_path m --enable_batching=false --enable_model_warmup=False
        --tensorflow_session_parallelism=3 --rest_api_enable_cors_support
        --grpc_channel_arguments=grpc.max_connection_age_ms=2000"""
    flags, settings = parse_flags(command.split())
    assert (flags.model_name, flags.host, flags.port) == ("default", "127.0.0.1", 8500)
    assert flags.grpc_channel_arguments == {"grpc.max_connection_age_ms": 2000}
    assert settings.rest_api_enable_cors_support and not settings.enable_model_warmup
    assert settings.workers == settings.tensorflow_intra_op_parallelism == 3


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--enable_batching", "--enable_batching is not offered"),
        ("--ssl_config_file=ssl.cfg", "--ssl_config_file is not offered"),
        ("--newer_flag=1", "unrecognized arguments: --newer_flag"),
        ("--port=70000", "--port: takes a port"),
        ("--rest_api_port=8500", "must differ"),
        ("--file_system_poll_wait_seconds=0", "no version to serve"),
        ("--model_base_path=gs://bucket/m", "not a local folder"),
        ("--model_config_file=missing", "Cannot read missing"),
    ],
)
def test_what_cannot_work_is_refused(flag, message):
    with pytest.raises(UsageError, match=message):
        serve(["--model_base_path=.", flag])


def test_a_version_is_no_base_path(tmp_path):
    (tmp_path / "saved_model.pb").touch()
    with pytest.raises(UsageError, match="Give the folder above it"):
        serve(["--model_base_path=."])


@pytest.mark.parametrize("flag", ["--port", "--rest_api_port"])
def test_a_port_in_use_is_named(flag):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as other:
        port = other.getsockname()[1]
        with pytest.raises(UsageError, match=f"Cannot listen on 127.0.0.1:{port}"):
            serve(["--model_base_path=.", "--port=0", f"{flag}={port}"])


def test_a_configuration_saved_on_windows_reads_the_same(tmp_path):
    text = "model_config_list: {\r\n# ours\r\nconfig: { name: 'é', base_path: '.' },\r\n}\r\n"
    (path := tmp_path / "config").write_bytes(text.encode("utf-8-sig"))
    assert [(config.name, config.base_path) for config in read_model_configs(path)] == [("é", ".")]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ("", "lists no model"),
        ("config { name: 'm' }", "needs a name and a base_path"),
        ("config { name: 'm' base_path: '.' }" * 2, "'m' is listed twice"),
        ("config { name: 'm' base_path: '.' logging_config {} }", '1:.*named "logging_config"'),
    ],
)
def test_a_wrong_configuration_is_named(tmp_path, entries, message):
    (path := tmp_path / "config").write_text(f"model_config_list {{ {entries} }}")
    with pytest.raises(UsageError, match=message):
        read_model_configs(path)
