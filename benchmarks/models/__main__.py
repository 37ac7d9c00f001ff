"""Builds benchmark cases as FOLDER/SET/MODEL. Those that are there already are kept."""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from ..cases import Case
from ..engines import SessionCall
from . import SETS


def _build(label: str, module: str, name: str, target: Path, tf215_python: Path | None) -> None:
    """Each export gets a process. This one's TensorFlow gives the answers, as it is the peer."""
    python = tf215_python if ".tf215." in module else sys.executable
    if python is None:
        sys.exit(f"{name} needs --tf215-python: see benchmarks/README.md")
    legacy = {"TF_USE_LEGACY_KERAS": "1"} if module == "libraries.tfrs" else {}
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent.parent) as scratch:
        folder = Path(scratch, name)
        folder.mkdir()
        command = [python, "-m", f"{__package__}.export", label, module, name, folder]
        done = subprocess.run(command, env=os.environ | legacy, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        case = Case.read(folder)
        requests = case._replace(outputs=[]).runs()
        case.write([*map(SessionCall(case).answered, requests)])
        folder.rename(target)


def main() -> None:
    models = [
        (label, module, name)
        for label, model_set in SETS.items()
        for module, names in model_set.modules.items()
        for name in names.split()
    ]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.models", description=__doc__)
    add = parser.add_argument
    add("names", nargs="+", metavar="SET_OR_MODEL", help=f"the sets are {', '.join(SETS)}")
    add("--folder", type=Path, default=Path("build/benchmarks"), help="default: build/benchmarks")
    add("--tf215-python", type=Path, help="the Python of an environment with TensorFlow 2.15")
    options = parser.parse_args()
    if unknown := set(options.names) - {*SETS, *(name for *_, name in models)}:
        parser.error(f"no set or model is named {min(unknown)}")
    for label, module, name in models:
        target = options.folder / label / name
        if {label, name} & set(options.names) and not target.exists():
            print(target, file=sys.stderr)
            _build(label, module, name, target, options.tf215_python)


if __name__ == "__main__":
    main()
