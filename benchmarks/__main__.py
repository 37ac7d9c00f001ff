"""Builds the models, converts them, checks each engine's answers and times all in one run."""

import argparse
import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from . import report
from .cases import Case
from .conversion import time_converters

GROUPS = {
    "recommenders": ["wide_deep", "dlrm", "many_columns", "big_table"],
    "held-out recommenders": ["product_network", "job_matching"],
    "further recommenders": [
        "deep_cross",
        "two_towers",
        "deep_fm",
        "multi_task",
        "hashed_crosses",
        "video_ranking",
    ],
    "dense models": ["ResNet50", "MobileNetV2", "EfficientNetB0", "transformer", "bilstm", "unet"],
}
CONVERSION_ONLY = ["columns_30"]
CONVERSION_MEAN = [*GROUPS["recommenders"], "ResNet50", "EfficientNetB0", "transformer"]


def _in_own_process(module: str, *arguments: object) -> str:
    """Large models leave memory and threads behind, so each gets a process."""
    command = [sys.executable, "-m", f"benchmarks.{module}", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def _converters(name: str) -> list[str]:
    if name.startswith("columns_"):
        return [report.OURS]
    # tf2onnx is slow on recommenders, and needs 24 GB for big_table.
    is_headline = name in GROUPS["recommenders"] + GROUPS["held-out recommenders"]
    tries_onnx = is_headline and name != "big_table" and find_spec("tf2onnx")
    return list(report.CONVERTERS[: 3 if tries_onnx else 2])


def main() -> None:
    everything = [name for names in GROUPS.values() for name in names] + CONVERSION_ONLY
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("models", nargs="*", default=everything, help="default: all")
    parser.add_argument("--folder", type=Path, default=Path("build/benchmarks"), help="for models")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for one conversion")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the speed-ups in")
    options = parser.parse_args()
    os.environ["CI"] = "true"  # OpenVINO sends usage statistics otherwise
    results: report.Results = {}
    for name in options.models:
        print(f"{name}...", file=sys.stderr)
        case = Case(options.folder / name)
        if not case.graph.exists():
            _in_own_process("build", name, case.folder)
        results[name] = {"conversion": time_converters(case, _converters(name), options.timeout)}
        if not name.startswith("columns_"):
            results[name] |= json.loads(_in_own_process("inference", case.folder))
    (options.folder / "results.json").write_text(json.dumps(results, indent=1))
    print("\n".join(report.tables(results, GROUPS, CONVERSION_MEAN)))
    if options.chart:
        sparse = [
            name for group, names in GROUPS.items() if "recommenders" in group for name in names
        ]
        report.draw_chart(results, sparse, options.chart)


if __name__ == "__main__":
    main()
