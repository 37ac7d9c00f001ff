"""Loads other people's extractors and rules: those that are named, and those that are installed.

A plugin's modules are imported once, as any module is. What they hold goes into a registry for the
conversions that ask for them, and into no other.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.metadata import distributions
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from itertools import count
from pathlib import Path
from types import ModuleType

from mo_ext.errors import ConversionError, UsageError, printable

from .blame import PLUGIN_PACKAGES, blaming_plugins, checked_extractor, checked_rule
from .registry import Registry, built_in

ENTRY_POINT_GROUP = "mo_ext.plugins"

_FOLDERS = ("ops", "front", "transforms")
_OLD_FOLDERS = ("load", "middle", "back")
_OLD_IMPORT = rb"(?m)^\s*(from|import)\s+(openvino\.tools\.mo|mo|extensions)[.\s]"
_serials = count()


def registry_for(
    extensions: Sequence[str | ModuleType] = (), model_files: Sequence[Path] = ()
) -> Registry:
    """The built-in extractors and rules, with those of installed plugins and of `extensions`."""
    # Whoever made a model may have put code beside it, and Python may be looking there.
    unsafe = {os.getcwd(), *(os.path.realpath(file.parent) for file in model_files)}
    search_path = tuple(path for path in sys.path if os.path.realpath(path) not in unsafe)
    if not extensions and not _entry_points(search_path):
        return built_in()
    with _searching(search_path):
        named = map(_located, extensions)
        return _registry(tuple(dict.fromkeys([*_entry_points(search_path), *named])))


@contextmanager
def _searching(search_path: Sequence[str]) -> Iterator[None]:
    original, sys.path = sys.path, list(search_path)
    try:
        yield
    finally:
        sys.path = original


@cache
def _entry_points(search_path: tuple[str, ...]) -> list[str]:
    """The modules that installed packages offer as plugins."""
    points = (package.entry_points for package in distributions(path=list(search_path)))
    return [point.module for found in points for point in found.select(group=ENTRY_POINT_GROUP)]


def _located(extension: str | ModuleType) -> Path | str | ModuleType:
    """A file or folder by its full path, or else a module or its name."""
    if isinstance(extension, ModuleType):
        return extension
    path, words = Path(extension).expanduser(), extension.split(".")
    is_name = all(map(str.isidentifier, words)) and path.suffix != ".py"
    is_installed = is_name and find_spec(words[0]) is not None
    if is_installed and path.exists():
        problem = f"is both an installed module and a path. For the path, write ./{extension}."
    elif is_installed:
        return extension
    elif path.is_dir() or (path.suffix == ".py" and path.exists()):
        return path.resolve()
    else:
        problem = "is no .py file, folder or installed module."
    raise UsageError(printable(f"The extension {extension} {problem}"))


@cache
def _registry(plugins: tuple[Path | str | ModuleType, ...]) -> Registry:
    registry, base = Registry(built_in()), built_in()
    for plugin in plugins:
        found = Registry()
        with blaming_plugins():
            for module in _modules(plugin):
                registry.add_module(module)
                found.add_module(module)
        if not (found.extractors or found.rules):
            raise ConversionError(
                printable(f"The plugin {plugin} has no extractor and no rule. See docs/plugins.md.")
            )
    for op_type, extractor in registry.extractors.items():
        if extractor is not base.extractors.get(op_type):
            registry.extractors[op_type] = checked_extractor(extractor)
    for name, rule in registry.rules.items():
        if rule is not base.rules.get(name):
            registry.rules[name] = checked_rule(rule)
    return registry


@cache
def _modules(plugin: Path | str | ModuleType) -> list[ModuleType]:
    if isinstance(plugin, Path):
        return _import_folder(plugin) if plugin.is_dir() else [_import_file(plugin)]
    name = plugin if isinstance(plugin, str) else plugin.__name__
    PLUGIN_PACKAGES.add(name.partition(".")[0])
    try:
        return [import_module(plugin) if isinstance(plugin, str) else plugin]
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        problem = (
            f"The plugin module {name} is not found. Is it installed? "
            "The current folder and the model's are never searched."
        )
        raise ConversionError(printable(problem)) from error


def _private_name() -> str:
    """A name that no other module has, so that no two plugins' `ops` meet."""
    PLUGIN_PACKAGES.add(name := f"_mo_ext_plugin_{next(_serials)}")
    return name


def _import_file(file: Path) -> ModuleType:
    _refuse_old_code([file])
    spec = spec_from_file_location(_private_name(), file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _import_folder(folder: Path) -> list[ModuleType]:
    _refuse_old_code(_sources(folder, _FOLDERS + _OLD_FOLDERS))
    if (folder / "__init__.py").exists():
        package = _import_file(folder / "__init__.py")
    else:
        spec = ModuleSpec(_private_name(), None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        package = sys.modules[spec.name] = module_from_spec(spec)
    places = (file.relative_to(folder).with_suffix("") for file in _sources(folder, _FOLDERS))
    names = (".".join(place.parts).removesuffix(".__init__") for place in places)
    return [package, *(import_module(f".{name}", package.__name__) for name in names)]


def _sources(folder: Path, parts: Sequence[str]) -> list[Path]:
    """Editors and archivers leave copies under names with further dots, which are no modules."""
    files = (file for part in parts for file in sorted((folder / part).rglob("*.py")))
    return [file for file in files if str(file.relative_to(folder)).count(".") == 1]


def _refuse_old_code(files: Sequence[Path]) -> None:
    import re

    for file in files:
        if re.search(_OLD_IMPORT, file.read_bytes()):
            raise ConversionError(
                printable(
                    f"{file} is written for Model Optimizer, whose classes do not exist here."
                )
                + "\nPort it as docs/porting.md shows."
            )
