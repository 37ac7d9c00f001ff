"""What a stage is: a pass over the whole graph, sets of rules, or both."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from importlib import import_module
from typing import NamedTuple, Self

from mo_ext.ir import Graph, Op, everywhere

from .rewriter import Rule, rewrite


class RuleSet:
    """The rules marked `stage=name` in some modules of `transforms/`.

    They are tried in the order of the modules, and within a module from top to bottom.
    """

    def __init__(self, name: str, *modules: str) -> None:
        self.name, self.modules = name, modules

    @cached_property
    def built_in(self) -> list[Rule]:
        found = (vars(import_module(f".{name}", __package__)).values() for name in self.modules)
        rules = (x for entries in found for x in entries if isinstance(x, Rule))
        return [*dict.fromkeys(rule for rule in rules if rule.stage == self.name)]

    def among(self, enabled: Sequence[Rule]) -> list[Rule]:
        """A plugin's rules come first, before the built-in ones can take their pattern apart."""
        plugged = [rule for rule in enabled if rule.is_from_plugin and rule.stage == self.name]
        return plugged + [rule for rule in self.built_in if rule in enabled]


class Stage(NamedTuple):
    """Runs `function` on the graph and each of its bodies, then the rules until none matches."""

    name: str
    function: Callable[..., Graph] | None = None
    rules: tuple[RuleSet, ...] = ()
    rules_if_changed: tuple[RuleSet, ...] = ()
    """Further rules, for a graph that `function` did not return as it was."""
    only_with: Callable[[Op], object] | None = None
    """The stage is skipped unless this holds for some op."""
    options: tuple[str, ...] = ()
    """If any are named, the stage runs only when one is set, and `function` gets them by name."""
    reads: tuple[str, ...] = ()
    """Further options that `function` gets, whether they are set or not."""

    @property
    def rule_sets(self) -> tuple[RuleSet, ...]:
        return self.rules + self.rules_if_changed

    def under(self, settings: Mapping[str, object]) -> Self | None:
        """The stage as a conversion with these options runs it, if at all."""
        given = {name: settings[name] for name in self.options}
        if given and not any(given.values()):
            return None
        given |= {name: settings[name] for name in self.reads}
        return self._replace(function=self.function and partial(self.function, **given))

    def run(self, flow: Graph, enabled: Sequence[Rule], applied: Counter[str]) -> Graph:
        """The function sees every body before any rule does, as a rule may inline one."""
        if self.only_with and not any(map(self.only_with, all_ops(flow))):
            return flow
        result = everywhere(self.function, flow) if self.function else flow
        if not (sets := self.rules if result is flow else self.rule_sets):
            return result
        chosen = [rule for rules in sets for rule in rules.among(enabled)]
        return everywhere(partial(rewrite, rules=chosen, applied=applied), result)


def all_ops(flow: Graph) -> Iterator[Op]:
    for op in flow.ops:
        yield op
        for name in op.body_fields:
            yield from all_ops(getattr(op, name))
