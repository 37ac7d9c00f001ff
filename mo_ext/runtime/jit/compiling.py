"""Compiles kernels with numba when a plan first needs them, and keeps the machine code on disk.

numba's own cache lies beside the source, and misses a change to a function in another file. Here
each kernel's file is named after all the source that it is made from, in the user's cache folder.
"""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import FunctionType
from typing import Any, cast

import numba
from numba.core import caching
from numba.misc.appdirs import user_cache_dir

# Without numba's reference counts a kernel cannot allocate, which `memory.py` does in its place.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_RELATIVE_IMPORT = re.compile(rb"^from (\.+)([\w.]+) import", re.M)


def inline[F: Callable[..., Any]](function: F) -> F:
    """A function that kernels call, for arguments of any types."""
    return cast(F, _jit(function, forceinline=True, no_cpython_wrapper=True))


def subroutine[F: Callable[..., Any]](function: F) -> F:
    """`inline` for a long function, which is left to the optimizer to inline or call."""
    return cast(F, _jit(function, no_cpython_wrapper=True))


def regrouping[F: Callable[..., Any]](function: F) -> F:
    """`inline`, with leave to regroup sums and fuse products, so that its loops vectorize."""
    options = {"fastmath": {"reassoc", "contract"}, "no_cpython_wrapper": True}
    return cast(F, _jit(function, forceinline=True, **options))


def fusing[F: Callable[..., Any]](function: F) -> F:
    """`inline`, with leave to fuse a product and a sum into one instruction."""
    return cast(F, _jit(function, forceinline=True, fastmath={"contract"}, no_cpython_wrapper=True))


class Compiled:
    """A function of fixed argument types, which is compiled or loaded when it is first used."""

    def __init__(self, function: Any, argument_types: tuple[Any, ...], **options: Any) -> None:
        self._function, self._argument_types, self._options = function, argument_types, options

    @cached_property
    def _result(self) -> Any:
        dispatcher = _jit(self._function, **self._options)
        with suppress(RuntimeError):  # no folder can be written, so each process compiles
            dispatcher._cache = _Cache(dispatcher.py_func)
        dispatcher.compile(self._argument_types)
        return dispatcher.overloads[self._argument_types]

    @property
    def is_yet_to_be_stored(self) -> bool:
        """Whether the cache lacks it, but could take it."""
        with suppress(RuntimeError):
            return not _Cache(self._function)._cache_file._load_index()
        return False

    @cached_property
    def address(self) -> int:
        """Where compiled code can call it."""
        return int(self._result.library.get_pointer_to_function(self._result.fndesc.llvm_func_name))

    @property
    def callable(self) -> Callable[..., Any]:
        """How Python calls it."""
        return cast(Callable[..., Any], self._result.entry_point)


def entry_point(function: Callable[..., Any], *, nogil: bool = False) -> Compiled:
    """A function of integers, such as addresses, that Python calls through `.callable`."""
    return Compiled(function, (numba.int64,) * function.__code__.co_argcount, nogil=nogil)


def _jit(function: Any, **options: Any) -> Any:
    # Closures of one function differ in code, so they must not share a symbol or a cache file.
    if function.__closure__:
        function.__qualname__ = f"{function.__name__}_{_digest(_described(function).encode())}"
    return numba.jit(**_OPTIONS, **options)(function)


def _described(value: Any) -> str:
    """Text that tells the values in a closure apart, and is the same in every process."""
    value = getattr(value, "py_func", value)
    if isinstance(value, tuple):
        return repr([*map(_described, value)])
    if not isinstance(value, FunctionType):
        return getattr(value, "__qualname__", None) or repr(value)
    code, cells = value.__code__, tuple(cell.cell_contents for cell in value.__closure__ or ())
    place = _source_digest(Path(code.co_filename)), code.co_qualname, code.co_firstlineno
    return f"{place}{_described(cells)}"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


@cache
def _source_digest(path: Path) -> str:
    """Covers a file, and all that it imports relatively."""
    source = path.read_bytes()
    for dots, module in _RELATIVE_IMPORT.findall(source):
        imported = path.parents[len(dots) - 1].joinpath(*module.decode().split("."))
        if imported.with_suffix(".py").is_file():
            source += _source_digest(imported.with_suffix(".py")).encode()
    return _digest(source)


class _Locator(caching._CacheLocator):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        machine = numba.core.registry.cpu_target.target_context.codegen().magic_tuple()
        settings = numba.__version__, numba.config.BOUNDSCHECK, machine
        self._digest = _digest(f"{_described(function)}{settings}".encode())

    def get_cache_path(self) -> str:
        return str(Path(numba.config.CACHE_DIR or user_cache_dir("mo_ext", False), "kernels"))

    def get_source_stamp(self) -> str:
        return self._digest

    get_disambiguator = get_source_stamp

    @classmethod
    def from_function(cls, function: Any, source_path: str) -> _Locator | None:
        with suppress(OSError):
            (locator := cls(function)).ensure_cache_path()
            return locator
        return None


class _Files(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Files

    def _index_key(self, signature: Any, codegen: Any) -> str:
        return str(signature)  # the file's name says all the rest

    def load_overload(self, signature: Any, context: Any) -> Any:
        loaded = super().load_overload(signature, context)
        if loaded is None:
            _explain_the_wait()
        return loaded


@cache
def _explain_the_wait() -> None:
    if sys.stderr and sys.stderr.isatty():
        print(
            "mo_ext: compiling kernels for this machine. Later loads reuse them.", file=sys.stderr
        )
