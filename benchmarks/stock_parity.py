"""Compare partdiff's placement with stock TVM's, for each model on each backend that runs there.

From the repository's root: python -m benchmarks.stock_parity [MODEL...]. It exits with 1 if any
placement differs. A pipeline that fails must fail in both.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from pathlib import Path

import partdiff
from partdiff.runner.pool import keep_workers

_ROOT = Path(__file__).parents[1]
_BACKENDS = ["tensorrt", "arm_compute_lib", "bnns", "clml", "cublas", "cudnn", "cutlass", "mrvl"]
_CASES = ["residual.onnx", "dense_head.pb", "concat_branches.onnx", "deconv.onnx", "depthwise.pb"]
_MODELS = [
    _ROOT / "partdiff" / "examples" / "mnist_cnn.pb",
    *(_ROOT / "fixtures" / "cases" / name for name in _CASES),
]


def on_stock_tvm(model: Path, backend: str, python: str = sys.executable) -> object:
    command = [python, str(_ROOT / "benchmarks" / "stock.py"), backend, str(model)]
    done = subprocess.run(command, capture_output=True, text=True)
    return None if done.returncode else json.loads(done.stdout.splitlines()[-1])


def in_partdiff(model: Path, backend: str, python: str | None = None) -> object:
    figures = partdiff.show(model, backend=backend, python=python, fixes=False).sides[0].figures
    if figures.status != "ok":
        return None
    regions = [{"ops": region.ops} for region in figures.regions]
    return {"regions": sorted(regions, key=json.dumps), "host_ops": figures.host_ops}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, default=_MODELS, metavar="MODEL")
    parser.add_argument("--backends", nargs="+", choices=_BACKENDS, default=_BACKENDS)
    chosen = parser.parse_args()
    differing = 0
    with keep_workers():
        for model in chosen.models:
            for backend in chosen.backends:
                ours, stock = in_partdiff(model, backend), on_stock_tvm(model, backend)
                alike = "same" if ours else "both fail"
                verdict = alike if ours == stock else f"{ours}, but on stock TVM {stock}"
                print(f"{model.name}, {backend}: {verdict}", flush=True)
                differing += ours != stock
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main())
