"""Fuzzes the checkpoint reader. Any exception but ConversionError is a fault.

python tests/fuzz/make_seeds.py FOLDER
python tests/fuzz/checkpoint_index.py FOLDER/indexes -max_total_time=600

Checksums are taken as right, since they would stop nearly every mutation at the door.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["mo_ext"]):
    from mo_ext.errors import ConversionError
    from mo_ext.front.files import Checkpoint, checkpoint, index

SHARD = bytes([1, 2, 0, 0, 0, 0]) + bytes(range(256)) * 16


class AnyChecksum:
    def __init__(self, data):
        pass

    def __eq__(self, other):
        return True


def read_everything(folder, data):
    path = folder / "checkpoint.index"
    path.unlink(missing_ok=True)  # The last input may still be mapped.
    path.write_bytes(data)
    with suppress(ConversionError):
        saved = Checkpoint(folder / "checkpoint")
        for key in saved:
            for spec in ("", "6 4 1,4:-", "6 4 -:1,2"):
                with suppress(ConversionError):
                    tensor = saved.tensor(key, spec)
                    assert tensor.array().shape == tensor.shape


if __name__ == "__main__":
    index.masked_crc32c = checkpoint.masked_crc32c = AnyChecksum
    with tempfile.TemporaryDirectory() as temporary:
        Path(temporary, "checkpoint.data-00000-of-00001").write_bytes(SHARD)
        atheris.Setup(sys.argv, lambda data: read_everything(Path(temporary), data))
        atheris.Fuzz()
