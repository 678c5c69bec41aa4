"""Which change is planted where, and under which backend. Filters do not move the rotation."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks.planted import frozen
from benchmarks.planted.kinds import KINDS
from benchmarks.planted.networks import NETWORKS, healthy
from benchmarks.planted.planting import places, plant

BACKENDS: dict[str, dict[str, Any]] = {
    "tensorrt": {"backend": "tensorrt"},
    "vitis_ai": {"backend": "vitis_ai", "options": {"pyxir": "0.3.5"}},
    "dnnl": {"backend": "dnnl"},
    "clml": {"backend": "clml"},
    "rules": {"backend": str(Path(__file__).with_name("accelerator.toml"))},
    "relax-tensorrt": {"backend": "tensorrt", "engine": "relax"},
}
PAIRS = (
    ("relu-as-where", "cast-there-and-back"),
    ("split-and-concat", "relu6-as-two-relus"),
    ("cast-there-and-back", "sigmoid-spelled-out"),
    ("hard-swish-for-relu", "split-and-concat"),
)
AGAINST_FROZEN = ("relu-as-where", "cast-there-and-back", "relu6-as-two-relus", "lost-clip-bound")


@dataclass(frozen=True)
class Case:
    backend: str
    network: str
    faults: tuple[tuple[int, str], ...]
    """Each a node's position and a kind. Without any, this is a control."""
    suffix: str = ".onnx"
    """The healthy side's format."""

    @property
    def kinds(self) -> list[str]:
        return [name for _, name in self.faults]

    @property
    def files(self) -> tuple[str, str]:
        changes = [f"{name}-at-{position}" for position, name in self.faults] or ["unchanged"]
        return self.network + self.suffix, ".".join([self.network, *changes, "onnx"])

    def alone(self) -> list[Case]:
        return [replace(self, faults=(fault,)) for fault in self.faults]

    def write(self, folder: Path) -> list[list[str]]:
        """Write both files, and return the names of each fault's nodes."""
        model = healthy(self.network)
        changed, names = plant(model, {position: KINDS[name] for position, name in self.faults})
        left, right = self.files
        (folder / f"{self.network}.onnx").write_bytes(model.SerializeToString())
        if self.suffix == ".pb":
            (folder / left).write_bytes(frozen.frozen_graph(model))
        (folder / right).write_bytes(changed.SerializeToString())
        return names


def all_cases() -> list[Case]:
    cases: list[Case] = []
    for turn, backend in enumerate(BACKENDS):
        for number, name in enumerate(KINDS):
            cases.append(_single(backend, name, turn + number, tuple(NETWORKS)))
        for number, pair in enumerate(PAIRS):
            choices = list(_far_apart(backend, *pair))
            cases.append(choices[(turn + number) % len(choices)])
        if "engine" not in BACKENDS[backend]:
            for name in AGAINST_FROZEN[turn % 2 :: 2]:
                cases.append(replace(_single(backend, name, turn, frozen.NETWORKS), suffix=".pb"))
    return cases


def with_controls(cases: list[Case]) -> list[Case]:
    """Two frontends may differ with nothing planted, and then the answer is not known."""
    controls = [replace(case, faults=()) for case in cases if case.suffix != ".onnx"]
    return [*cases, *dict.fromkeys(controls)]


def _single(backend: str, name: str, turn: int, networks: tuple[str, ...]) -> Case:
    fitting = [(each, found) for each in networks if (found := places(healthy(each), KINDS[name]))]
    network, positions = fitting[turn % len(fitting)]
    return Case(backend, network, ((positions[turn // len(fitting) % len(positions)], name),))


def _far_apart(backend: str, *names: str) -> Iterator[Case]:
    """In each network where it can be done, two faults with two whole layers between them."""
    for network in NETWORKS:
        model = healthy(network)
        is_layer = [node.op_type in ("Conv", "Gemm") for node in model.graph.node]
        for positions in itertools.product(*(places(model, KINDS[name]) for name in names)):
            faults = tuple(sorted(zip(positions, names, strict=True)))
            (first, name), (second, _) = faults
            if sum(is_layer[first + (not KINDS[name].inserted) : second]) >= 2:
                yield Case(backend, network, faults)
                break
