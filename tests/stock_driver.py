"""Runs jobs from stdin through benchmarks/stock.py, each in its own process, without partdiff."""

import json
import os
import subprocess
import sys
from pathlib import Path


def run_on_stock_tvm(jobs):
    """Each job has a model and a backend, and may have an opt_level and a fix's python."""
    done = subprocess.run(
        [sys.executable, __file__], input=json.dumps(jobs), capture_output=True, text=True
    )
    results = [line[7:] for line in done.stdout.splitlines() if line.startswith("RESULT ")]
    assert len(results) == len(jobs), done.stderr
    return [json.loads(result) for result in results]


def placement(figures):
    """partdiff's figures in the form that stock.py prints."""
    if figures.status != "ok":
        return None
    regions = [{"ops": region.ops} for region in figures.regions]
    return {"regions": sorted(regions, key=json.dumps), "host_ops": figures.host_ops}


def _run(stock, job, module, params):
    if job.get("python"):
        namespace = {}
        exec(job["python"], namespace)
        module = namespace["prepare"](module, params)
    with stock.tvm.transform.PassContext(opt_level=job.get("opt_level", 2)):
        return stock.placement(stock.partition(job["backend"], module, params))


def _main():
    os.environ["TVM_NUM_THREADS"] = "1"
    sys.modules["partdiff"] = None
    sys.path.insert(0, str(Path(__file__).parent.parent / "benchmarks"))
    import stock

    loaded = {}
    for job in json.load(sys.stdin):
        path = Path(job["model"])
        if path not in loaded:
            loaded[path] = stock.LOADERS[path.suffix](path)
        if os.fork() == 0:
            try:
                print("RESULT", json.dumps(_run(stock, job, *loaded[path])), flush=True)
                os._exit(0)
            finally:
                os._exit(1)
        if os.wait()[1]:
            print("RESULT null", flush=True)


if __name__ == "__main__":
    _main()
