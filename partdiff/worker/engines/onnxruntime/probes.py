"""Models of one operator, in the form that it has and in others, to ask a provider about."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Tuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from partdiff.engines.onnxruntime.rewrites import WIDER
from partdiff.snapshot import Node, Tensor
from partdiff.snapshot.graph import Concept
from partdiff.worker.engines.onnxruntime.reader import Reading
from partdiff.worker.engines.onnxruntime.tensor_types import in_standard_layout

_ANY_SIZE, _USUAL_RANK = 8, 4
_FLOAT = onnx.TensorProto.FLOAT
_QUANTISE, _DEQUANTISE = "QuantizeLinear", "DequantizeLinear"


@dataclass(frozen=True)
class Probe:
    node: onnx.NodeProto
    around: Tuple[onnx.NodeProto, ...]
    """The dequantise nodes before it and the quantise nodes after it."""
    types: Dict[str, Tensor]
    """Of all that these nodes read."""
    values: Dict[str, Any]
    """Of the constants among that."""

    def model(self, like: onnx.ModelProto) -> onnx.ModelProto:
        model = onnx.ModelProto(ir_version=max(like.ir_version, 4), opset_import=like.opset_import)
        graph = model.graph
        graph.name = "probe"
        graph.node.extend([*in_standard_layout(self.node), *self.around])
        read = dict.fromkeys(name for node in graph.node for name in node.input if name)
        written = [name for node in graph.node for name in node.output if name]
        for name in (each for each in read if each not in written):
            if name in self.values:
                graph.initializer.append(numpy_helper.from_array(self.values[name], name))
            else:
                kind = self.types[name]
                element = helper.np_dtype_to_tensor_dtype(np.dtype(kind.dtype))
                graph.input.append(helper.make_tensor_value_info(name, element, kind.shape))
        # OpenVINO leaves a model of one light node alone, so the node gets company.
        other = "Sigmoid" if self.node.op_type == "Relu" else "Relu"
        graph.node.append(helper.make_node(other, ["probe input"], ["probe output"]))
        graph.input.append(helper.make_tensor_value_info("probe input", _FLOAT, [1, _ANY_SIZE]))
        written.append("probe output")
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in written if name not in read)
        return model


class Variant(NamedTuple):
    """A probe with one thing changed, and what it shows if the provider then takes it."""

    probe: Probe
    subject: str
    observed: str
    required: str
    reason: str
    """What the provider does, such as "takes Conv only with fixed sizes"."""
    concept: Concept = ""
    has_fewer_axes: bool = False


def probe_of(node: Node, placed: Reading, readers: List[int]) -> Optional[Probe]:
    """None for control flow, and where a type is unknown."""
    nodes, around = placed.graph.nodes, []
    if node.op not in (_QUANTISE, _DEQUANTISE):
        around = [each for each in dict.fromkeys(node.producers) if nodes[each].op == _DEQUANTISE]
        around += [each for each in readers if around and nodes[each].op == _QUANTISE]
    protos = [placed.protos[each] for each in (node.id, *around)]
    operands = {name: placed.operand(name) for each in protos for name in each.input if name}
    if node.op == "control_flow" or not all(each.type.dtype for each in operands.values()):
        return None
    values = {}
    for name, operand in operands.items():
        stored = placed.constants.get(name)
        if operand.node is None and not operand.unbound:
            is_small = stored is not None and not stored.external_data
            values[name] = (
                numpy_helper.to_array(stored) if stored and is_small else _ones(operand.type)
            )
    types = {name: operand.type for name, operand in operands.items()}
    return Probe(protos[0], tuple(protos[1:]), types, values)


def variants(probe: Probe, opset: int) -> Iterator[Variant]:
    """After the first, which fixes any open size, all have fixed sizes."""
    if any(None in kind.shape for kind in probe.types.values()):
        probe = replace(probe, types={name: _sized(kind) for name, kind in probe.types.items()})
        reason = f"takes {probe.node.op_type} only with fixed sizes"
        yield Variant(probe, "shape", "open", "fixed", reason, "dynamic-shape")
    yield from _with_other_quantisation(probe)
    yield from _with_other_types(probe, opset)
    yield from _with_fewer_axes(probe)
    yield from _with_constants(probe)
    yield from _with_default_attributes(probe)
    for flatter in _with_fewer_axes(probe):
        for both in _with_other_types(flatter.probe, opset):
            reason = (
                f"takes this {probe.node.op_type} only with two changes: {both.required} for "
                f"{both.observed}, and {flatter.required} axes for {flatter.observed}"
            )
            yield both._replace(reason=reason, has_fewer_axes=True)


def _with_other_quantisation(probe: Probe) -> Iterator[Variant]:
    first = next((each for each in probe.around if each.op_type == _DEQUANTISE), None)
    if first is not None:
        dtype = probe.types[first.input[0]].dtype
        if dtype in ("int8", "int16"):
            reason = f"takes this {probe.node.op_type} quantised to u{dtype}, but not to {dtype}"
            yield Variant(_unsigned(probe, dtype), "dtype", dtype, f"u{dtype}", reason, "quantised")
        weights = [each.output[0] for each in probe.around if each.input[0] in probe.values]
        values = {**probe.values, **{name: _ones(probe.types[name]) for name in weights}}
        reason = f"takes this {probe.node.op_type} in float, but not quantised to {dtype}"
        changed = replace(probe, around=(), values=values)
        yield Variant(changed, "dtype", dtype, "float32", reason, "quantised")


def _unsigned(probe: Probe, dtype: str) -> Probe:
    """Steps and zero points move up together, so they stand for the same numbers."""
    names = [name for name, kind in probe.types.items() if kind.dtype == dtype]
    types = {name: replace(probe.types[name], dtype=f"u{dtype}") for name in names}
    values = {
        name: np.asarray(probe.values[name].astype(int) - np.iinfo(dtype).min, f"u{dtype}")
        for name in names
        if name in probe.values
    }
    return replace(probe, types={**probe.types, **types}, values={**probe.values, **values})


def _with_other_types(probe: Probe, opset: int) -> Iterator[Variant]:
    for names in [] if probe.around else _typed_alike(probe.node, opset):
        dtype = probe.types[names[0]].dtype
        others = WIDER.get(dtype) or ("float32" if "float" in dtype else "int32", "float32")
        for other in (each for each in dict.fromkeys(others) if each != dtype):
            types = {name: replace(probe.types[name], dtype=other) for name in names}
            values = {n: probe.values[n].astype(other) for n in names if n in probe.values}
            changed = replace(
                probe, types={**probe.types, **types}, values={**probe.values, **values}
            )
            reason = f"takes this {probe.node.op_type} on {other}, but not on {dtype}"
            yield Variant(changed, "dtype", dtype, other, reason, "dtype")


def _typed_alike(node: onnx.NodeProto, opset: int) -> List[List[str]]:
    """The operands that must share a type, for each type that may be chosen."""
    if not onnx.defs.has(node.op_type, opset):
        return []
    formals = onnx.defs.get_schema(node.op_type, opset).inputs
    groups: Dict[str, List[str]] = {}
    for position, name in enumerate(node.input):
        formal = formals[min(position, len(formals) - 1)]
        if name and len(formal.types) > 1:
            groups.setdefault(formal.type_str, []).append(name)
    return list(groups.values())


def _with_fewer_axes(probe: Probe) -> Iterator[Variant]:
    """The leading axes are left out, of the operands and of what the node says about axes."""
    node, values = copy.deepcopy(probe.node), dict(probe.values)
    rank = max((len(kind.shape) for kind in probe.types.values()), default=0)
    if node.op_type == "Reshape" and node.input[1] in values:
        rank = max(rank, len(values[node.input[1]]))
        values[node.input[1]] = np.array([-1], np.int64)
    if rank <= _USUAL_RANK:
        return
    dropped = rank - _USUAL_RANK
    for attribute in node.attribute:
        if attribute.name == "perm":
            attribute.ints[:] = [axis - dropped for axis in attribute.ints if axis >= dropped]
        elif attribute.name == "axis" and attribute.i >= 0:
            attribute.i = max(attribute.i - dropped, 0)
    types = {n: replace(kind, shape=kind.shape[-_USUAL_RANK:]) for n, kind in probe.types.items()}
    values = {n: v[(0,) * max(v.ndim - _USUAL_RANK, 0) + (...,)] for n, v in values.items()}
    reason = f"takes this {node.op_type} on {_USUAL_RANK} axes, but not on {rank}"
    changed = Probe(node, probe.around, types, values)
    yield Variant(changed, "shape", str(rank), str(_USUAL_RANK), reason, "rank", True)


def _with_constants(probe: Probe) -> Iterator[Variant]:
    """Each operand after the first alone, and then all of them."""
    sources = {each.output[0]: each.input[0] for each in probe.around}
    read = [sources.get(name, name) for name in probe.node.input[1:] if name]
    computed = [name for name in read if name not in probe.values]
    for names in [*([name] for name in computed), *([computed] if computed[1:] else [])]:
        values = {**probe.values, **{name: _ones(probe.types[name]) for name in names}}
        which = (
            "constant operands" if names[1:] else f"a constant operand {read.index(names[0]) + 2}"
        )
        reason = f"takes this {probe.node.op_type} only with {which}"
        changed = replace(probe, values=values)
        yield Variant(changed, "constant", "computed", "constant", reason, "not-constant")


def _with_default_attributes(probe: Probe) -> Iterator[Variant]:
    for position, attribute in enumerate(probe.node.attribute):
        node = copy.deepcopy(probe.node)
        del node.attribute[position]
        value = helper.get_attribute_value(attribute)
        if not isinstance(value, (int, float, bytes, list)):
            continue
        text = value.decode() if isinstance(value, bytes) else str(value)
        reason = f"takes this {node.op_type} with the default {attribute.name}, but not with {text}"
        yield Variant(replace(probe, node=node), attribute.name, text, "its default", reason)


def _sized(kind: Tensor) -> Tensor:
    return replace(kind, shape=tuple(size or _ANY_SIZE for size in kind.shape))


def _ones(kind: Tensor) -> Any:
    return np.ones([size or 1 for size in kind.shape], kind.dtype)
