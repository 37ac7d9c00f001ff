"""Puts an `.xml` and its `.bin` in place, so that no moment shows a pair that does not belong."""

import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from mo_ext.errors import ConversionError, printable

from .weights import Write

_PIECE = 256 << 10  # bytes; Linux finds cache pages for larger writes at up to half the speed
_BATCH, _MOST_PENDING = 1 << 20, 3


def xml_path(path: str | os.PathLike[str], name: str) -> Path:
    """The file meant by a path: a folder gets `name.xml`, and any other name ends in `.xml`."""
    text = os.path.expanduser(path)
    if os.path.isdir(text) or text.endswith(("/", os.sep)):
        return Path(text, f"{name}.xml")
    return Path(text if text.endswith(".xml") else f"{text}.xml")


def weights_path(xml: Path) -> Path:
    return xml.with_name(xml.name.removesuffix(".xml") + ".bin")


@contextmanager
def replacing(xml: Path, protected: Iterable[Path] = ()) -> Iterator[Path]:
    """Gives a draft `.xml` to write, with its `.bin`. They become `xml` if the block succeeds.

    Files are only ever renamed, so a process that has the old weights mapped keeps them.
    """
    try:
        _check_targets(_pair(xml), protected, "--output_model")
        with ExitStack() as cleanup:
            scratch = xml.with_name(f".mo-convert-{os.urandom(6).hex()}")
            for folder in reversed((scratch, *scratch.parents)):
                if not folder.is_dir():
                    cleanup.callback(_remove_if_empty, folder)
                    folder.mkdir(_scratch_mode() if folder is scratch else 0o777, exist_ok=True)
            draft = scratch / "new.xml"
            cleanup.callback(_remove_pair, draft)
            yield draft
            with _locked(xml.parent):
                _swap(draft, xml, scratch / "old.xml")
    except OSError as error:
        raise _unwritable(xml, error) from error


@contextmanager
def writing_behind(path: Path) -> Iterator[Write]:
    """Gives a function that appends to a new file, in a thread, while the caller computes more."""
    pending: deque[Future[None]] = deque()
    batch: list[memoryview] = []
    size = 0
    with path.open("wb") as file, ThreadPoolExecutor(1) as thread:

        def write(data: memoryview) -> None:
            nonlocal size, batch
            batch += (data[at : at + _PIECE] for at in range(0, len(data), _PIECE))
            size += len(data)
            if size >= _BATCH:
                pending.append(thread.submit(file.writelines, batch))
                batch, size = [], 0
                if len(pending) > _MOST_PENDING:
                    pending.popleft().result()

        yield write
        for future in pending:
            future.result()
        file.writelines(batch)


def write_text(path: Path, text: str, protected: Iterable[Path], flag: str) -> None:
    """Write one whole file, or leave the old one. `flag` is the option that named it."""
    draft = path.with_name(f".mo-convert-{os.urandom(6).hex()}")
    try:
        _check_targets([path], protected, flag)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(path.stat().st_mode & 0o777 if path.exists() else 0o666, exist_ok=False)
        draft.write_text(text, "utf-8")
        os.replace(draft, path)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _scratch_mode() -> int:
    """Only its owner may read a draft, which may replace a private file.

    On Windows that mode is an ACL that the drafts would inherit, and keep when they are renamed.
    """
    return 0o777 if sys.platform == "win32" else 0o700


def _unwritable(path: Path, error: OSError) -> ConversionError:
    return ConversionError(printable(f"Cannot write {path}: {error.strerror or error}."))


def _pair(xml: Path) -> tuple[Path, Path]:
    return xml, weights_path(xml)


def _check_targets(targets: Iterable[Path], protected: Iterable[Path], flag: str) -> None:
    sources = [path for path in protected if path.exists()]
    for target in filter(Path.exists, targets):
        if not target.is_file():
            problem = "is there already, and is not a file"
        elif any(map(target.samefile, sources)):
            problem = "is one of the files being converted"
        else:
            continue
        raise ConversionError(printable(f"{target} {problem}.\nChoose another {flag}."))


def _swap(draft: Path, xml: Path, backup: Path) -> None:
    # The old .xml leaves first and the new one arrives last: in between, nothing loads.
    moves = [(old, aside) for old, aside in zip(_pair(xml), _pair(backup)) if os.path.lexists(old)]
    for new, target in reversed(list(zip(_pair(draft), _pair(xml)))):
        if target.exists():
            new.chmod(target.stat().st_mode & 0o777)
        moves.append((new, target))
    try:
        for source, destination in moves:
            os.replace(source, destination)
    except BaseException:
        # The folder, not a count of steps, tells what was done: Ctrl-C can land between the two.
        for source, destination in reversed(moves):
            if os.path.lexists(destination) and not os.path.lexists(source):
                os.replace(destination, source)
        raise
    _remove_pair(backup)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keeps two conversions from mixing their pairs, where the file system has locks."""
    with ExitStack() as held:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                held.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _remove_pair(xml: Path) -> None:
    for path in _pair(xml):
        with suppress(OSError):
            path.unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
