"""What the reader of a report on ONNX Runtime must be told."""

from __future__ import annotations

import importlib.metadata

from partdiff.protocol.requests import ModelRequest
from partdiff.snapshot import INPUT, ops
from partdiff.worker.engines.onnxruntime.origins import missing_layers
from partdiff.worker.engines.onnxruntime.providers import QNN, Provider
from partdiff.worker.engines.onnxruntime.reader import Reading
from partdiff.worker.frontends.names import listed
from partdiff.worker.process.journal import Journal


def about_provider(provider: Provider, journal: Journal) -> None:
    for prefix in ("onnxruntime-", "onnxruntime-ep-"):
        for package in importlib.metadata.distributions(name=prefix + provider.short_name):
            journal.version(prefix + provider.short_name, package.version)
    target = [f"{k} {v}" for k, v in provider.options.items() if k in ("soc_model", "device_type")]
    if target:
        journal.fill(backend_label=f"{provider.short_name} (onnxruntime, {target[0]})")


def about_sizes(file: Reading, request: ModelRequest, journal: Journal) -> None:
    inputs = [node for node in file.graph.nodes if node.op == INPUT]
    if still_open := [node.label for node in inputs if None in node.type.shape]:
        journal.caveat(
            f"The session was made with the sizes of {listed(still_open)} open, as in the file. "
            "In the MACs and bytes, each counts as 1."
        )
    elif request.shapes:
        journal.caveat(
            "The session was made with the given sizes fixed. If the file leaves them open, "
            "a session on the file as it is may be placed otherwise."
        )


def about_placement(placed: Reading, file: Reading, provider: Provider, journal: Journal) -> None:
    if missing := [node.label for node in missing_layers(placed, file)]:
        journal.caveat(
            f"ONNX Runtime's optimisers left no layer for {listed(missing)} of the file. They fold "
            "what is constant, join equal or neighbouring layers, and drop a branch not taken."
        )
    nodes = placed.graph.nodes
    in_float = [
        node
        for node in nodes
        if node.region is not None and ops.is_layer(node) and node.type.dtype == "float32"
        if not all(nodes[each].op == "DequantizeLinear" for each in node.producers)
    ]
    is_hexagon = "Htp" in provider.options.get("backend_path", "")
    if in_float and provider.name == QNN and is_hexagon:
        journal.caveat("The Hexagon NPU computes float32 layers in float16.")
