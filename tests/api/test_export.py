"""A Graph as edges, as networkx and as DOT."""

import xml.etree.ElementTree as ET

import networkx
import pygraphviz
from formats.dumps.dump_support import ONNX_DUMP, graph_of

from partdiff.export import Edge, edges, to_dot, to_networkx
from partdiff.snapshot import Tensor

SQUARE = """def @main(%x: Tensor[(2, 4), int8]) {
  %0 = split(%x, indices_or_sections=2) /* ty=(Tensor[(1, 4), int8], Tensor[(1, 4), int8]) */;
  %1 = multiply(%0.1, %0.1);
  subtract(2, %1)
}"""


def test_edges_keep_operand_positions_and_output_indices():
    half = Tensor((1, 4), "int8")
    assert edges(graph_of(SQUARE)) == [
        Edge(0, 1, 0, 0, Tensor((2, 4), "int8")),
        Edge(1, 2, 0, 1, half),
        Edge(1, 2, 1, 1, half),
        Edge(2, 3, 1, 0, half),
    ]


def test_networkx_keeps_parallel_edges_and_constants():
    dag = to_networkx(graph_of(SQUARE))
    assert dag.number_of_edges(1, 2) == 2
    assert dag[1][2][1] == {"position": 1, "index": 1, "shape": (1, 4), "dtype": "int8", "bytes": 4}
    assert dag.nodes[3]["constants"][0].value == 2
    assert dag.graph["outputs"] == [(3, 0)]


def test_networkx_has_every_attribute_and_shares_none():
    graph = graph_of(ONNX_DUMP.read_text())
    dag = to_networkx(graph)
    assert networkx.is_directed_acyclic_graph(dag)
    conv = dag.nodes[3]
    assert (conv["op"], conv["region"], conv["compiler"]) == ("nn.conv2d", 0, "vitis_ai")
    assert (conv["shapes"], conv["dtypes"]) == ([(1, 14, 14, 16)], ["float32"])
    assert conv["attrs"] == graph.nodes[3].attrs
    conv["attrs"]["padding"].clear()
    assert graph.nodes[3].attrs["padding"] == [1, 1, 2, 2]


def test_dot_draws_regions_as_clusters():
    graph = graph_of(ONNX_DUMP.read_text())
    drawing = pygraphviz.AGraph(string=to_dot(graph))
    assert [sorted(cluster.nodes()) for cluster in drawing.subgraphs()] == [["n3", "n4"]]
    assert (len(drawing.nodes()), len(drawing.edges())) == (len(graph.nodes), len(edges(graph)))
    assert "padding=[1, 1, 2, 2]" in drawing.get_node("n3").attr["label"]


def test_hostile_names_stay_text():
    graph = graph_of(ONNX_DUMP.read_text())
    names = ['"]; evil [URL="x"]; //', "\\N \\l", "<b>&amp;</b>", "ends in \\"]
    graph.nodes[0].names = [*names, "a\n\0b"]
    graph.regions[0].name = '} "'
    drawing = pygraphviz.AGraph(string=to_dot(graph))
    assert len(drawing.nodes()) == len(graph.nodes)
    svg = ET.fromstring(drawing.draw(format="svg", prog="dot"))
    assert {*names, "a\\n\\x00b", '} "'} <= set(svg.itertext())
