"""The script that a worker's interpreter runs: `launch.py ENGINE REQUESTS EVENTS LIFELINE`."""

import importlib.util
import os
import shutil
import signal
import sys
import threading
from pathlib import Path

# TVM's visitors recurse once for each node of the longest path, in C++ as in Python.
# More would only slow the crash of a pass that recurses without end.
STACK_BYTES = 1 << 27


def expose_partdiff() -> None:
    """Import the package from where it lies, without the site-packages around it."""
    package = Path(__file__).resolve().parent.parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != package / "worker"]
    spec = importlib.util.spec_from_file_location("partdiff", package / "__init__.py")
    assert spec is not None and spec.loader is not None
    sys.modules["partdiff"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


def die_with_parent(lifeline: int, *others: int) -> None:
    """Fork a watchdog that kills the process group once the parent's end of the pipe closes.

    A process, not a thread: a spinning pass may hold the interpreter lock for ever.
    """
    if os.fork() == 0:
        for descriptor in others:
            os.close(descriptor)
        os.read(lifeline, 1)
        group = os.getpgrp()
        os.setpgid(0, 0)  # to outlive the others, and clear up after them
        try:
            os.killpg(group, signal.SIGKILL)
        finally:
            shutil.rmtree(os.environ["PARTDIFF_SCRATCH"], ignore_errors=True)
            os._exit(0)
    os.close(lifeline)


def main() -> None:
    """The server runs in a thread, since only a new thread can be given a larger stack."""
    engine = sys.argv[1]
    requests, events, lifeline = map(int, sys.argv[2:])
    die_with_parent(lifeline, requests, events)
    expose_partdiff()
    from partdiff.worker.server import serve

    threading.stack_size(STACK_BYTES)
    thread = threading.Thread(target=serve, args=(engine, requests, events))
    thread.start()
    threading.stack_size(0)
    thread.join()


if __name__ == "__main__":
    main()
