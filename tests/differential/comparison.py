"""Draws one graph and one way to convert it, and compares the IR with TensorFlow."""

from collections import Counter
from contextlib import suppress
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

import mo_ext
from mo_ext.plugins.registry import built_in
from mo_ext.runtime.kernels import tiles
from mo_ext.testing import _as_array, _assert_same, _assert_within

from . import chain_steps, dense_steps, embedding_steps, precision_steps, sparse_steps, string_steps
from .sketch import WIDTH, Sketch

FIRST_FAMILIES = [*[embedding_steps, sparse_steps] * 2, sparse_steps, dense_steps, chain_steps]
FIRST_FAMILIES += [string_steps, string_steps, precision_steps]
CAPACITIES = {"batch": 6, "entries": 9}

# The kernels alone are the oracle: TensorFlow's optimizers drop some errors.
SESSION = config_pb2.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1)
SESSION.graph_options.rewrite_options.disable_meta_optimizer = True
SESSION.graph_options.optimizer_options.opt_level = config_pb2.OptimizerOptions.L0

# With these, the plan takes a batch of four or five rows in two tiles.
SMALL_TILES = {"ROW_GROUP": 1, "FEWEST_ROWS": 2, "MOST_ROWS": 2, "LEAST_SHARED_NS": 0}


def load_both(converted):
    """The plan if there is one, and the IR's own layers if they can take the same requests."""
    plan, config = converted.document.plan, {"INFERENCE_NUM_THREADS": 1}
    ways = {"plan": plan, "layers": not (converted.needs_load or (plan and plan.parser))}
    with TemporaryDirectory() as folder, patch.multiple(tiles, **SMALL_TILES):
        xml = converted.save(f"{folder}/model.xml")
        return {
            way: mo_ext.load(xml, config=config, join_inputs=way == "plan")
            for way, is_there in ways.items()
            if is_there
        }


def draw_graph(random):
    batch = random.randint(1, 4)
    fixed = {"batch": batch, "entries": random.randint(0, min(batch * WIDTH, 8))}
    sketch = Sketch(random, fixed if random.random() < 0.35 else None)
    first = random.choice(FIRST_FAMILIES)
    later = [*[dense_steps] * 5, sparse_steps]
    for family in [first, *(random.choice(later) for _ in range(random.randint(0, 3)))]:
        if sketch.needs_optimizer:
            break
        step = random.choice(family.STEPS)
        with suppress(ValueError):  # TensorFlow finds that the shapes do not fit
            step(sketch)
            sketch.steps.append(step.__name__)
    ends = [item.tensor for item in sketch.items if not item.tensor.consumers()]
    sketch.initializer = tf.compat.v1.tables_initializer()
    sketch.outputs = [tf.identity(x, f"y{k}") for k, x in enumerate(sketch.outputs + ends)]
    return sketch


def draw_options(sketch, read):
    options = {}
    if sketch.chance(0.25):
        share = sketch.either(0.1, 0.5, 1)
        rules = [name for name, x in built_in().rules.items() if not x.is_needed]
        options["disable"] = [name for name in rules if sketch.numbers.random() < share]
    if sketch.chance(0.06):
        options["bad_indices"] = "ignore"
    has_strings = any(x.tensor.dtype == tf.string for x in sketch.inputs.values())
    if sketch.chance(0.25) and not has_strings:
        options["static_shape"] = True
        options["input"] = [_bounded(sketch, name) for name in read]
    elif sketch.chance(0.15):
        options["pack_inputs"] = True
    return options


def _bounded(sketch, name):
    shape = sketch.inputs[name].shape
    if shape == (2,):
        return f"{name}[2]->[..{CAPACITIES['batch']},{WIDTH}]"
    sizes = {dim: f"{dim}:..{most}" for dim, most in CAPACITIES.items()} | {"one": 1} | sketch.sizes
    return f"{name}[{','.join(str(sizes.get(dim, dim)) for dim in shape)}]"


def _may_skip_values(op):
    """Whether it reads only a shape, as `x % 1` does too, or may cut parts off a concatenation."""
    if op.type == "FloorMod":
        return np.all(tf.get_static_value(op.inputs[1]) == 1)
    is_cut = op.type == "StridedSlice" and op.inputs[0].op.type in ("ConcatV2", "Pack")
    return is_cut or op.type in ("Shape", "Size", "ZerosLike", "OnesLike")


def _ops_behind(tensors, is_end=lambda op: False):
    seen, pending = set(), [x.op for x in tensors]
    while pending:
        if (op := pending.pop()) not in seen and not is_end(op):
            seen.add(op)
            pending += [*(x.op for x in op.inputs), *op.control_inputs]
    return seen


def draw_requests(sketch):
    """Each with whether a sparse tensor is malformed. The last shows that errors leave no trace."""

    def valid():
        return sketch.request(sketch.random.randint(1, 5), sketch.random.randint(1, 9))

    def damaged():
        feeds = valid()
        name, array = sketch.damaged(feeds)
        return feeds | {name: array}, sketch.inputs[name].shape == ("entries", 2)

    return [
        (valid(), False),
        (sketch.request(sketch.either(0, 0, 2), 0), False),
        damaged(),
        (sketch.request(1, sketch.either(1, 2)), False),
        damaged(),
        (valid(), False),
    ]


