"""Which regions a rules file does not keep."""

from __future__ import annotations

from typing import Any, Callable, Dict

from partdiff.snapshot import Graph, Node, RuleVerdict, ops

_SIZES: Dict[str, Callable[[Node], int]] = {
    "ops": lambda _: 1,
    "layers": ops.is_layer,
    "macs": ops.macs,
}


def dropped_regions(graph: Graph, policy: Dict[str, Any]) -> Dict[int, RuleVerdict]:
    unit, least = policy["size"], policy["min_size"]
    sizes: Dict[int, int] = {}  # in the order of the dataflow, so the first of equals is kept
    for node in graph.nodes:
        if node.region is not None:
            sizes[node.region] = sizes.get(node.region, 0) + _SIZES[unit](node)
    largest = max(sizes, key=sizes.__getitem__, default=None)
    dropped = {}
    for region, size in sizes.items():
        if size < least:
            key, required = "regions.min_size", f"at least {least}"
            reason = f"the region's size in {unit} is {size}, needs {required}"
        elif policy["keep"] == "largest" and largest is not None and region != largest:
            key, required = "regions.keep", f"the largest, which is {sizes[largest]}"
            reason = f"only the largest of {len(sizes)} regions is kept"
        else:
            continue
        dropped[region] = RuleVerdict(
            "accepted", "observed", key, reason, unit, str(size), required
        )
        if size == 0 and key == "regions.min_size":
            dropped[region].concept = "no-heavy-compute"
    return dropped
