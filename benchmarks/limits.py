"""Draws a layer and an accelerator whose limits it breaks, and runs `fix -o` on them.

    python -m benchmarks.limits --draws 200

Each written file is then judged apart from partdiff's own checks. onnxruntime must give the
original's outputs, and a fresh run must find the drawn operator offloaded, as one layer at most.
It exits with 1 if any file fails that. A draw without a fix only lowers the share repaired.
"""

from __future__ import annotations

import argparse
import random
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import partdiff
from partdiff.runner.pool import keep_workers
from partdiff.snapshot import ops

DRAWN = "drawn"
"""The name of the operator that is past a limit."""
_ALWAYS = ("nn.conv2d", "add", "nn.bias_add", "nn.relu")
_OFTEN = "strided_slice split concatenate nn.pad multiply reshape nn.max_pool2d nn.avg_pool2d"
_SELDOM = "nn.space_to_depth nn.conv2d_transpose"


@dataclass
class LimitCase:
    """Three operators in a row: a 1x1 convolution, the drawn one, and a ReLU."""

    kind: str
    shape: list[int]
    """Of the drawn operator's data."""
    op: str
    attributes: dict[str, Any] = field(default_factory=dict)
    operands: list[Any] = field(default_factory=list)
    limits: dict[str, list[str]] = field(default_factory=dict)
    """By Relay's operator: lines of its table."""


