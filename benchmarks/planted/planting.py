"""What a kind of change is, and how one is planted at a node of a healthy network."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import onnx

from benchmarks.planted.builder import Builder, Operand, attributes, shapes, weights

Changes = Literal["nothing", "structure", "weights"]


@dataclass
class Site:
    """A node of the healthy network, and the means to write something in its place."""

    builder: Builder
    op_type: str
    operands: list[Operand]
    attrs: dict[str, Any]
    shape: list[int]
    """Of the first operand."""

    @property
    def x(self) -> str:
        return self.operands[0]

    def op(self, op_type: str, *operands: Operand, **attrs: Any) -> Any:
        return self.builder.op(op_type, *operands, **attrs)

    def same(self, *operands: Operand, **attrs: Any) -> str:
        """The node itself, on these operands or else its own, with some attributes changed."""
        return self.op(self.op_type, *(operands or self.operands), **(self.attrs | attrs))


@dataclass(frozen=True)
class Kind:
    write: Callable[[Site], str]
    fits: Callable[[Site], bool]
    inserted: bool = False
    """It goes before the node, which stays. Otherwise it takes the node's place."""
    changes: Changes = "nothing"
    """What differs in the function: "structure" covers attributes and scalars too."""

    @property
    def name(self) -> str:
        return self.write.__name__.replace("_", "-")

    @property
    def held_back(self) -> bool:
        return self.write.__module__.endswith(".held_back")


KINDS: dict[str, Kind] = {}


def kind(fits: Callable[[Site], bool], **traits: Any) -> Callable[[Callable[[Site], str]], Kind]:
    def declare(write: Callable[[Site], str]) -> Kind:
        made = Kind(write, fits, **traits)
        return KINDS.setdefault(made.name, made)

    return declare


def at(op_type: str, **attrs: Any) -> Callable[[Site], bool]:
    return lambda s: s.op_type == op_type and attrs.items() <= s.attrs.items()


def between_layers(site: Site) -> bool:
    return site.op_type in ("Conv", "Gemm") and site.x != "input"


def between_convolutions(site: Site) -> bool:
    return between_layers(site) and site.op_type == "Conv" and site.shape[-1] > 1


def places(model: onnx.ModelProto, change: Kind) -> list[int]:
    """The positions of the nodes at which this kind can be planted."""
    sites = (_site(Builder(""), model, node, {}) for node in model.graph.node)
    return [position for position, site in enumerate(sites) if change.fits(site)]


def plant(
    model: onnx.ModelProto, changes: Mapping[int, Kind]
) -> tuple[onnx.ModelProto, list[list[str]]]:
    """The changed model, and the names of each change's nodes.

    Every node and weight is renamed, as in an export by another tool.
    """
    builder = Builder("/n{number}/{op}")
    renamed: dict[str, str] = {}
    planted = []
    for position, node in enumerate(model.graph.node):
        site = _site(builder, model, node, renamed)
        change, start = changes.get(position), len(builder.nodes)
        result = change.write(site) if change else site.same()
        if change:
            planted.append([each.name for each in builder.nodes[start:]])
            if change.inserted:
                result = site.same(result, *site.operands[1:])
        renamed[node.output[0]] = result
    return builder.model(shapes(model)["input"]), planted


def _site(
    builder: Builder, model: onnx.ModelProto, node: onnx.NodeProto, renamed: dict[str, str]
) -> Site:
    known = weights(model) | renamed
    operands = [known.get(name, name) for name in node.input]
    return Site(builder, node.op_type, operands, attributes(node), shapes(model)[node.input[0]])
