"""Times one case on every engine."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from .cases import CHANGING, Case, Run, cut_to_changing_batches
from .conversion import convert
from .engines import OURS, TENSORFLOW, Engine, Samples, in_own_process

type Engines = dict[str, Engine]
type Figures = dict[str, dict[str, float]]
"""By engine. One that fails, or whose answer is wrong, is left out."""

_SETTLING_SECONDS = 0.02  # for the last engine's threads to stop spinning


class Rounds(NamedTuple):
    count: int
    seconds: float

    def take[T](self, timers: Sequence[Callable[[float], T]]) -> list[list[T]]:
        """The results of each timer. They take turns, so that a busy moment hits them alike."""
        results: list[list[T]] = [[] for _ in timers]
        for _ in range(self.count):
            for timer, found in zip(timers, results):
                time.sleep(_SETTLING_SECONDS)
                found.append(timer(self.seconds))
        return results


def time_engines(
    case: Case, converters: Sequence[str], rounds: Rounds, timeout: float
) -> dict[str, Any]:
    runs = case.steady_runs()
    with _started(case, converters, timeout) as engines:
        result: dict[str, Any] = {
            "load_seconds": engines[OURS].load_seconds() if OURS in engines else None,
            "runs": {run.name: _steady(_right(engines, [run]), rounds) for run in runs},
        }
        if changing := _changing_runs(case, engines[TENSORFLOW]):
            result["changing"] = _changing(_right(engines, changing), rounds)
        for engine in engines.values():
            engine.admit_two_callers()
        result["two_callers"] = _two_callers(_right(engines, [runs[len(runs) // 2]]), rounds)
    return result


@contextmanager
def _started(case: Case, converters: Sequence[str], timeout: float) -> Iterator[Engines]:
    with TemporaryDirectory() as folder, ExitStack() as stack:
        engines = {TENSORFLOW: stack.enter_context(in_own_process(case, None))}
        for name in converters:
            xml = Path(folder, f"{name}.xml")
            with _left_out_on_failure(name):
                if not convert(name, case, xml, timeout).succeeded:
                    raise RuntimeError("it does not convert the model")
                engines[name] = stack.enter_context(in_own_process(case, xml))
        yield engines


@contextmanager
def _left_out_on_failure(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # An engine may fail in any way.
        print(f"  {name} is left out: {str(error).strip()[-300:]}", file=sys.stderr)


def _right(engines: Engines, runs: Sequence[Run]) -> Engines:
    right = {}
    for name, engine in engines.items():
        with _left_out_on_failure(name):
            if not engine.check(runs):
                raise RuntimeError(f"its answer to {runs[0].name} is wrong")
            right[name] = engine
    return right


def _changing_runs(case: Case, tensorflow: Engine) -> list[Run]:
    """TensorFlow answers the cut requests anew, since a row's padding can depend on the others."""
    runs = case.runs()
    largest = max(runs, key=lambda run: run.batch)
    if cut := cut_to_changing_batches(largest.feeds, largest.batch):
        return tensorflow.answered(cut)
    return [run for run in runs if run.name.startswith(CHANGING)]


def _latency(rounds: Sequence[Samples]) -> dict[str, float]:
    """A round counts with the mean of its requests' medians. The percentile is over all calls."""
    calls = [*chain.from_iterable(chain.from_iterable(rounds))]
    return {
        "ms": 1000 * median(float(np.mean([*map(median, samples)])) for samples in rounds),
        "p99_ms": 1000 * float(np.percentile(calls, 99)),
        "calls": len(calls),
    }


def _steady(engines: Engines, rounds: Rounds) -> Figures:
    timed = rounds.take([engine.in_turn for engine in engines.values()])
    figures = dict(zip(engines, map(_latency, timed)))
    if ours := figures.get(OURS):
        ours |= engines[OURS].shares(ours["ms"] / 1000)
    return figures


def _changing(engines: Engines, rounds: Rounds) -> Figures:
    timed = rounds.take([timer for x in engines.values() for timer in (x.in_turn, x.each_repeated)])
    return {
        name: _latency(changing) | {"steady_ms": _latency(steady)["ms"]}
        for name, changing, steady in zip(engines, timed[::2], timed[1::2])
    }


def _two_callers(engines: Engines, rounds: Rounds) -> Figures:
    timed = rounds.take([engine.calls_a_second for engine in engines.values()])
    return {name: {"calls_a_second": median(rates)} for name, rates in zip(engines, timed)}
