"""Runs a script where partdiff cannot be imported: the check of `fix --script`.

    fresh_run.py ENGINE SCRIPT DESTINATION [MODEL]

The script runs as if it lay at DESTINATION, and loads MODEL if that is not yet beside it there.
Only when it is done is partdiff let in, to describe the modules in a file beside SCRIPT.
"""

import json
import runpy
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Dict


def describe(engine: str, loaded: Any, partitioned: Any, params: Any) -> str:
    from partdiff.snapshot.codec import encode
    from partdiff.worker.emit import engine_part
    from partdiff.worker.emit.values import keys_of

    graph = engine_part(engine).graph_of(partitioned, params)
    return json.dumps([keys_of(engine, loaded, params), encode(graph)])


def main() -> None:
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    engine, path, destination, *model = sys.argv[1:]
    sys.modules["partdiff"] = None  # type: ignore[assignment]
    script: Dict[str, Any] = {"__name__": "script", "__file__": destination}
    exec(compile(Path(path).read_bytes(), destination, "exec"), script)
    if model:
        script["MODEL"] = Path(model[0])
    module, params = script["load"]()
    loaded = script["tvm"].IRModule()
    loaded.update(module)
    partitioned = script["partition"](module, params)

    launch = runpy.run_path(str(here.parents[1] / "launch.py"))
    launch["expose_partdiff"]()
    sys.setrecursionlimit(250_000)
    threading.stack_size(launch["STACK_BYTES"])
    described = ThreadPoolExecutor().submit(describe, engine, loaded, partitioned, params).result()
    Path(path).with_suffix(".json").write_text(described)


if __name__ == "__main__":
    main()
