"""Each layer of the package imports only the layers below it."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = ("front", "ops", "transforms")
ALWAYS = {"errors", "limits"}
MAY_IMPORT = {
    "mo_ext/ir": set(),
    "ops": {"ir"},
    "front": {"ir", "ops"},
    "transforms": {"ir", "ops"},
}


def imports(path):
    """The full name of everything that a file imports, split at its dots."""
    package = list(path.relative_to(ROOT).parent.parts)
    package = package if package[0] == "mo_ext" else ["mo_ext", *package]
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            module = node.module.split(".") if node.module else []
            yield from ([*base, *module, alias.name] for alias in node.names)


def files(*folders):
    return [path for folder in folders for path in sorted((ROOT / folder).rglob("*.py"))]


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_those_below_it(layer):
    allowed = MAY_IMPORT[layer] | ALWAYS | {Path(layer).name}
    found = {
        (path.name, name[1])
        for path in files(layer)
        for name in imports(path)
        if name[0] == "mo_ext"
    }
    assert found
    assert not {(file, part) for file, part in found if part not in allowed}


def test_nothing_imports_a_source_folder_by_its_bare_name():
    everything = files("mo_ext", *FOLDERS, "tests", "examples", "benchmarks", "scripts")
    assert not [(path, name) for path in everything for name in imports(path) if name[0] in FOLDERS]


def test_a_folder_is_reached_through_its_exports():
    deep = [
        (str(path.relative_to(ROOT)), ".".join(name))
        for folder in ("mo_ext", *FOLDERS)
        for path in files(folder)
        for name in imports(path)
        if name[0] == "mo_ext" and len(name) > 3 and name[1] in set(FOLDERS) - {folder}
    ]
    assert not deep
