"""Stand-ins that a script holds for a backend which only partdiff can run. None runs from here."""

from __future__ import annotations

import warnings
import zlib
from types import SimpleNamespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tvm
    from tvm import relay


def recorded_calls(mod: tvm.IRModule, positions: list[int], checksum: int) -> list[relay.Call]:
    """The calls at these positions, if the operators are still those that were recorded."""
    parts: list[relay.Expr] = []
    relay.analysis.post_order_visit(mod["main"].body, parts.append)
    calls = [part for part in parts if isinstance(getattr(part, "op", None), tvm.ir.Op)]
    if zlib.crc32(" ".join(call.op.name for call in calls).encode()) != checksum:
        raise ValueError("This is not the graph that was recorded. Run `partdiff fix` again.")
    warnings.warn("STAND-IN: a recorded choice of operators is used", stacklevel=2)
    return [calls[position] for position in positions]


def stand_in_for_pyxir(positions: list[int], checksum: int) -> SimpleNamespace:
    """STAND-IN for PyXIR. It repeats what partdiff's model of PyXIR chose, and compiles nothing."""

    def choose(mod: tvm.IRModule, targets: list[str]) -> SimpleNamespace:
        calls = recorded_calls(mod, positions, checksum)
        tuples = [arg for call in calls for arg in call.args if isinstance(arg, relay.Tuple)]
        layer = SimpleNamespace(target=targets[0], attrs={"relay_id": [*map(hash, calls + tuples)]})
        return SimpleNamespace(get_layers=lambda: [layer])

    frontend = SimpleNamespace(tvm=SimpleNamespace(from_relay=lambda mod, *_, **__: mod))
    return SimpleNamespace(frontend=frontend, partition=choose)


def stand_in_for_rules(
    mod: tvm.IRModule, name: str, positions: list[int], checksum: int
) -> tvm.IRModule:
    """STAND-IN for your backend. It offloads the operators that its rules file chose."""
    chosen = set(recorded_calls(mod, positions, checksum))
    for op in {call.op for call in chosen}:
        op.reset_attr(f"target.{name}")
        op.set_attr(f"target.{name}", lambda call: call in chosen)
    for each in relay.transform.AnnotateTarget(name).passes:  # as a whole it would copy the calls
        mod = each(mod)
    mod = relay.transform.MergeCompilerRegions()(mod)
    return relay.transform.InferType()(relay.transform.PartitionGraph()(mod))
