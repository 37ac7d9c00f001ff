"""--verify registers the ops of tensorflow-text by itself."""

import sys

import tensorflow as tf
import tensorflow_text as text

from mo_ext.cli.main import run


def test_a_saved_tokenizer_is_verified(tmp_path, capsys, monkeypatch):
    module, spec = tf.Module(), tf.TensorSpec([None], tf.string, "x")
    count = tf.function(lambda x: {"y": text.WhitespaceTokenizer().tokenize(x).row_lengths()})
    tf.saved_model.save(module, tmp_path / "model", count.get_concrete_function(spec))
    arguments = [str(tmp_path / "model"), "--verify", "--output_dir", str(tmp_path)]
    assert not run(arguments)
    assert "matches TensorFlow" in capsys.readouterr().out
    monkeypatch.setitem(sys.modules, "tensorflow_text", None)
    assert run(arguments)
    assert "pip install tensorflow-text" in capsys.readouterr().err
