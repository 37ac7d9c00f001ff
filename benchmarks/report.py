"""The results as Markdown tables and as a chart."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

Results = dict[str, dict[str, Any]]

OURS = "mo-convert"
UNJOINED = "unjoined"  # our IR again, with each input bound by itself
ENGINES = (OURS, UNJOINED, "TensorFlow", "ovc", "onnxruntime")
CONVERTERS = (OURS, "ovc", "tf2onnx")


def speedup(cell: dict[str, float | None]) -> float:
    """The latency of the fastest right peer over ours. It is zero where our answer is wrong."""
    peers = [ms for name, ms in cell.items() if name not in (OURS, UNJOINED) and ms]
    return min(peers) / ours if (ours := cell[OURS]) else 0


def _table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    lines = [list(header), ["---" for _ in header], *rows]
    yield from (f"| {' | '.join(cells)} |" for cells in lines)
    yield ""


def _milliseconds(cell: dict[str, float | None], engine: str) -> str:
    if engine not in cell:
        return "no model"
    return "wrong" if cell[engine] is None else f"{cell[engine]:.3g}"


def _seconds(run: dict[str, Any] | None) -> str:
    if run is None:
        return "not run"
    return f"{run['seconds']:.2f} s, {run['megabytes']:.0f} MB" + ", fails" * (not run["converts"])


def _mean_line(label: str, ratios: list[float]) -> Iterator[str]:
    if ratios and all(ratios):
        yield f"{label}: geometric mean {geometric_mean(ratios):.2f}x, least {min(ratios):.2f}x.\n"


def tables(results: Results, groups: dict[str, list[str]], converted: list[str]) -> Iterator[str]:
    for group, names in groups.items():
        cells = [
            (name, key, cell)
            for name in names
            for key, cell in results.get(name, {}).get("latency", {}).items()
        ]
        rows = [
            [
                name,
                key.removeprefix("batch_"),
                *(_milliseconds(cell, e) for e in ENGINES),
                f"{speedup(cell):.2f}x",
            ]
            for name, key, cell in cells
        ]
        if rows:
            yield from _table(["Model", "Batch", *ENGINES, "Speed-up"], rows)
            fixed = [speedup(cell) for _, key, cell in cells if key != "changing"]
            yield from _mean_line(f"Inference, {group}", fixed)
    ratios = {
        name: result["conversion"]["ovc"]["seconds"] / result["conversion"][OURS]["seconds"]
        for name, result in results.items()
        if "ovc" in result["conversion"]
    }
    rows = [
        [
            name,
            *(_seconds(result["conversion"].get(tool)) for tool in CONVERTERS),
            f"{ratios[name]:.2f}x" if name in ratios else "",
            f"{result['load_seconds']:.2f} s" if "load_seconds" in result else "",
        ]
        for name, result in results.items()
    ]
    yield from _table(["Model", *CONVERTERS, "Against ovc", "Load and compile"], rows)
    yield from _mean_line("Conversion", [ratios[name] for name in converted if name in ratios])


def draw_chart(results: Results, names: list[str], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    names = [name for name in names if "latency" in results.get(name, {})]
    figure = Figure((15, 3.6), layout="constrained")
    axes = figure.subplots()
    for offset, batch in enumerate((1, 128, 2048)):
        ratios = [speedup(results[name]["latency"][f"batch_{batch}"]) for name in names]
        places = [k + (offset - 1) * 0.27 for k in range(len(names))]
        axes.bar_label(axes.bar(places, ratios, 0.25, label=f"batch {batch}"), fmt="%.1f")
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_xticks(range(len(names)), names)
    axes.set_ylabel("times as fast as the fastest peer")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "chart"}):
        figure.savefig(path, metadata={"Date": None})
