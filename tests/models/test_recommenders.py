"""Whole models convert with no flags, verify, and answer requests as their SavedModels do."""

import numpy as np
import pytest
import tensorflow as tf

import mo_ext
from mo_ext.cli.summary import summary

from . import recommenders
from .recommenders import SENTENCES, WORDS, weights

BATCHES = (3, 1, 9, 0, 2)
NARROW_IDS = [0, 3, 13, 101, 129, -1, 2**31 - 1]
IDS = [*NARROW_IDS, 2**40 + 1, 2**41 + 1, 2**32 + 3, -(2**63), 2**63 - 1]
TEXTS = [*WORDS, *SENTENCES, "", " ", "never seen", "Ünï 😀"]


class Served:
    """A model as TensorFlow serves it, beside its IR."""

    def __init__(self, build, folder):
        build(folder / "model")
        self.converted = mo_ext.convert(folder / "model", verify=True)
        self.run = mo_ext.load(self.converted.save(folder / "model.xml"))
        self.loaded = tf.saved_model.load(str(folder / "model"))
        self.signature = self.loaded.signatures["serving_default"]
        self.bags = self.converted.stages["fuse"].op_counts["EmbeddingBag"]

    def tensorflow(self, feeds):
        arrays = zip(self.run.inputs, self.run.arrange(feeds))
        return self.signature(**{x.name.replace("/", "_"): tf.constant(a) for x, a in arrays})

    def assert_answers(self, feeds, expected=None):
        got = self.run(feeds)
        for name, tensor in (expected or self.tensorflow(feeds)).items():
            want = np.asarray(tensor)
            if want.dtype.kind == "f":
                np.testing.assert_allclose(got[name], want, 1e-4, 1e-5, strict=True)
            else:
                have = np.char.encode(got[name]) if got[name].dtype.kind == "U" else got[name]
                assert have.tolist() == want.tolist()

    def assert_rejects(self, feeds, problem):
        with pytest.raises(tf.errors.OpError):
            self.tensorflow(feeds)
        with pytest.raises(mo_ext.InferenceError, match=problem):
            self.run(feeds)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def rows_of(random, batch, items):
    """Rows of up to three of these items. Some are empty."""
    lengths = random.integers(4, size=batch)
    return tf.RaggedTensor.from_row_lengths(random.choice(items, lengths.sum()), lengths)


def parts(name, sparse):
    names = (f"{name}/{part}" for part in ("indices", "values", "dense_shape"))
    return dict(zip(names, (x.numpy() for x in tf.nest.flatten(sparse, True))))


def test_mixture_of_experts(tmp_path, random):
    model = Served(recommenders.mixture_of_experts, tmp_path)
    for batch in BATCHES:
        choices = {"color": TEXTS, "city": TEXTS, "store": NARROW_IDS, "user": NARROW_IDS}
        choices |= {"age": weights(8), "price": weights(20) * 30}
        model.assert_answers({key: random.choice(x, (batch, 1)) for key, x in choices.items()})


def test_self_attentive(tmp_path, random):
    model = Served(recommenders.self_attentive, tmp_path)
    model.assert_rejects({"history": np.full((1, 13), 100)}, "embedding")
    for batch in BATCHES:
        history = rows_of(random, batch, IDS).to_tensor(shape=[batch, batch + 1])
        model.assert_answers({"history": history})


def test_interest_evolution(tmp_path, random):
    model = Served(recommenders.interest_evolution, tmp_path)
    for bad in (40, -1, 2**32 + 3):
        model.assert_rejects({"history": [[1, bad]], "target": [[1]]}, "embedding")
    for batch in BATCHES:
        history = rows_of(random, batch, 40).to_tensor(shape=[batch, batch + 1])
        model.assert_answers({"history": history, "target": random.integers(40, size=(batch, 1))})


def test_ragged_text(tmp_path, random):
    model = Served(recommenders.ragged_text, tmp_path)
    assert model.bags == 2
    for batch in BATCHES:
        rows = rows_of(random, batch, TEXTS), rows_of(random, batch, IDS)
        arrays = [x.numpy() for x in tf.nest.flatten(rows, True)]
        arrays.append(random.choice(TEXTS, (batch, 1)))
        model.assert_answers({x.name: array for x, array in zip(model.run.inputs, arrays)})


def test_sparse_placeholders(tmp_path, random):
    model = Served(recommenders.sparse_placeholders, tmp_path)
    assert model.bags == 2
    for batch in BATCHES:
        words = rows_of(random, batch, TEXTS).to_sparse()
        ids = rows_of(random, batch, range(-1, 50)).to_sparse()
        shares = ids.with_values(random.uniform(-0.2, 1, len(ids.values)).astype("f"))
        model.assert_answers(parts("words", words) | parts("ids", ids) | parts("weights", shares))


