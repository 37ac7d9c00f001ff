"""Which of the inputs that the IR lacks a request may still feed."""

import pytest
import tensorflow as tf

import mo_ext

from ..graphs import imported, session, v1


@pytest.fixture(scope="module")
def model():
    with session() as opened:
        x, y, _ = (v1.placeholder(tf.float32, [2], name) for name in ("x", "y", "spare"))
        scale = v1.placeholder_with_default(2.0, [], "scale")
        v1.placeholder_with_default(False, [], "training")
        tf.add(tf.multiply(x, scale, "scaled"), y, "sum")
        yield opened


@pytest.mark.parametrize(
    ("input", "output", "unused"),
    [
        (None, "sum", ["spare", "training"]),
        (None, "scaled", ["y", "spare", "training"]),
        ("scaled", "sum", ["spare", "training"]),
        ("y->[1,2],spare->[1,2]", "sum", ["training"]),
    ],
    ids=["defaulted", "other_output", "cut_away", "frozen"],
)
def test_only_placeholders_that_cannot_change_the_answer_are_unused(model, input, output, unused):
    found = imported(model, input, outputs=[output])
    assert found.unused_inputs == tuple((f"{name}:0", name) for name in unused)


def test_a_signature_offers_its_own_keys_alone(tmp_path):
    with session() as opened:
        x, y, _ = (v1.placeholder(tf.float32, [2], name) for name in ("x", "y", "private"))
        v1.saved_model.simple_save(opened, str(tmp_path), {"a": x, "b": y}, {"p": -x, "q": -y})
    assert imported(tmp_path).unused_inputs == ()
    assert imported(tmp_path, outputs=["p"]).unused_inputs == (("b",),)


def test_load_takes_an_unused_input_and_no_other_surplus(model, tmp_path):
    runner = mo_ext.load(mo_ext.convert(model.graph_def, output="scaled").save(tmp_path))
    assert runner(x=[1, 2], y=[0, 0], spare=[0, 0])["scaled"].tolist() == [2, 4]
    for name in "scale", "unheard":
        with pytest.raises(mo_ext.InferenceError, match=f"no input '{name}'"):
            runner({"x": [1, 2], name: 3})
