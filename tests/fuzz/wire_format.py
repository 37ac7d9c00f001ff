"""Fuzzes the model readers, binary and text. Any exception but ConversionError is a fault.

python tests/fuzz/make_seeds.py FOLDER
python tests/fuzz/wire_format.py FOLDER/models -max_total_time=600
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["mo_ext"]):
    import mo_ext.front.files.text  # noqa: F401
    from mo_ext.errors import ConversionError
    from mo_ext.front.files import Tensor, read_model, variable_values


def read_lazy_parts(nodes):
    for node in nodes.values():
        with suppress(ConversionError):
            _ = node.recorded_shapes
        for value in node.attrs.values():
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, Tensor):
                    with suppress(ConversionError):
                        assert item.array().shape == item.shape


def read_everything(folder, checkpoint, data):
    path = folder / "model"
    path.unlink(missing_ok=True)  # The last input may still be mapped.
    path.write_bytes(data)
    with suppress(ConversionError):
        model = read_model(path, checkpoint=checkpoint)
        read_lazy_parts(model.graph.nodes)
        for name in model.graph.functions:
            with suppress(ConversionError):
                read_lazy_parts(model.graph.functions[name].nodes)
        values = variable_values(model)
        for name in values:
            with suppress(ConversionError):
                _ = values[name]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        checkpoint = Path(sys.argv[1]).parent / "checkpoint"
        atheris.Setup(sys.argv, lambda data: read_everything(Path(temporary), checkpoint, data))
        atheris.Fuzz()
