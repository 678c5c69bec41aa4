"""Says why each node is on the host: in the provider's words, and by asking about it alone."""

from __future__ import annotations

import hashlib
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Dict, Hashable, List, Optional

from partdiff.engines.onnxruntime import rewrites
from partdiff.engines.onnxruntime.backends import OFFLOAD_IO
from partdiff.snapshot import INPUT, Node, Remedy, RuleVerdict, work
from partdiff.worker.engines.onnxruntime.log import LoggedVerdict, verdicts_in
from partdiff.worker.engines.onnxruntime.probes import Probe, Variant, probe_of, variants
from partdiff.worker.engines.onnxruntime.providers import Provider
from partdiff.worker.engines.onnxruntime.reader import Reading
from partdiff.worker.engines.onnxruntime.record import record_of
from partdiff.worker.frontends.onnx.onnx_functions import definition

_MOST_KINDS = 24
"""Of host nodes to ask about. Each takes a few sessions."""
_NO_SIZES = "export the model with fixed sizes, or give them with --dim or --shape"


class Verdicts:
    """`has_sizes` says whether pin-sizes has a size for each open axis of the inputs."""

    def __init__(
        self, placed: Reading, provider: Provider, log: str, answers: Path, has_sizes: bool
    ) -> None:
        """What a probe shows is kept in the folder `answers`, for the model's later trials."""
        self._placed, self._provider, self._answers = placed, provider, answers
        self._logged, self._has_sizes = verdicts_in(log), has_sizes
        self._readers = placed.graph.consumers()
        self._by_kind: Dict[Hashable, Optional[RuleVerdict]] = {}
        self._offloaded = {node.op for node in placed.graph.nodes if node.region is not None}
        self._is_open = any(None in n.type.shape for n in placed.graph.nodes if n.op == INPUT)

    def attach(self) -> None:
        nodes, protos = self._placed.graph.nodes, self._placed.protos
        named = {proto.name: nodes[number] for number, proto in protos.items()}
        on_host = [nodes[number] for number in protos if nodes[number].region is None]
        for node in sorted(on_host, key=lambda node: not work.is_heavy(node)):
            logged = self._logged.get(protos[node.id].name)
            target = named.get(logged.target, node) if logged and logged.target else node
            if verdict := self._verdict(target, logged):
                node.attempts = [verdict]

    def _verdict(self, node: Node, logged: Optional[LoggedVerdict]) -> Optional[RuleVerdict]:
        """The provider's own reason settles it where that is clear."""
        said = logged.reason if logged and not logged.passed else ""
        rule = f"{self._provider.name}, on {self._placed.protos[node.id].op_type}"
        reason = f'the provider says "{said}"'
        quoted = RuleVerdict("refused", "observed", rule, reason, condition=said)
        if logged and logged.passed:
            reason = "the provider accepts them one by one, and then leaves them out of its regions"
            return RuleVerdict("accepted", "observed", self._provider.name, reason)
        if said.startswith("Operators of type") and "are not supported" in said:
            said = said.partition(".")[0]  # the rest names the node
            quoted = replace(quoted, condition=said, remedies=self._respelling(node))
            if node.op not in self._offloaded:
                return replace(quoted, outcome="no-rule")
            return replace(
                quoted, reason=f"the provider takes {node.op} only as a part of a fusion"
            )
        if "is configured to not take" in said:
            advice = f"that moves fewer bytes; --option {OFFLOAD_IO.name}=false offloads them"
            return replace(quoted, rule=self._provider.name, help=advice, concept="deliberate")
        if _has_open_size(node) and any(word in said.lower() for word in ("shape", "dynamic")):
            return self._about_sizes(quoted)

        kind = _kind(node, self._placed), said
        if kind not in self._by_kind and len(self._by_kind) < _MOST_KINDS:
            self._by_kind[kind] = self._by_experiment(node, quoted)
        return self._by_kind.get(kind) or (quoted if said else None)

    def _by_experiment(self, node: Node, quoted: RuleVerdict) -> Optional[RuleVerdict]:
        """None if the experiments show nothing."""
        probe = probe_of(node, self._placed, self._readers[node.id])
        alone = self._takes(probe) if probe else None
        if probe is None or alone is None:
            return None
        if alone and quoted.condition:
            return replace(quoted, reason=f"{quoted.reason}, although it takes the node by itself")
        if alone:
            reason = (
                "the provider takes such a node by itself, and leaves it out of its regions here"
            )
            return RuleVerdict("accepted", "inferred", self._provider.name, reason)
        for variant in variants(probe, self._placed.model.opset):
            if self._takes(variant.probe):
                return self._shown_by(variant, node, quoted)
        if any(None in result.shape for result in node.outputs):
            reason = (
                f"the size of the result of {node.op} is open, and no form that was tried is taken"
            )
            return self._about_sizes(replace(quoted, evidence="inferred", reason=reason))
        remedies = self._respelling(node)
        if not quoted.condition and node.op not in self._offloaded:
            reason = f"the provider takes no form of {node.op} that was tried"
            return RuleVerdict("no-rule", "inferred", quoted.rule, reason, remedies=remedies)
        reason = f"the provider refuses this {node.op}, and each other form of it that was tried"
        return replace(quoted, reason=reason, remedies=remedies)

    def _shown_by(self, variant: Variant, node: Node, quoted: RuleVerdict) -> RuleVerdict:
        verdict = replace(
            quoted,
            reason=f"asked about it alone, the provider {variant.reason}",
            subject=variant.subject,
            observed=variant.observed,
            required=variant.required,
            concept=variant.concept,
            remedies=self._respelling(node),
        )
        if variant.concept == "dynamic-shape":
            return self._about_sizes(verdict)
        if variant.concept == "not-constant":
            may_pin = self._is_open and self._has_sizes  # the operand may be worked out from a size
            first = rewrites.PIN_SIZES if may_pin else rewrites.FOLD_CONSTANTS
            verdict.remedies.insert(0, first.step())
        if variant.concept == "quantised" and variant.required == "float32":
            verdict.help = f"leave {node.op} out of the quantisation"
        elif variant.concept == "quantised":
            verdict.help = f"quantise the activations to {variant.required}"
        if variant.has_fewer_axes and node.op == "GatherND":
            verdict.remedies.append(rewrites.FLATTEN_INDICES.step())
        is_exact = variant.required in rewrites.WIDER.get(variant.observed, ())
        if variant.concept == "dtype" and is_exact and node.op in rewrites.ONLY_MOVE_VALUES:
            casts = f"{node.op},{variant.observed},{variant.required}"
            verdict.remedies.insert(0, rewrites.CAST_AROUND.step(casts))
        return verdict

    def _about_sizes(self, verdict: RuleVerdict) -> RuleVerdict:
        verdict = replace(verdict, subject="shape", concept="dynamic-shape", symbolic=True)
        if not self._is_open:
            advice = "this size is only known at run time, so export the model with a fixed one"
            return replace(verdict, help=advice, remedies=[rewrites.FOLD_CONSTANTS.step()])
        if not self._has_sizes:
            return replace(verdict, help=_NO_SIZES, remedies=[])
        advice = "export the model with fixed sizes"
        return replace(verdict, help=advice, remedies=[rewrites.PIN_SIZES.step()])

    def _respelling(self, node: Node) -> List[Remedy]:
        proto, placed = self._placed.protos[node.id], self._placed
        has_one = definition(proto, placed.model.opset, placed.types, set(), or_later=True)
        return [rewrites.SPELL_OUT.step(proto.op_type)] if has_one else []

    def _takes(self, probe: Probe) -> Optional[bool]:
        """None if no session can be made of it."""
        content = probe.model(self._placed.model.proto).SerializeToString()
        answer = self._answers / hashlib.sha256(repr(self._provider).encode() + content).hexdigest()
        if not answer.exists():
            with tempfile.TemporaryDirectory(dir=self._answers) as name:
                folder = Path(name)
                (folder / "probe.onnx").write_bytes(content)
                record = record_of(folder / "probe.onnx", self._provider, folder)
                is_taken = any(each.op == probe.node.op_type for r in record.regions for each in r)
                (folder / "answer").write_text("" if record.error else str(int(is_taken)))
                (folder / "answer").replace(answer)  # another trial may be reading it
        return {"0": False, "1": True}.get(answer.read_text())


def _has_open_size(node: Node) -> bool:
    return any(None in kind.shape for kind in (*(o.type for o in node.inputs), *node.outputs))


def _kind(node: Node, placed: Reading) -> Hashable:
    """Nodes that differ only in their sizes and their constants' values are asked about once."""
    operands = [
        (
            operand.type.dtype,
            [size is None for size in operand.type.shape],
            operand.node is None and not operand.unbound,
            operand.node is not None and placed.graph.nodes[operand.node].op == "DequantizeLinear",
        )
        for operand in node.inputs
    ]
    return repr((node.op, sorted(node.attrs.items()), operands))
