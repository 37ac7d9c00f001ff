"""Installs this project as users do, in clean environments, and converts with it.

Both a wheel and the git URL of this repository are tried. Both hold the last commit. To check
another version of Python, run this script with it.
"""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent

CUSTOM_MODEL = """
node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } }
       attr { key: 'shape' value { shape { dim { size: 2 } dim { size: 3 } } } } }
node { name: 'y' op: 'UnitRows' input: 'x' }
"""
NOTHING_ELSE_IS_INSTALLED = """
from importlib.util import find_spec
found = list(filter(find_spec, ["tensorflow", "openvino", "front", "ops", "transforms"]))
assert not found, found
"""


def run(folder: Path, *command: str | Path, status: int = 0) -> None:
    settings = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"{done.stdout}{done.stderr}\n{command} ended with status {done.returncode}.")


def new_environment(folder: Path) -> Path:
    """Returns the folder of its programs."""
    venv.create(folder / "environment", with_pip=True, symlinks=os.name != "nt")
    return folder / "environment" / ("Scripts" if os.name == "nt" else "bin")


def check(folder: Path, from_wheel: bool) -> None:
    programs, clone = new_environment(folder), folder / "clone"
    run(folder, "git", "clone", ROOT, clone)
    if from_wheel:
        run(folder, programs / "pip", "wheel", "--no-deps", clone)
        run(folder, programs / "pip", "install", *folder.glob("*.whl"))
    else:
        run(folder, programs / "pip", "install", f"git+{ROOT.as_uri()}")
    run(folder, programs / "python", "-c", NOTHING_ELSE_IS_INSTALLED)
    run(folder, programs / "mo-convert", clone / "examples/wide_deep.pb")

    (folder / "custom.pbtxt").write_text(CUSTOM_MODEL)
    run(folder, programs / "mo-convert", "custom.pbtxt", status=1)
    run(folder, programs / "pip", "install", "--no-deps", clone / "examples/plugin")
    run(folder, programs / "mo-convert", "custom.pbtxt")
    for name, layer in ("wide_deep", "Sigmoid"), ("custom", "Sqrt"):
        if f'type="{layer}"' not in (folder / f"{name}.xml").read_text():
            sys.exit(f"{name}.xml lacks its {layer} layer.")


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    for origin in "wheel", "git URL":
        with TemporaryDirectory() as folder:
            check(Path(folder), origin == "wheel")
        print(f"Python {sys.version.split()[0]}: the {origin} installs and converts.", flush=True)


if __name__ == "__main__":
    main()
