"""Small whole models, written and exported as their teams would. Each saves itself to a folder."""

import keras
import numpy as np
import tensorflow as tf
import tf_keras

v1 = tf.compat.v1
WORDS = ["red", "green", "blue", "café", "new york", "cheap", "shoes", "the"]
SENTENCES = ["The red shoes!", "cheap green shoes, cheap", "blue café in New York", "the the red"]


def weights(*shape):
    return np.random.default_rng(shape).normal(0, 0.5, shape).astype(np.float32)


def save_function(folder, function, specs, **tracked):
    module = tf.Module()
    for name, value in tracked.items():
        setattr(module, name, value)
    module.serve = tf.function(function)
    tf.saved_model.save(module, str(folder), module.serve.get_concrete_function(**specs))


def mixture_of_experts(folder):
    """Keras 3: a FeatureSpace, gated experts with batch norm and dropout, and two tasks."""
    space = keras.utils.FeatureSpace
    features = space(
        {
            "color": space.string_categorical(num_oov_indices=2),
            "city": space.string_hashed(16),
            "store": space.integer_categorical(),
            "user": space.integer_hashed(32),
            "age": space.float_discretized(4),
            "price": space.float_normalized(),
        },
        crosses=[space.cross(("color", "age"), 16), space.cross(("city", "store"), 8)],
    )
    seen = {
        "color": WORDS,
        "city": WORDS,
        "store": np.int64([3, 5, 8, 13, 21, 34, 55, 2**40]),
        "user": np.arange(8),
        "age": weights(8),
        "price": weights(8) * 9,
    }
    features.adapt(tf.data.Dataset.from_tensor_slices(seen))
    layers, x = keras.layers, features.get_encoded_features()
    experts = [
        layers.Dropout(0.3)(layers.BatchNormalization()(layers.Dense(8, "swish")(x)))
        for _ in range(3)
    ]
    stacked, tasks = keras.ops.stack(experts, 1), {}
    for task in ("click", "buy"):
        mixed = keras.ops.einsum("be,bed->bd", layers.Dense(3, "softmax")(x), stacked)
        tasks[task] = layers.Dense(1, "sigmoid")(mixed)
    keras.Model(features.get_inputs(), tasks).export(str(folder), verbose=False)


def self_attentive(folder):
    """Keras 3 SASRec: masked causal attention over a padded history, and the best items."""
    layers = keras.layers
    vocabulary = [*range(100, 130), 2**40 + 1, 2**41 + 1]

    class Recommender(keras.Model):
        def __init__(self):
            super().__init__()
            self.lookup = layers.IntegerLookup(vocabulary=vocabulary, mask_token=0)
            self.names = layers.IntegerLookup(vocabulary=vocabulary, mask_token=0, invert=True)
            self.items = layers.Embedding(34, 8, mask_zero=True)
            self.positions = layers.Embedding(12, 8)
            self.attention = layers.MultiHeadAttention(2, 4, dropout=0.1)
            self.norm, self.dense = layers.LayerNormalization(), layers.Dense(8, "gelu")

        def call(self, history):
            ids = self.lookup(history)
            x = self.items(ids) + self.positions(tf.range(tf.shape(ids)[1]))
            mask = (ids != 0)[:, None, :]
            x = self.norm(x + self.attention(x, x, attention_mask=mask, use_causal_mask=True))
            last = tf.maximum(tf.math.count_nonzero(ids, 1) - 1, 0)
            user = self.dense(tf.gather(x, last, batch_dims=1))
            scores = tf.matmul(user, self.items.embeddings, transpose_b=True)
            seen = tf.reduce_max(tf.one_hot(ids, 34), 1)
            best = tf.math.top_k(scores - 20 * seen, 5)
            return {"scores": best.values, "items": self.names(tf.cast(best.indices, tf.int64))}

    model = Recommender()
    model(tf.constant([[100, 0]], tf.int64))
    signature = [tf.TensorSpec([None, None], tf.int64, "history")]
    model.export(str(folder), input_signature=signature, verbose=False)


