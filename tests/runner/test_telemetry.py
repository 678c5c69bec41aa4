"""onnxruntime's official builds report each session to their maker, unless told not to."""

import os
import subprocess
import sys

from support import MNIST_ONNX


def test_running_a_file_in_onnxruntime_starts_no_telemetry(tmp_path):
    """Before it sends anything, it stores an identifier and a queue in the user's cache folder."""
    variables = {**os.environ, "HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    del variables["ORT_DISABLE_TELEMETRY"]
    command = [sys.executable, "-m", "partdiff", "verify", MNIST_ONNX, "--no-cache"]

    done = subprocess.run(command, env=variables, capture_output=True, text=True)

    assert done.returncode == 0 and "onnxruntime" in done.stdout
    assert not list(tmp_path.rglob("*onnxruntime*"))
