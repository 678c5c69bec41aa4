"""The speed targets and their baseline. See docs/reference/performance.md."""

import os

# Some benchmarks load onnxruntime themselves, outside partdiff's workers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