def interest_evolution(folder):
    """Keras 2 DIEN: a masked GRU over the history, attention to the target, and a second GRU."""
    layers = tf_keras.layers
    history = tf_keras.Input([None], name="history", dtype="int64")
    target = tf_keras.Input([1], name="target", dtype="int64")
    items = layers.Embedding(40, 8, mask_zero=True)
    states = layers.GRU(8, return_sequences=True)(items(history))
    wanted = layers.Flatten()(items(target))
    attention = layers.Softmax(axis=1)(layers.Dot((2, 1))([states, wanted]), mask=history > 0)
    interest = layers.GRU(8)(states * attention[..., None], mask=history > 0)
    hidden = layers.PReLU()(layers.Dense(8)(layers.Concatenate()([interest, wanted])))
    click = layers.Dense(1, "sigmoid", name="click")(hidden)
    model = tf_keras.Model([history, target], click)
    specs = {x.name: tf.TensorSpec(x.shape, x.dtype) for x in model.inputs}

    def serve(history, target):
        return {"click": model([history, target])}

    save_function(folder, serve, specs, weights_=model.weights)


def ragged_text(folder):
    """Keras 2: ragged tags and ids, pooled, beside a TF-IDF vector of a title."""
    layers = tf_keras.layers
    tags = tf_keras.Input([None], name="tags", dtype="string", ragged=True)
    clicks = tf_keras.Input([None], name="clicks", dtype="int64", ragged=True)
    title = tf_keras.Input([1], name="title", dtype="string")
    tf_idf = layers.TextVectorization(output_mode="tf_idf", ngrams=2)
    tf_idf.adapt(SENTENCES)
    tag_ids = layers.StringLookup(vocabulary=WORDS)(tags)
    parts = [
        layers.GlobalAveragePooling1D()(layers.Embedding(9, 4)(tag_ids)),
        tf.reduce_sum(layers.Embedding(50, 4)(layers.Hashing(50)(clicks)), axis=1),
        layers.CategoryEncoding(9, "multi_hot")(tag_ids),
        tf_idf(title),
    ]
    score = layers.Dense(2, name="score")(layers.Concatenate()(parts))
    tf_keras.Model([tags, clicks, title], score).save(str(folder))


def sparse_placeholders(folder):
    """TensorFlow 1: shapeless sparse placeholders, partitioned variables and a vocabulary file."""
    vocabulary = folder.parent / "words.txt"
    vocabulary.write_text("\n".join(WORDS) + "\n", "utf-8")
    with tf.Graph().as_default(), v1.Session() as session:
        inputs = {
            "words": v1.sparse_placeholder(tf.string),
            "ids": v1.sparse_placeholder(tf.int64),
            "weights": v1.sparse_placeholder(tf.float32),
        }
        path = tf.constant(str(vocabulary))
        v1.add_to_collection(v1.GraphKeys.ASSET_FILEPATHS, path)
        lines = v1.lookup.TextFileInitializer(path, tf.string, -2, tf.int64, -1)
        word_ids = v1.lookup.StaticVocabularyTable(lines, 3).lookup(inputs["words"])
        with v1.variable_scope("model", partitioner=v1.fixed_size_partitioner(3)):
            words, items = v1.get_variable("words", [11, 4]), v1.get_variable("items", [50, 4])
            dense = v1.get_variable("dense", [8, 1])
        pooled = [
            v1.nn.safe_embedding_lookup_sparse(words, word_ids, combiner="sqrtn"),
            v1.nn.safe_embedding_lookup_sparse(items, inputs["ids"], inputs["weights"]),
        ]
        outputs = {"score": tf.sigmoid(tf.matmul(tf.concat(pooled, 1), dense))}
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(folder), inputs, outputs, v1.tables_initializer())


