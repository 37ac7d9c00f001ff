"""Runs a task of this project in its own environment, .venv, which it sets up when needed.

demo   convert and verify the Wide&Deep example
test   run the tests; further arguments go to pytest
lint   run ruff and mypy
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")

TASKS = {
    "demo": ["mo_ext examples/wide_deep.pb --output_dir build --verify"],
    "test": ["pytest -n 2 --dist loadfile"],
    "lint": ["ruff check", "ruff format --check", "mypy"],
}


def run_module(*arguments: str) -> None:
    # With CI set, OpenVINO sends no usage statistics.
    settings = {"CI": "true", "PATH": f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"}
    command = [str(PROGRAMS / "python"), "-m", *arguments]
    if status := subprocess.call(command, cwd=ROOT, env=os.environ | settings):
        sys.exit(status)


def install(extras: str) -> None:
    """Install the project with these extras, unless that was done for today's pyproject.toml."""
    stamp, wanted = ENVIRONMENT / f"installed-{extras}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(
        f"Installing the {extras} extras in {ENVIRONMENT}, which takes a few minutes.", flush=True
    )
    if not any(ENVIRONMENT.glob("installed-*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    run_module("pip", "install", "--quiet", "--disable-pip-version-check", "-e", f".[{extras}]")
    stamp.write_bytes(wanted)


def main() -> None:
    task, *arguments = sys.argv[1:] or [""]
    if task not in TASKS:
        sys.exit(__doc__)
    if arguments == ["--help"]:
        print(__doc__)
        return
    install("tensorflow,openvino" if task == "demo" else "tensorflow,openvino,dev")
    for command in TASKS[task]:
        run_module(*command.split(), *arguments)


if __name__ == "__main__":
    main()
