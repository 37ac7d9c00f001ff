"""The CPU time of a call to static IRs, beside that of the dynamic one, on one thread.

    python -m benchmarks.static build/benchmarks/dlrm...

It takes the folders of the recommenders that `python -m benchmarks` has built.
"""

import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import numpy as np

import mo_ext
from mo_ext.runtime.runner import Runner

from .cases import Case, Feeds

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


def loaded(case: Case, **options: Any) -> Runner:
    with TemporaryDirectory() as folder:
        xml = mo_ext.convert(case.graph, **options).save(Path(folder, "model.xml"))
        return mo_ext.load(xml, config={"INFERENCE_NUM_THREADS": 1})


def milliseconds(runner: Runner, feeds: Feeds, output: str, answer: Any) -> float:
    given = {x.name: feeds[x.name] for x in runner.inputs}
    np.testing.assert_allclose(runner(given)[output], answer, atol=1e-4)
    start = process_time()
    for _ in range(_CALLS):
        runner(given)
    return (process_time() - start) / _CALLS * 1000


def main() -> None:
    print("| Model | Batch | Dynamic | Fixed sizes | Capacities |\n|---|--:|--:|--:|--:|")
    for case in map(Case, map(Path, sys.argv[1:])):
        dynamic = loaded(case)
        for feeds, output, answer in case.requests("batch_*").values():
            declared = fixed_sizes(feeds), capacities(feeds, len(answer))
            runners = [dynamic, *(loaded(case, static_shape=True, input=x) for x in declared)]
            rounds = [
                [milliseconds(runner, feeds, output, answer) for runner in runners]
                for _ in range(_ROUNDS)
            ]
            cells = " | ".join(f"{median(times):.3g}" for times in zip(*rounds))
            print(f"| {case.folder.name} | {len(answer)} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
