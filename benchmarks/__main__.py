"""Times mo-convert beside its peers, on cases that `python -m benchmarks.models` builds."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

from .cases import Case, cases_in
from .conversion import time_converters
from .engines import OURS, OVC
from .inference import Rounds, time_engines
from .report import Results, tables


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    infer = commands.add_parser("infer", help="time calls, against TensorFlow")
    convert = commands.add_parser("convert", help="time conversions, against ovc")
    report = commands.add_parser("report", help="print the tables of saved results")
    for command in infer, convert:
        add = command.add_argument
        add("folders", nargs="+", type=Path, metavar="FOLDER", help="a case, or a set of cases")
        add("--json", type=Path, help="a file to add the results to")
        add("--rounds", type=int, default=5, help="default: 5")
        add("--timeout", type=float, default=120, help="seconds for one conversion (default: 120)")
    infer.add_argument("--seconds", type=float, default=0.1, help="of a round (default: 0.1)")
    infer.add_argument("--ovc", action="store_true", help="time the IR of ovc as well")
    report.add_argument("json", type=Path, help="the file that --json wrote")
    report.add_argument("sets", nargs="*", metavar="SET", help="in this order (default: all)")
    for command in infer, report:
        command.add_argument("--chart", type=Path, help="an SVG file to draw the speed-ups in")
    convert.set_defaults(chart=None)
    return parser


def _measure(case: Case, options: argparse.Namespace) -> dict[str, Any]:
    if options.command == "convert":
        return time_converters(case, options.rounds, options.timeout)
    converters = [OURS, OVC] if options.ovc else [OURS]
    return time_engines(case, converters, Rounds(options.rounds, options.seconds), options.timeout)


def _measure_all(options: argparse.Namespace) -> Results:
    """The JSON file is written after each case, so an interrupted run keeps what it has."""
    cases = []
    for folder in options.folders:
        cases += cases_in(os.path.abspath(folder)) or sys.exit(f"no case.json in {folder}")
    saved = json.loads(options.json.read_text()) if options.json and options.json.exists() else {}
    measured: Results = {}
    for case in cases:
        label, name = case.folder.parts[-2:]
        print(f"{label}/{name}", file=sys.stderr)
        result = _measure(case, options)
        for results in measured, saved:
            results.setdefault(options.command, {}).setdefault(label, {})[name] = result
        if options.json:
            options.json.parent.mkdir(parents=True, exist_ok=True)
            options.json.write_text(json.dumps(saved, indent=1) + "\n")
    return measured


def _saved(path: Path, labels: list[str]) -> Results:
    results: Results = json.loads(path.read_text())
    if unknown := set(labels).difference(*results.values()):
        sys.exit(f"{path} has no set {min(unknown)}")
    return {
        command: {label: sets[label] for label in labels or sets if label in sets}
        for command, sets in results.items()
    }


def main() -> None:
    options = _parser().parse_args()
    os.environ["CI"] = "true"  # OpenVINO sends usage statistics otherwise.
    if options.command == "report":
        results = _saved(options.json, options.sets)
    else:
        results = _measure_all(options)
    print("\n\n".join(tables(results)))
    if options.chart:
        from .chart import draw_chart  # Only the chart needs matplotlib.

        if options.command == "infer" and options.json:
            results = _saved(options.json, [])
        draw_chart(results.get("infer") or sys.exit("no inference results to draw"), options.chart)


if __name__ == "__main__":
    main()
