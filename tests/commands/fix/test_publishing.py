"""A model and its external data are replaced together, or not at all."""

import errno
import os
import resource
import signal
from pathlib import Path

import numpy as np
import onnx
import pytest
from commands.fix import kit

from partdiff import PartdiffError
from partdiff.files import publish


def pair(folder, number):
    """A model whose weights and name both say which version it is. It is larger than its data."""
    folder.mkdir()
    nodes = [onnx.helper.make_node("Add", ["x", "w"], ["y"], str(number), " " * 20_000)]
    external = {"save_as_external_data": True, "location": "m.onnx.data"}
    return kit.save(folder / "m.onnx", nodes, {"w": np.full(1000, number, "f")}, **external)


def version(path):
    graph = onnx.load(path).graph
    assert onnx.numpy_helper.to_array(graph.initializer[0])[0] == int(graph.node[0].name)
    return int(graph.node[0].name)


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_disk_that_fills_after_the_data_changes_neither_file(tmp_path):
    old, new = pair(tmp_path / "old", 1), pair(tmp_path / "new", 2)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(PartdiffError, match=os.strerror(errno.EFBIG)):
            publish({old: new})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (version(old), listing(old.parent)) == (1, ["m.onnx", "m.onnx.data"])
    publish({old: new})
    assert (version(old), listing(old.parent)) == (2, ["m.onnx", "m.onnx.data"])


def test_a_kill_between_any_two_renames_leaves_one_whole_version(tmp_path):
    new, found = pair(tmp_path / "new", 2), []
    for renames in range(5):
        old = pair(tmp_path / str(renames), 1)
        if (child := os.fork()) == 0:
            try:
                die_after(renames)
                publish({old: new})
            finally:
                os._exit(0)
        was_killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        found.append((was_killed, version(old)))
    assert found == [(True, 1), (True, 1), (True, 2), (True, 2), (False, 2)]


def die_after(renames):
    rename, done = Path.replace, []

    def counted(*paths):
        if len(done) == renames:
            os.kill(os.getpid(), signal.SIGKILL)
        done.append(rename(*paths))

    Path.replace = counted
