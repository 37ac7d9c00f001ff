"""Runs the `sh` and `python` blocks of the manual: each page in order, in a folder of its own.

- A page's Python blocks share their names. One that starts with `# path.py` is saved there instead.
- A command that cannot run inside a test says why at the end of its comment, in the words of
  `ONLY_STARTED`. It is run with `--help`.
- Anything that is not for running, such as a program's output, is a `text` block.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *ROOT.glob("benchmarks/*.md")]
ONLY_STARTED = re.compile(r" +#.*\((takes minutes|installs packages)\)$", re.M)
BLOCK = re.compile(r"^( *)```(.*)\n((?:.*\n)*?)\1```$", re.M)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def run_shell(commands):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = ONLY_STARTED.sub(" --help", commands)
    subprocess.run(
        ["bash", "-exo", "pipefail", "-c", script], env=os.environ | {"PATH": path}, check=True
    )


def run_python(code, page, names):
    if saved := re.match(r"# (\S+\.py)\n", code):
        Path(saved[1]).parent.mkdir(parents=True, exist_ok=True)
        Path(saved[1]).write_text(code)
    else:
        exec(compile(code, page.name, "exec"), names)


@each_page
def test_the_blocks_run(page, tmp_path, monkeypatch):
    for folder in "benchmarks", "examples", "scripts", "tests":
        shutil.copytree(
            ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in "pyproject.toml", ".python-version":
        shutil.copy(ROOT / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for indent, language, indented in BLOCK.findall(page.read_text()):
        code = re.sub(f"(?m)^{indent}", "", indented)
        assert language in ("sh", "python", "text", "json", "toml", "xml"), code
        if language == "sh":
            run_shell(code)
        elif language == "python":
            run_python(code, page, names)


@each_page
def test_the_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^):#]+)(?:#[^)]*)?\)", BLOCK.sub("", page.read_text())):
        assert (page.parent / target).exists(), target
