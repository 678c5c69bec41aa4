"""How much of the difference between two exports is explained, on Keras applications.

From the repository's root: python -m benchmarks.quality. The exit status is 1 if a layer has the
wrong partner, or if fewer than 95% of the differing layers are explained.
"""

from __future__ import annotations

import argparse
import statistics
import sys

import partdiff
from benchmarks.models import add_arguments, pair
from partdiff.runner.pool import keep_workers
from partdiff.snapshot import ops

MODELS = (
    "MobileNetV2",
    "ResNet50",
    "MobileNetV3Small",
    "EfficientNetB0",
    "InceptionV3",
    "DenseNet121",
)
BACKENDS = ("tensorrt", "arm_compute_lib", "bnns")


def differing_layers(report: partdiff.DiffReport) -> tuple[int, int]:
    """Of the layers that one side alone leaves on the host: those with a cause, and all."""
    explained = total = 0
    differing = report.alignment.differing_left, report.alignment.differing_right
    for side, numbers in zip(report.sides, differing, strict=True):
        assert side.snapshot.partitioned is not None
        nodes = [side.snapshot.partitioned.nodes[number] for number in numbers]
        layers = {node.id for node in nodes if ops.is_layer(node) and node.region is None}
        causes = [f for f in report.findings if f.side == side.name and f.role != "advice"]
        explained += len(layers.intersection(n for finding in causes for n in finding.node_ids))
        total += len(layers)
    return explained, total


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--names", nargs="+", default=MODELS, metavar="MODEL")
    chosen = parser.parse_args()
    print("| Model | Backend | Matched by weights | Explained | Unexplained nodes | Root causes |")
    print("|---|---|---|---|---|---|")
    all_matched, counts, roots = True, [], []
    with keep_workers():
        for name in chosen.names:
            left, right = pair(name, chosen)
            for backend in BACKENDS:
                report = partdiff.diff(left, right, backend=backend, fixes=False)
                matched, layers = report.alignment.matched_by_weights, report.left.figures.layers
                all_matched &= matched == layers.total
                counts.append(differing_layers(report))
                roots.append(len(report.root_causes))
                cells = [
                    name,
                    backend,
                    f"{matched} of {layers.total}",
                    "{} of {}".format(*counts[-1]),
                    str(sum(len(each.node_ids) for each in report.unexplained)),
                    ", ".join(finding.code for finding in report.root_causes),
                ]
                print(f"| {' | '.join(cells)} |", flush=True)
    explained, total = map(sum, zip(*counts, strict=True))
    print(f"\n{explained} of {total} differing layers are explained.")
    print(f"Root causes in a report: median {statistics.median(roots):g}, at most {max(roots)}.")
    return int(not all_matched or explained < 0.95 * total)


if __name__ == "__main__":
    sys.exit(main())
