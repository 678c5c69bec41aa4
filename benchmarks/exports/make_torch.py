"""Export each PyTorch network in both ways: python -m benchmarks.exports.make_torch FOLDER"""

# mypy: disable-error-code="import-not-found"
import sys
from pathlib import Path

import torch

from benchmarks.exports.torch_networks import NETWORKS


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for make, example in NETWORKS.items():
        torch.manual_seed(0)
        network = make().eval()
        # A new norm or bias changes nothing, and exporters would drop it.
        for name, weight in network.state_dict().items():
            if weight.ndim == 1:
                weight.uniform_(*((-0.2, 0.2) if "bias" in name or "mean" in name else (0.5, 1.5)))
        for exporter, dynamo in ("dynamo", True), ("torchscript", False):
            path = folder / f"{make.__name__}.{exporter}.onnx"
            torch.onnx.export(network, (example,), path, dynamo=dynamo, verbose=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
