"""The processes that compile beside the first load."""

import tensorflow as tf
from support import spec

from mo_ext.runtime.plan import first_load
from mo_ext.runtime.plan.interpreter import is_first_load
from mo_ext.testing import convert_function


def test_another_process_stores_the_kernels_of_a_model(tmp_path, monkeypatch):
    model = convert_function(tf.strings.length, input=spec(tf.string, None))
    model.assert_matches_tensorflow(input=[b"ab", b""])
    assert not is_first_load()
    xml = model.converted.save(tmp_path / "m.xml")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert first_load._start(str(xml), 1).wait(60) == 0
    assert any((tmp_path / "kernels").glob("elementwise.*.nbc"))
