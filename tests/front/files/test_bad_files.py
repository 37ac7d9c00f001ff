"""A file that cannot be read gets a few lines with the cause, and none is read from outside."""

import gzip
import os
import shutil

import keras
import pytest
import tensorflow as tf

from mo_ext.errors import ConversionError
from mo_ext.front.files import (
    confined,
    is_keras_file,
    read_graph_def,
    read_model,
    variable_values,
)

NODE = 'node { name: "a" op: "NoOp" }\n'
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
INDEX = "variables/variables.index"
SHARD = "variables/variables.data-00000-of-00001"
ASSET = "assets/words.txt"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    (folder / "words.txt").write_text("a\nb\n")
    module = tf.Module()
    module.weights = tf.Variable([1.0, 2.0])
    module.words = tf.saved_model.Asset(str(folder / "words.txt"))
    module.scale = tf.function(lambda x: x * module.weights, input_signature=[tf.TensorSpec([2])])
    tf.saved_model.save(module, str(folder / "saved"), module.scale)
    return folder / "saved"


@pytest.fixture
def saved(original, tmp_path):
    return shutil.copytree(original, tmp_path / "saved")


def assert_refused(path, message):
    with pytest.raises(ConversionError, match=message) as caught:
        dict(variable_values(read_model(path)))
    assert len(str(caught.value).splitlines()) <= 3
    assert len(str(caught.value)) < 600


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is empty"),
        (b"Dear reader,\n", "not a TensorFlow model"),
        (b'{"format": "graph-model"}', "not a TensorFlow model"),
        (bytes(1000), "not a TensorFlow model"),
        (LFS_POINTER, "git lfs pull"),
        (gzip.compress(b"model"), "an archive"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"\x08\x08\x12\x07pytorch\x3a\x02\x0a\x00", "ONNX"),
        (b'<?xml version="1.0"?>\n<net name="m" version="11">', "OpenVINO IR"),
        (NODE.encode("utf-16"), "Save it as UTF-8"),
        (NODE.encode() + b"# \xff", "not UTF-8"),
        (NODE[:-3].encode(), "truncated"),
        (b'node { name: "a" op: "NoOp" inptu: "b" }', '1:.*"inptu"'),
        (b'node { name: "a" op: "Op" typo: "' + b"x" * 5000 + b'" }', "typo"),
        (b'node { name: "a" }', "lacks its name or its op"),
        (
            b'library { function { signature { name: "f" } } '
            b'function { signature { name: "f" is_stateful: true } } }',
            "two different functions are named 'f'",
        ),
        (NODE.encode() * 2, "Two nodes are named 'a'"),
        (rb'node { name: "\033[2J" op: "NoOp" }' * 2, r"named '\\x1b\[2J'"),
        (b"node { " + b"attr { value { func { " * 5000, "nests past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_contents(contents, message, tmp_path):
    (tmp_path / "model.pb").write_bytes(contents)
    assert_refused(tmp_path / "model.pb", message)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_archives(kind, original, tmp_path):
    archive = shutil.make_archive(tmp_path / "model", kind, original)
    assert_refused(archive, "Unpack it")
    assert not is_keras_file(archive)


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_keras_files(name, tmp_path):
    keras.Sequential([keras.Input([1]), keras.layers.Dense(1)]).save(tmp_path / name)
    assert is_keras_file(tmp_path / name)
    assert_refused(tmp_path / name, "tensorflow extra")


def test_tflite(original, tmp_path):
    (tmp_path / "m").write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(original)).convert())
    assert_refused(tmp_path / "m", "TensorFlow Lite")


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("nothing.pb", "does not exist"),
        (INDEX, "is a checkpoint"),
        (SHARD, "is a checkpoint"),
        ("variables/variables", "is a checkpoint"),
        ("variables", "is a checkpoint"),
        ("assets", "has no saved_model.pb"),
        ("..", "such as .*saved"),
    ],
)
def test_wrong_paths(path, message, original):
    assert_refused(original / path, message)


def test_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert_refused(tmp_path / "pipe", "not a regular file")


@pytest.mark.parametrize("name", [INDEX, SHARD, ASSET])
def test_missing_parts(name, saved):
    (saved / name).unlink()
    assert_refused(saved, f"{name} is missing")


@pytest.mark.parametrize("name", ["saved_model.pb", INDEX, SHARD])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: LFS_POINTER, "Git LFS pointer"),
    ],
    ids=["short", "half", "pointer"],
)
def test_damaged_parts(name, damage, message, saved):
    (saved / name).write_bytes(damage((saved / name).read_bytes()))
    assert_refused(saved, f"{name} is .*{message}")


@pytest.mark.parametrize("name", [INDEX, SHARD])
def test_a_changed_bit_fails_the_checksum(name, saved):
    data = bytearray((saved / name).read_bytes())
    data[5] ^= 1
    (saved / name).write_bytes(data)
    assert_refused(saved, f"{name} is .* checksum")


def test_deeply_nested_attributes():
    def field(number, data):
        return bytes([number << 3 | 2, len(data) & 0x7F | 0x80, len(data) >> 7]) + data

    entry = b""
    for _ in range(1000):
        entry = field(1, b"f") + field(2, field(10, field(2, entry)))
    with pytest.raises(ConversionError, match="nest past the limit"):
        read_graph_def(field(1, field(1, b"a") + field(2, b"Op") + field(5, entry)))


@pytest.mark.parametrize("name", ["saved_model.pb", INDEX, SHARD, ASSET, "variables", "assets"])
def test_links_out_of_the_folder_need_permission(name, saved, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (saved / name).symlink_to(shutil.move(saved / name, outside))

    assert_refused(saved, "outside its own folder")
    assert read_model(saved, allowed=[outside]).checkpoint is not None


def test_a_link_to_the_whole_folder_is_fine(saved, tmp_path):
    (tmp_path / "latest").symlink_to(saved)
    assert read_model(tmp_path / "latest").name == "latest"


def test_names_cannot_lead_out_of_the_folder(saved, tmp_path):
    secret = tmp_path / "saved-secret.txt"
    secret.write_text("secret")
    model = read_model(saved)

    for name in ("../saved-secret.txt", str(secret), "assets/../../saved-secret.txt", "a\0"):
        with pytest.raises(ConversionError, match="outside"):
            confined(saved, name)
        with pytest.raises(ConversionError, match="outside"):
            model.find_vocabulary(name)
    with pytest.raises(ConversionError, match="outside"):
        read_graph_def(b"").find_vocabulary(str(secret))
    assert read_model(saved, allowed=[secret]).find_vocabulary(str(secret)) == secret


@pytest.mark.parametrize("name", [b"/training/machine/beside.txt", rb"C:\data\beside.txt"])
def test_a_moved_vocabulary_is_found_beside_the_graph(name, tmp_path):
    (tmp_path / "model.pbtxt").write_text(NODE)
    (tmp_path / "beside.txt").write_text("a\n")
    model = read_model(tmp_path / "model.pbtxt")

    assert model.find_vocabulary(name) == tmp_path / "beside.txt"
    assert tmp_path / "beside.txt" in model.files