def test_example_parser(tmp_path, random):
    model = Served(recommenders.example_parser, tmp_path)
    assert "scores  float32[batch, 3]" in summary(model.converted, tmp_path / "model.xml")
    assert model.bags == 2
    for batch in BATCHES:
        genres, watched = rows_of(random, batch, TEXTS), rows_of(random, batch, IDS)
        ratings = rows_of(random, batch, weights(5))
        ages, countries = weights(batch, 1), random.choice(TEXTS, batch)
        examples = [tf.train.Example() for _ in range(batch)]
        for row, example in enumerate(examples):
            feature = example.features.feature
            feature["age"].float_list.value.extend(ages[row])
            feature["country"].bytes_list.value.append(countries[row].encode())
            feature["genres"].bytes_list.value.extend(genres[row].numpy())
            feature["watched"].int64_list.value.extend(watched[row].numpy())
            feature["ratings"].float_list.value.extend(ratings[row].numpy())
        serialized = tf.constant([example.SerializeToString() for example in examples], tf.string)
        feeds = {"age": ages, "country": countries, "ratings": ratings.to_tensor()}
        feeds |= {"watched/values": watched.values, "watched/row_splits": watched.row_splits}
        feeds |= parts("genres", genres.to_sparse())
        model.assert_answers(feeds, model.signature(examples=serialized))


def test_session_parser(tmp_path, random):
    model = Served(recommenders.session_parser, tmp_path)
    assert model.bags == 2
    for batch in (3, 1, 9):
        users, tags = random.integers(30, size=batch), rows_of(random, batch, 30)
        items = rows_of(random, batch, IDS)
        dwell = items.with_values(weights(len(items.values), 1))
        words = items.with_values(rows_of(random, len(items.values), 30))
        sessions = [tf.train.SequenceExample() for _ in range(batch)]
        for row, session in enumerate(sessions):
            session.context.feature["user"].int64_list.value.append(users[row])
            session.context.feature["tags"].int64_list.value.extend(tags[row].numpy())
            lists = session.feature_lists.feature_list
            steps = [lists[key].feature for key in ("item", "dwell", "words")]
            for item, seconds, said in zip(*(x.to_list()[row] for x in (items, dwell, words))):
                steps[0].add().int64_list.value.append(item)
                steps[1].add().float_list.value.extend(seconds)
                steps[2].add().int64_list.value.extend(said)
        feeds = {"user": users, "tags/values": tags.values, "tags/row_splits": tags.row_splits}
        feeds |= {"item": items.to_tensor(), "item/lengths": items.row_lengths()}
        feeds |= {"dwell": dwell.to_tensor(), **parts("words", words.to_sparse())}
        serialized = tf.constant([session.SerializeToString() for session in sessions])
        model.assert_answers(feeds, model.signature(sessions=serialized))


def test_retrieval(tmp_path, random):
    model = Served(recommenders.retrieval, tmp_path)
    model.assert_rejects({"user": [3], "exclude": [WORDS]}, "TopK")
    for batch in BATCHES:
        exclude = random.choice(TEXTS, (batch, batch % 4))
        model.assert_answers({"user": random.choice(IDS, batch), "exclude": exclude})


def test_graph_attention(tmp_path, random):
    model = Served(recommenders.graph_attention, tmp_path)
    feeds = {"nodes": weights(2, 6), "edges": [[0, 2]], "graph_ids": [0, 0]}
    model.assert_rejects(feeds, "Gather|Segment")
    for nodes, edges in [(5, 12), (1, 0), (30, 20), (0, 0), (3, 1)]:
        feeds = {"nodes": weights(nodes, 6), "edges": random.choice(nodes, (edges, 2))}
        model.assert_answers(feeds | {"graph_ids": np.sort(random.integers(4, size=nodes))})


def test_field_aware(tmp_path, random):
    model = Served(recommenders.field_aware, tmp_path)
    assert model.bags == 1
    for batch in BATCHES:
        bag = weights(batch, 60)
        feeds = {"bag": np.argwhere(bag > 1), "bag_1": bag[bag > 1], "bag_2": bag.shape}
        feeds |= {"fields": random.choice(IDS, (batch, 3)), "counts": weights(batch, 3)}
        model.assert_answers(feeds | {"seconds": random.uniform(0, 2e9, batch)})


def test_fast_text(tmp_path, random):
    model = Served(recommenders.fast_text, tmp_path)
    model.assert_answers({"text": TEXTS})
    for batch in BATCHES:
        model.assert_answers({"text": random.choice(TEXTS, batch)})