def compare(random, announce=lambda phase: None):
    """Raise if the IR of a drawn graph differs from TensorFlow, and else count what happened."""
    announce("tensorflow")
    with tf.Graph().as_default() as graph:
        sketch = draw_graph(random)
    needed = _ops_behind(sketch.outputs)
    sketch.inputs = {name: x for name, x in sketch.inputs.items() if x.tensor.op in needed}
    if not sketch.inputs:
        return Counter(["graphs without inputs"])
    options, requests = draw_options(sketch, sketch.inputs), draw_requests(sketch)
    with tf.compat.v1.Session(
        graph=graph, config=None if sketch.needs_optimizer else SESSION
    ) as session:
        session.run(sketch.initializer)
        answers = [_answer(session, sketch, feeds) for feeds, _ in requests]
    announce("mo-convert")
    try:
        return _compare(graph, sketch, options, requests, answers)
    except Exception as error:
        error.add_note(f"Steps: {sketch.steps}\nOptions: {options}")
        raise


def _answer(session, sketch, feeds):
    try:
        fed = {f"{name}:0": array for name, array in feeds.items()}
        return [*map(_as_array, session.run(sketch.outputs, fed))]
    except tf.errors.OpError as error:
        return error
    except UnicodeDecodeError as error:  # its message quotes a record that is no text
        parser = next(op for op in session.graph.get_operations() if op.type == "ParseExampleV2")
        return tf.errors.InvalidArgumentError(None, parser, repr(error.object))


def _compare(graph, sketch, options, requests, answers):
    names = [x.name for x in sketch.outputs]
    try:
        converted = mo_ext.convert(graph.as_graph_def(), output=names, **options)
        runners = load_both(converted)
    except (mo_ext.ConversionError, mo_ext.InferenceError) as error:
        if all(isinstance(answer, Exception) for answer in answers):
            return Counter(["graphs that both reject"])
        if not (options.get("static_shape") and any(limit in str(error) for limit in REFUSALS)):
            raise
        return Counter(["graphs refused by name"])
    assert converted.flow.is_static or not options.get("static_shape")
    values = (result.value for result in converted.stages["import"].results)
    inferred = dict(zip(sketch.outputs, values))
    if converted.flow.is_static and all(y.value.size == 0 for y in converted.flow.results):
        # Such an IR has no output that could raise, which is a documented limit.
        answers = [None if isinstance(x, Exception) else x for x in answers]
    assert "plan" in runners or options.get("static_shape") or _convolves(graph), "it has no plan"
    counts = Counter(["graphs compared"])
    for record in converted.records.values():
        counts.update(f"rule {name}" for name in record.applied)
    for (feeds, is_malformed), answer in zip(requests, answers):
        try:
            for way, runner in runners.items():
                counts[_judge(way, runner, feeds, is_malformed, answer, inferred, options)] += 1
        except Exception as error:
            error.add_note(
                f"Request to the {way}: { {name: x.tolist() for name, x in feeds.items()} }"
            )
            raise
    return counts


REFUSALS = ["cannot be static", "--static_shape", "cannot run on OpenVINO alone"]
"""Parts of the messages for the limits of `--static_shape`. Any other refusal is a fault."""
OPENVINO_LIMITS = ["32 bits", "NaN", "UTF-8", "NUL byte", "2^44", "and weights differ"]
"""Parts of the errors that the layers, but not the plan, may raise where TensorFlow answers."""


def _judge(way, runner, feeds, is_malformed, answer, inferred, options):
    if answer is None:
        return "bad requests to static IRs whose outputs are always empty"
    ignores = options.get("bad_indices") == "ignore"
    try:
        results = list(runner(feeds).values())
    except mo_ext.InferenceError as error:
        if isinstance(answer, Exception):
            return "requests that both reject"
        if way == "layers" and (is_malformed or any(x in str(error) for x in OPENVINO_LIMITS)):
            return "requests past a limit of OpenVINO alone"
        raise
    if ignores and (is_malformed or isinstance(answer, Exception)):
        return "bad requests ignored"
    if isinstance(answer, Exception):
        filled = [x for x, value in inferred.items() if not _is_foregone(value)]
        if answer.op not in _ops_behind(filled, _may_skip_values):
            return "errors in tensors that no output needs"
        raise AssertionError(f"only TensorFlow raises: {answer.op.type}: {_gist(answer)}")
    for name, got, wanted, value in zip(runner.output_names, results, answer, inferred.values()):
        _assert_same(name, got, wanted, 1e-14 if wanted.dtype == np.float64 else 1e-3)
        _assert_within(name, wanted, value)
    return "requests answered alike"


def _convolves(graph):
    return any("Conv" in op.type or "Pool" in op.type for op in graph.get_operations())


def _is_foregone(value):
    return value.size == 0 or value.const is not None or value.is_always(value.bounds[0])


def _gist(error):
    return error.message.partition("\nNode: ")[2].partition("\n")[2].partition("\n")[0]
