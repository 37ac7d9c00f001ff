"""Other people's extractors and rules inside a conversion."""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest

import mo_ext
from mo_ext.cli import main as cli

ROOT = Path(__file__).parents[2]
NAMES = "from mo_ext import Fact, Op, Value, extractor, ops, rule\n"
TWICE = NAMES + "twice = extractor('Twice')(lambda x: x + x)\n"
RELU = NAMES + "relu = extractor('Relu', overrides=True)(lambda x: ops.Abs(x))\n"
GRAPH = """
node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } }
       attr { key: 'shape' value { shape { dim { size: 2 } } } } }
node { name: 'r' op: 'Relu' input: 'x' }
node { name: 'y' op: 'Twice' input: 'r' }
"""


@pytest.fixture(autouse=True)
def folder(in_tmp_path):
    write("model/net.pbtxt", GRAPH)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return path


def install(folder, module, text):
    write(f"{folder}/{module}.py", text)
    write(f"{folder}/{module}-1.dist-info/entry_points.txt", f"[mo_ext.plugins]\nit = {module}\n")
    return os.path.abspath(folder)


def convert(extensions=None, **options):
    return mo_ext.convert("model/net.pbtxt", extensions=extensions, **options)


def answer(extensions=None, **options):
    runner = mo_ext.load(convert(extensions, **options).save("net.xml"))
    return runner(x=[-1, 3])["y:0"].tolist()


def assert_unsupported():
    with pytest.raises(mo_ext.ConversionError, match=r"not supported:\n  Twice"):
        convert()


def test_a_plugin_stays_within_its_conversion():
    assert answer([Path(write("twice.py", TWICE)), write("relu.py", RELU)]) == [2, 6]
    assert answer("twice.py") == [0, 6]
    assert_unsupported()


def test_the_command_takes_a_list_and_the_steps_keep_it():
    plugins = f"{write('twice.py', TWICE)}, {write('relu.py', RELU)},twice.py"
    assert cli.run(["model/net.pbtxt", "--extensions", plugins]) == 0
    assert mo_ext.load("net.xml")(x=[-1, 3])["y:0"].tolist() == [2, 6]
    assert "Abs" in mo_ext.infer(mo_ext.read("model/net.pbtxt", extensions=plugins)).op_counts


def test_a_module_by_name_or_itself(monkeypatch):
    write("site/named_plugin.py", TWICE)
    monkeypatch.syspath_prepend(os.path.abspath("site"))
    assert answer("named_plugin") == answer(import_module("named_plugin")) == [0, 6]
    Path("named_plugin").mkdir()
    with pytest.raises(mo_ext.UsageError, match="both an installed module and a path"):
        convert("named_plugin")


def test_folders_keep_their_modules_apart():
    for name, op_type, factor in ("a", "Twice", 2), ("b", "Relu", 10):
        write(f"{name}/ops/scale.py", f"def scale(x): return x * {factor}")
        write(f"{name}/ops/._scale.py", "\0")
        write(
            f"{name}/front/tf/it.py",
            f"{NAMES}from ...ops.scale import scale\n"
            f"it = extractor('{op_type}', overrides=True)(scale)",
        )
    assert answer("a,b") == [-20, 60]
    assert not {"a", "b", "ops", "front"} & sys.modules.keys()


def test_an_installed_plugin_needs_no_flag(monkeypatch):
    monkeypatch.syspath_prepend(install("site", "installed_plugin", TWICE))
    assert answer() == [0, 6]


def test_nothing_loads_from_the_model_s_folder_or_the_current_one(monkeypatch):
    for place in "model", ".":
        monkeypatch.syspath_prepend(install(place, "stowaway", "open('ran', 'w')\n" + TWICE))
    assert_unsupported()
    with pytest.raises(mo_ext.UsageError, match=r"no \.py file, folder or installed module"):
        convert("stowaway")
    assert not Path("ran").exists()


