"""Runs one file on the user's samples, to see whether it gives NaN or overflows."""

from __future__ import annotations

from typing import List, Sequence

import numpy as np

from partdiff.errors import PartdiffError
from partdiff.protocol.numerics import FindNonFinite, NonFiniteOutputs
from partdiff.worker.numerics import feeds
from partdiff.worker.numerics.files import file_tensors
from partdiff.worker.numerics.given_samples import GivenSamples
from partdiff.worker.numerics.program import Program
from partdiff.worker.numerics.runtimes.client import (
    Runtime,
    RuntimeCrashedError,
    RuntimeRefusedError,
    open_runtime,
)


def find(program: Program, task: FindNonFinite, accepted: Sequence[str]) -> NonFiniteOutputs:
    given = GivenSamples([program], [task.inputs])
    found = NonFiniteOutputs(samples=len(given))
    if file_tensors.unseen_by_tvm(program):
        found.obstacle = "it has a stand-in"
        return found
    seeded = feeds.seeded_feed(program, feeds.DRAWS[0])
    with open_runtime(task.model, task.python, accepted) as runtime:
        for position, sample in enumerate(given):
            try:
                names = _non_finite(program, runtime, {**seeded, **sample.feeds[0]})
            except (RuntimeRefusedError, RuntimeCrashedError) as error:
                if position or not _refuses_the_file(program, runtime, seeded):
                    words = sample.words.replace("`", "'")
                    raise PartdiffError(
                        f"{task.model.path}: its runtime fails on {words}: {error}. "
                        "Correct the model, or the sample."
                    ) from None
                found.obstacle = f"its runtime cannot run it: {error}"
                break
            if names and not found.failing:
                found.first_sample, found.first_outputs = sample.name, names
            found.failing += bool(names)
    return found


def _non_finite(program: Program, runtime: Runtime, feed: feeds.Feed) -> List[str]:
    """The outputs that hold NaN or infinity. Minus infinity is a masked score, or a log of 0."""
    runtime.start(file_tensors.by_label(program, feed))
    names = runtime.interface.outputs
    outputs = zip(names, runtime.fetch(range(len(names))))
    return [name for name, array in outputs if array is not None and not (array < np.inf).all()]


def _refuses_the_file(program: Program, runtime: Runtime, seeded: feeds.Feed) -> bool:
    try:
        _non_finite(program, runtime, seeded)
    except (RuntimeRefusedError, RuntimeCrashedError) as error:
        return isinstance(error, RuntimeRefusedError)
    return False
