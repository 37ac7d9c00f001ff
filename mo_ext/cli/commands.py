"""What `mo-serve` and `mo-score` share as commands."""

import argparse
import pkgutil
import signal
import sys
from functools import partial
from typing import NoReturn

from mo_ext.errors import ConversionError, DataError, InferenceError, UsageError, printable
from mo_ext.version import __version__


class Parser(argparse.ArgumentParser):
    def __init__(self, name: str, usage: str, description: str) -> None:
        layout = partial(argparse.HelpFormatter, max_help_position=44, width=100)
        super().__init__(
            name, f"{name} {usage}", description, formatter_class=layout, allow_abbrev=False
        )
        self.add_argument("--version", action="version", version=f"{name} {__version__}")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nSee {self.prog} --help.")


def run_command(name: str, function: str, extra: str) -> None:
    """Call `module:function` with the process's arguments, and word what goes wrong."""

    def fail(message: str, status: int) -> NoReturn:
        print(f"{name}: {printable(message)}", file=sys.stderr)
        sys.exit(status)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        pkgutil.resolve_name(function)(sys.argv[1:])
    except ModuleNotFoundError as error:
        extra = "ray" if error.name == "ray" else extra
        fail(f"{error}.\nInstall the {extra} extra: pip install 'mo-ext[{extra}]'.", 1)
    except KeyboardInterrupt:
        fail("interrupted.", 130)
    except (ConversionError, DataError, InferenceError) as error:
        fail(str(error), 2 if isinstance(error, UsageError) else 1)
