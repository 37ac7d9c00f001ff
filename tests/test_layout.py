"""Each layer of the package imports only the layers below it."""

import ast
import re
from collections import Counter
from functools import cache
from pathlib import Path

import networkx as nx
import pytest

from mo_ext.plugins.registry import built_in

ROOT = Path(__file__).parent.parent
FOLDERS = ("front", "ops", "transforms")
ALWAYS = {"errors", "limits"}
MAY_IMPORT = {
    "mo_ext/ir": set(),
    "ops": {"ir"},
    "front": {"ir", "ops"},
    "transforms": {"ir", "ops"},
}
KNOW_THE_BACK_ENDS = {"ops/__init__.py", "transforms/__init__.py"}


@cache
def parsed(path):
    return ast.parse(path.read_text("utf-8"))


def imports(path):
    """The full name of everything that a file imports, split at its dots."""
    package = list(path.relative_to(ROOT).parent.parts)
    package = package if package[0] == "mo_ext" else ["mo_ext", *package]
    for node in ast.walk(parsed(path)):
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


def test_a_folder_has_at_most_about_twenty_modules():
    sizes = Counter(path.parent for path in files("mo_ext", *FOLDERS, "tests"))
    assert not {folder: size for folder, size in sizes.items() if size > 22}


def module_of(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(parts if parts[0] == "mo_ext" else ("mo_ext", *parts)).removesuffix(".__init__")


def test_no_modules_import_one_another_in_a_circle():
    """Imports inside functions count too, and so do those that are only for the type checker."""
    modules = {module_of(path): path for path in files("mo_ext", *FOLDERS)}
    graph = nx.DiGraph()
    for module, path in modules.items():
        for name in imports(path):
            targets = (".".join(name), ".".join(name[:-1]))
            graph.add_edge(module, next((x for x in targets if x in modules), name[0]))
    assert not [group for group in nx.strongly_connected_components(graph) if len(group) > 1]


def names_defined_in(path):
    for node in parsed(path).body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            yield ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)


def test_nothing_neutral_uses_what_is_in_an_openvino_folder():
    recipes = {name for path in files("ops/openvino") for name in names_defined_in(path)}
    found = set()
    for path in files("mo_ext/ir", *FOLDERS):
        relative = path.relative_to(ROOT)
        if {"openvino", "partition"} & {
            *relative.parent.parts
        } or relative.as_posix() in KNOW_THE_BACK_ENDS:
            continue
        attributes = (x for x in ast.walk(parsed(path)) if isinstance(x, ast.Attribute))
        used = {x.attr for x in attributes if getattr(x.value, "id", None) == "ops"}
        used |= {name[-1] for name in imports(path) if name[:2] == ["mo_ext", "ops"]}
        if used & recipes or any("openvino" in name for name in imports(path)):
            found.add(relative.as_posix())
    assert not found


def test_every_rule_is_in_a_stage():
    marked = re.compile(r"^@rule\((?:.*\n)+?def (\w+)", re.MULTILINE)
    texts = (path.read_text("utf-8") for path in files("transforms"))
    assert sorted(name for text in texts for name in marked.findall(text)) == sorted(
        built_in().rules
    )