def draw_convolution(draw: random.Random) -> LimitCase:
    """One to three limits at once."""
    choices = ["inputs", "outputs", "multiple", "kernel", "stride", "dilation", "groups"]
    broken = draw.sample(choices, draw.choice([1, 1, 2, 2, 3]))
    groups = draw.choice([2, 3, 6]) if "groups" in broken else 1
    inputs, outputs = (groups * draw.choice([1, 2, 3]) for _ in range(2))
    kernel, strides, dilation = [draw.choice([1, 3])] * 2, [draw.choice([1, 1, 2])] * 2, 1
    lines = ["attrs.groups = 1"] if "groups" in broken else []
    step = draw.choice([4, 8]) if "multiple" in broken else 1
    bounds: dict[str, list[str]] = {"input": [], "output": []}
    if "inputs" in broken:
        inputs = groups * draw.randint(17 // groups + 1, 50 // groups)
        bounds["input"].append("max = 16")
    if "outputs" in broken:
        outputs = groups * draw.randint(17 // groups + 1, 50 // groups)
        bounds["output"].append("max = 16")
    if step > 1:
        inputs, outputs = (each + groups * (each % step == 0) for each in (inputs, outputs))
        for side in draw.choice([["input"], ["output"], ["input", "output"]]):
            bounds[side].append(f"multiple_of = {step}")
    lines += [f"{side}.C = {{ {', '.join(each)} }}" for side, each in bounds.items() if each]
    if "kernel" in broken:
        kernel = draw.choice([[4, 4], [6, 6], [7, 7], [7, 7], [1, 7], [7, 2]])
        allowed = draw.choice(["{ max = 3 }", "{ max = 5 }", "[1, 3]", "[[1, 1], [3, 3], [5, 5]]"])
        kernel = [7, 7] if max(kernel) <= 5 and allowed == "{ max = 5 }" else kernel
        lines.append(f"attrs.kernel_size = {allowed}")
    if "stride" in broken:
        strides = draw.choice([[3, 3], [4, 4], [4, 4], [1, 4], [6, 3]])
        lines.append(f"attrs.strides = {draw.choice(['1', '[1, 2]', '[[1, 1], [2, 2]]'])}")
    if "dilation" in broken:
        dilation, kernel = draw.choice([3, 4]), [3, 3] if kernel == [1, 1] else kernel
        lines.append(f"attrs.dilation = {draw.choice(['1', '{ max = 2 }'])}")
    reach = [(size - 1) * dilation + 1 for size in kernel]
    attributes = {
        "group": groups,
        "strides": strides,
        "dilations": [dilation] * 2,
        "pads": [draw.randint(0, size // 2) for size in reach * 2],
    }
    shape = [1, inputs, *(size + draw.randint(3, 10) for size in reach)]
    operands = [(outputs, inputs // groups, *kernel), (outputs,)][: draw.choice([1, 2])]
    kind = broken[0] if len(broken) == 1 else "several limits"
    return LimitCase(kind, shape, "Conv", attributes, operands, {"nn.conv2d": lines})


def draw_pool(draw: random.Random) -> LimitCase:
    name, relay = draw.choice([("MaxPool", "nn.max_pool2d"), ("AveragePool", "nn.avg_pool2d")])
    allowed = draw.choice(["{ max = 3 }", "{ min = 2, max = 3 }", "{ max = 4 }", "[1, 2, 3]"])
    limits = {relay: [f"attrs.pool_size = {allowed}"]}
    limits[relay] += ["attrs.strides = { max = 2 }"] if draw.random() < 0.3 else []
    if draw.random() < 0.4:
        shape = [1, 4, *draw.choice([[7, 7], [8, 8], [14, 14], [13, 13], [6, 9], [5, 12]])]
        return LimitCase("global pool", shape, f"Global{name}", limits=limits)
    window = draw.choice([[5, 5], [6, 6], [8, 8], [9, 9], [5, 3]])
    attributes = {
        "kernel_shape": window,
        "strides": draw.choice([[1, 1], [2, 2], window]),
        "pads": [draw.choice([0, size // 2]) for size in window * 2],
    }
    shape = [1, 4, draw.randint(12, 20), draw.randint(12, 20)]
    return LimitCase("pool", shape, name, attributes, limits=limits)


def draw_other(draw: random.Random) -> LimitCase:
    height, width = draw.randint(5, 9), draw.randint(5, 9)
    kind = draw.choice(["pad mode", "shuffle mode", "dense", "1-D convolution"])
    if kind == "pad mode":
        widths = np.array([0, 0, *draw.choices(range(1, 4), k=2), 0, 0, *draw.choices([0, 2], k=2)])
        mode, limits = draw.choice(["reflect", "edge"]), {"nn.pad": ['attrs.pad_mode = "constant"']}
        return LimitCase(kind, [1, 4, height, width], "Pad", {"mode": mode}, [widths], limits)
    if kind == "shuffle mode":
        block, (mode, wanted) = draw.choice([2, 3]), draw.sample(["CRD", "DCR"], 2)
        limits = {"nn.depth_to_space": [f'attrs.mode = "{wanted}"']}
        shape, attributes = [1, 2 * block**2, height, width], {"blocksize": block, "mode": mode}
        return LimitCase(kind, shape, "DepthToSpace", attributes, [], limits)
    limits = {"nn.conv2d": draw.choice([[], ["attrs.kernel_size = { max = 3 }"]])}
    if kind == "dense":
        shape = draw.choice([[1, 6, 1, 1], [1, 6, 2, 3], [1, 2, height, width]])
        operands = [(5, int(np.prod(shape))), (5,)]
        return LimitCase(kind, shape, "Gemm", {"transB": 1}, list(operands), limits)
    taps = draw.choice([3, 5])
    attributes = {"strides": [draw.choice([1, 2])], "pads": draw.choices(range(taps // 2 + 1), k=2)}
    return LimitCase(kind, [1, 4, 1, 3 * width], "Conv", attributes, [(6, 4, taps), (6,)], limits)


def write_case(seed: int, folder: Path) -> LimitCase:
    """Writes model.onnx and rules.toml."""
    draw, numbers = random.Random(seed), np.random.default_rng(seed)
    case = draw.choice([draw_convolution] * 3 + [draw_pool, draw_other])(draw)
    weights = {"first": numbers.normal(size=(case.shape[1], 8, 1, 1)).astype("float32")}
    for at, operand in enumerate(case.operands):
        is_shape = isinstance(operand, tuple)
        weights[f"w{at}"] = numbers.normal(size=operand).astype("float32") if is_shape else operand
    nodes = [helper.make_node("Conv", ["x", "first"], ["data"], "first")]
    if case.kind in ("dense", "1-D convolution"):
        sizes = [1, -1] if case.kind == "dense" else [1, case.shape[1], -1]
        weights["sizes"] = np.array(sizes)
        nodes.append(helper.make_node("Reshape", ["data", "sizes"], ["flat"], "flat"))
    operands = [nodes[-1].output[0], *(f"w{at}" for at in range(len(case.operands)))]
    nodes.append(helper.make_node(case.op, operands, ["result"], DRAWN, **case.attributes))
    nodes.append(helper.make_node("Relu", ["result"], ["y"], "last"))
    graph = helper.make_graph(
        nodes,
        "limits",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, 8, *case.shape[2:]])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(onnx.shape_inference.infer_shapes(model), folder / "model.onnx")

    taken = [*_ALWAYS, *(op for op in _OFTEN.split() if draw.random() < 0.8)]
    taken += [op for op in _SELDOM.split() if draw.random() < 0.3]
    lines = ['layout = "NHWC"'] if draw.random() < 0.4 else []
    for op in dict.fromkeys([*taken, *case.limits]):
        lines += [f'[ops."{op}"]', *case.limits.get(op, ())]
    (folder / "rules.toml").write_text("\n".join(lines) + "\n")
    return case


def outcome(folder: Path) -> str:
    """ "repaired", "no fix", or else what is wrong with the written file."""
    model, rules, fixed = (folder / name for name in ("model.onnx", "rules.toml", "fixed.onnx"))
    repair = partdiff.fix(model, output=fixed, backend=rules)
    before = repair.report.sides[0]
    if before.snapshot.partitioned is None:
        return f"the pipeline failed: {before.snapshot.failure}"
    if repair.output is None:
        return "no fix"
    sessions = [onnxruntime.InferenceSession(str(path)) for path in (model, fixed)]
    data = np.random.default_rng(0).normal(size=sessions[0].get_inputs()[0].shape)
    old, new = (session.run(None, {"x": data.astype("float32")})[0] for session in sessions)
    if old.shape != new.shape or np.abs(old - new).max() > 1e-5 * np.abs(old).max():
        return "the outputs differ"
    after = partdiff.show(fixed, backend=rules, fixes=False).sides[0]
    assert after.snapshot.partitioned is not None
    on_host = [node for node in after.snapshot.partitioned.nodes if node.region is None]
    if any(node.names[:1] == [DRAWN] and not ops.only_moves_data(node) for node in on_host):
        return "no fix"  # the file only repairs the first convolution
    for node in on_host:
        # Where no neighbour can take it over, the host adds or drops channels of zeros.
        is_copy = ops.only_moves_data(node) or ops.family(node) in ("pad", "strided_slice")
        if node.label.startswith(f"{DRAWN}/") and not is_copy:
            return f"a {node.op} is still on the host"
    if after.figures.layers.total > 2:
        return f"it counts as {after.figures.layers.total} layers"
    return "repaired"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = parser.parse_args()
    counts: Counter[tuple[str, str]] = Counter()
    for seed in range(arguments.first, arguments.first + arguments.draws):
        with tempfile.TemporaryDirectory() as folder:
            case = write_case(seed, Path(folder))
            result = outcome(Path(folder))
        counts[case.kind, result if result in ("repaired", "no fix") else "wrong"] += 1
        print(f"seed {seed} ({case.kind}): {result}", flush=True)
    print("| Limit | Repaired | No fix | Wrong |\n|---|---|---|---|")
    for kind in sorted({kind for kind, _ in counts}):
        cells = [counts[kind, result] for result in ("repaired", "no fix", "wrong")]
        print(f"| {kind} | {' | '.join(map(str, cells))} |")
    return int(any(result == "wrong" for _, result in counts))


if __name__ == "__main__":
    with keep_workers():
        sys.exit(main())
