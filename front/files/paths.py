"""Which files a model may make the converter read."""

import os
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from mo_ext.errors import ConversionError, printable


def confined(folder: Path | None, name: str | bytes, allowed: Sequence[Path] = ()) -> Path:
    """The file `name`, which must really lie in `folder` or in a place that the user allowed."""
    path = (folder or Path()) / os.fsdecode(name)
    if not _lies_in(path, folder, allowed):
        raise ConversionError(
            printable(
                f"The model refers to {path}, which leads outside its own folder.\n"
                "Copy the file into that folder in place of any link, "
                "or allow the place it is in with --allow_path."
            )
        )
    if not os.path.exists(path):
        raise ConversionError(
            printable(f"{path} is missing.\nCopy the model again, with all of its files.")
        )
    return path


def find_vocabulary(folder: Path | None, name: str | bytes, allowed: Sequence[Path] = ()) -> Path:
    """The file that a graph names by its path at training time, which may since have moved."""
    name = os.fsdecode(name)
    base = PureWindowsPath(name).name  # It splits at both kinds of slash.
    places = [folder, folder / "assets", *allowed] if folder else allowed
    candidates = [
        (folder or Path()) / name,
        Path(name),
        *(place / base for place in places),
        *(place for place in allowed if place.name == base),
    ]
    for path in candidates:
        if _lies_in(path, folder, allowed) and os.path.isfile(path):
            return path
    remedy = f"Put '{base}' itself, not a link, in {folder}, or allow" if folder else "Allow"
    raise ConversionError(
        printable(
            f"The vocabulary file {name} is missing or lies outside the model's folder.\n"
            f"{remedy} the place it is in with --allow_path."
        )
    )


def _lies_in(path: Path, folder: Path | None, allowed: Sequence[Path]) -> bool:
    if "\0" in str(path):
        return False
    real = Path(os.path.realpath(path))
    return any(
        real.is_relative_to(os.path.realpath(place))
        for place in (folder, *allowed)
        if place is not None
    )
