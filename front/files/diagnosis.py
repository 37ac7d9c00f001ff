"""Says what a file or folder is when it is not a model that can be read."""

import os
from pathlib import Path

from mo_ext.errors import ConversionError, printable

from .index import INDEX_MAGIC
from .wire import Buffer, map_file

_HEAD_SIZE = 1024
_ZIP = b"PK\3\4"
_HDF5 = b"\x89HDF\r\n\x1a\n"
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!")

_GIVE_A_MODEL = "Give a frozen GraphDef, a SavedModel folder or a .meta file."
_USE_OPENVINO = "OpenVINO reads it as it is; or give the TensorFlow model that it was made from."
_CHECKPOINT = (
    "is a checkpoint, which holds weights but no graph.\n"
    "Give the SavedModel folder or the .meta file, or give the graph and add --input_checkpoint."
)


def is_keras_file(path: str | Path) -> bool:
    """Whether this is a `.keras` or `.h5` file, under any name."""
    return os.path.isfile(path) and _is_keras(bytes(map_file(Path(path))[:_HEAD_SIZE]))


def _is_keras(head: bytes) -> bool:
    if head.startswith(_ZIP):
        return head.startswith((b"metadata.json", b"config.json", b"model.weights.h5"), 30)
    return head.startswith(_HDF5)


def foreign_file(path: Path, data: Buffer) -> ConversionError | None:
    """The error for a file that failed to parse, unless it starts as a model does."""
    problem = _identify(path, bytes(data[:_HEAD_SIZE]), bytes(data[-len(INDEX_MAGIC) :]))
    return ConversionError(printable(f"{path} {problem}")) if problem else None


def _identify(path: Path, head: bytes, tail: bytes) -> str | None:
    if not head:
        return "is empty.\nCopy or export it again."
    if tail == INDEX_MAGIC or ".data-0" in path.name or head.startswith(b"model_checkpoint_path"):
        return _CHECKPOINT
    if _is_keras(head):
        return (
            "is a Keras file, which only Keras can load.\n"
            "Install the tensorflow extra (pip install 'mo-ext[tensorflow]'), "
            "or give the SavedModel that model.export() writes."
        )
    if head.startswith(b"\x80\2") or (head.startswith(_ZIP) and b"data.pkl" in head):
        return f"is a PyTorch or pickle file.\n{_GIVE_A_MODEL}"
    if head.startswith((_ZIP, *_COMPRESSED)) or head.startswith(b"ustar", 257):
        return "is an archive.\nUnpack it, and give the model inside."
    if head.startswith(b"TFL3", 4):
        return f"is a TensorFlow Lite model.\n{_USE_OPENVINO}"
    if head[0] == 8 and b"\2" < head[1:2] < b"\x20":  # Field 1 is the version of its format.
        return f"is an ONNX model.\n{_USE_OPENVINO}"
    if b"<net " in head or (path.suffix == ".bin" and os.path.exists(path.with_suffix(".xml"))):
        return f"is an OpenVINO IR already.\n{_USE_OPENVINO}"
    if b"<html" in head.lower():
        return "is a web page, perhaps left by a failed download.\nDownload the model again."
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "is UTF-16 text.\nSave it as UTF-8."
    if head.startswith((b"\x0a", b"\x08\1", b"\x12")):
        return None
    if path.suffix == ".pbtxt":
        return (
            "does not start as a text graph does, with a field such as 'node {'.\n"
            "Look for no-break spaces, control characters, and lines that end in CR alone."
        )
    return f"is not a TensorFlow model.\n{_GIVE_A_MODEL}"


def missing_file(path: Path) -> ConversionError:
    if os.path.exists(f"{path}.index"):
        return ConversionError(printable(f"{path} {_CHECKPOINT}"))
    return ConversionError(printable(f"{path} does not exist.\nCheck the model's path."))


def folder_without_model(folder: Path) -> ConversionError:
    nearby = [saved.parent for saved in sorted(folder.glob("*/saved_model.pb*"), reverse=True)]
    for pattern in ("*.pb", "*.meta", "*.keras", "*.h5"):
        nearby += sorted(folder.glob(pattern))
    nearby = [path for path in nearby if path.name not in ("fingerprint.pb", "keras_metadata.pb")]
    if nearby:
        problem = f"has no saved_model.pb.\nGive a model inside it, such as {nearby[0]}."
    elif any(folder.glob("*.index")):
        problem = _CHECKPOINT
    else:
        problem = f"has no saved_model.pb.\n{_GIVE_A_MODEL}"
    return ConversionError(printable(f"The folder {folder} {problem}"))
