"""Saves one model and its requests: `python -m benchmarks.models.export SET MODULE NAME FOLDER`.

This runs in the environment that the model's library needs, and leaves the answers out.
"""

import sys
from importlib import import_module
from pathlib import Path

import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from ..cases import CHANGING, CHANGING_BATCHES, Case, Run, cut_to_changing_batches
from . import SETS
from .sampling import Draw, seed_for


def _requests(draw: Draw, batches: tuple[int, ...]) -> list[Run]:
    """Changing traffic is stored only where it cannot be cut from the largest batch."""
    runs = [Run(f"b{batch}", draw(batch)) for batch in batches]
    is_large = batches[-1] >= max(CHANGING_BATCHES)
    if is_large and not cut_to_changing_batches(runs[-1].feeds, batches[-1]):
        runs += [Run(f"{CHANGING}{batch}", draw(batch)) for batch in CHANGING_BATCHES]
    return runs


def _signature_outputs(case: Case) -> list[str]:
    saved = SavedModel.FromString((case.path / "saved_model.pb").read_bytes())
    return sorted(saved.meta_graphs[0].signature_def[case.signature].outputs)


def export(label: str, module_name: str, name: str, folder: str) -> None:
    module = import_module(f".{module_name}", __package__)
    output, signature = (getattr(module, x, None) for x in ("FROZEN_OUTPUT", "SIGNATURE"))
    path = Path(folder, "model.pb" if output else "saved_model")
    tf.keras.utils.set_random_seed(seed_for(name))
    runs = _requests(getattr(module, name)(str(path)), SETS[label].batches)
    args = ["--signature", signature] if signature else []
    origin = f"{module.__name__}.{name}, exported with TensorFlow {tf.__version__}"
    case = Case(path.parent, path.name, sorted(runs[0].feeds), [], args, origin)
    case._replace(outputs=[output] if output else _signature_outputs(case)).write(runs)


if __name__ == "__main__":
    export(*sys.argv[1:])
