"""Writes a script that needs only TVM. `fix --script`, `reduce` and reports all use it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Dict, List, Optional, Sequence

from partdiff import catalog
from partdiff.codegen import layout
from partdiff.codegen.interface import ModelToLoad, PipelineCode
from partdiff.codegen.pipeline import define_partition
from partdiff.codegen.source import PythonFile
from partdiff.codegen.user_files import load_file
from partdiff.protocol.writing import SLIM
from partdiff.snapshot import Settings


@dataclass
class Script:
    """A script that loads a model, runs some steps and a pipeline, and prints the result."""

    heading: Sequence[str]
    """Sentences for the comment at its top. The first two lines must hold no text of a user's,
    as Python would look for an encoding there."""
    model_path: str
    """From the script's folder."""
    model: ModelToLoad
    settings: Settings
    prepare: str = ""
    """The source of `prepare`, if the settings have steps."""
    plugins: Sequence[str] = ()
    remarks: Sequence[str] = ()
    """Sentences for a comment on the model."""
    originals: Dict[str, str] = field(default_factory=dict)
    """If the model is a repaired copy: the SHA-256 of each file that it was made from."""
    pipeline: Optional[PipelineCode] = None
    """In place of the settings' own."""
    prints_module: bool = False
    """Print all of the partitioned module, and not only what is in each region."""

    def text(self) -> str:
        code = catalog.find_engine(self.settings.engine).code
        source = PythonFile()
        source.add("from pathlib import Path")
        remarks = [line for sentence in self.remarks for line in layout.comment(sentence)]
        model = f"MODEL = Path(__file__).resolve().parent / {self.model_path!r}"
        source.add("\n".join([*remarks, model]))
        body = [*self._opening(source), *code.load(self.model, source)]
        source.add(layout.function("load()", body))
        source.add(self.prepare)
        define_partition(source, self.settings, self.pipeline)
        main = ["mod = partition(*load())"]
        main += ["print(mod)"] if self.prints_module else code.print_regions(source)
        source.add("\n".join(['if __name__ == "__main__":', *layout.indented(main)]))
        heading = [line for sentence in self.heading for line in layout.comment(sentence)]
        return "\n".join([*heading, source.text()])

    def _opening(self, source: PythonFile) -> List[str]:
        """What `load()` does before it imports the model."""
        lines = []
        for plugin in self.plugins:
            if plugin.endswith(".py"):
                lines.append(f"{source.define(load_file)}({plugin!r})")
            else:
                source.add("import importlib")
                lines.append(f"importlib.import_module({plugin!r})")
        for path, digest in self.originals.items():
            file = f"Path(__file__).resolve().parent / {path!r}"
            lines.append(layout.call(source.define(require_unchanged), file, repr(digest)))
        return lines


def require_unchanged(original: Path, sha256: str) -> None:
    """MODEL is a repaired copy, and would have the old weights after the original is retrained."""
    if original.exists() and hashlib.sha256(original.read_bytes()).hexdigest() != sha256:
        raise ValueError(f"{original} has changed. Run `partdiff fix` again.")


def snippet(settings: Settings, prepare: str) -> str:
    """A script without `load()`, for a report. It is pasted below the import of the model."""
    code = catalog.find_engine(settings.engine).generated_code
    if code is None:
        return ""
    source = PythonFile()
    source.add(prepare)
    define_partition(source, settings)
    source.add(
        'if "mod" in locals():  # pasted below your own import of the model\n'
        f"    mod = partition(mod, {code.weights})"
    )
    text = source.text().strip()
    if SLIM in settings.before:
        slim = f"Import the file that `{SLIM} MODEL.onnx SLIM.onnx` writes, in place of the model."
        return f"# {slim}\n{text}"
    return text
