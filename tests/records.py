"""Serialized examples for tests."""

import tensorflow as tf

RECORDS = tf.TensorSpec([None], tf.string)


def _fill(feature, values):
    """An empty list gives a feature without a kind."""
    for value in values:
        lists = {bytes: feature.bytes_list, float: feature.float_list, int: feature.int64_list}
        lists[type(value)].value.append(value)


def example(**features):
    made = tf.train.Example()
    for key, values in features.items():
        _fill(made.features.feature[key], values)
    return made.SerializeToString(deterministic=True)


def sequence(context, **lists):
    made = tf.train.SequenceExample.FromString(example(**context))
    for key, steps in lists.items():
        own = made.feature_lists.feature_list[key]
        for values in steps:
            _fill(own.feature.add(), values)
    return made.SerializeToString(deterministic=True)