def example_parser(folder):
    """TensorFlow 2: a signature on serialized Examples, with every kind of feature."""
    features = {
        "age": tf.io.FixedLenFeature([1], tf.float32, [0.0]),
        "country": tf.io.FixedLenFeature([], tf.string, ""),
        "genres": tf.io.VarLenFeature(tf.string),
        "watched": tf.io.RaggedFeature(tf.int64),
        "ratings": tf.io.FixedLenSequenceFeature([], tf.float32, allow_missing=True),
    }
    table, dense = tf.Variable(weights(30, 4)), tf.Variable(weights(14, 3))

    def serve(examples):
        x = tf.io.parse_example(examples, features)
        genres = tf.sparse.map_values(tf.strings.to_hash_bucket_fast, x["genres"], 30)
        parts = [
            tf.math.log1p(tf.abs(x["age"])),
            tf.gather(table, tf.strings.to_hash_bucket_fast(x["country"], 30)),
            tf.nn.safe_embedding_lookup_sparse(table, genres),
            tf.reduce_sum(tf.nn.embedding_lookup(table, x["watched"] % 30), 1),
            tf.reduce_sum(x["ratings"], 1, keepdims=True),
        ]
        scores = tf.nn.softmax(tf.concat(parts, 1) @ dense)
        return {"scores": scores, "label": tf.gather(WORDS[:3], tf.argmax(scores, 1))}

    specs = {"examples": tf.TensorSpec([None], tf.string)}
    save_function(folder, serve, specs, table=table, dense=dense)


def session_parser(folder):
    """TensorFlow 2: SequenceExamples, whose steps are pooled up to each session's length."""
    context = {"user": tf.io.FixedLenFeature([], tf.int64), "tags": tf.io.RaggedFeature(tf.int64)}
    steps = {
        "item": tf.io.FixedLenSequenceFeature([], tf.int64),
        "dwell": tf.io.FixedLenSequenceFeature([1], tf.float32),
        "words": tf.io.VarLenFeature(tf.int64),
    }
    table = tf.Variable(weights(30, 4))

    def serve(sessions):
        fixed, lists, lengths = tf.io.parse_sequence_example(sessions, context, steps)
        x = tf.gather(table, lists["item"] % 30) * lists["dwell"]
        x *= tf.sequence_mask(lengths["item"], tf.shape(x)[1], tf.float32)[..., None]
        user = tf.gather(table, fixed["user"]) + tf.reduce_sum(tf.gather(table, fixed["tags"]), 1)
        words = tf.nn.safe_embedding_lookup_sparse(table, lists["words"])
        return {"user": user + tf.reduce_sum(x, 1), "words": words}

    save_function(folder, serve, {"sessions": tf.TensorSpec([None], tf.string)}, table=table)


def retrieval(folder):
    """Users' vectors from a hash table, and their best items apart from some that are named."""
    users = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, weights(4), -7, -8)
    users.insert(np.int64([3, 13, 2**40 + 1]), weights(3, 4))
    items, names = tf.Variable(weights(8, 4)), tf.Variable(WORDS)

    def serve(user, exclude):
        scores = tf.matmul(users.lookup(user), items, transpose_b=True)
        best = tf.math.top_k(scores, 3 + tf.shape(exclude)[1])
        found = tf.gather(names, best.indices)
        is_excluded = tf.reduce_any(found[..., None] == exclude[:, None], -1)
        kept = tf.math.top_k(best.values - 100 * tf.cast(is_excluded, tf.float32), 3)
        return {"items": tf.gather(found, kept.indices, batch_dims=1), "scores": kept.values}

    specs = {
        "user": tf.TensorSpec([None], tf.int64),
        "exclude": tf.TensorSpec([None, None], tf.string),
    }
    save_function(folder, serve, specs, users=users, items=items, names=names)


