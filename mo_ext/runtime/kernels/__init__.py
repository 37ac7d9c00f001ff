"""The kernels of a plan's instructions, one family to a module."""

from functools import cache
from importlib import import_module
from pathlib import Path


@cache
def load_kernels() -> None:
    """Import every family, so that it registers its instructions. Nothing is compiled yet."""
    folder = Path(__file__).parent
    for path in sorted(folder.rglob("[a-z]*.py")):
        import_module(".".join([__name__, *path.relative_to(folder).with_suffix("").parts]))
