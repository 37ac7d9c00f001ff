"""One compiled model serves valid, empty and bad requests of changing sizes, for a long time."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import mo_ext
from mo_ext.runtime.openvino.engine import import_openvino
from mo_ext.testing import convert_function

REQUESTS = int(os.environ.get("SOAK_REQUESTS", 1500))  # in all three tests
RNG = np.random.default_rng(0)
VOCABULARY = 50
KEYS = np.array([7, -3, 2**40, 2**32 + 7, 99])
SPECS = {
    "padded": tf.TensorSpec([None, 4], tf.int64),
    "weighted": tf.TensorSpec([None, 3], tf.int64),
    "weights": tf.TensorSpec([None, 3]),
    "keys": tf.TensorSpec([None], tf.int64),
    "indices": tf.TensorSpec([None, 2], tf.int64),
    "values": tf.TensorSpec([None], tf.int64),
    "dense_shape": tf.TensorSpec([2], tf.int64),
    "slots": tf.TensorSpec([None], tf.int64),
}


def weights_of(*shape):
    return RNG.standard_normal(shape, "float32")


def wide_and_deep(padded, weighted, weights, keys, indices, values, dense_shape, slots):
    numbers = np.arange(1, len(KEYS) + 1)
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(KEYS, numbers), 0)
    kept = tf.where(weighted >= 0)
    shape = tf.shape(weighted, tf.int64)
    columns = [
        (tf.RaggedTensor.from_tensor(padded).to_sparse(), None),
        [tf.SparseTensor(kept, tf.gather_nd(x, kept), shape) for x in (weighted, weights)],
        (tf.SparseTensor(indices, values, dense_shape), None),
    ]

    def lookups(width, combiner):
        return [
            tf.nn.safe_embedding_lookup_sparse(weights_of(VOCABULARY, width), *column, combiner)
            for column in columns
        ]

    places = tf.stack([tf.range(shape[0]), slots], 1)
    scattered = tf.scatter_nd(places, weights[:, 0], [shape[0], 5])
    looked_up = tf.gather(weights_of(len(KEYS) + 1, 4), table.lookup(keys))
    deep = tf.concat([*lookups(4, "mean"), looked_up, scattered], 1)
    return tf.nn.relu(deep @ weights_of(21, 8)) @ weights_of(8, 1) + tf.add_n(lookups(1, "sum"))


def valid_request():
    batch = RNG.choice([1, 1, 2, 3, 8, 17, 64, 200])
    entries, padding = RNG.integers(0, 3 * batch), RNG.choice([0, 0.3, 0.3, 1])

    def ids(*shape):
        return np.where(RNG.random(shape) < padding, -1, RNG.integers(0, VOCABULARY, shape))

    return {
        "padded": ids(batch, 4),
        "weighted": ids(batch, 3),
        "weights": weights_of(batch, 3),
        "keys": RNG.choice([*KEYS, 8, 2**33], batch),
        "indices": np.stack([RNG.integers(0, batch, entries), np.arange(entries)], 1),
        "values": ids(entries),
        "dense_shape": np.array([batch, entries + 1]),
        "slots": RNG.integers(0, 5, batch),
    }


def with_a_bad_value(request):
    name = RNG.choice([x for x in ("padded", "weighted", "values", "slots") if request[x].size])
    request[name].flat[-1] = RNG.choice([VOCABULARY, 2**31 - 1, 2**32 + 1, 2**62])
    if name == "values" and RNG.random() < 0.5:
        request["values"][-1] = 1
        request["indices"][-1, 0] = RNG.choice([-1, request["dense_shape"][0], 2**32])
    return request


def with_a_bad_size(request):
    name = RNG.choice(["padded", "keys", "slots"])
    return request | {name: np.concatenate([request[name]] * 3)}


@pytest.fixture(scope="module")
def model():
    return convert_function(wide_and_deep, **SPECS)


@pytest.fixture(scope="module")
def xml(model, tmp_path_factory):
    return model.converted.save(tmp_path_factory.mktemp("serving") / "model.xml")


@pytest.fixture(scope="module")
def cases(model):
    """Requests with TensorFlow's answers, or `None` where it raises. Bad sizes come last."""
    requests = [valid_request() for _ in range(300)]
    requests += [with_a_bad_value(valid_request()) for _ in range(100)]
    requests += [with_a_bad_size(valid_request())]
    answers = []
    for request in requests:
        try:
            answers += model.run_tensorflow(**request)
        except tf.errors.OpError:
            answers.append(None)
    assert [answer is None for answer in answers] == [False] * 300 + [True] * 101
    return list(zip(requests, answers))


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20


def soak(call, cases, threads=1):
    def serve(number):
        request, answer = cases[number]
        if answer is None:
            with pytest.raises(RuntimeError):
                call(request)
        else:
            np.testing.assert_allclose(call(request), answer, 1e-4, 1e-3)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(serve, range(len(cases))))  # the runtime keeps a kernel for each shape
        before = resident_megabytes()
        for _ in range(-(-REQUESTS // 1500)):
            list(pool.map(serve, RNG.integers(0, len(cases), 500)))
    assert resident_megabytes() - before < 40


@pytest.mark.parametrize(("threads", "config"), [(1, {"INFERENCE_NUM_THREADS": 1}), (4, {})])
def test_the_runner(threads, config, xml, cases):
    runner = mo_ext.load(xml, config=config)

    soak(lambda request: runner(request)["output_0"], cases, threads)


def test_plain_openvino(xml, cases):
    settings = {"EXECUTION_MODE_HINT": "ACCURACY"}
    session = import_openvino().Core().compile_model(xml, "CPU", settings).create_infer_request()

    def call(request):
        session.start_async(request)
        session.wait()
        return session.get_output_tensor(0).data

    soak(call, cases[:-1])