def graph_attention(folder):
    """A GAT layer with a softmax over each node's edges, a GraphSAGE layer, and a readout."""
    project, attend, mix = (tf.Variable(weights(*shape)) for shape in [(6, 8), (2, 8), (16, 3)])

    def serve(nodes, edges, graph_ids):
        count = tf.shape(nodes)[0]
        loops = tf.tile(tf.range(count, dtype=tf.int64)[:, None], [1, 2])
        source, target = tf.unstack(tf.concat([edges, loops], 0), axis=1)
        heads = tf.reshape(nodes @ project, [-1, 2, 4])
        pairs = tf.concat([tf.gather(heads, source), tf.gather(heads, target)], -1)
        logits = tf.nn.leaky_relu(tf.reduce_sum(pairs * attend, -1))
        odds = tf.exp(
            logits - tf.gather(tf.math.unsorted_segment_max(logits, target, count), target)
        )
        shares = odds / tf.gather(tf.math.unsorted_segment_sum(odds, target, count), target)
        messages = shares[..., None] * tf.gather(heads, source)
        x = tf.nn.elu(tf.reshape(tf.math.unsorted_segment_sum(messages, target, count), [-1, 8]))
        around = tf.math.unsorted_segment_mean(tf.gather(x, edges[:, 0]), edges[:, 1], count)
        x = tf.math.l2_normalize(tf.concat([x, around], 1) @ mix, 1)
        return {"nodes": x, "graphs": tf.math.segment_mean(x, graph_ids)}

    specs = {
        "nodes": tf.TensorSpec([None, 6]),
        "edges": tf.TensorSpec([None, 2], tf.int64),
        "graph_ids": tf.TensorSpec([None], tf.int32),
    }
    save_function(folder, serve, specs, variables_=[project, attend, mix])


def field_aware(folder):
    """A field-aware factorization machine on a SparseTensor, and half and double features."""
    factors, linear = tf.Variable(weights(60, 3, 4)), tf.Variable(weights(60, 1))

    def serve(bag, fields, counts, seconds):
        ids = fields % 20 + tf.constant([0, 20, 40], tf.int64)
        v = tf.gather(factors, ids) * tf.cast(counts, tf.float32)[..., None, None]
        products = tf.reduce_sum(v * tf.transpose(v, [0, 2, 1, 3]), -1)
        upper = tf.linalg.band_part(products, 0, -1) - tf.linalg.band_part(products, 0, 0)
        recency = tf.cast(tf.math.log1p(tf.abs(seconds)) / 20, tf.float32)
        wide = tf.sparse.sparse_dense_matmul(bag, linear)[:, 0]
        return {"click": tf.sigmoid(tf.reduce_sum(upper, [1, 2]) + wide + recency)}

    specs = {
        "bag": tf.SparseTensorSpec([None, 60]),
        "fields": tf.TensorSpec([None, 3], tf.int64),
        "counts": tf.TensorSpec([None, 3], tf.float16),
        "seconds": tf.TensorSpec([None], tf.float64),
    }
    save_function(folder, serve, specs, factors=factors, linear=linear)


def fast_text(folder):
    """A classifier on the mean of hashed word and character n-grams."""
    table, dense = tf.Variable(weights(97, 8)), tf.Variable(weights(8, 4))

    def serve(text):
        clean = tf.strings.regex_replace(
            tf.strings.lower(tf.strings.strip(text)), "[[:punct:]]", ""
        )
        words = tf.strings.ngrams(tf.strings.split(clean), [1, 2])
        letters = tf.strings.ngrams(tf.strings.unicode_split(clean, "UTF-8"), 3, "", ("<", ">"), 1)
        ids = tf.strings.to_hash_bucket_fast(tf.concat([words, letters], 1), 97)
        pooled = tf.math.divide_no_nan(
            tf.reduce_sum(tf.gather(table, ids), 1), tf.cast(ids.row_lengths(), tf.float32)[:, None]
        )
        best = tf.math.top_k(tf.nn.softmax(pooled @ dense), 2)
        return {"scores": best.values, "labels": tf.gather(WORDS[:4], best.indices)}

    save_function(folder, serve, {"text": tf.TensorSpec([None], tf.string)}, t=table, d=dense)
