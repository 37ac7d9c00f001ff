"""The speed-ups of inference as one chart: a panel for each set, and a dot for each batch size."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from .report import Models, run_label, run_names, speedup

_DOTS = (("o", "#56b4e9"), ("s", "#e69f00"), ("D", "#003f6b"))
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "chart", "font.size": 9}
_INCHES_A_ROW = 0.19
_TITLE_ROWS = 2


def draw_chart(sets: dict[str, Models], path: Path) -> None:
    ratios = [
        speedup(x) for models in sets.values() for y in models.values() for x in y["runs"].values()
    ]
    limits = min([1, *filter(None, ratios)]) / 1.25, max([2, *ratios]) * 1.25
    columns = _in_columns(sets)
    rows = max(map(_height, columns))
    with matplotlib.rc_context(_STYLE):
        figure = Figure((9.4, 0.5 + rows * _INCHES_A_ROW), layout="constrained")
        for part, column in zip(figure.subfigures(1, len(columns), squeeze=False).flat, columns):
            heights = [len(models) for models in column.values()]
            panels = part.subplots(len(column), sharex=True, squeeze=False, height_ratios=heights)
            for axes, (label, models) in zip(panels.flat, column.items()):
                _draw_set(axes, label, models, limits)
            panels[-1, 0].set_xlabel("times as fast as the fastest peer")
        figure.savefig(path, metadata={"Date": None})


def _height(sets: dict[str, Models]) -> int:
    return sum(len(models) + _TITLE_ROWS for models in sets.values())


def _in_columns(sets: dict[str, Models]) -> list[dict[str, Models]]:
    """Two columns of about the same height, with the sets in their order."""
    items = list(sets.items())
    splits = [[dict(items[:k]), dict(items[k:])] for k in range(1, len(items))]
    return min(splits, key=lambda columns: max(map(_height, columns)), default=[sets])


def _draw_set(axes: Axes, label: str, models: Models, limits: tuple[float, float]) -> None:
    """A run that fails has its dot on the left edge."""
    names = run_names(models)
    for k, name in enumerate(names):
        marker, color = _DOTS[k % len(_DOTS)]
        dots = [
            (max(speedup(result["runs"][name]), limits[0]), row)
            for row, result in enumerate(models.values())
            if name in result["runs"]
        ]
        x, y = zip(*dots)
        axes.scatter(x, y, 20, color, marker=marker, label=run_label(name), clip_on=False)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlim=limits, ylim=(len(models) - 0.5, -0.5), axisbelow=True)
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(models)), list(models))
    axes.tick_params(length=0)
    axes.grid(color="0.9")
    axes.spines[:].set_visible(False)
    axes.set_title(f"{label}  ", x=0, ha="right", fontsize=9, fontweight="bold")
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=len(names),
        frameon=False,
        fontsize=8,
        borderaxespad=0,
        handletextpad=0,
        columnspacing=0.8,
    )
