"""The code that a report shows for a fix."""

from __future__ import annotations

from partdiff.catalog.pipeline_code import partition_source
from partdiff.catalog.writing import SLIM
from partdiff.snapshot import Settings


def snippet(settings: Settings, prepare: str) -> str:
    """Runs by itself, and partitions the model if it is pasted below the model's import."""
    params = "params" if settings.engine == "relay" else "{}"
    use = (
        'if "mod" in locals():  # pasted below your own import of the model\n'
        f"    mod = partition(mod, {params})"
    )
    slim = f"# Import the file that `{SLIM} MODEL.onnx SLIM.onnx` writes, in place of the model."
    parts = [slim * (SLIM in settings.before), prepare, partition_source(settings), use]
    return "\n\n\n".join(part.strip() for part in parts if part)
