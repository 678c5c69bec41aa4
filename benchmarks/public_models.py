"""Check what partdiff says of other people's files, which are not part of the repository.

From the repository's root: python -m benchmarks.public_models FOLDER. It exits with 1 if a result
is not the expected one, or if a file is missing. The files are:

- face_mask_detection.pb and .onnx: AIZOO's face mask detector
- pretrainedResnet.tflite and pretrainedResnet_quant.tflite: MLPerf Tiny's image classifier
- DS_CNN_S.pb and .onnx: Arm's keyword spotter
- FSRCNN_x2.pb: a super-resolution network whose input has no rank
- forum_paste_tf.txt and forum_paste_onnx.txt: two Relay dumps as TVM's forum shows them
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import partdiff
from benchmarks.invariants import violations
from partdiff.report.json_report import report_data
from partdiff.runner.pool import keep_workers

Observations = Iterator[tuple[str, object, object]]
"""What was looked at, what was found, and what is expected."""


def detector(folder: Path) -> Observations:
    left, right = folder / "face_mask_detection.pb", folder / "face_mask_detection.onnx"
    report = partdiff.diff(left, right, backend="tensorrt")
    yield "broken invariants", violations(report_data(report)), []
    yield "regions", [len(side.figures.regions) for side in report.sides], [20, 1]
    yield "layers", [str(side.figures.layers) for side in report.sides], ["0 of 28", "28 of 28"]
    yield "matched by weights", report.alignment and report.alignment.matched_by_weights, 28
    yield "findings", [f.code for f in report.findings[:2]], ["pass-skipped", "layout-mismatch"]
    after = [fix.after and str(fix.after.layers) for fix in report.fixes[:1]]
    yield "layers after the fix", after, ["28 of 28"]
    yield "same outputs", partdiff.verify(left, right).same_outputs, True


def quantised_classifier(folder: Path) -> Observations:
    left, right = folder / "pretrainedResnet.tflite", folder / "pretrainedResnet_quant.tflite"
    report = partdiff.diff(left, right, backend="arm_compute_lib", fixes=False)
    causes = [(f.side, f.code, f.check and f.check.rule) for f in report.root_causes]
    yield "broken invariants", violations(report_data(report)), []
    yield "first cause", causes[:1], [("right", "quantization", "arm_compute_lib.qnn_conv2d")]
    yield "causes on the right", sum(side == "right" for side, *_ in causes), 1


def keyword_spotter(folder: Path) -> Observations:
    for name in ("DS_CNN_S.pb", "DS_CNN_S.onnx"):
        shapes = {"Mfcc": [1, 49, 10]}
        taken = partdiff.take_snapshot(folder / name, backend="cublas", shapes=shapes)
        nodes = taken.imported.nodes if taken.imported else []
        yield f"convolutions of {name}", sum(node.op == "nn.conv2d" for node in nodes), 9
        yield f"caveats of {name}", taken.caveats, []


def super_resolution(folder: Path) -> Observations:
    shapes = {"IteratorGetNext": [1, 32, 32, 1]}
    graph = partdiff.load_graph(folder / "FSRCNN_x2.pb", backend="cublas", shapes=shapes)
    yield "output", [each.type and each.type.shape for each in graph.outputs], [(1, 1, 64, 64)]


def forum_pastes(folder: Path) -> Observations:
    left, right = folder / "forum_paste_tf.txt", folder / "forum_paste_onnx.txt"
    for rerun, status in ((False, "untested"), (True, "confirmed")):
        report = partdiff.diff(left, right, backend="vitis_ai" if rerun else None, rerun=rerun)
        causes = [(f.code, f.side, f.status) for f in report.root_causes]
        yield f"broken invariants, rerun={rerun}", violations(report_data(report)), []
        yield f"causes, rerun={rerun}", causes, [("batch-norm-folded", "right", status)]
        layers = [str(side.figures.layers) for side in report.sides]
        yield f"layers, rerun={rerun}", layers, ["4 of 4", "1 of 4"]
        yield f"gap closed, rerun={rerun}", any(fix.closes_gap for fix in report.fixes), rerun


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="that holds the files")
    folder = parser.parse_args().folder
    wrong = 0
    with keep_workers():
        for case in (
            detector,
            quantised_classifier,
            keyword_spotter,
            super_resolution,
            forum_pastes,
        ):
            try:
                for subject, found, expected in case(folder):
                    verdict = "ok" if found == expected else f"{found}, expected {expected}"
                    print(f"{case.__name__}, {subject}: {verdict}")
                    wrong += found != expected
            except partdiff.PartdiffError as error:
                print(f"{case.__name__}: {error}")
                wrong += 1
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
