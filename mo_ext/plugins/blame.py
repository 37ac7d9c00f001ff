"""Traces a failure to the line of a plugin that caused it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import wraps
from typing import Any

from mo_ext.errors import ConversionError, printable
from mo_ext.front import Extractor, Handle, flat_outputs
from mo_ext.ir import Op, Value, dims
from mo_ext.transforms import STAGES, Replacement, Rule

PLUGIN_PACKAGES: set[str] = set()
"""The top-level names of all modules that were loaded as plugins."""


@contextmanager
def blaming_plugins() -> Iterator[None]:
    """Turn an exception that passes through a plugin's code into a message with file and line."""
    try:
        yield
    except ConversionError, MemoryError:
        raise
    except (Exception, SystemExit) as error:
        if not (place := _place_of(error)):
            raise
        raise _failure(place, f"{type(error).__name__}: {error}") from error


def _place_of(error: BaseException) -> str | None:
    from traceback import walk_tb

    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}, line {error.lineno}"
    places = [
        f"{frame.f_code.co_filename}, line {line}"
        for frame, line in walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] in PLUGIN_PACKAGES
    ]
    return places[-1] if places else None


def _failure(place: str, problem: str) -> ConversionError:
    return ConversionError(printable(f"A plugin failed at {place}: {problem}"))


def _misuse(function: Callable[..., Any], problem: str) -> ConversionError:
    from inspect import unwrap

    code = getattr(unwrap(function), "__code__", None)
    place = f"{code.co_filename}, line {code.co_firstlineno}" if code else repr(function)
    return _failure(place, problem)


def checked_extractor(extractor: Extractor) -> Extractor:
    """A wrong kind of result would otherwise fail far from the plugin."""

    @wraps(extractor.function)
    def function(*inputs: Any, **attributes: Any) -> Any:
        produced = extractor.function(*inputs, **attributes)
        for output in flat_outputs(produced):
            if not isinstance(output, Value | Handle):
                kind = type(output).__name__
                raise _misuse(function, f"an extractor returns values of the graph, not {kind}.")
        return produced

    checked = copy(extractor)
    checked.function = function
    return checked


def checked_rule(rule: Rule) -> Rule:
    """A rule that is in no stage, or that changes a tensor's type or shape, is a mistake."""
    stages = dict.fromkeys(rules.name for stage in STAGES for rules in stage.rule_sets)
    if rule.stage not in stages:
        problem = f"there is no stage {rule.stage!r}. Rules run in {', '.join(stages)}."
        raise _misuse(rule.function, problem)

    def function(op: Op) -> Replacement:
        made = rule.function(op)
        if made is not None and op.outputs:
            values: Any = made.outputs if isinstance(made, Op) else made
            values = values if isinstance(values, list | tuple) else [values]
            if len(values) != len(op.outputs) or not all(map(_can_replace, values, op.outputs)):
                raise _misuse(rule.function, f"{rule.name} replaces {op!r} with {made!r}.")
        return made

    checked = copy(rule)
    checked.function, checked.is_from_plugin = function, True
    return checked


def _can_replace(new: object, old: Value) -> bool:
    return (
        isinstance(new, Value)
        and (new.dtype, new.rank) == (old.dtype, old.rank)
        and not any(map(dims.differ, new.shape, old.shape))
    )
