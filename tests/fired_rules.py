"""A pytest plugin that fails a run of the whole suite if some built-in rule fired in no test."""

from functools import wraps

import pytest

from mo_ext.ir import current_scope
from mo_ext.plugins.registry import built_in

SELECTING = ("keyword", "markexpr", "deselect", "ignore", "ignore_glob", "lf", "collectonly")
FIRED = set()


def watched(function):
    """A rule fires when it replaces its op or asks for a check."""

    @wraps(function)
    def watching(op):
        scope = current_scope()
        checks = len(scope.checks)
        made = function(op)
        if (made is not None and made is not op) or len(scope.checks) > checks:
            FIRED.add(function.__name__)
        return made

    return watching


def pytest_sessionstart():
    for rule in built_in().rules.values():
        rule.function = watched(rule.function)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    FIRED.update(getattr(node, "workeroutput", {}).get("fired", ()))


def pytest_sessionfinish(session):
    config = session.config
    if hasattr(config, "workeroutput"):
        config.workeroutput["fired"] = sorted(FIRED)
        return
    is_whole = config.args_source is config.ArgsSource.TESTPATHS and not any(
        config.getoption(name, None) for name in SELECTING
    )
    idle = built_in().rules.keys() - FIRED
    if is_whole and not session.exitstatus and idle:
        config.get_terminal_writer().line(f"\nNo test fires {', '.join(sorted(idle))}.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
