"""What a server is told: which models to serve, and how."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf import text_format

from mo_ext.errors import UsageError

from . import messages


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field is the flag of that name."""

    saved_model_tags: str = "serve"
    tensorflow_inter_op_parallelism: int = 0
    tensorflow_intra_op_parallelism: int = 0
    file_system_poll_wait_seconds: float = 1
    max_num_load_retries: int = 5
    load_retry_interval_micros: int = 60_000_000
    enable_model_warmup: bool = True
    num_request_iterations_for_warmup: int = 1
    enable_serialization_as_tensor_content: bool = False
    rest_api_num_threads: int = 0
    rest_api_timeout_in_ms: int = 30_000
    rest_api_enable_cors_support: bool = False
    max_request_bytes: int = 64 << 20
    max_pending_requests: int = 256

    @property
    def workers(self) -> int:
        """How many requests one signature computes at once."""
        return self.tensorflow_inter_op_parallelism or os.process_cpu_count() or 1


def single_model(name: str, base_path: str | os.PathLike[str]) -> list[Any]:
    return _checked([messages.ModelConfig(name=name, base_path=os.fspath(base_path))])


def read_model_configs(path: Path) -> list[Any]:
    """The `ModelConfig` messages of a `--model_config_file`."""
    configs = read_text_message(path, messages.ModelServerConfig()).model_config_list.config
    if not configs:
        raise UsageError(f"{path} lists no model. Write model_config_list {{ config {{ ... }} }}.")
    return _checked(configs)


def read_text_message(path: Path, message: Any) -> Any:
    try:
        return text_format.Parse(path.read_text("utf-8-sig"), message)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8. Save it again in that encoding.") from None
    except (text_format.ParseError, RecursionError) as error:
        raise UsageError(f"Cannot read {path}, at {error!s:.300}") from None


def _checked(configs: Sequence[Any]) -> list[Any]:
    names = [config.name for config in configs]
    for config in configs:
        path = config.base_path = os.path.expanduser(config.base_path)
        if not config.name or not path:
            raise UsageError("Each model needs a name and a base_path.")
        if names.count(config.name) > 1:
            raise UsageError(f"The model '{config.name}' is listed twice.")
        if config.model_platform not in ("", "tensorflow"):
            raise UsageError(f"The model_platform '{config.model_platform}' is not offered.")
        if not os.path.isdir(path):
            raise UsageError(f"The base path {path} of '{config.name}' is not a local folder.")
        if os.path.exists(os.path.join(path, "saved_model.pb")):
            raise UsageError(
                f"{path} is a SavedModel, but a base path holds numbered folders of them.\n"
                "Give the folder above it, with the model in one such as 1/."
            )
    return list(configs)
