"""Holds the parser of records against TensorFlow's.

    NUMBA_BOUNDSCHECK=1 PYTHONPATH=tests python tests/fuzz/records.py -max_total_time=600

Compiled kernels give the fuzzer no coverage, so its mutator knows the format: it draws messages
with every oddity that the wire format allows, and then damages some.
"""

import random
import re
import struct
import sys
from functools import cache, partial
from itertools import product

import numpy as np
import tensorflow as tf
from google.protobuf import descriptor_pb2

from mo_ext.errors import InferenceError
from mo_ext.testing import convert_function

TYPES = {"b": tf.string, "f": tf.float32, "i": tf.int64}
FILLERS = {"b": b"?", "f": 0.5, "i": -7}
SUFFIXES = {"fixed": "", "padded": "_padded", "sparse": "_sparse_of_16_b", "ragged": "_" * 20 + "r"}
KEYS = [kind + suffix for kind, suffix in product(TYPES, SUFFIXES.values())]
OTHER_KEYS = ["", "x", "i\0", "i_padde", "b" + "_" * 9 + "-" + "_" * 10 + "r"]
_BETWEEN_RECORDS = b"\xfe\xed\xfa\xce"
# TensorFlow allocates what the length of a value claims before it looks, and crashes from 2 GiB on.
_HUGE_LENGTH = re.compile(rb"\x0a[\x80-\xff]{3}\x80?[^\x00\x80]")


def _features(has_padding):
    features = {}
    for kind, dtype in TYPES.items():
        shape, filler = {"b": [], "f": [2], "i": [1]}[kind], FILLERS[kind]
        default = np.full(shape, filler, object).tolist()
        features[kind] = tf.io.FixedLenFeature(shape, dtype, default)
        if has_padding:
            padded = tf.io.FixedLenSequenceFeature(shape, dtype, True, filler)
            features[kind + SUFFIXES["padded"]] = padded
        features[kind + SUFFIXES["sparse"]] = tf.io.VarLenFeature(dtype)
        features[kind + SUFFIXES["ragged"]] = tf.io.RaggedFeature(dtype, row_splits_dtype=tf.int32)
    return features


def _parse_sequences(records):
    lists = _features(has_padding=False)
    for kind, dtype in TYPES.items():
        lists[kind] = tf.io.FixedLenSequenceFeature(lists[kind].shape, dtype, allow_missing=True)
    context = {key: x for key, x in _features(has_padding=False).items() if key[0] != "i"}
    return tf.io.parse_sequence_example(records, context, lists)


# Each type of field, with the types of tensor that can hold it.
HOLDERS = {
    "double": "float64", "float": "float32 float64", "int64": "int64", "uint64": "uint64",
    "int32": "int32 int64", "fixed64": "uint64", "fixed32": "uint32 uint64", "bool": "bool",
    "string": "string", "message": "string", "bytes": "string", "uint32": "uint32 uint64",
    "enum": "int32", "sfixed32": "int32 int64", "sfixed64": "int64", "sint32": "int32 int64",
    "sint64": "int64",
}  # fmt: skip
FIELDS = [(kind, dtype) for kind, dtypes in HOLDERS.items() for dtype in dtypes.split()] * 2


def _decode_messages(records):
    """The first half of `FIELDS` have defaults, and the second half repeat."""
    files = descriptor_pb2.FileDescriptorSet()
    file = files.file.add(name="all.proto")
    file.enum_type.add(name="E", value=[{"name": "A", "number": 3}, {"name": "B", "number": 5}])
    message = file.message_type.add(name="All")
    for k, (kind, _) in enumerate(FIELDS):
        field = message.field.add(name=f"f{k}", number=k + 1, type=f"TYPE_{kind.upper()}")
        field.label = field.LABEL_OPTIONAL if 2 * k < len(FIELDS) else field.LABEL_REPEATED
        if kind in ("enum", "message"):
            field.type_name = ".E" if kind == "enum" else ".All"
        if field.label == field.LABEL_OPTIONAL and kind != "message":
            field.default_value = {"bool": "true", "enum": "B", "float": "0.1"}.get(kind, "7")
    names, types = [x.name for x in message.field], [tf.as_dtype(x) for _, x in FIELDS]
    source = b"bytes://" + files.SerializeToString()
    return tf.io.decode_proto(records, "All", names[::-1], types[::-1], source)


@cache
def model_of(grammar):
    parse = partial(tf.io.parse_example, features=_features(has_padding=True))
    parse = {"sequence": _parse_sequences, "proto": _decode_messages}.get(grammar, parse)
    spec = tf.TensorSpec([] if grammar == "single" else [None], tf.string)
    return convert_function(lambda records: parse(records), records=spec)


GRAMMARS = "batch", "single", "sequence", "proto"


