"""Runs each job from stdin in a process of its own, on stock TVM and without partdiff."""

import json
import os
import runpy
import sys
import traceback
from pathlib import Path

os.environ["TVM_NUM_THREADS"] = "1"
sys.modules["partdiff"] = None
sys.path.insert(0, str(Path(__file__).parents[3] / "benchmarks"))
import stock  # noqa: E402


def partitioned(job):
    if isinstance(job, str):
        script = runpy.run_path(job)
        return script["partition"](*script["load"]())
    model, code = Path(job[0]), job[1]
    exec(code, {})
    module, params = stock.LOADERS[model.suffix](model)
    exec(code, names := {"mod": module, "params": params})
    return names["mod"]


for job in json.load(sys.stdin):
    if os.fork() == 0:
        try:
            print("RESULT", json.dumps(stock.placement(partitioned(job))), flush=True)
        except Exception:
            traceback.print_exc()
        os._exit(0)
    os.wait()
