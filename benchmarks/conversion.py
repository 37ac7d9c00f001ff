"""Times the converters as whole processes."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from .cases import Case
from .engines import OURS, OVC

_SECONDS_FOR_EACH = 15  # A converter that has taken this long in all gets no further round.


class Conversion(NamedTuple):
    seconds: float
    megabytes: float
    succeeded: bool


def convert(converter: str, case: Case, xml: Path, timeout: float) -> Conversion:
    flags = case.args if converter == OURS else ["--compress_to_fp16=False"]
    command = [Path(sys.executable).with_name(converter), case.path, "--output_model", xml, *flags]
    start = time.perf_counter()
    process = subprocess.Popen(
        ["timeout", str(timeout), *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, process.returncode, usage = os.wait4(process.pid, 0)
    return Conversion(time.perf_counter() - start, usage.ru_maxrss / 1024, process.returncode == 0)


def time_converters(case: Case, rounds: int, timeout: float) -> dict[str, dict[str, Any]]:
    """The converters take turns, so that a busy moment hits them alike."""
    conversions: dict[str, list[Conversion]] = {OURS: [], OVC: []}
    for _ in range(rounds):
        for name, done in conversions.items():
            if sum(x.seconds for x in done) < _SECONDS_FOR_EACH:
                with TemporaryDirectory() as folder:
                    done.append(convert(name, case, Path(folder, "model.xml"), timeout))
    return {
        name: Conversion(
            median(x.seconds for x in done),
            max(x.megabytes for x in done),
            all(x.succeeded for x in done),
        )._asdict()
        for name, done in conversions.items()
    }