class Writer:
    """Draws records. `oddness` is the chance of each departure from what protobuf writes."""

    def __init__(self, rng, oddness):
        self.rng, self.oddness = rng, oddness

    def is_odd(self):
        return self.rng.random() < self.oddness

    def varint(self, number):
        groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
        if self.is_odd():
            groups += [0] * self.rng.randrange(9) + [self.rng.choice([0, 0, 0, 1, 0x7F])]
        return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])

    def field(self, number, payload):
        length = len(payload)
        if self.is_odd():
            length = max(0, length + self.rng.choice([-4, -1, 1, 3, 200, 2**31, 2**32, 1, -1]))
        return self.varint(number << 3 | 2) + self.varint(length) + payload

    def unknown_field(self):
        wire_type = self.rng.choice([0, 0, 1, 2, 2, 5, 5, 3, 4, 7])
        if wire_type == 2:
            return self.field(self.rng.randrange(3, 40), self.rng.randbytes(self.rng.randrange(5)))
        payload = self.rng.randbytes({1: 8, 5: 4}.get(wire_type, 0)) or self.number()
        return self.varint(self.rng.randrange(20) << 3 | wire_type) + payload

    def message(self, fields):
        if self.is_odd():
            fields.insert(self.rng.randint(0, len(fields)), self.unknown_field())
        if self.is_odd():
            fields = (
                self.rng.choices(fields, k=len(fields) + self.rng.randrange(2)) if fields else []
            )
        return b"".join(fields)

    def number(self):
        return self.varint(self.rng.getrandbits(self.rng.choice([1, 7, 14, 31, 56, 57, 63, 64])))

    def feature(self, key):
        rng = self.rng
        kind = key[:1] if key[:1] in TYPES and not self.is_odd() else rng.choice("bfi")
        is_fixed = len(key) == 1 and not self.is_odd()
        count = (1 if is_fixed else rng.choice([0, 1, 2, 5])) * (1 + (kind == "f")) + self.is_odd()
        if self.is_odd() or (not count and rng.random() < 0.5):
            return b""
        if kind == "b":
            texts = [rng.randbytes(rng.choice([0, 1, 3, 9, 130])) for _ in range(count)]
            return self.message([self.field(1, self.message([self.field(1, x) for x in texts]))])
        floats = [struct.pack("<f", rng.uniform(-9, 9)) for _ in range(count)]
        values = floats if kind == "f" else [self.number() for _ in range(count)]
        fields = [(b"\x0d" if kind == "f" else b"\x08") + value for value in values]
        if rng.random() < 0.7:
            fields = [self.field(1, b"".join(values)), *fields[: self.is_odd()]]
        return self.message([self.field(2 if kind == "f" else 3, self.message(fields))])

    def feature_list(self, key):
        steps = range(self.rng.randrange(4))
        return self.message([self.field(1, self.feature(key)) for _ in steps])

    def entries(self, value_of):
        keys = self.rng.choices(KEYS + OTHER_KEYS, k=self.rng.randrange(9))
        pairs = ([self.field(1, key.encode()), self.field(2, value_of(key))] for key in keys)
        return self.message([self.field(1, self.message(pair)) for pair in pairs])

    def proto_field(self):
        number = self.rng.randint(1, len(FIELDS))
        kind = FIELDS[number - 1 - self.is_odd()][0]
        if self.is_odd():
            tags = (self.varint(number << 3 | wire_type) for wire_type in (3, 4))
            return self.message([next(tags), self.proto_field(), next(tags)])
        if kind in ("string", "message", "bytes"):
            return self.field(number, self.rng.randbytes(self.rng.randrange(4)))
        size = {"double": 8, "float": 4}.get(kind, int(kind[-2:]) // 8 if "fixed" in kind else 0)
        values = [self.rng.randbytes(size) or self.number() for _ in range(3)]
        if self.is_odd() or (2 * number > len(FIELDS) and self.rng.random() < 0.5):
            return self.field(number, b"".join(values[: self.rng.randint(not self.is_odd(), 3)]))
        return self.varint(number << 3 | {0: 0, 8: 1, 4: 5}[size]) + values[0]

    def record(self, grammar):
        fields = [self.field(1, self.entries(self.feature)) for _ in range(self.rng.randrange(3))]
        if grammar == "sequence" or self.is_odd():
            fields.append(self.field(2, self.entries(self.feature_list)))
        if grammar == "proto":
            fields = [self.proto_field() for _ in range(self.rng.randrange(25))]
        if self.rng.random() < 0.1:
            fields.insert(0, self.field(70, b"unknown"))
        record = bytearray(self.message(fields))
        if record and self.is_odd():
            at = self.rng.randrange(len(record))
            record[at : at + self.rng.choice([0, 1, 1, 999])] = self.rng.randbytes(self.is_odd())
        return bytes(record)


def draw(rng):
    """A request: a byte that chooses the parser, and the records."""
    choice, rows = rng.randrange(len(GRAMMARS)), rng.choice([1, 1, 1, 2, 3, 9, 41])
    writer = Writer(rng, rng.choice([0, 0.01, 0.03, 0.1]) / rows)
    records = [writer.record(GRAMMARS[choice]) for _ in range(rows)]
    return bytes([choice]) + _BETWEEN_RECORDS.join(records)


def _outcome(run, records, rejection):
    try:
        results = run(records=records)
    except rejection:
        return None
    # NaNs are compared by their bits.
    return [(x.shape, x.tolist() if x.dtype.kind in "OS" else x.tobytes()) for x in results]


def check(data):
    """Both give the same tensors, or both reject the request. Returns whether they took it."""
    grammar, records = GRAMMARS[sum(data[:1]) % len(GRAMMARS)], data[1:].split(_BETWEEN_RECORDS)
    records = np.array(records[0] if grammar == "single" else records, object)
    model = model_of(grammar)
    found = _outcome(model.run, records, InferenceError)
    if found is None and _HUGE_LENGTH.search(data):
        return False
    expected = _outcome(model.run_tensorflow, records, (tf.errors.OpError, UnicodeDecodeError))
    assert found == expected, f"{grammar}: {records!r}"
    return expected is not None


def main():
    import atheris

    def mutate(data, max_size, seed):
        rng = random.Random(seed)
        drawn = draw(rng)[:max_size]
        return atheris.Mutate(drawn, len(drawn)) if rng.random() < 0.3 else drawn

    @atheris.instrument_func
    def test_one(data):
        check(data)

    atheris.Setup([*sys.argv, "-max_len=65536", "-len_control=0"], test_one, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
