"""Installs this project as users do, on each version of Python, and converts and runs with it.

Both a wheel and the git URL of this repository are tried. Both hold the last commit. Every IR
must have the same bytes, however it was installed.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from dev import BIN, PYTHON, ROOT, find_python

LATEST_PYTHON = "3.15"

CUSTOM_MODEL = """
node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } }
       attr { key: 'shape' value { shape { dim { size: 1 } dim { size: 2 } } } } }
node { name: 'y' op: 'UnitRows' input: 'x' }
"""
# Python 3.15 knows the letter in the input's name, and 3.14 does not.
TEXT_MODEL = r"""
node { name: 'x\352\237\216' op: 'Placeholder' attr { key: 'dtype' value { type: DT_STRING } }
       attr { key: 'shape' value { shape { dim { size: -1 } } } } }
node { name: 'y' op: 'StringLower' input: 'x\352\237\216'
       attr { key: 'encoding' value { s: 'utf-8' } } }
"""
NOTHING_ELSE_IS_INSTALLED = """
from importlib.util import find_spec
found = list(filter(find_spec, ["tensorflow", "openvino", "front", "ops", "transforms"]))
assert not found, found
"""
THE_CUSTOM_MODEL_RUNS = """
import mo_ext, numpy
(y,) = mo_ext.load("custom.xml")(x=[[3.0, 4.0]]).values()
assert numpy.allclose(y, [[0.6, 0.8]]), y
"""


def run(folder: Path, *command: str | Path, status: int = 0) -> None:
    settings = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    settings["CI"] = "true"  # or OpenVINO sends usage statistics
    done = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"{done.stdout}{done.stderr}\n{command} ended with status {done.returncode}.")


def convert_all(folder: Path, programs: Path) -> tuple[bytes, ...]:
    """The bytes of each IR."""
    for model in "../clone/examples/wide_deep.pb", "../custom.pbtxt", "../text.pbtxt":
        run(folder, programs / "mo-convert", model)
    for name, layer in ("wide_deep", b"Sigmoid"), ("custom", b"Sqrt"):
        if b'type="%s"' % layer not in (folder / f"{name}.xml").read_bytes():
            sys.exit(f"{name}.xml lacks its {layer.decode()} layer.")
    return tuple(map(Path.read_bytes, sorted([*folder.glob("*.xml"), *folder.glob("*.bin")])))


def check(scratch: Path, version: str) -> set[tuple[bytes, ...]]:
    """The IRs that this version of Python writes, after either way of installing."""
    folder = scratch / version
    programs = folder / "environment" / BIN
    run(scratch, find_python(version), "-m", "venv", "--without-pip", programs.parent)
    pip = partial(run, folder, sys.executable, "-m", "pip", "--python", programs.parent)
    (wheel,) = scratch.glob("mo_ext-*.whl")
    pip("install", "--no-compile", wheel)
    run(folder, programs / "python", "-c", NOTHING_ELSE_IS_INSTALLED)
    run(folder, programs / "mo-convert", "../custom.pbtxt", status=1)
    pip("install", "--no-deps", *set(scratch.glob("*.whl")) - {wheel})
    from_wheel = convert_all(folder, programs)

    # The tests run models on the other version.
    extras = "[openvino]" if version == LATEST_PYTHON else ""
    pip("uninstall", "--yes", "mo-ext")
    pip("install", "--no-compile", f"mo-ext{extras} @ git+{(scratch / 'clone').as_uri()}")
    from_git = convert_all(folder, programs)
    if extras:
        run(folder, programs / "python", "-c", THE_CUSTOM_MODEL_RUNS)
    print(f"Python {version}: the wheel and the git URL install and convert.", flush=True)
    return {from_wheel, from_git}


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        scratch = Path(name)
        (scratch / "custom.pbtxt").write_text(CUSTOM_MODEL)
        (scratch / "text.pbtxt").write_text(TEXT_MODEL)
        run(scratch, "git", "clone", ROOT, "clone")
        projects = scratch / "clone", scratch / "clone/examples/plugin"
        run(scratch, sys.executable, "-m", "pip", "wheel", "--no-deps", *projects)
        first, second = pool.map(partial(check, scratch), [PYTHON, LATEST_PYTHON])
    if len(first | second) > 1:
        sys.exit("The IRs depend on the version of Python, or on the way of installing.")


if __name__ == "__main__":
    main()
