"""Relay text as it reaches us: saved by other tools, pasted, cut, or absurd."""

import hashlib
import html
import re

import pytest
from formats.dumps.dump_support import ONNX_DUMP, TF_DUMP, as_forum_post, graph_of, read
from support import CASES, MNIST_ONNX, MNIST_TF

from partdiff.errors import PartdiffError
from partdiff.formats.dumps import read_dump, recognise
from partdiff.formats.dumps.size_caps import MOST_BYTES
from partdiff.snapshot import storage

TEXT = TF_DUMP.read_text()
MAIN = "def @main(%x: Tensor[(1, 8), float32]) {\n"

SPELLINGS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "forum": as_forum_post,
    "windows quotes": lambda text: as_forum_post(text).replace("\u2192", "->").encode("cp1252"),
    "no asterisks": lambda text: text.replace("*", ""),
    "one line": lambda text: " ".join(text.partition("\n")[2].split()),
    "wrapped": lambda text: text.replace(", ", ",\n"),
    "entities": html.escape,
    "quoted reply": lambda text: re.sub(r"(?m)^", "> ", text),
    "code block": lambda text: f"See:\n```\n{text}\n```\nThanks",
    "log": lambda text: "\x1b[32m[12:00:01]\x1b[0m print_ir.cc:30: " + text.partition("\n")[2],
    "notebook": repr,
    "spans of TVM 0.8": lambda text: re.sub(
        r"(/\* ty=[^*]*) span=(\S+):0:0 ", r"/* \2 */ \1 ", text
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gives_the_same_graph(spelling):
    assert graph_of(SPELLINGS[spelling](TEXT)) == graph_of(TEXT)


def test_a_snapshot_says_where_it_came_from():
    snapshot = read_dump(ONNX_DUMP, "relay-text")
    assert (snapshot.evidence, snapshot.imported) == ("inferred", None)
    assert snapshot.settings.backend == snapshot.backend_label == "vitis_ai"
    assert snapshot.model.sha256 == hashlib.sha256(ONNX_DUMP.read_bytes()).hexdigest()
    assert snapshot.text == ONNX_DUMP.read_text()
    assert not any(node.attempts for node in snapshot.partitioned.nodes)


def test_without_main_the_external_functions_are_the_graph():
    pair = "(Tensor[(1, 2), float32], Tensor[(1, 6), float32])"
    snapshot = read(f'def @npu_0(%a: {pair}, Compiler="npu") {{ concatenate(%a, axis=1) }}')
    graph = snapshot.partitioned
    assert [(r.name, r.takes_tuple) for r in graph.regions] == [("npu_0", True)]
    assert [(o.index, o.type.nbytes) for o in graph.nodes[1].inputs] == [(0, 8), (1, 24)]
    assert any("no main function" in caveat for caveat in snapshot.caveats)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        MNIST_TF.read_bytes(),
        MNIST_ONNX.read_bytes(),
        b"\x08\x07\x32\x7f\n" + TEXT.encode(),
        f"<!DOCTYPE html>\n<pre>\n{TEXT}</pre>".encode(),
        b'node {\n  name: "def @main(%x)"\n  op: "Placeholder"\n}\n',
        b'{"root": 1, "nodes": [{"type_key": ""}], "b64ndarrays": []}',
        b'{"nodes": [{"op": "null", "name": "data", "inputs": []}], "arg_nodes": [0]}',
        storage.dumps(read(TEXT)).encode(),
    ],
    ids=["empty", "pb", "onnx", "binary", "html", "pbtxt", "module", "mxnet", "snapshot"],
)
def test_other_files_are_not_claimed(tmp_path, content):
    (tmp_path / "dump.txt").write_bytes(content)
    assert recognise(tmp_path / "dump.txt") is None


def test_folders_and_missing_files_are_not_claimed():
    assert recognise(CASES) is recognise(CASES / "absent") is None
    with pytest.raises(PartdiffError, match="absent: cannot be read"):
        read_dump(CASES / "absent", "relay-text")


def chain(length, step="exp(%{})"):
    lines = "".join(f"%{n + 1} = {step.format(n, n)};\n" for n in range(length))
    return f"{MAIN}%0 = exp(%x);\n{lines}"


def test_a_long_chain_needs_no_recursion():
    graph = graph_of(chain(10_000) + "%10000 }")
    assert len(graph.nodes) == 10_002
    assert str(graph.outputs[0].type) == "float32[1,8]"


DOUBLING_CALLS = MAIN + "@f40(%x) }\ndef @f0(%a) { exp(%a) }\n"
DOUBLING_CALLS += "".join(f"def @f{n + 1}(%a) {{ @f{n}(@f{n}(%a)) }}\n" for n in range(40))
REFUSED = {
    "cut short where": TEXT[: TEXT.index(") ->")],
    "limit of 500 places": chain(600, "exp(...)"),
    "twice. Keep only the partitioned module": TEXT + TEXT,
    "has 2 parameters but is called with 1": MAIN + "@f(%x) } def @f(%a, %b) { %a }",
    "no such field": MAIN + "%x.3 }",
    "impossible shape": MAIN.replace("8", "9" * 20) + "%x }",
    "limit of 100 levels": MAIN + "exp(" * 5000,
    "limit of 100,000 nodes": chain(100_001),
    "limit of 2,000,000 steps": chain(60, "(%{}, %{})") + "%60 }",
    "more than the limit of 100,000": DOUBLING_CALLS,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(cause):
    with pytest.raises(PartdiffError, match=f"dump: .*{re.escape(cause)}"):
        read(REFUSED[cause])


def test_only_metadata_may_exceed_the_limit_on_size():
    padding = " " * MOST_BYTES
    assert graph_of(f"{TEXT}#[metadata]\n{padding}") == graph_of(TEXT)
    with pytest.raises(PartdiffError, match="limit of 32 MiB"):
        read(TEXT + padding)
