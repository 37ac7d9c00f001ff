"""The extractors and rules of one conversion. Built-in ones and plugins' arrive the same way."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from types import ModuleType

from mo_ext.errors import ConversionError
from mo_ext.front import EXTRACTOR_MODULES, Extractor
from mo_ext.transforms import PLAN_STAGES, STAGES, Rule


class Registry:
    def __init__(self, base: Registry | None = None) -> None:
        self.extractors: dict[str, Extractor] = dict(base.extractors) if base else {}
        self.rules: dict[str, Rule] = dict(base.rules) if base else {}

    def add_module(self, module: ModuleType) -> None:
        """Take the extractors and rules that a module holds, singly or in lists."""
        for entry in _entries(module):
            if isinstance(entry, Extractor):
                for op_type in entry.op_types:
                    _add(self.extractors, op_type, entry, "An extractor for", module)
            elif isinstance(entry, Rule):
                _add(self.rules, entry.name, entry, "A rule named", module)


def _entries(module: ModuleType) -> Iterator[object]:
    for value in vars(module).values():
        yield from value if isinstance(value, list) else (value,)


def _add[Entry: (Extractor, Rule)](
    table: dict[str, Entry], name: str, entry: Entry, what: str, module: ModuleType
) -> None:
    if table.get(name, entry) is not entry and not entry.overrides:
        place = getattr(module, "__file__", module.__name__)  # a notebook has no file
        raise ConversionError(
            f"{what} {name} exists already, and {place} has another. "
            "Pass overrides=True if it should take its place."
        )
    table[name] = entry


@cache
def built_in() -> Registry:
    registry = Registry()
    for name in EXTRACTOR_MODULES:
        registry.add_module(import_module(name))
    sets = (rules for stage in (*STAGES, *PLAN_STAGES) for rules in stage.rule_sets)
    registry.rules = {rule.name: rule for rules in sets for rule in rules.built_in}
    return registry
