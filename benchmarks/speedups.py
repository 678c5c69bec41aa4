"""Measures each of Relay's speed-ups alone: the CPU time of a command with it, and without it.

python -m benchmarks.speedups --frozen-graph CNN.pb --onnx CNN.onnx [NAME ...]
"""

from __future__ import annotations

import argparse
import compileall
import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks import chains
from benchmarks.measure import measure

_PACKAGE = Path(__file__).parents[1] / "partdiff"
_LAYERS_OF_CHAINS = 100
_REGIONS_OF_CHAINS = {"many_regions": 50, "many_convolutions": 5}


class Case(NamedTuple):
    turned_off_by: str
    """A line that is appended to the speed-up's file, in a copy of the package."""
    model: str
    """The kind of model that it is for."""
    flags: tuple[str, ...] = ("--no-fixes",)
    """Empty for one that acts in each run of a pipeline, so that the command has many."""


_NOTHING = "def install(*_): pass"
CASES = {
    "prelude": Case(_NOTHING, "frozen_graph", ("--no-fixes", "--symbolic-batch")),
    "light_tensorflow": Case(_NOTHING, "frozen_graph"),
    "folding": Case(_NOTHING, "frozen_graph"),
    "importer_queries": Case("answering = contextlib.nullcontext", "onnx"),
    "stored_import": Case("def import_once(importer, *_): return importer()", "onnx"),
    "inference": Case("Inferences.is_needless = lambda *_: False", "many_regions", ()),
    "merging": Case("def with_less_inference(stock, _): return stock", "transformer"),
    "bindings": Case(_NOTHING, "transformer"),
    "well_formed": Case(_NOTHING, "transformer"),
    "relations": Case(_NOTHING, "many_convolutions", ()),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(CASES)}")
    parser.add_argument("--frozen-graph", type=Path)
    parser.add_argument("--onnx", type=Path)
    parser.add_argument("--backend", default="tensorrt")
    parser.add_argument("--rounds", type=int, default=3)
    chosen = parser.parse_args()
    print("| Speed-up | Model | With | Without | Saves | In the worst round |\n" + "|---" * 6 + "|")
    for name in chosen.names or CASES:
        with tempfile.TemporaryDirectory() as folder:
            if regions := _REGIONS_OF_CHAINS.get(CASES[name].model):
                model = Path(chains.pair(Path(folder), _LAYERS_OF_CHAINS, regions)[1])
            elif CASES[name].model == "transformer":
                model = Path(chains.transformer(Path(folder), blocks=12))
            elif not (model := getattr(chosen, CASES[name].model)):
                parser.error(f"{name} needs --{CASES[name].model.replace('_', '-')}")
            trees = [_PACKAGE.parent, _copy_without(name, Path(folder))]
            rounds = [
                [_seconds(name, tree, model, chosen.backend) for tree in trees]
                for _ in range(chosen.rounds)
            ]
        on, off = map(statistics.median, zip(*rounds, strict=True))
        worst = min(1 - with_it / without for with_it, without in rounds)
        cells = [name, model.name, f"{on:.1f} s", f"{off:.1f} s", f"{1 - on / off:.0%}"]
        print(f"| {' | '.join(cells)} | {worst:.0%} |", flush=True)


def _copy_without(name: str, folder: Path) -> Path:
    copy = shutil.copytree(_PACKAGE, folder / "partdiff")
    (file,) = copy.glob(f"**/relay/speedups/{name}.py")
    file.write_text(f"{file.read_text()}\n{CASES[name].turned_off_by}\n")
    for package in (_PACKAGE, copy):
        compileall.compile_dir(package, quiet=1)
    return folder


def _seconds(name: str, tree: Path, model: Path, backend: str) -> float:
    command = [sys.executable, "-P", "-m", "partdiff", "show", str(model), "--opt-level", "3"]
    command += CASES[name].flags
    with tempfile.TemporaryDirectory() as cache:
        variables = {"PYTHONPATH": str(tree), "PARTDIFF_CACHE": cache}
        if name == "stored_import":  # it serves the second backend that a model meets
            measure([*command, "--backend", "cublas"], variables)
        return measure([*command, "--backend", backend], variables).cpu


if __name__ == "__main__":
    main()
