"""The worker's handle on a runtime's process."""

from __future__ import annotations

import contextlib
import pickle
import subprocess
from typing import Any, Dict, Iterator, List, Mapping, Optional, Sequence, Tuple

from partdiff.protocol.events import Read
from partdiff.protocol.requests import ModelRequest
from partdiff.snapshot.codec import encode
from partdiff.worker.numerics.runtimes import messages
from partdiff.worker.numerics.runtimes.messages import (
    Excerpt,
    FileInterface,
    FileStructure,
    Refusal,
    Wanted,
)
from partdiff.worker.process import children
from partdiff.worker.process.journal import Journal


class RuntimeRefusedError(Exception):
    """The runtime raised an error, and can still be asked. Its text is the runtime's own."""


class RuntimeCrashedError(Exception):
    """The runtime's process is gone."""


class Runtime:
    """`partdiff.worker.numerics.runtimes.child.Service` does the work of each method."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self._requests, self._answers = process.stdin, process.stdout
        self._interface: Optional[FileInterface] = None

    @property
    def interface(self) -> FileInterface:
        """Waits until the file is read."""
        if self._interface is None:
            self._interface = self._ask("interface")
            assert self._interface
            Journal.current.send(Read([self._interface.library]))
        return self._interface

    def structure(self) -> FileStructure:
        return self._ask("structure")

    def spellings(self, names: Sequence[str]) -> Dict[str, str]:
        """For those nodes, a digest of each with its constants, as the file has them."""
        return self._ask("spellings", list(names))

    def start(self, feed: Mapping[str, Any]) -> None:
        """Set the model's inputs, by the user's names. Those that are left out are zeros."""
        self._ask("start", dict(feed))

    def fetch(self, wanted: Sequence[Wanted]) -> List[Optional[Any]]:
        """From a run on the model's inputs. None for what is no array of numbers."""
        return self._ask("fetch", list(wanted))

    def types(self, wanted: Sequence[Wanted]) -> List[Optional[Tuple[Tuple[int, ...], str]]]:
        """The shape and the dtype of what `fetch` would give."""
        return self._ask("types", list(wanted))

    def excerpt(self, given: Sequence[str], wanted: Wanted) -> Excerpt:
        return self._ask("excerpt", list(given), wanted)

    def whole_digest(self, inputs: Sequence[str], output: int) -> str:
        """Like an excerpt's, of all that leads to an output. It holds at every size."""
        return self._ask("whole_digest", list(inputs), output)

    def run(self, given: Dict[str, Any], wanted: Wanted) -> Any:
        """Only the nodes between the given tensors and the wanted one."""
        return self._ask("run", given, wanted)

    def _ask(self, *request: object) -> Any:
        try:
            messages.send(self._requests, request)
            answer = messages.receive(self._answers)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise RuntimeCrashedError("it crashed") from None
        if isinstance(answer, Refusal):
            raise RuntimeRefusedError(answer.cause.rstrip("."))
        return answer


@contextlib.contextmanager
def open_runtime(request: ModelRequest, python: str, accepted: Sequence[str]) -> Iterator[Runtime]:
    """`python` has the runtime. `accepted` are TensorFlow operators that TVM has converters for.

    The child is in the worker's process group, so the worker's time limit holds for it.
    """
    command = children.command(python, "partdiff.worker.numerics.runtimes.child")
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=children.environment(python))
    assert process.stdin and process.stdout
    try:
        messages.send(process.stdin, (encode(request), list(accepted)))
        yield Runtime(process)
    finally:
        process.kill()
        process.wait()
        process.stdout.close()
        with contextlib.suppress(BrokenPipeError):
            process.stdin.close()
