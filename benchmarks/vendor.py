"""Run every command on a vendor's fork of TVM, with the fork's own backend, `shl`.

`make vendor` installs the fork and runs this. The placement is compared with that of a plain call
of the fork's importer and pipeline. The exit status is 1 if any step goes wrong.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.stock_parity import in_partdiff, on_stock_tvm
from partdiff.runner.pool import keep_workers

_CASES = Path(__file__).resolve().parents[1] / "fixtures" / "cases"
_MODELS = [_CASES / f"{name}.onnx" for name in ("residual", "dense_head", "pad_zero")]
_PLAIN, _PADDED = _CASES / "conv_bias_relu.onnx", _CASES / "pad_zero.onnx"
_CHECK = '[[check]]\nname = "vendor"\nmodel = {model}\nbackend = "shl"\n'


class VendorRun:
    """Commands in one folder, as a user would type them."""

    def __init__(self, python: str, folder: Path) -> None:
        self.failures = 0
        self._python, self._folder = python, folder

    def partdiff(self, *arguments: object, status: int = 0, says: str = "") -> None:
        command = [sys.executable, "-m", "partdiff", *map(str, arguments)]
        if arguments[0] not in ("backends", "cache", "explain"):  # those start no TVM
            command += ["--python", self._python]
        self._run(command, command[2:], status, says)

    def script(self, name: str) -> None:
        self._run([self._python, name], ["python", name], 0, "")

    def tell(self, step: str, problem: str) -> None:
        print(f"{'FAILED' if problem else 'ok':6} {step}", problem, flush=True)
        self.failures += bool(problem)

    def _run(self, command: list[str], shown: list[str], status: int, says: str) -> None:
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True)
        said = done.stdout + done.stderr
        is_right = done.returncode == status and says in " ".join(said.split())
        step = " ".join(Path(word).name for word in shown if word not in ("--python", self._python))
        self.tell(step, "" if is_right else f"exited with {done.returncode}:\n{said}")


def _commands(run: VendorRun, folder: Path) -> None:
    shl, examples = ("--backend", "shl"), Path(__file__).resolve().parents[1] / "partdiff/examples"
    run.partdiff("doctor", says="0.16")
    run.partdiff("backends")
    run.partdiff("explain", "unsupported-op")
    run.partdiff("show", _PADDED, *shl, "--html", "show.html", says="fold-pads")
    run.partdiff("snapshot", _PADDED, *shl, "-o", "padded.json")
    run.partdiff("fix", _PADDED, *shl, "-o", "fixed.onnx", "--script", "build.py", says="Wrote")
    run.script("build.py")
    run.partdiff("diff", "padded.json", "fixed.onnx", *shl, "--no-fixes", status=1, says="pad")
    run.partdiff("verify", _PADDED, "fixed.onnx", says="Equal")
    run.partdiff("verify", _PLAIN, says="Equal")
    run.partdiff("reduce", _PADDED, *shl, "--finding", "unsupported-op", "-o", "reduced")
    (folder / "partdiff.toml").write_text(_CHECK.format(model=json.dumps(str(_PLAIN))))
    run.partdiff("check", "--update")
    run.partdiff("check", says="passed")
    run.partdiff("cache")
    # The demo has a frozen graph, and TensorFlow is not installed beside the fork.
    run.partdiff("demo", "--no-fixes", status=2, says="tensorflow")
    for backend in ("cmsisnn", "ethosu"):
        model = examples / "mnist_cnn.onnx"
        run.partdiff("show", model, "--backend", backend, status=2, says="compiled without it")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=lambda text: str(Path(text).absolute()))
    python = parser.parse_args().python
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PARTDIFF_CACHE"] = str(Path(folder, "cache"))
        run = VendorRun(python, Path(folder))
        with keep_workers():
            for model in _MODELS:
                ours, plain = in_partdiff(model, "shl", python), on_stock_tvm(model, "shl", python)
                problem = "" if ours and ours == plain else f"{ours}, but in a plain call {plain}"
                run.tell(f"the placement of {model.name}", problem)
        _commands(run, Path(folder))
    return int(run.failures > 0)


if __name__ == "__main__":
    sys.exit(main())