@pytest.mark.parametrize("flag", ["--silent", "--inspect"])
def test_rules_named_in_the_environment_load_nothing_from_the_model_s_folder(monkeypatch, flag):
    module = f"stowaway_{flag[2:]}"
    monkeypatch.syspath_prepend(install("model", module, "open('ran', 'w').close()\n" + TWICE))
    monkeypatch.setenv("MO_DISABLED_TRANSFORMS", "skip_unique")
    assert cli.run(["model/net.pbtxt", "--output", "r", flag]) == 0
    assert not Path("ran").exists()


def test_running_the_package_imports_nothing_from_the_current_folder():
    write("model/numpy.py", "raise SystemExit('ran')")
    command = [sys.executable, "-m", "mo_ext", "net.pbtxt", "--output", "r"]
    subprocess.run(command, cwd="model", check=True)


CUSTOM = """class Twice(Op):
    x: Value
    def infer(self): return {infer}
    def lower(self): return {lower}
@extractor("Twice")
def twice(x): return {extract}
@rule(Twice, stage={stage})
def improve(op): return {rewrite}
"""
SOUND = {
    "infer": "Fact(self.x.dtype, self.x.shape)",
    "lower": "self.x * 2",
    "extract": "Twice(x)",
    "stage": "'fuse'",
    "rewrite": "None",
}


def custom(**changes):
    return write("custom.py", NAMES + CUSTOM.format(**SOUND | changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"infer": "1 / 0"}, "line 4: ZeroDivisionError"),
        ({"lower": "ops.Relu()"}, "line 5: TypeError: Relu takes"),
        ({"extract": "x.nothing"}, "line 7: AttributeError"),
        ({"extract": "3"}, "line 6: an extractor returns values of the graph, not int"),
        ({"stage": "missing"}, "line 8: NameError"),
        ({"stage": "exit()"}, "line 8: SystemExit"),
        ({"stage": "'middle'"}, "line 8: there is no stage 'middle'"),
        ({"rewrite": "+"}, "line 9: SyntaxError"),
        ({"rewrite": "op.y"}, "line 9: AttributeError"),
        ({"rewrite": "op.x[:1]"}, "line 8: improve replaces"),
        ({"rewrite": "True"}, "line 8: improve replaces"),
    ],
)
def test_a_failure_names_the_file_and_line(changes, message):
    with pytest.raises(mo_ext.ConversionError) as raised:
        convert(custom(**changes))
    assert f"{Path('custom.py').resolve()}, {message}" in str(raised.value)


@pytest.mark.parametrize("stage", ["simplify", "fuse", "lower"])
def test_a_plugin_s_rule_runs_first_and_can_be_disabled(stage):
    plugin = custom(stage=repr(stage), rewrite="op.x * 5")
    assert answer(plugin) == [0, 15]
    assert answer(plugin, disable="improve") == [0, 6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NAMES + "a = extractor('Relu')(abs)", r"for Relu exists already, and .*it\.py has"),
        (NAMES + "@rule(Op)\ndef lower(op): pass", "A rule named lower exists already"),
        (TWICE, "for Twice exists already"),
        ("x = 1", "has no extractor and no rule"),
    ],
)
def test_duplicates_and_empty_plugins_are_errors(text, message):
    with pytest.raises(mo_ext.ConversionError, match=message):
        convert([write("twice.py", TWICE), write("it.py", text)])


def test_a_duplicate_in_a_module_without_a_file():
    notebook = ModuleType("notebook")
    notebook.relu = mo_ext.extractor("Relu")(lambda x: x)
    with pytest.raises(mo_ext.ConversionError, match="exists already, and notebook has"):
        convert(notebook)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("front/tf/a_ext.py", "from openvino.tools.mo.front.extractor import FrontExtractorOp"),
        ("middle/a.py", "import numpy\nfrom mo.graph.graph import Graph"),
    ],
)
def test_a_folder_for_model_optimizer_points_to_the_guide(path, text):
    write(f"old/{path}", text)
    with pytest.raises(mo_ext.ConversionError, match=r"docs/porting\.md"):
        convert("old")
    assert (ROOT / "docs/porting.md").exists()
