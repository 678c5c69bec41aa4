"""If and Loop."""

from __future__ import annotations

from typing import Any

from tvm import relay

from partdiff.worker.relay.importers.onnx_mends.call import Call


def loop(call: Call) -> Any:
    count, condition, *carried = (call.inputs[k] for k in range(max(len(call.inputs), 2)))
    if count is not None and condition is not None:
        return call.stock()
    call.mended("no trip count or no condition")
    count = relay.const(2**63 - 1, "int64") if count is None else count
    return call.stock([count, relay.const(True) if condition is None else condition, *carried])


def branch(call: Call) -> Any:
    """With a known condition only one branch is imported: the other may not even fit the data."""
    if not isinstance(call.inputs[0], relay.Constant):
        return call.stock()
    taken = call.attrs["then_branch" if call.values(0)[0] else "else_branch"]
    return call.stock(then_branch=taken, else_branch=taken)
