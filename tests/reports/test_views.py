"""`--inspect`, `--report`, `--dump` and `--list_ops`, and the IR in a viewer."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import netron
import numpy as np
import pytest
import tensorflow as tf
from playwright.sync_api import sync_playwright
from support import EXAMPLE

import mo_ext
from mo_ext.cli import main as cli

v1 = tf.compat.v1
ROOT = Path(__file__).parents[2]
TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)
MARKUP = '</td><script>document.write("ran"+"!")</script><img src=x>&lt;\\N\x1b[2J'

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture
def output(capsys):
    def run(*arguments, status=0):
        assert cli.run(arguments) == status
        return "".join(capsys.readouterr())

    return run


def program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    return path or pytest.skip(f"{names[0]} is not on PATH")


@pytest.fixture
def page():
    """A tab of the installed browser, which can reach no host but this one."""
    path = program("chromium", "chromium-browser", "google-chrome")
    flags = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=path, args=flags).new_page()
        tab.set_default_timeout(120_000)
        yield tab


def save_columns(table_name="table"):
    with tf.Graph().as_default() as graph:
        ids, rows = (v1.placeholder(tf.int32, [None], name) for name in ("ids", "rows"))
        noise = v1.placeholder(tf.float32, [None, 3], "noise")
        tables = [tf.constant(TABLE + k, name=f"table{k or ''}") for k in range(4)]
        pooled = [
            tf.math.segment_mean(tf.gather(tables[0], ids, name="mean"), rows),
            tf.math.segment_max(tf.gather(tables[1], ids, name="max"), rows),
            tf.math.segment_sum(tf.gather(tables[2], ids, name="noisy") + noise, rows),
            tf.gather(tables[3], ids, name="plain"),
        ]
        tf.concat(pooled, 0, "y")
    graph_def = graph.as_graph_def()
    for node in graph_def.node:
        node.name = table_name if node.name == "table" else node.name
        node.input[:] = [table_name if name == "table" else name for name in node.input]
    Path("net.pb").write_bytes(graph_def.SerializeToString())


def test_the_report_says_which_columns_fused_and_why_not(output):
    save_columns()
    output("net.pb", "--report", "out/report.json")
    report = json.loads(Path("out/report.json").read_text())
    columns = {column.pop("name"): column for column in report["columns"]}
    assert list(columns["mean"].values()) == ["table", [4, 3], "mean", False, "fused", ""]
    assert columns["max"]["status"] == "not fused" and "not the max" in columns["max"]["reason"]
    assert "pass through Add" in columns["noisy"]["reason"]
    assert columns["plain"]["status"] == "plain lookup"
    assert report["stages"][0]["name"] == "import" and report["stages"][0]["ops"] >= 9
    assert report["verification"]["status"] == "not run"
    output("net.pb", "--report", "out/report.json", "--disable", "bag_of_segments")
    assert "bag_of_segments is disabled" in Path("out/report.json").read_text()


def test_the_report_says_what_runs_where(output):
    with tf.Graph().as_default() as graph:
        ids, times = v1.placeholder(tf.int64, [None], "ids"), v1.placeholder(tf.float64, [9], "t")
        image = tf.reshape(tf.gather(TABLE, ids % 4, name="lookup"), [-1, 1, 3, 1])
        tf.nn.max_pool2d(tf.nn.conv2d(image, tf.ones([1, 2, 1, 2]), 1, "SAME"), 2, 1, "SAME")
        tf.asinh(times, "rare")
    Path("net.pb").write_bytes(graph.as_graph_def().SerializeToString())
    output("net.pb", "--report", "report.json", "--report", "report.html", "--dump", "dump")
    report = json.loads(Path("report.json").read_text())
    places = {step["node"]: step["place"] for step in report["steps"]}
    assert (places["lookup"], places["rare"]) == ("kernel", "numpy")
    (part,) = (step for step in report["steps"] if step["place"] == "OpenVINO")
    assert part["layers"]["MaxPool"] == 1 and "'rare'" in report["needs_load"]
    assert "What runs where" in Path("report.html").read_text()
    assert "MaxPool(" in next(Path("dump").glob("*-part-1.txt")).read_text()


def test_a_failed_verification_is_reported(output):
    save_columns()
    np.savez("bad.npz", ids=np.int32([9]), rows=np.int32([0]), noise=np.ones((1, 3), np.float32))
    output("net.pb", "--verify_inputs", "bad.npz", "--report", "report.json", status=1)
    assert json.loads(Path("report.json").read_text())["verification"]["status"] == "failed"


def test_the_page_shows_a_models_text_as_text(output, page):
    save_columns(MARKUP)
    output("net.pb", "--report", "report.html", "--model_name", "<b>net")
    requests = []
    page.on("request", requests.append)
    page.goto(Path("report.html").resolve().as_uri())
    shown = page.inner_text("body")
    assert "Columns that did not fuse (2)" in shown and "1 of 3" in shown
    assert MARKUP.replace("\x1b", "\\x1b") in shown and page.inner_text("h1") == "<b>net"
    assert not page.locator("script, img, link, b").count() and len(requests) == 1


def test_the_page_stays_readable_for_many_columns(output, page):
    with tf.Graph().as_default() as graph:
        ids = v1.placeholder(tf.int32, [None, 2], "ids")
        names = [f"{'a_long_scope/' * 9}column_{k}" for k in range(300)]
        bags = [tf.reduce_sum(tf.gather(TABLE + k, ids, name=x), 1) for k, x in enumerate(names)]
        tf.concat(bags, 1, "y")
    Path("net.pb").write_bytes(graph.as_graph_def().SerializeToString())
    output("net.pb", "--report", "report.html")
    page.goto(Path("report.html").resolve().as_uri())
    assert page.evaluate("document.body.scrollHeight < 4 * innerHeight")
    page.get_by_text("Columns fused into embedding bags (300)").click()
    assert all(name in page.inner_text("details[open]") for name in (names[0], names[-1]))
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_bad_targets_leave_files_whole(output):
    save_columns()
    model = Path("net.pb").rename("net.json").read_bytes()
    assert "being converted" in output("net.json", "--report", "net.json", status=1)
    assert "Cannot write" in output("net.json", "--dump", "net.json", status=1)
    assert ".json or .html" in output("net.json", "--report", "report.txt", status=2)
    assert "not both" in output("net.json", "--shapes", "--report", "a.json", status=2)
    assert Path("net.json").read_bytes() == model and not list(Path().glob(".mo-convert*"))


def test_the_dump_has_each_stage_and_graphviz_reads_it(output):
    save_columns(MARKUP)
    output("net.pb", "--dump", "dump")
    assert len(list(Path("dump").iterdir())) == 2 * (len(mo_ext.convert("net.pb").stages) + 1)
    assert "PutBag(" in next(Path("dump").glob("*-plan.txt")).read_text()
    assert "EmbeddingBag(" in next(Path("dump").glob("*-bags.txt")).read_text()
    drawing = subprocess.check_output([program("dot"), "-Tsvg", "dump/00-import.dot"])
    texts = set(ElementTree.fromstring(drawing).itertext())
    assert {"float32[ids.0, 3]", MARKUP.replace("\x1b", "\\x1b")} <= texts


@pytest.mark.parametrize("recorded", [False, True])
def test_the_suggested_cuts_convert(output, recorded):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None, 4], "x")
        odd = tf.abs(tf.matmul(x, tf.constant(TABLE, name="w"), name="before"), "odd")
        tf.concat([tf.nn.relu(odd), tf.negative(x, "beside")], 1, "y")
    graph_def = graph.as_graph_def(add_shapes=recorded)
    next(node for node in graph_def.node if node.name == "odd").op = "Unheard"
    Path("net.pb").write_bytes(graph_def.SerializeToString())
    text = output("net.pb", "--inspect")
    assert re.search(r"Unheard +1 +such as 'odd'", text) and re.search(r"w:0 .*48 bytes", text)
    assert ("guesses" in text) != recorded
    before, after = map(shlex.split, re.findall(r"(?m)^  (--\w+put .*)", text))
    assert before == ["--output", "before:0,beside:0"]
    output("net.pb", *before)
    output("net.pb", *after)
    odd, x = TABLE[:1], np.ones((1, 4), np.float32)
    np.testing.assert_array_equal(mo_ext.load("net.xml")(odd=odd, x=x)["y"], [[0, 1, 2] + [-1] * 4])


def test_inspecting_a_saved_model(output):
    module = tf.Module()
    module.rows = tf.Variable(TABLE, name="rows")
    words = tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2])
    module.words = tf.lookup.StaticHashTable(words, 0)
    embed = tf.function(lambda word: {"vector": tf.gather(module.rows, module.words[word])})
    signature = embed.get_concrete_function(tf.TensorSpec([None], tf.string))
    tf.saved_model.save(module, "saved", {"one": signature, "two": signature})
    text = output("saved", "--inspect")
    for line in [
        r"one \(shown\) +word -> vector",
        r"vector +float32\[word.0, 3\]",
        r"string -> int32 +2 entries",
        r"rows +float32\[4, 3\] +48 bytes",
        r"ResourceGather +1",
        r"Every op is supported",
    ]:
        assert re.search(line, text), text


def test_the_page_of_ops_is_current(output):
    page = (ROOT / "docs" / "ops.md").read_text("utf-8")
    assert output("--list_ops", "markdown") == page, "mo-convert --list_ops markdown > docs/ops.md"
    assert "SparseFillEmptyRows" in output("--list_ops").split()


def test_layers_lead_back_to_tensorflows_nodes():
    model = mo_ext.convert(EXAMPLE)
    nodes = model.source.file.graph.nodes
    for layer in ElementTree.parse(model.save("net")).iter("layer"):
        name = layer.get("name")
        is_guard = name.startswith(("checks/", "mo-convert check: "))
        assert is_guard or name in nodes or name.rpartition("/")[0] in nodes, name


def test_netron_draws_the_ir(page):
    xml = mo_ext.convert(EXAMPLE).save("net")
    products = len(ElementTree.parse(xml).findall("layers/layer[@type='MatMul']"))
    address = netron.start(str(xml), address=("127.0.0.1", 0), browse=False)
    try:
        page.goto("http://{}:{}/".format(*address))
        page.get_by_role("button", name="Accept").click()  # its notice about cookies
        page.locator("#canvas .graph-node").first.wait_for()
    finally:
        netron.stop(address)
    assert page.locator("#canvas text", has_text=re.compile("^MatMul$")).count() == products > 0
