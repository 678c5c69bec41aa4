"""Applies fixes on stock TVM and runs the results, in an interpreter that cannot import partdiff.

Reads a JSON list of jobs. Its last line lists each job's outputs, or else its error.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np


def on_relay(path: Path, prepare: Any, inputs: Any) -> list[Any]:
    from benchmarks.stock import LOADERS

    import tvm  # isort: skip
    from tvm import relay  # isort: skip

    module, params = LOADERS[path.suffix](path)
    module = prepare(module, params)
    module["main"] = relay.build_module.bind_params_by_name(module["main"], params)
    with tvm.transform.PassContext(opt_level=1):
        function = relay.create_executor("vm", module, target="llvm").evaluate()
    return [function(each).numpy().tolist() for each in inputs]


def on_relax(path: Path, prepare: Any, inputs: Any) -> list[Any]:
    import onnx
    import tvm
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    module = relax.transform.DecomposeOpsForInference()(prepare(from_onnx(onnx.load(path)), {}))
    machine = relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())
    return [machine["main"](tvm.runtime.tensor(each)).numpy().tolist() for each in inputs]


def main() -> None:
    sys.modules["partdiff"] = None  # type: ignore[assignment]
    run = {"relay": on_relay, "relax": on_relax}[sys.argv[1]]
    results: list[Any] = []
    for job in json.load(sys.stdin):
        try:
            names: dict[str, Any] = {}
            exec(job["python"], names)
            inputs = np.array(job["inputs"], "float32")
            results.append(run(Path(job["model"]), names["prepare"], inputs))
        except Exception as error:
            results.append(f"did not run: {error!r:.200}")
    print("\n" + json.dumps(results))


if __name__ == "__main__":
    main()
