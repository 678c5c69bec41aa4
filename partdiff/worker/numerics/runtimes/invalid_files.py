"""Tells a file that breaks its format's rules from one that a runtime merely does not support."""

from __future__ import annotations

import os
import re
import sys
from typing import Any, Callable, List, Optional, Sequence

import numpy as np

from partdiff.errors import PartdiffError
from partdiff.protocol.requests import ModelRequest
from partdiff.worker.numerics.runtimes.client import (
    Runtime,
    RuntimeCrashedError,
    RuntimeRefusedError,
    open_runtime,
)

_UNSUPPORTED = re.compile(
    r"not.implemented|not (yet |currently )?support|unsupported|only support|registered"
    r"|unresolved|didn't find|alloc",
    re.IGNORECASE,
)
# partdiff puts a number before each node's name for onnxruntime.
_WHILE_LOADING = (
    r"Node \(\d+ (?P<node>.*?)\) Op \((?P<op>\w+)\) (\[\w+\] )?(?P<reason>.*)",
    r'In Node, \("\d+ (?P<node>.*?)", (?P<op>\w+),.*, Error (?P<reason>.*)',
    r"Type Error: (?P<reason>.*) of operator \((?P<op>\w+)\) in node \(\d+ (?P<node>.*?)\)",
    r"(?P<reason>.*) for '\{\{node (?P<node>.*?)\}\} = (?P<op>\w+)",
    r"(\S+:\d+ )?(?P<reason>.*)Node number (?P<number>\d+) \((?P<op>\w+)\) failed to prepare",
)
_WHILE_RUNNING = (
    r"running (?P<op>\w+) node\. Name:'\d+ (?P<node>.*?)' Status Message: (?P<reason>.*)",
    r"the (?P<op>\w+) '(?P<node>.*?)' has an invalid argument: (?P<reason>.*)",
)
_SOURCE_PLACE = re.compile(
    r"^\S+:\d+ (Compute (\w+ : )?(?!.*was false)|.*?was false\. |.*?\) (const )?(\[.*?\] )?)?"
)


def check_validity(request: ModelRequest) -> Optional[PartdiffError]:
    """The error to report, if the file's own runtime refuses one of its nodes as wrong."""
    python = os.environ.get("PARTDIFF_OWN_PYTHON", sys.executable)
    with open_runtime(request, python, ()) as runtime:
        return find_invalid_node(request, runtime)


def find_invalid_node(request: ModelRequest, runtime: Runtime) -> Optional[PartdiffError]:
    """None if the runtime takes the file, or if it or the inputs may be at fault."""
    refusal = _refusal(runtime, np.ones)
    if not refusal or _UNSUPPORTED.search(refusal):
        return None
    found = _first_match(_WHILE_LOADING, refusal)
    if found is None and _takes_only_data(runtime):
        noise = np.random.default_rng(0).standard_normal
        is_of_the_file = _refusal(runtime, lambda shape: 2 * abs(noise(shape))) == refusal
        found = _first_match(_WHILE_RUNNING, refusal) if is_of_the_file else None
    if found is None:
        return None
    parts = found.groupdict()
    node = f"'{parts['node']}'" if "node" in parts else f"number {parts['number']}"
    reason = _SOURCE_PLACE.sub("", parts["reason"]).strip(" .")
    sizes = " at the sizes that were given" if request.shapes else ""
    step = "Check --shape and --dim, or export" if request.shapes else "Export"
    return PartdiffError(
        f"{request.path}: this model is invalid{sizes}. Its own runtime refuses the {parts['op']} "
        f"{node}: {reason}. {step} it again."
    )


def _refusal(runtime: Runtime, values: Callable[[List[int]], Any]) -> str:
    """What the runtime says to a run on such values. Empty if it runs, or crashes."""
    try:
        inputs = runtime.interface.inputs
        runtime.start({name: np.asarray(values(each.in_use)) for name, each in inputs.items()})
        runtime.types(range(len(runtime.interface.outputs)))
    except RuntimeRefusedError as refusal:
        return str(refusal)
    except RuntimeCrashedError:
        pass
    return ""


def _first_match(patterns: Sequence[str], text: str) -> Optional[re.Match[str]]:
    return next(filter(None, (re.search(pattern, text) for pattern in patterns)), None)


def _takes_only_data(runtime: Runtime) -> bool:
    """A scalar or a vector may hold sizes or axes, for which a made-up value is wrong."""
    try:
        return all(len(each.in_use) > 1 for each in runtime.interface.inputs.values())
    except RuntimeRefusedError:
        return False
