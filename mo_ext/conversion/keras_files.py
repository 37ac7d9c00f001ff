"""Loads a `.keras` or `.h5` file with the Keras that wrote it, and runs no code from it.

Keras 3 reads many files of Keras 2, but its masks and some of its activations differ.
"""

import json
import shutil
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

from mo_ext.errors import ConversionError, printable
from mo_ext.extras import import_keras

from .keras2_safety import refuse_code


def load_keras(path: Path, scratch: Path) -> Any:
    # Keras goes by a file's name.
    suffix = ".keras" if zipfile.is_zipfile(path) else ".h5"
    named = path if path.suffix == suffix else shutil.copyfile(path, scratch / f"model{suffix}")
    try:
        version, config = _version_and_config(named)
        if int(version.partition(".")[0]) >= 3:
            return import_keras(3).saving.load_model(str(named), compile=False, safe_mode=True)
        keras = import_keras(2)
        refuse_code(json.loads(config), keras)
        # Its own argument for safe mode is ignored for an .h5 file.
        with import_module("tf_keras.src.saving.serialization_lib").SafeModeScope(True):
            return keras.saving.load_model(str(named), compile=False)
    except ConversionError, MemoryError:
        raise
    except Exception as error:  # It raises many kinds, and all are about the file.
        raise ConversionError(
            printable(
                f"Keras cannot load {path} in safe mode: {gist(error)}\n"
                "Load it in your own program and pass the model to mo_ext.convert, "
                "or give the SavedModel that model.export() writes."
            )
        ) from error


def _version_and_config(path: Path) -> tuple[str, str | bytes]:
    """The version of Keras that wrote a file, and the JSON that describes its model."""
    if path.suffix == ".keras":
        with zipfile.ZipFile(path) as archive:
            metadata = json.loads(archive.read("metadata.json"))
            return metadata["keras_version"], archive.read("config.json")
    with import_module("h5py").File(path) as file:
        if "model_config" not in file.attrs:
            raise ValueError("it holds no model, at most its weights.")
        version = file.attrs["keras_version"]
        return version if isinstance(version, str) else version.decode(), file.attrs["model_config"]


def gist(error: Exception) -> str:
    return printable(str(error).strip().partition("\n")[0][:300])
