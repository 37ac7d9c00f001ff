"""Builds one benchmark model: `python -m benchmarks.build NAME FOLDER`."""

import sys
from functools import partial
from pathlib import Path

from . import further, held_out, recommenders, towers
from .cases import Case


def build(name: str, case: Case) -> None:
    if name.startswith("columns_"):
        count = int(name.removeprefix("columns_"))
        recommenders.freeze(partial(recommenders.many_columns, count=count), case)
    elif model := (vars(recommenders) | vars(further) | vars(held_out)).get(name):
        recommenders.freeze(model, case)
    else:
        towers.freeze(name, case)


if __name__ == "__main__":
    build(sys.argv[1], Case(Path(sys.argv[2])))
