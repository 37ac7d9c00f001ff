"""Lookup tables hold what TensorFlow's hold, however they are filled."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import mo_ext
from mo_ext.errors import ConversionError, InferenceError
from mo_ext.testing import assert_converts

from ..graphs import assert_same, imported, runner, save, session, traced, v1

raw = tf.raw_ops


def static(keys, values, default, **options):
    pairs = tf.lookup.KeyValueTensorInitializer(keys, values)
    return v1.lookup.StaticHashTable(pairs, default, **options)


def filled(keys, values, fill=raw.LookupTableImportV2, **attributes):
    table = raw.HashTableV2(key_dtype=tf.int32, value_dtype=tf.int32, **attributes)
    return table, fill(table_handle=table, keys=keys, values=values)


def find(table, keys, default=-1):
    return raw.LookupTableFindV2(table_handle=table, keys=keys, default_value=default)


def test_types_of_keys_and_values():
    def lookups(ids, words, default):
        numbers, texts = np.int64([5, -3, 2**40, 5]), ["a", "", "bé", "a"]
        floats = static(numbers, [0.5, 1.5, 2.5, 0.5], -1.0)
        buckets = v1.lookup.StaticVocabularyTable(
            tf.lookup.KeyValueTensorInitializer(texts[:3], np.arange(3)), 4
        )
        return [
            floats.lookup(ids),
            floats.size(),
            find(floats.resource_handle, ids, default),
            static(numbers, texts, "?").lookup(ids),
            static(texts, numbers, 9).lookup(words),
            static(texts, texts[::-1], "?").lookup(words),
            buckets.lookup(words),
        ]

    ids = np.int64([[5, 0], [2**40, -3]])
    assert_converts(lookups, ids=ids, words=["bé", "b", "", "a"], default=7.0)
    assert_converts(lookups, ids=ids[:0], words=np.array([], object), default=7.0)


def test_ways_to_fill_a_frozen_graph():
    with session() as s:
        ids = v1.placeholder(tf.int32, [None], "ids")
        left, _ = filled([1, 2], [10, 20], raw.InitializeTableV2)
        waited, init = filled([2, 3], [30, 40])
        filled([4], [50], shared_name="one")
        twin = raw.HashTableV2(key_dtype=tf.int32, value_dtype=tf.int32, shared_name="one")
        keys = tf.cast(tf.range(200_000, dtype=tf.int64) * 2, tf.int32)
        large, _ = filled(keys, tf.range(200_000))
        anonymous = raw.AnonymousHashTable(key_dtype=tf.int32, value_dtype=tf.int32)
        late = raw.LookupTableImportV2(table_handle=anonymous, keys=[1], values=[60])
        with tf.control_dependencies([init, late]):
            tf.stack([find(t, ids) for t in (left, waited, twin, large, anonymous)], name="y")
        s.run(
            [op for op in s.graph.get_operations() if op.type.startswith(("Init", "LookupTableI"))]
        )
        feed = [1, 2, 3, 4, 399_998]
        assert_same(runner(s)(ids=feed), {"y:0": s.run("y:0", {ids: feed})})


def test_inserts_count_only_under_the_init_op():
    with session() as s:
        table = tf.lookup.experimental.MutableHashTable(tf.int32, tf.int32, -1)
        tf.identity(table.lookup(v1.placeholder(tf.int32, [None], "ids")), "y")
        with tf.control_dependencies([table.insert([1, 2], [10, 20])]):
            second = table.insert([2, 3, 3], [21, 30, 31])
        with pytest.raises(ConversionError, match=r"without its contents.*\n.*--input_checkpoint"):
            imported(s)
        s.run(tf.group(second, name="init_all_tables"))
        assert_same(runner(s)(ids=[1, 2, 3, 4]), {"y:0": s.run("y:0", {"ids:0": [1, 2, 3, 4]})})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: filled([1, 2, 1], [5, 6, 7])[0], "both 5 and 7 for the key 1"),
        (
            lambda: filled([1], [5], lambda **_: None)[0],
            r"without its contents.\n.*init_all_tables",
        ),
        (lambda: filled(v1.py_func(int, [], tf.int32), [5])[0], r"(?s)initializers.*PyFunc"),
        (
            lambda: [filled([1], [value], shared_name="one")[0] for value in (5, 6)][-1],
            "initialized twice",
        ),
    ],
    ids=["clash", "frozen", "unsupported", "twice"],
)
def test_tables_without_one_known_content_are_refused(build, message):
    with session() as s:
        find(build(), v1.placeholder(tf.int32, [None]))
        with pytest.raises(ConversionError, match=message):
            imported(s)


def test_a_table_captured_by_a_frozen_function_is_refused():
    table = static([1], [10], -1)
    function = traced(lambda ids: table.lookup(ids), ids=tf.TensorSpec([None], tf.int32))
    with pytest.raises(ConversionError, match=r"without its contents.\n.*SavedModel"):
        mo_ext.convert(convert_variables_to_constants_v2(function).graph.as_graph_def())


def test_a_table_that_its_init_op_fills_only_in_part_is_refused():
    with session() as s:
        table = tf.lookup.experimental.MutableHashTable(tf.int32, tf.int32, -1)
        table.lookup(v1.placeholder(tf.int32, [None]))
        unknown = v1.py_func(int, [], tf.int32)
        tf.group(table.insert([1], [10]), table.insert(unknown, 5), name="init_all_tables")
        with pytest.raises(ConversionError, match=r"(?s)initializers.*PyFunc"):
            imported(s)


def test_writing_during_inference_is_refused():
    with session() as s:
        table = tf.lookup.experimental.MutableHashTable(tf.int32, tf.int32, -1)
        ids = v1.placeholder(tf.int32, [None])
        with tf.control_dependencies([table.insert(ids, ids)]):
            table.lookup(ids)
        with pytest.raises(ConversionError, match=r"LookupTableInsertV2.*state between requests"):
            imported(s)


def test_a_vocabulary_that_moved_with_its_graph(tmp_path):
    (old := tmp_path / "old").mkdir()
    (old / "ids.txt").write_text("7\t0.5\n9\t1.5\n")
    with session() as s:
        lines = tf.lookup.TextFileInitializer(str(old / "ids.txt"), tf.int64, 0, tf.float32, 1)
        table = v1.lookup.StaticHashTable(lines, -1)
        tf.identity(table.lookup(v1.placeholder(tf.int64, [None], "ids")), "y")
        s.run(v1.tables_initializer())
        (old / "model.pb").write_bytes(s.graph_def.SerializeToString())
        expected = {"y:0": s.run("y:0", {"ids:0": [9, 8, 7]})}
    new = old.rename(tmp_path / "new")
    assert_same(runner(new / "model.pb")(ids=[9, 8, 7]), expected)
    (new / "ids.txt").unlink()
    with pytest.raises(ConversionError, match=r"ids\.txt is missing"):
        imported(new / "model.pb")


def test_tables_of_a_saved_model(tmp_path):
    ids, rows, kinds = np.int64([3, 8]), [[1.0, 2], [3, 4]], tf.lookup.experimental
    tables = {
        "scalars": kinds.MutableHashTable(tf.int64, tf.int64, -1),
        "vectors": kinds.MutableHashTable(tf.int64, tf.float32, [9.0, 8]),
        "dense": kinds.DenseHashTable(tf.int64, tf.float32, [7.0, 6], -1, -2, 8),
        "empty": kinds.MutableHashTable(tf.int64, tf.int64, 5),
    }
    for name, values in {"scalars": ids * 2, "vectors": rows, "dense": rows}.items():
        tables[name].insert(ids, values)
    tables["dense"].remove(ids[:1])
    for name, text in {"first": "3\n5\n", "second": "8\n3\n"}.items():
        (tmp_path / name).mkdir()
        (file := tmp_path / name / "ids.txt").write_text(text)
        lines = tf.lookup.TextFileInitializer(str(file), tf.int64, -2, tf.int64, -1)
        tables[name] = tf.lookup.StaticHashTable(lines, -1)
    pairs = tf.lookup.KeyValueTensorInitializer(ids, ids + 1)
    tables["anonymous"] = tf.lookup.StaticHashTable(pairs, -1, experimental_is_anonymous=True)

    def serve(ids):
        found = {name: table.lookup(ids) for name, table in tables.items()}
        own_defaults = tf.cast(tf.stack([ids, -ids], 1), tf.float32)
        return found | {
            "defaults": tables["vectors"].lookup(ids, own_defaults),
            "size": tables["dense"].size(),
            "total": tf.reduce_sum(tables["scalars"].export()[1]),
        }

    function = traced(serve, ids=tf.TensorSpec([None], tf.int64))
    run = runner(save(tmp_path / "model", function, **tables))
    feed = np.int64([8, 5, 3, 0])
    assert_same(run(ids=feed), function(feed))
    with pytest.raises(InferenceError, match="empty or deleted key"):
        run(ids=[-2])
