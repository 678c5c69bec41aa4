"""Times sessions by turns, so that a change in the machine's load reaches them all alike."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any, Dict, List, Mapping, Tuple

import numpy as np

from partdiff.snapshot.timing import Timing
from partdiff.worker.engines.onnxruntime.providers import Provider

_WARM_UP, _LEAST_RUNS, _MOST_RUNS = 3, 9, 200
_SECONDS = 4.0


def timings(runs: Mapping[str, Tuple[Path, Provider]], feed: Dict[str, Any]) -> List[Timing]:
    """`runs` are by the name of their placement."""
    sessions = {}
    for name, (path, provider) in runs.items():
        options = provider.session_options()
        # Or an idle session's threads would spin on, in the next one's turn.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        sessions[name] = provider.session(str(path), options)
    for session in [*sessions.values()] * _WARM_UP:
        session.run(None, feed)

    taken: Dict[str, List[float]] = {name: [] for name in sessions}
    names, end = list(sessions), time.perf_counter() + _SECONDS
    for turn in range(_MOST_RUNS):
        if turn >= _LEAST_RUNS and time.perf_counter() > end:
            break
        first = turn % len(names)  # none always follows the same other
        for name in names[first:] + names[:first]:
            start = time.perf_counter()
            sessions[name].run(None, feed)
            taken[name].append(time.perf_counter() - start)
    return [
        Timing(name, len(seconds), *map(float, np.percentile(seconds, [50, 0, 100, 25, 75])))
        for name, seconds in taken.items()
    ]
