"""Hold the ONNX Runtime engine to the record of a session that is created by hand.

For each file and provider, the regions and host nodes must be the record's, and each layer of the
file must be placed or named in a note. It exits with 1 otherwise.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import onnx

import partdiff
from benchmarks.measure import measure
from partdiff.formats import named_axes
from partdiff.runner.interpreter import find_interpreter
from partdiff.runner.pool import keep_workers
from partdiff.snapshot import INPUT, Snapshot, ops

BACKENDS = ("qnn", "openvino")
LENGTH, MOST_EXTRA_SECONDS, TURNS = 128, 2.0, 5
_SCRIPT = Path(__file__).with_name("provider_by_hand.py")


def sizes_for(model: Path) -> dict[str, int]:
    """A batch of 1, and one length for every other named axis."""
    places = [each for axes in named_axes.input_axes(model).values() for each in enumerate(axes)]
    return {name: LENGTH if at else 1 for at, name in places if name and isinstance(name, str)}


@contextlib.contextmanager
def with_fixed_sizes(model: Path) -> Iterator[Path]:
    """A copy whose inputs have those sizes, as --dim gives them."""
    loaded, sizes = onnx.load(model), sizes_for(model)
    for value in loaded.graph.input:
        for axis in value.type.tensor_type.shape.dim:
            if axis.dim_param:
                axis.dim_value = sizes[axis.dim_param]
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(loaded, Path(folder, model.name))
        yield Path(folder, model.name) if sizes else model


def by_hand_command(model: Path, backend: str) -> list[str]:
    python = find_interpreter("onnxruntime", None, backend=backend).python
    return [python, "-I", str(_SCRIPT), backend, str(model)]


def by_hand(model: Path, backend: str) -> dict[str, Any]:
    interpreter = find_interpreter("onnxruntime", None, backend=backend)
    done = interpreter.run(by_hand_command(model, backend)[1:], 1200)
    told = [line for line in done.stdout.splitlines() if line.startswith("{")]  # QNN prints too
    return json.loads(told[0]) if told else {"error": "crashed"}


def disagreements(taken: Snapshot, record: Mapping[str, Any]) -> Iterator[str]:
    if "error" in record or taken.failure:
        if not ("error" in record and taken.failure):
            yield f"only one fails: {record.get('error') or taken.failure}"
        return
    assert taken.partitioned is not None and taken.imported is not None
    nodes = [node for node in taken.partitioned.nodes if node.op != INPUT]
    places: dict[int | None, list[str]] = {None: []}
    for node in nodes:
        operator = node.source_op if node.op == "control_flow" else node.op
        places.setdefault(node.region, []).append(operator)
        if node.region is None:
            places[None] += node.attrs.get("inside_on_host", [])
    host, theirs = Counter(places.pop(None)), Counter(record["host"])
    if host != theirs:
        yield f"its host has {dict(host - theirs)} more and {dict(theirs - host)} fewer"
    if sorted(map(sorted, places.values())) != record["regions"]:
        yield f"its {len(places)} regions are not the record's {len(record['regions'])}"
    yield from (each for each in taken.caveats if "traced" in each or "inferred" in each)
    placed = {node.origin for node in nodes if ops.is_layer(node)}
    lost = [n.label for n in taken.imported.nodes if ops.is_layer(n) and n.id not in placed]
    if lost and not any(lost[0] in each for each in taken.caveats):
        yield f"{len(lost)} layers are not accounted for, such as {lost[0]}"


def extra_seconds(model: Path) -> float:
    """What `show --no-fixes` takes over the script, by turns, under the worse provider."""
    extra = []
    for backend in BACKENDS:
        show = [sys.executable, "-m", "partdiff", "show", str(model), "--no-fixes", "--no-cache"]
        show += ["--engine=onnxruntime", f"--backend={backend}"]
        commands = by_hand_command(model, backend), show
        turns = [[measure(command, {}).wall for command in commands] for _ in range(TURNS)]
        script, ours = map(statistics.median, zip(*turns, strict=True))
        worst = max(mine - theirs for theirs, mine in turns)
        print(f"{backend}: {script:.2f} s by hand, {ours:.2f} s; {worst:.2f} s more at worst")
        extra.append(ours - script)
    return max(extra)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="*", help="ONNX files")
    parser.add_argument("--time", type=Path, metavar="MODEL", help="also time this one")
    chosen, failures = parser.parse_args(), 0
    with keep_workers():
        for model, backend in ((m, b) for m in chosen.models for b in BACKENDS):
            with with_fixed_sizes(model) as fixed:
                record = by_hand(fixed, backend)
            taken = partdiff.take_snapshot(
                model, engine="onnxruntime", backend=backend, dims=sizes_for(model), cache=False
            )
            found = list(disagreements(taken, record))
            failures += bool(found)
            told = "both fail"
            if "regions" in record:
                told = f"{len(record['regions'])} regions, {len(record['host'])} on the host"
            print(f"{model.name}, {backend}: {'WRONG: ' + '; '.join(found) if found else told}")
    if chosen.time:
        with with_fixed_sizes(chosen.time) as fixed:
            failures += extra_seconds(fixed) > MOST_EXTRA_SECONDS
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
