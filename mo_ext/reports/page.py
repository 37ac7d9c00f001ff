"""A report as one HTML file, which runs no script and loads nothing."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from mo_ext.conversion.shapes import TensorShape, tensor_row
from mo_ext.errors import printable

_STYLE = """
:root { color-scheme: light dark; --line: #8884; --good: #1a7f37; --bad: #cf222e }
@media (prefers-color-scheme: dark) { :root { --good: #56d364; --bad: #ff7b72 } }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 80rem; margin: 2rem auto; padding: 0 1rem }
h1, p, li { overflow-wrap: anywhere; white-space: pre-line }
dl { display: flex; flex-wrap: wrap; gap: 1rem 3rem }
dt { opacity: .7 } dd { margin: 0; font-size: 1.5rem; font-weight: 600 }
details { border-top: 1px solid var(--line); padding: .6rem 0 }
summary { font-size: 1.15rem; font-weight: 600; cursor: pointer }
table { border-collapse: collapse; width: 100%; margin-top: .5rem; font-size: 13px }
th { position: sticky; top: 0; background: Canvas; text-align: left; white-space: nowrap }
th, td { padding: .25rem .6rem; border-bottom: 1px solid var(--line); vertical-align: top }
td { white-space: nowrap } td.long { white-space: normal; overflow-wrap: anywhere }
.number { text-align: right; font-variant-numeric: tabular-nums }
.passed { color: var(--good) } .failed { color: var(--bad) }
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_LONG_CELL = 24

Cell = str | int | float


def render_page(report: Mapping[str, Any]) -> str:
    title = _text(report["model"])
    sections = [
        _overview(report),
        *_columns(report["columns"]),
        *_steps(report["steps"]),
        _section("Stages", ["Stage", "Ops after it", "Milliseconds", "Rules"], _stages(report)),
        _section("Inputs", ["Name", "Type and shape"], report["inputs"].items()),
        _section("Outputs", ["Name", "Type and shape"], report["outputs"].items()),
        _section("Layers of the IR, by type", ["Type", "Count"], report["layers"].items()),
        *_shapes(report["shapes"]),
    ]
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}: conversion report</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>{title}</h1>\n{''.join(sections)}"
        f"<p>mo-convert {report['version']}</p></body></html>\n"
    )


def _text(text: str) -> str:
    return escape(printable(text))


def _overview(report: Mapping[str, Any]) -> str:
    statuses = Counter(column["status"] for column in report["columns"])
    status, message = (report["verification"][key] for key in ("status", "message"))
    figures = {
        "TensorFlow nodes": f"{report['tensorflow_nodes']:,}",
        "IR layers": f"{sum(report['layers'].values()):,}",
        "Steps of the plan": f"{len(report['steps']):,}",
        "Columns fused": f"{statuses['fused']:,} of {statuses['fused'] + statuses['not fused']:,}",
        "Time in stages": f"{sum(stage['seconds'] for stage in report['stages']):.2f} s",
    }
    terms = "".join(f"<div><dt>{name}</dt><dd>{text}</dd></div>" for name, text in figures.items())
    needs = report["needs_load"] and f"It needs mo_ext.load or mo-serve. {report['needs_load']}"
    whole = "" if report["steps"] else "It has no plan: mo_ext.load runs the IR's layers."
    notes = "".join(f"<p>{_text(note)}</p>" for note in (needs, whole, *report["notes"]) if note)
    verdict = f'<strong class="{status}">Verification {status}:</strong> {_text(message)}'
    return f"<dl>{terms}</dl><p>{verdict}</p>{notes}\n"


def _columns(columns: Sequence[Mapping[str, Any]]) -> Iterable[str]:
    titles = {
        "not fused": "Columns that did not fuse",
        "fused": "Columns fused into embedding bags",
        "plain lookup": "Plain lookups",
    }
    for status, title in titles.items():
        rows = [
            (
                column["name"],
                column["table"],
                " \N{MULTIPLICATION SIGN} ".join(f"{size:,}" for size in column["table_shape"]),
                f"{'weighted ' * column['weighted']}{column['combiner'] or ''}",
                column["reason"],
            )
            for column in columns
            if column["status"] == status
        ]
        remark = "Why" if status == "not fused" else "Remark"
        heads = ["Lookup", "Table", "Size", "Combiner", remark]
        yield _section(title, heads, rows, is_urgent=status == "not fused")


def _steps(steps: Sequence[Mapping[str, Any]]) -> Iterable[str]:
    counts = Counter((step["place"], step["instruction"]) for step in steps)
    rows = ((*key, count) for key, count in sorted(counts.items()))
    yield _section("What runs where", ["Place", "Instruction", "Steps"], rows)
    listed = ((x["node"], x["instruction"], x["place"], _counted(x["layers"])) for x in steps)
    yield _section("Steps of the plan", ["Node", "Instruction", "Place", "Layers"], listed)


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts.items())


def _stages(report: Mapping[str, Any]) -> Iterable[Sequence[Cell]]:
    for stage in report["stages"]:
        yield stage["name"], stage["ops"], stage["seconds"] * 1000.0, _counted(stage["rules"])


def _shapes(shapes: Mapping[str, Any]) -> Iterable[str]:
    tensors = (TensorShape(**tensor) for tensor in shapes["tensors"] if tensor["op"] != "Const")
    rows = map(tensor_row, tensors)
    yield _section("Shapes of TensorFlow's tensors", ["Tensor", "Op", "Type", "Shape"], rows)
    symbols = ([str(x) * (x is not None) for x in row.values()] for row in shapes["symbols"])
    yield _section("Symbols in shapes", ["Symbol", "At least", "At most", "From"], symbols)


def _section(
    title: str, heads: Sequence[str], rows: Iterable[Sequence[Cell]], is_urgent: bool = False
) -> str:
    """A table without its empty columns. A long one starts folded, so that the page stays short."""
    listed = list(rows)
    if not listed:
        return ""
    used = [k for k in range(len(heads)) if any(row[k] != "" for row in listed)]
    head = "".join(
        f"<th{'' if isinstance(listed[0][k], str) else ' class=number'}>{heads[k]}</th>"
        for k in used
    )
    body = "".join(f"<tr>{''.join(_cell(row[k]) for k in used)}</tr>\n" for row in listed)
    return (
        f"<details{' open' * (is_urgent or len(listed) <= 30)}>"
        f"<summary>{title} ({len(listed):,})</summary>\n"
        f"<table><thead><tr>{head}</tr></thead><tbody>\n{body}</tbody></table></details>\n"
    )


def _cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return f"<td{' class=long' * (len(cell) > _LONG_CELL)}>{_text(cell)}</td>"
    return f"<td class=number>{cell:{',' if isinstance(cell, int) else ',.1f'}}</td>"
