"""The CPU time of a call to static IRs, beside that of the dynamic one, on one thread.

    python -m benchmarks.static build/benchmarks/ids/dlrm...

It takes cases of the set `ids`. A static IR has no plan, so OpenVINO runs the layers of all three
IRs, with each input bound by itself. The last column is the dynamic IR's plan, which `load` runs
by default.
"""

import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import mo_ext

from .cases import Case, Feeds, Run, cases_in
from .engines import LoadedCall, is_right

_ROUNDS, _CALLS = 5, 8


def fixed_sizes(feeds: Feeds) -> list[str]:
    return [
        f"{name}->{x.tolist()}" if "shape" in name else f"{name}{list(x.shape)}"
        for name, x in feeds.items()
    ]


def capacities(feeds: Feeds, batch: int) -> list[str]:
    """Room for the batch, and for a quarter more entries than each sparse tensor has."""

    def entry(name: str, x: Any) -> str:
        column, _, part = name.removesuffix(":0").rpartition("_")
        if part == "shape":
            return f"{name}->[..{batch},..{x[1]}]"
        is_sparse = part in ("indices", "values")
        first = f"{column}:..{len(x) * 5 // 4}" if is_sparse else f"batch:..{batch}"
        return f"{name}[{','.join([first, *map(str, x.shape[1:])])}]"

    return [entry(name, x) for name, x in feeds.items()]


def loaded(case: Case, runs_plan: bool = False, **options: Any) -> LoadedCall:
    with TemporaryDirectory() as folder:
        xml = mo_ext.convert(case.path, **case.options, **options).save(Path(folder, "model.xml"))
        return LoadedCall(case, xml, config={"INFERENCE_NUM_THREADS": 1}, join_inputs=runs_plan)


def milliseconds(call: LoadedCall, run: Run) -> float:
    given = {x.name: run.feeds[x.name] for x in call.runner.inputs}
    if not is_right(call, run._replace(feeds=given)):
        sys.exit(f"the answer to {run.name} is wrong")
    start = process_time()
    for _ in range(_CALLS):
        call(given)
    return (process_time() - start) / _CALLS * 1000


def main() -> None:
    print("| Model | Batch | Dynamic | Fixed sizes | Capacities | Plan |\n|---" + "|--:" * 5 + "|")
    for case in cases_in(*sys.argv[1:]):
        dynamic, plan = loaded(case), loaded(case, runs_plan=True)
        for run in case.steady_runs():
            declared = fixed_sizes(run.feeds), capacities(run.feeds, run.batch)
            calls = [dynamic, *(loaded(case, static_shape=True, input=x) for x in declared), plan]
            rounds = [[milliseconds(call, run) for call in calls] for _ in range(_ROUNDS)]
            cells = " | ".join(f"{median(times):.3g}" for times in zip(*rounds))
            print(f"| {case.folder.name} | {run.batch} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
