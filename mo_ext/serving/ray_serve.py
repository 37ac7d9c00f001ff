"""The REST API as a Ray Serve application."""

import logging
import os
import threading
import time
from typing import Any

from ray import serve

from .repository import Repository
from .rest_api import rest_application
from .settings import Settings, single_model

# Ray reads this when a cluster starts, as it does in `serve.run` if there is none.
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")


def application(
    model_name: str,
    model_base_path: str | os.PathLike[str],
    settings: Settings | None = None,
    **deployment_options: Any,
) -> Any:
    """An application for `serve.run`. Each replica watches the folder, as `mo-serve` does.

    The options, such as `num_replicas`, are those of `serve.deployment`.
    """
    cores = max(1, int(deployment_options.get("ray_actor_options", {}).get("num_cpus", 1)))
    settings = settings or Settings(
        tensorflow_inter_op_parallelism=cores, tensorflow_intra_op_parallelism=1
    )
    options = {"name": model_name, "max_queued_requests": settings.max_pending_requests}
    deployment = serve.deployment(**options | deployment_options)(serve.ingress()(_Replica))
    return deployment.bind(model_name, os.path.abspath(model_base_path), settings)


class _Replica:
    def __init__(self, name: str, base_path: str, settings: Settings) -> None:
        logging.getLogger("mo_ext").setLevel(logging.INFO)
        self._configs, self._repository = single_model(name, base_path), Repository(settings)
        self._repository.refresh(self._configs)
        if not self._repository.is_ready:
            raise RuntimeError(f"{base_path} has no version that can be served; see the log.")
        if wait := settings.file_system_poll_wait_seconds:
            threading.Thread(target=self._watch, args=(wait,), daemon=True).start()

    def __serve_build_asgi_app__(self) -> Any:
        return rest_application(self._repository)

    def _watch(self, wait: float) -> None:
        while True:
            time.sleep(wait)
            self._repository.refresh(self._configs)
