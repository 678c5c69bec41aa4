"""Runs a rules file: its passes, then TVM's pattern merging, annotation and outlining."""

from __future__ import annotations

import functools
from dataclasses import replace
from pathlib import Path
from typing import Any, Dict, List, Sequence

import tvm
from tvm import relay

from partdiff.snapshot import INPUT, RuleVerdict
from partdiff.worker.checks.patterns import PatternIndex
from partdiff.worker.engines.relay.backends.rules import chains
from partdiff.worker.engines.relay.backends.rules.checks import refusals, refusals_alone
from partdiff.worker.engines.relay.backends.rules.names import (
    relay_operators,
    require_known_names,
    unknown_steps,
)
from partdiff.worker.engines.relay.backends.rules.regions import dropped_regions
from partdiff.worker.engines.relay.call_sites import RelayWalk, leaves
from partdiff.worker.engines.relay.pattern_shapes import RelayPatternShapes
from partdiff.worker.engines.relay.timeline import shallow_copy
from partdiff.worker.pipeline.call_sites import GraphReading
from partdiff.worker.pipeline.pipeline_run import Run
from partdiff.worker.pipeline.prepare import prepared


def partition_by_rules(path: str, run: Run) -> Any:
    rules, file = run.request.rules, Path(path).name
    run.journal.fill(backend_label=f"{rules['name']} ({file})")
    steps = [] if any(unknown_steps(rules)) else [step["step"] for step in rules["steps"]]
    module = prepared("relay", steps, run.module, run.params)
    reading = run.observer.read(module)
    require_known_names(path, rules, reading.graph)
    judge = _Judge(run, reading)
    run.observer.checks = functools.partial(refusals_alone, rules)
    passes = judge.passes()
    outlined = passes(shallow_copy(module))
    if judge.drop_regions(run.observer.read(outlined)):
        outlined = passes(module)
    judge.explain(run.observer.read(outlined), file)
    return outlined


class _Judge:
    """Answers TVM's callbacks. It knows a call by its key, which partitioning does not change."""

    def __init__(self, run: Run, reading: GraphReading) -> None:
        self._reading = reading
        self._run, self._rules = run, run.request.rules
        self._nodes = dict(zip(reading.keys, reading.graph.nodes))
        self._walk = RelayWalk(run.observer.reader.keys)
        self._refused: Dict[int, List[RuleVerdict]] = {}
        self._dropped: Dict[int, RuleVerdict] = {}
        self._patterns = [
            (pattern, chain, chains.dataflow_pattern(chain))
            for pattern in self._rules["patterns"]
            for chain in chains.variants(pattern["links"])
        ]

    def passes(self) -> Any:
        target = _unused_target(self._rules["name"])
        met = {node.op for node in self._nodes.values()} if self._run.request.assumed else set()
        for op in {*self._rules["ops"], *met.intersection(relay_operators())}:
            tvm.ir.register_op_attr(op, f"target.{target}", self._accepts_call)
        # Made past the observer's hooks, which would trace these callbacks instead of the rules.
        merge = tvm.get_global_func("relay._transform.MergeComposite")(
            [f"{target}.{pattern['name']}" for pattern, _, _ in self._patterns],
            [shape for _, _, shape in self._patterns],
            *(functools.partial(self._accepts_match, p, chain) for p, chain, _ in self._patterns),
        )
        annotate = tvm.get_global_func("relay._transform.AnnotateTarget")([target], True)
        outline = [relay.transform.MergeCompilerRegions(), relay.transform.PartitionGraph()]
        return tvm.transform.Sequential([merge, annotate, *outline, relay.transform.InferType()])

    def drop_regions(self, outlined: GraphReading) -> bool:
        """Refuse from now on whatever lies in a region that the file does not keep."""
        dropped = dropped_regions(outlined.graph, self._rules["regions"])
        places = list(zip(outlined.keys, (node.region for node in outlined.graph.nodes)))
        kept = {key for key, region in places if region is not None and region not in dropped}
        for key, region in places:
            if region in dropped and key not in kept:
                self._dropped[key] = dropped[region]
        return bool(self._dropped)

    def explain(self, final: GraphReading, file: str) -> None:
        give, shapes = self._run.observer.give, RelayPatternShapes()
        index = PatternIndex(final.graph, [(p["key"], shapes.of(s)) for p, _, s in self._patterns])
        for key, node in zip(final.keys, final.graph.nodes):
            if node.region is not None or node.op == INPUT:
                continue
            if key in self._dropped:
                give(final, node.id, self._dropped[key])
            elif key in self._refused:
                for attempt in self._refused[key]:
                    give(self._reading, self._nodes[key].id, attempt)
            elif index.mentions(node.op):
                give(final, node.id, index.nearest_miss(node))
            elif node.op not in self._rules["ops"]:
                reason = f"{file} has no rule for {node.op}"
                give(final, node.id, RuleVerdict("no-rule", "observed", reason=reason))

    def _accepts_call(self, call: Any) -> bool:
        key, rule = self._key(call), self._rules["ops"].get(call.op.name)
        if self._run.observer.assumptions.cover(key):
            return key not in self._dropped
        return rule is not None and self._accepts({call.op.name: rule["checks"]}, [call])

    def _key(self, call: Any) -> int:
        return leaves(self._walk.value(call))[0].site.key

    def _accepts_match(self, pattern: Dict[str, Any], chain: chains.Chain, root: Any) -> bool:
        calls = chains.matched_calls(chain, root)
        return calls is not None and self._accepts(pattern["checks"], calls)

    def _accepts(self, checks: Dict[str, Any], calls: Sequence[Any]) -> bool:
        keys = list(map(self._key, calls))
        # A call inside a branch or a loop is no node of the graph, and stays on the host.
        if any(key not in self._nodes or key in self._dropped for key in keys):
            return False
        nodes = [self._nodes[key] for key in keys]
        found = [a for node in nodes for a in refusals(checks[node.op], node, self._reading.graph)]
        covers = [node.id for node in nodes]
        for key in keys if found else ():
            # A later refusal is of a shorter pattern or of the operator alone, so it says more.
            earlier = self._refused.get(key, [])
            self._refused[key] = [replace(attempt, covers=covers) for attempt in found] + earlier
        return not found


def _unused_target(name: str) -> str:
    """Under the name of one of TVM's own backends, that backend's rules would apply too."""
    taken = name == "default" or tvm.ir.Op.get("add").has_attr(f"target.{name}")
    hooked = tvm.get_global_func(f"relay.ext.{name}.optimize", allow_missing=True)
    return f"{name}_rules" if taken or hooked or name in tvm.target.Target.list_kinds() else name
