"""Reading a dump from a string, and damaging one as a forum does."""

import dataclasses
import json
import re
import tempfile
from pathlib import Path

from support import FIXTURES

from partdiff.formats.dumps import read_dump, recognise
from partdiff.snapshot import storage

TF_DUMP = FIXTURES / "dumps" / "mnist_cnn.tf.relay.txt"
ONNX_DUMP = FIXTURES / "dumps" / "mnist_cnn.onnx.relay.txt"


def read(content, format=None):
    """The Snapshot, which must also be one that can be saved and loaded."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "dump"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        snapshot = read_dump(path, format or recognise(path))
    assert storage.loads(storage.dumps(snapshot), "dump") == snapshot
    return snapshot


def graph_of(content):
    return read(content).partitioned


def without(graph, **blank):
    return dataclasses.replace(graph, nodes=[dataclasses.replace(n, **blank) for n in graph.nodes])


def as_forum_post(text):
    """Markdown without a code block: emphasis, typography, and lines that are joined."""
    text = re.sub(r"\*(/[^*\n]*/)\*", r"\1", text)
    text = re.sub(r"\*(/[^*\n]*;)\n([^*\n%]*(?:%[^*\n=]*)?/)\*", r"\1 \2", text)
    text = re.sub(r'"([^"\n]*)"', "\u201c\\1\u201d", text).replace("->", "\u2192")
    return "Hi all, this is what I get:\n\n" + re.sub(r"\n *}", " }", text) + "\nAny idea (why)?"


def without_types(text):
    return re.sub(r" /\* ty=(?:(?! span=).)*?( span=.*?)? \*/", _keep_span, text)


def _keep_span(comment):
    return f" /*{comment[1]} */" if comment[1] else ""


def renumbered(text, random):
    """Another order of nodes, with other weight names, name suffixes and storage."""
    old = json.loads(text)
    order, waiting = [], list(range(len(old["nodes"])))
    while waiting:
        ready = [n for n in waiting if all(e[0] in order for e in old["nodes"][n]["inputs"])]
        order.append(random.choice(ready))
        waiting.remove(order[-1])

    def moved(entries):
        return [[order.index(node), *rest] for node, *rest in entries]

    nodes, rows, starts = [], [], [0]
    for number, was in enumerate(order):
        node = {**old["nodes"][was], "inputs": moved(old["nodes"][was]["inputs"])}
        if node["op"] == "null":
            node["name"] = re.sub(r"^p\d+$", f"p{number}", node["name"])
        elif node["attrs"]["func_name"] != "__nop":
            node["name"] = re.sub(r"_\d+$", "", node["attrs"]["func_name"]) + f"_{number}"
            node["attrs"] = {**node["attrs"], "func_name": node["name"]}
        nodes.append(node)
        rows += range(*old["node_row_ptr"][was : was + 2])
        starts.append(len(rows))
    attrs = {key: [kind, [row[r] for r in rows]] for key, (kind, row) in old["attrs"].items()}
    attrs["storage_id"][1] = list(range(len(rows)))
    variables = sorted(map(order.index, old["arg_nodes"]))
    new = {"nodes": nodes, "arg_nodes": variables, "heads": moved(old["heads"]), "attrs": attrs}
    return json.dumps({**new, "node_row_ptr": starts})
