"""Shortens the first load on a machine: further processes compile some of the model's kernels.

numba compiles one function at a time in a process. The others only fill its cache on disk, so the
load never waits for them, and does not mind if they fail.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ..feeds import Feeds
from ..files import read_files
from .calls import PlanCalls
from .interpreter import is_first_load

_MOST_PROCESSES = 3


@contextmanager
def compiling_aside(path: str, threads: int) -> Iterator[None]:
    count = min(threads - 1, (os.process_cpu_count() or 1) - 1, _MOST_PROCESSES)
    # A frozen program, or a server that embeds Python, would be started again.
    is_python = os.path.basename(sys.executable or "").lower().startswith("python")
    with ExitStack() as running:
        for number in range(1, count + 1) if count and is_python and is_first_load() else ():
            with suppress(OSError):
                process = running.enter_context(_start(path, number / count))
                running.callback(process.kill)
        yield


def _start(path: str, share: float) -> subprocess.Popen[bytes]:
    # With -P it imports nothing from the current folder, which may be a model's.
    command = [sys.executable, "-P", "-m", __name__, path, str(share)]
    settings = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    nowhere = subprocess.DEVNULL
    return subprocess.Popen(command, env=settings, stdin=nowhere, stdout=nowhere, stderr=nowhere)


def _compile_backwards(path: str, share: float) -> None:
    """From that far into the kernels, towards the load itself, which begins with the first."""
    files = read_files(path, wants_plan=True, packed=False, mapped=True)
    forms = [Feeds(entries, ()) for entries in files.plan["forms"]]
    kernels = PlanCalls(files.plan, files.weights, forms, lambda _: None, 0, 1).kernels
    for kernel in reversed(kernels[: round(len(kernels) * share)]):
        _ = kernel.address


if __name__ == "__main__":
    _compile_backwards(sys.argv[1], float(sys.argv[2]))
