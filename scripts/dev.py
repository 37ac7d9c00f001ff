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
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
BIN = "Scripts" if os.name == "nt" else "bin"
PROGRAMS = ENVIRONMENT / BIN
PYTHON = (ROOT / ".python-version").read_text().strip()  # the latest that has a TensorFlow

QUIETLY = ["--quiet", "--disable-pip-version-check"]
PRINT_BASE_PYTHON = "import sys; print(sys._base_executable)"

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


def is_python(program: Path, version: str) -> bool:
    """Whether this program runs, and is that version of Python."""
    try:
        done = subprocess.run([program, "--version"], capture_output=True, text=True)
    except OSError:
        return False
    return done.stdout.startswith(f"Python {version}.")


def find_python(version: str) -> str:
    """This Python if it is of that version. Otherwise uv finds one, or downloads one."""
    if is_python(Path(sys.executable), version):
        return sys.executable
    with TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        python = [str(Path(folder, BIN, "python")), "-m"]
        subprocess.run([*python, "pip", "install", *QUIETLY, "uv"], check=False)
        ask = ["run", "--no-project", "--python", version, "python", "-c", PRINT_BASE_PYTHON]
        done = subprocess.run([*python, "uv", *ask], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(
            f"This needs Python {version}, and none could be found or downloaded. Install it, as "
            f"with `uv python install {version}` or `pyenv install {version}`, and try again."
        )
    return done.stdout.strip()


def create_environment() -> None:
    python = find_python(PYTHON)
    # Only what this script installed may be thrown away.
    if ENVIRONMENT.exists() and not any(ENVIRONMENT.glob("installed-*")):
        aside = ENVIRONMENT.rename(ROOT / f".venv-{os.urandom(3).hex()}")
        print(f"{ENVIRONMENT} lacked Python {PYTHON} or pip. It is now {aside.name}.", flush=True)
    if status := subprocess.call([python, "-m", "venv", "--clear", ENVIRONMENT]):
        sys.exit(status)


def install(extras: str) -> None:
    """Install the project with these extras, unless that was done for today's pyproject.toml."""
    if not (is_python(PROGRAMS / "python", PYTHON) and any(PROGRAMS.glob("pip*"))):
        create_environment()
    stamp, wanted = ENVIRONMENT / f"installed-{extras}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(
        f"Installing the {extras} extras in {ENVIRONMENT}, which takes a few minutes.", flush=True
    )
    run_module("pip", "install", *QUIETLY, "-e", f".[{extras}]")
    # pip compiles no bytecode for an editable install, and Python may be told to write none.
    run_module("compileall", "-q", "front", "mo_ext", "ops", "transforms")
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
