"""What follows from an engine's declaration, also for one that has nothing to do with TVM."""

import subprocess
import sys

import pytest

from partdiff import catalog
from partdiff.catalog.backend import Backend
from partdiff.catalog.engine import Engine, Installation
from partdiff.codegen.script import snippet
from partdiff.config import Config
from partdiff.errors import PartdiffError
from partdiff.rewrites import step_names
from partdiff.runner.interpreter import find_interpreter
from partdiff.runner.pipeline import pipeline_for
from partdiff.snapshot import Settings


@pytest.fixture
def plain_engine(monkeypatch):
    """It declares one backend, and nothing more."""
    declared = Engine("plain", "Plain", Installation("json"), [Backend("npu", "an accelerator")])
    find = catalog.find_engine
    monkeypatch.setattr(catalog, "find_engine", lambda n: declared if n == "plain" else find(n))
    return Settings("npu", engine="plain")


def test_an_engine_gets_only_what_it_declares(plain_engine):
    assert pipeline_for(Config(), "left", plain_engine).settings == plain_engine
    assert find_interpreter("plain", None).python == sys.executable
    assert catalog.rewrites("plain") == catalog.ADDED_REWRITES
    assert snippet(plain_engine, "") == ""
    with pytest.raises(PartdiffError, match="has no scripts"):
        catalog.find_engine("plain").code  # noqa: B018


@pytest.mark.parametrize(
    ("backend", "message"), [("npu.toml", "need the Relay engine"), ("bnns", "unknown backend")]
)
def test_it_is_not_taken_for_another_engine(plain_engine, backend, message):
    with pytest.raises(PartdiffError, match=message):
        pipeline_for(Config(), "left", Settings(backend, engine="plain"))


def test_the_server_and_the_declarations_load_without_tvm():
    code = "import sys; sys.modules['tvm'] = None; import partdiff.worker.server; "
    code += "from partdiff import catalog; catalog.engines()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_each_step_that_reports_name_is_a_rewrite():
    named = {value for name, value in vars(step_names).items() if name.isupper()}
    assert named <= {each.name for engine in catalog.engines() for each in engine.rewrites}
