"""Times the converters as whole processes."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from .cases import Case

_MOST_ROUNDS = 9
_SECONDS_FOR_EACH = 15


def _commands(case: Case) -> dict[str, tuple[Path, list[Any]]]:
    """What each converter writes, and how it is called."""
    tools = Path(sys.executable).parent
    feeds, output, _ = next(iter(case.requests("batch_1").values()))
    ours, theirs, onnx = (case.folder / name for name in ("ours.xml", "ovc.xml", "model.onnx"))
    ovc = [tools / "ovc", case.graph, "--output_model", theirs, "--compress_to_fp16=False"]
    tf2onnx = [sys.executable, "-m", "tf2onnx.convert", "--graphdef", case.graph, "--output", onnx]
    return {
        "mo-convert": (ours, [tools / "mo-convert", case.graph, "--output_model", ours]),
        "ovc": (theirs, ovc),
        "tf2onnx": (onnx, [*tf2onnx, "--inputs", ",".join(feeds), "--outputs", output]),
    }


def _run(command: list[Any], timeout: float) -> tuple[float, float, bool]:
    """Seconds, peak resident megabytes, and whether the process succeeded."""
    start = time.perf_counter()
    process = subprocess.Popen(
        ["timeout", str(timeout), *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    return time.perf_counter() - start, usage.ru_maxrss / 1024, status == 0


def time_converters(case: Case, converters: list[str], timeout: float) -> dict[str, dict[str, Any]]:
    """The converters take turns, so that a busy moment hits them alike."""
    commands = _commands(case)
    runs: dict[str, list[tuple[float, float, bool]]] = {name: [] for name in converters}
    for _ in range(_MOST_ROUNDS):
        for name, done in runs.items():
            is_slow_peer = name == "tf2onnx" and bool(done)
            if not is_slow_peer and sum(seconds for seconds, _, _ in done) < _SECONDS_FOR_EACH:
                written, command = commands[name]
                written.unlink(missing_ok=True)
                written.with_suffix(".bin").unlink(missing_ok=True)
                done.append(_run(command, timeout))
    return {
        name: {
            "seconds": statistics.median(seconds for seconds, _, _ in done),
            "megabytes": max(megabytes for _, megabytes, _ in done),
            "converts": all(succeeded for _, _, succeeded in done),
        }
        for name, done in runs.items()
    }
