import compileall
import gc
import os
import sys

import platformdirs
import pytest
from hypothesis import settings
from support import ROOT

from partdiff.runner.pool import keep_workers

os.environ["TOPHUB_LOCATION"] = "NONE"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The tests' cache is new in each run, and the Relax environment is too large to be.
os.environ.setdefault("PARTDIFF_ENVS", str(platformdirs.user_cache_path("partdiff") / "envs"))

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_configure(config):
    """With PYTHONDONTWRITEBYTECODE, common in containers, each process would compile partdiff."""
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(ROOT / "partdiff", quiet=1)


@pytest.fixture(scope="session", autouse=True)
def shared_workers(tmp_path_factory):
    """Tests share the processes that have loaded TVM, and a cache that is not the user's."""
    folder = tmp_path_factory.getbasetemp()
    is_one_of_several = "PYTEST_XDIST_WORKER" in os.environ
    os.environ["PARTDIFF_CACHE"] = str((folder.parent if is_one_of_several else folder) / "cache")
    with keep_workers():
        yield


@pytest.fixture(scope="session", autouse=True)
def build_flags_are_read_once():
    """As in a worker, for the tests that compile in their own process."""
    if "tvm.relay.backend.te_compiler" in sys.modules:
        from partdiff.worker.engines.relay.speedups import build_flags

        build_flags.install()


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """This loads TVM and TensorFlow, whose modules are never garbage and slow to search for it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()
