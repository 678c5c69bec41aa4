"""As little of TensorFlow as a job needs. Importing all of it takes seconds and 600 MB."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import re
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, Callable, Iterator, Optional, Sequence

from partdiff.worker.process.patches import AddedModule

StandIns = Callable[[Any], Optional[Sequence[ModuleType]]]
"""Given a GraphDef, the modules that serve TVM's importer for it; None if only the real ones do."""

_TENSORFLOW = AddedModule("tensorflow", "load only what a plain frozen graph needs")
_PROTOS = (
    "framework.graph_pb2",
    "framework.types_pb2",
    "framework.tensor_pb2",
    "framework.attr_value_pb2",
    "protobuf.saved_model_pb2",
)
_RELEASE = re.compile(r"tensorflow(?:_cpu|_gpu)?-(\d+\.\d+\.\d+)\.dist-info")

_stand_ins: Optional[StandIns] = None


def take_shortcuts(stand_ins: StandIns) -> None:
    """Until this is called, everything here imports the whole of TensorFlow."""
    global _stand_ins
    _stand_ins = stand_ins


def full() -> Any:
    return importlib.import_module("tensorflow")


@functools.lru_cache(maxsize=None)
def protos() -> Any:
    """The generated protobuf modules, as attributes: `graph_pb2`, `types_pb2` and so on."""
    folder = _unloaded_folder()
    if folder is not None:
        bare = ModuleType("tensorflow")
        bare.__path__ = [str(folder)]
        with contextlib.suppress(Exception), _TENSORFLOW.applied(bare):
            return _import_protos()
    return _import_protos()


def version() -> str:
    folder = _unloaded_folder()
    records = folder.parent.glob("tensorflow*.dist-info") if folder else ()
    found = {match[1] for record in records for match in [_RELEASE.fullmatch(record.name)] if match}
    return found.pop() if len(found) == 1 else str(full().__version__)


@contextlib.contextmanager
def for_importer(graph_def: Any) -> Iterator[None]:
    """Hold this around `relay.frontend.from_tensorflow(graph_def)`, and around nothing more."""
    modules = _stand_ins(graph_def) if _stand_ins and _unloaded_folder() else None
    if modules is None:
        full()
        yield
    else:
        with _TENSORFLOW.applied(*modules):
            yield


def _unloaded_folder() -> Optional[Path]:
    """Where TensorFlow lies, if importing it can still be avoided."""
    if _stand_ins is None or "tensorflow" in sys.modules:
        return None
    spec = importlib.util.find_spec("tensorflow")
    return Path(spec.origin).parent if spec and spec.origin else None


def _import_protos() -> Any:
    modules = {
        name.split(".")[1]: importlib.import_module(f"tensorflow.core.{name}") for name in _PROTOS
    }
    return SimpleNamespace(**modules)
