"""Compares the graphs of the seeds FIRST to FIRST + COUNT - 1, and survives crashes and hangs.

cd tests && python -m differential FIRST COUNT
"""

import faulthandler
import json
import os
import subprocess
import sys
import traceback
from collections import Counter
from pathlib import Path
from random import Random

PATIENCE = 120  # seconds for one graph


def work(seeds):
    """Report each phase and each outcome in a line, so that the last line places a crash."""
    from .comparison import compare

    def report(**fields):
        print(json.dumps({"seed": seed, **fields}), flush=True)

    faulthandler.enable()
    for seed in seeds:
        faulthandler.dump_traceback_later(PATIENCE, exit=True)
        try:
            report(counts=compare(Random(seed), lambda phase: report(phase=phase)))
        except Exception:
            report(fault=traceback.format_exc(-4))


def supervise(seeds, counts):
    """Yield the seed and the description of each fault."""
    settings = os.environ | {"CI": "true", "TF_CPP_MIN_LOG_LEVEL": "3"}
    settings.setdefault("NUMBA_BOUNDSCHECK", "1")
    settings["TF_ENABLE_ONEDNN_OPTS"] = "0"  # oneDNN's kernels have faults of their own
    while seeds:
        command = [sys.executable, "-m", __package__, str(seeds[0]), str(len(seeds)), "--work"]
        folder, last = Path(__file__).parent.parent, None
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=folder, env=settings) as worker:
            for last in map(json.loads, worker.stdout):
                counts.update(last.get("counts", {}))
                if "fault" in last:
                    yield last["seed"], last["fault"]
        if last is None:
            raise RuntimeError("the worker did not start")
        if last.get("phase") == "tensorflow":
            counts["graphs that crash TensorFlow"] += 1
        elif worker.returncode:
            yield last["seed"], f"The process hung or crashed, with status {worker.returncode}."
        seeds = range(last["seed"] + 1, seeds.stop)


def main():
    first, count = map(int, sys.argv[1:3])
    seeds, counts = range(first, first + count), Counter()
    if "--work" in sys.argv:
        return work(seeds)
    try:
        for seed, fault in supervise(seeds, counts):
            counts["faults"] += 1
            print(f"=== Seed {seed}\n{fault}", flush=True)
    finally:
        print(*(f"{count:8} {what}" for what, count in sorted(counts.items())), sep="\n")
    return 1 if counts["faults"] else 0


if __name__ == "__main__":
    sys.exit(main())
