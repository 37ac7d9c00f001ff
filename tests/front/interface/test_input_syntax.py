"""The syntax of --input, --input_shape and --freeze_placeholder_with_value."""

import pytest

from mo_ext.errors import UsageError
from mo_ext.front import DimSpec, InputSpec, parse_inputs
from mo_ext.ir import I32, STRING

ANY = DimSpec()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a/b:0, 0:c,", [InputSpec("a/b:0"), InputSpec("0:c")]),
        ("x[1,100],y[1 100],z[]", [("x", (1, 100)), ("y", (1, 100)), ("z", ())]),
        ("x[?,-1,None]", [("x", (ANY, ANY, ANY))]),
        ("x[1..10, ..100 1..,3..3]", [("x", (DimSpec(1, 10), DimSpec(0, 100), DimSpec(1), 3))]),
        ("x[batch, n : 1 .. 5]", [("x", (DimSpec(name="batch"), DimSpec(1, 5, "n")))]),
        ("x{i32}[2],y [2] {int32}", [("x", (2,), I32), ("y", (2,), I32)]),
        ("[1,2],[3,?]{string}", [(None, (1, 2)), (None, (3, ANY), STRING)]),
        (" 'x[1], y' ", [("x", (1,)), ("y",)]),
        ('"x[1]","y"', [("x", (1,)), ("y",)]),
        ("\u201cx[1]\u201d", [("x", (1,))]),
    ],
)
def test_entries(text, expected):
    assert parse_inputs(text) == [InputSpec(*fields) for fields in expected]


def test_frozen_values_keep_their_shape():
    specs = parse_inputs("n:1[2]{i32}->[20 15],m->[[1,2],[3,4]],e->[],f", None, "f->False,s->'a b'")
    assert {spec.place: spec.value.tolist() for spec in specs} == {
        "n:1": ["20", "15"],
        "m": [["1", "2"], ["3", "4"]],
        "e": [],
        "f": "False",
        "s": "a b",
    }


@pytest.mark.parametrize("shapes", ["[1,2],[]", "(1, 2), ()", "'[1 2],[]'"])
def test_shapes_apart_skip_frozen_inputs(shapes):
    assert [spec.shape for spec in parse_inputs("a,n->1,b", shapes)] == [(1, 2), None, ()]
    assert parse_inputs(None, shapes) == [InputSpec(shape=(1, 2)), InputSpec(shape=())]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["x[1,2"], "brackets do not match"),
        (["x(1,2)"], "square brackets"),
        (["x[1] y[2]"], "not one name"),
        (["x[1,,2]"], "is no dim"),
        (["x[1.5]"], "'1.5' is no dim"),
        (["x[5..2]"], "no tensor has the size"),
        (["x[3000000000]"], "no tensor has the size"),
        (["x{float}"], "no type"),
        (["x-"], "redirection"),
        (["x->"], "no value"),
        (["->3"], "needs a name"),
        (["x->[[1],[2,3]]"], "equal length"),
        (["x[1]", "[1]"], "not in both"),
        (["x,y", "[1]"], "2 inputs"),
        ([None, None, "x"], "no value"),
    ],
)
def test_bad_syntax_names_its_cause(flags, message):
    with pytest.raises(UsageError, match=message):
        parse_inputs(*flags)
