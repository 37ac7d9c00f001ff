"""Records of comma-separated values are read as TensorFlow reads them."""

import numpy as np
import tensorflow as tf

from mo_ext.testing import assert_converts, convert_function

GOOD = [
    "1,2.5,café,9007199254740993,x",
    '-7,,"a,b",,""',
    '"3",NA,"say ""hi""",-1,""""',
    ' 4 ,1e3,"two\nlines",NA,',
]
BAD = [
    *("", "1,2,a,3", "1,2,a,3,x,y", ",2,a,3,x", "one,2,a,3,x"),
    *('1,2,a"b",3,x', '1,2,"a"b,3,x', '1,2,"a,3,x', "1,2,a,3,x\n"),
]


def test_quotes_defaults_and_bad_records():
    defaults = [np.int32([]), [0.5], ["?"], np.int64([-5]), ""]
    model = convert_function(
        lambda rows: tf.io.decode_csv(rows, defaults, na_value="NA"),
        rows=tf.TensorSpec([None], tf.string),
    )
    for record in BAD:
        model.assert_raises_like_tensorflow("DecodeCSV", rows=[GOOD[0], record])
    for rows in (GOOD, [], GOOD[2:3]):
        model.assert_matches_tensorflow(rows=rows)


def test_line_breaks_between_fields_and_unread_rests():
    def decode(rows, longer):
        return tf.io.decode_csv(rows, ["x", 0.0]), tf.io.decode_csv(longer, ["y"], select_cols=[1])

    vector = tf.TensorSpec([None], tf.string)
    model = convert_function(decode, rows=vector, longer=vector)
    model.assert_only_load_matches(
        "DecodeCSV", rows=["\na,\r\n1", "a,0x10"], longer=['a,b,"c', "a,b,c\n", "a,", 'a,"b",']
    )
    for bad in ("a,\n", "\n", 'a,"', '",",",', "a,1,"):
        model.assert_raises_like_tensorflow("DecodeCSV", rows=[bad], longer=[])


def test_selected_columns_without_quoting():
    def decode(rows):
        return tf.io.decode_csv(rows, ["a", "b"], "\t", use_quote_delim=False, select_cols=[1, 2])

    assert_converts(decode, rows=[['0\t"x\t\tmore'], ["\t\ty,z"]])
    assert_converts(decode, rows="0\t1\t2")
