"""The results as Markdown tables."""

from collections.abc import Iterator, Sequence
from statistics import geometric_mean
from typing import Any

from .engines import OURS, OVC, TENSORFLOW
from .inference import Figures

type Models = dict[str, dict[str, Any]]
type Results = dict[str, dict[str, Models]]
"""By command (`infer` or `convert`), then by set, then by model."""


def speedup(figures: Figures, measure: str = "ms") -> float:
    """The time of the fastest right peer over ours. It is zero where we fail or are wrong."""
    if OURS not in figures:
        return 0
    peers = [x[measure] for name, x in figures.items() if name != OURS]
    return min(peers, default=0) / figures[OURS][measure]


def run_label(name: str) -> str:
    return f"Batch {name[1:]}" if name[0] == "b" and name[1:].isdecimal() else name


def run_names(models: Models) -> list[str]:
    names = {name for result in models.values() for name in result["runs"]}
    return sorted(names, key=lambda name: (len(name), name))


def tables(results: Results) -> Iterator[str]:
    for label, models in results.get("infer", {}).items():
        yield f"### Inference: {label}"
        yield _inference_table(models)
        yield _inference_summary(models)
    for label, models in results.get("convert", {}).items():
        yield f"### Conversion: {label}"
        yield from _conversion_table(models)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---", *("--:" for _ in header[1:])], *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _times(ratio: float) -> str:
    return f"{ratio:.{2 if 0 < ratio < 2 else 1}f}x"


def _mean(ratios: Sequence[float]) -> str:
    return _times(geometric_mean(ratios) if all(ratios) else 0)


def _inference_table(models: Models) -> str:
    names = run_names(models)
    rows = [
        [
            model,
            *(_steady(result["runs"].get(name)) for name in names),
            _changing(result.get("changing")),
            _two_callers(result["two_callers"]),
            f"{result['load_seconds']:.1f} s" if result["load_seconds"] else "fails",
        ]
        for model, result in models.items()
    ]
    return _table(["Model", *map(run_label, names), "Changing", "Two callers", "Load"], rows)


def _steady(figures: Figures | None) -> str:
    if figures is None:
        return ""
    detail = f"{figures[OURS]['ms']:.3g} ms" if OURS in figures else "fails"
    return f"{_times(speedup(figures))} ({detail})"


def _changing(figures: Figures | None) -> str:
    if figures is None:
        return ""
    return f"{ours['ms'] / ours['steady_ms']:.2f}" if (ours := figures.get(OURS)) else "fails"


def _two_callers(figures: Figures) -> str:
    rates = {name: x["calls_a_second"] for name, x in figures.items()}
    return _times(rates[OURS] / rates[TENSORFLOW] if {OURS, TENSORFLOW} <= rates.keys() else 0)


def _inference_summary(models: Models) -> str:
    steady = {
        f"{model}, {run_label(name).lower()}": figures
        for model, result in models.items()
        for name, figures in result["runs"].items()
    }
    changing = {
        f"{model}, changing": x["changing"] for model, x in models.items() if "changing" in x
    }
    cells = steady | changing
    worst = min(steady, key=lambda cell: speedup(steady[cell]))
    worst_tail = min(cells, key=lambda cell: speedup(cells[cell], "p99_ms"))
    return (
        f"Geometric mean {_mean([*map(speedup, steady.values())])}. "
        f"Worst {_times(speedup(steady[worst]))} ({worst}{_shares(steady[worst])}). "
        f"Worst at the 99th percentile {_times(speedup(cells[worst_tail], 'p99_ms'))} "
        f"({worst_tail})."
    )


def _shares(figures: Figures) -> str:
    ours = figures.get(OURS, {})
    parts = {"product_share": "matrix products", "openvino_share": "OpenVINO"}
    return "".join(
        f"; {ours[key]:.0%} of our time in {part}" for key, part in parts.items() if ours.get(key)
    )


def _conversion_table(models: Models) -> Iterator[str]:
    ratios = {
        model: x[OVC]["seconds"] / x[OURS]["seconds"] if x[OURS]["succeeded"] else 0
        for model, x in models.items()
    }
    rows = [
        [model, _conversion(x[OURS]), _conversion(x[OVC]), _times(ratios[model])]
        for model, x in models.items()
    ]
    yield _table(["Model", OURS, OVC, "Speed-up"], rows)
    failures = sum(not x[OVC]["succeeded"] for x in models.values())
    yield (
        f"Geometric mean {_mean([*ratios.values()])}. Worst {_times(min(ratios.values()))}. "
        f"ovc fails on {failures} of {len(models)}; a failure counts with the time that it took."
    )


def _conversion(figures: dict[str, Any]) -> str:
    note = "" if figures["succeeded"] else ", fails"
    return f"{figures['seconds']:.2f} s, {figures['megabytes']:.0f} MB{note}"
