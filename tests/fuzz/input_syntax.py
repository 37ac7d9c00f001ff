"""Fuzzes the syntax of --input and its kin. Any exception but UsageError is a fault.

python tests/fuzz/input_syntax.py -max_total_time=600
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["mo_ext.front.interface.input_spec"]):
    from mo_ext.errors import UsageError
    from mo_ext.front.interface.input_spec import parse_inputs, typed_value
    from mo_ext.ir import BOOL, F16, I64, STRING

SEEDS = [
    "ids:0[batch,1..20]{i64},0:node{f32}[? -1 n:..5],flag->False||",
    "'a, b'|(1,2),[3..]|a->[[1 2],[3,4.5]],c[2]{string}->['x y',\"z\"]",
]


def parse(data):
    flags = [*data.decode(errors="surrogateescape").split("|"), "", ""]
    with suppress(UsageError):
        for spec in parse_inputs(*flags[:3]):
            for dtype in (STRING, F16, I64, BOOL) if spec.value is not None else ():
                assert typed_value(spec.value, dtype, spec.place).shape == spec.value.shape


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            (Path(corpus) / str(number)).write_text(seed)
        atheris.Setup([*sys.argv, corpus], parse)
        atheris.Fuzz()
