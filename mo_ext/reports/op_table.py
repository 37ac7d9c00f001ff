"""The TensorFlow ops that convert, and their limits."""

from collections import defaultdict
from collections.abc import Mapping

from mo_ext.front import Extractor

from .text import aligned

_INTRODUCTION = """\
# Supported ops

`mo-convert --list_ops markdown > docs/ops.md` writes this page from the extractors.

These {count} TensorFlow ops convert. A node that lies outside an op's limits, or that has an
attribute which its extractor does not know, is refused by name. `--inspect` checks a whole model.
"""


def op_list(extractors: Mapping[str, Extractor]) -> str:
    return "\n".join(aligned([(op, extractors[op].limits) for op in sorted(extractors)]))


def op_page(extractors: Mapping[str, Extractor]) -> str:
    """Ops with the same limits share a row, and the others are listed by their initials."""
    limited: dict[str, list[str]] = defaultdict(list)
    whole: dict[str, list[str]] = defaultdict(list)
    for op, extractor in sorted(extractors.items()):
        group = limited[extractor.limits] if extractor.limits else whole[op[0]]
        group.append(f"`{op}`")
    lines = [_INTRODUCTION.format(count=len(extractors))]
    lines += ["## Without limits of their own", "", "| | Ops |", "|---|---|"]
    lines += [f"| {initial} | {', '.join(names)} |" for initial, names in whole.items()]
    lines += ["", "## With limits", "", "| Ops | Limits |", "|---|---|"]
    for limits, names in limited.items():
        text = " ".join(limits.split()).replace("|", "\\|")
        lines.append(f"| {', '.join(names)} | {text} |")
    return "\n".join(lines)
