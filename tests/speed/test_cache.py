"""What the cache reuses, and everything that must make it run again."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import onnx
import pytest
from click.testing import CliRunner
from support import CASES, pair

import partdiff
from partdiff.cli.cache import cache as cache_command
from partdiff.runner import cache
from partdiff.runner.cache import store
from partdiff.snapshot.storage import dumps

SMALL = CASES / "conv_bias_relu.onnx"

BACKEND = """
import json, pathlib
import helper
from tvm.relay.op.contrib.bnns import partition_for_bnns

def run(mod, params):
    wanted = json.loads(pathlib.Path(__file__).with_name("settings.json").read_text())
    return partition_for_bnns(mod, params) if wanted and helper.ON else mod
"""
COUNTS_IMPORTS = """
from tvm.relay.frontend import onnx, tensorflow

def counted(convert):
    def run(*arguments, **keywords):
        with open(__file__ + ".log", "a") as log:
            log.write("x")
        return convert(*arguments, **keywords)
    return run

onnx.GraphProto.from_onnx = counted(onnx.GraphProto.from_onnx)
tensorflow.GraphProto.from_tensorflow = counted(tensorflow.GraphProto.from_tensorflow)
"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PARTDIFF_CACHE", str(tmp_path / "cache"))


def run(model=SMALL, backend="bnns", **keywords):
    """The snapshot, and whether a worker was needed for it."""
    said = []
    snapshot = partdiff.take_snapshot(
        model, backend=backend, on_progress=lambda _, text: said.append(text), **keywords
    )
    return snapshot, bool(said)


def ran(*arguments, **keywords):
    return run(*arguments, **keywords)[1]


def files(kind):
    return sorted(store.entries().glob(f"*.{kind}"))


def test_a_repeated_diff_with_fixes_needs_no_worker_and_reads_the_same():
    reports, said = [], []
    for _ in range(2):
        said.clear()
        report = partdiff.diff(
            *pair("conv_bias_relu"), backend="bnns", on_progress=lambda _, text: said.append(text)
        )
        reports.append([partdiff.render(report, form) for form in ("json", "text")])
    assert any(fix.numerics and fix.status == "confirmed" for fix in report.fixes)
    assert [text for text in said if text != "done" and not text.startswith("trying")] == []
    assert reports[0] == reports[1]


def test_a_copy_under_another_name_is_a_hit_with_that_name(tmp_path):
    run()
    copy = shutil.copy(SMALL, tmp_path / "renamed.onnx")
    hit, needed_worker = run(copy)
    assert not needed_worker
    assert hit.model.name == "renamed.onnx"
    assert dumps(hit) == dumps(run(copy, cache=False)[0])


def test_each_setting_and_the_content_are_part_of_the_key(tmp_path):
    model = shutil.copy(SMALL, tmp_path / "model.onnx")
    name = onnx.load(model).graph.input[0].name
    shape = [d.dim_value for d in onnx.load(model).graph.input[0].type.tensor_type.shape.dim]
    assert ran(model)
    assert not ran(model)
    assert ran(model, opt_level=3)
    assert ran(model, options={"bind_params": False})
    assert ran(model, before=["fold-pads"])
    assert ran(model, shapes={name: [2, *shape[1:]]})
    assert ran(model, stock=True)
    shutil.copy(CASES / "conv_nobias_relu.onnx", model)
    assert ran(model)


def test_without_the_cache_nothing_is_read_or_written():
    run(cache=False)
    assert cache.usage() == (0, 0)
    run()
    assert ran(cache=False)


def test_external_data_counts_wherever_the_model_is_copied(tmp_path):
    first, second = tmp_path / "a" / "model.onnx", tmp_path / "b" / "model.onnx"
    first.parent.mkdir()
    onnx.save(onnx.load(SMALL), first, save_as_external_data=True, location="w", size_threshold=0)
    original, _ = run(first)
    assert not ran(first)
    shutil.copytree(first.parent, second.parent)
    data = first.with_name("w").read_bytes()
    for model in (second, first):
        model.with_name("w").write_bytes(data[4:] + data[:4])
        changed = dumps(run(model)[0])
        assert changed != dumps(original)
        assert changed == dumps(run(model, cache=False)[0])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mine.py", BACKEND.replace("wanted and", "False and")),
        ("helper.py", "ON = None or False"),
        ("settings.json", "false"),
    ],
    ids=["backend", "sibling", "data"],
)
def test_editing_what_a_users_backend_reads_runs_it_again(tmp_path, name, text):
    for file, content in {"mine.py": BACKEND, "helper.py": "ON = 1", "settings.json": "1"}.items():
        (tmp_path / file).write_text(content)
    backend = f"{tmp_path}/mine.py:run"
    assert run(backend=backend)[0].partitioned.regions
    os.utime(tmp_path / name)
    assert not ran(backend=backend)
    (tmp_path / name).write_text(text)
    assert not run(backend=backend)[0].partitioned.regions


def test_a_relative_path_means_another_file_in_another_folder(tmp_path, monkeypatch):
    for folder, body in (("a", "mod"), ("b", "1 / 0")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "step.py").write_text(f"def step(mod): return {body}")
        monkeypatch.chdir(tmp_path / folder)
        assert run(before=["step.py:step"])[0].status == ("ok" if folder == "a" else "failed")
    assert ran(before=["step.py:step"])  # a failure may be the machine's, so it is not kept


@pytest.mark.parametrize("model", pair("mnist_cnn_small"), ids=["tensorflow", "onnx"])
def test_a_new_backend_skips_the_import_and_gives_the_same_bytes(tmp_path, model):
    plugin, log = tmp_path / "count.py", tmp_path / "count.py.log"
    plugin.write_text(COUNTS_IMPORTS)
    run(model, "cudnn", plugins=[plugin])
    reused, _ = run(model, "tensorrt", opt_level=3, plugins=[plugin])
    assert log.read_text() == "x"
    fresh, _ = run(model, "tensorrt", opt_level=3, plugins=[plugin], cache=False)
    assert dumps(reused) == dumps(fresh)
    plugin.write_text(COUNTS_IMPORTS + "\n")
    run(model, "cudnn", plugins=[plugin])
    assert log.read_text() == "xxx"


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[: len(data) // 2], lambda d: d[:-20] + bytes([d[-20] ^ 1]) + d[-19:]],
    ids=["cut", "flipped"],
)
def test_damaged_entries_are_made_again(damage):
    expected = dumps(run()[0])
    (module,) = files("import")
    module.write_bytes(damaged := damage(module.read_bytes()))
    assert dumps(run(backend="cudnn")[0]) == dumps(run(backend="cudnn", cache=False)[0])
    assert module.read_bytes() != damaged
    for file in files("result"):
        file.write_bytes(damage(file.read_bytes()))
    again, needed_worker = run()
    assert needed_worker
    assert dumps(again) == expected
    assert not ran()


def test_a_folder_that_cannot_be_written_fails_nothing(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PARTDIFF_CACHE", str(tmp_path / "file" / "cache"))
    assert run()[0].status == "ok"
    assert cache.usage() == (0, 0)


def test_concurrent_writers_never_show_a_reader_half_an_entry():
    key, versions = "a" * 64, [os.urandom(1 << 18) for _ in range(2)]
    store.write(key, versions[0])

    def churn(data):
        for _ in range(20):
            store.write(key, data)
            assert store.read(key) in versions

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(churn, versions * 2))
    assert list(store.entries().iterdir()) == files("result")


def test_eviction_takes_the_least_recently_used_and_abandoned_drafts(monkeypatch):
    monkeypatch.setenv("PARTDIFF_CACHE_MB", "1")
    for age, letter in enumerate("abc"):
        store.write(letter * 64, os.urandom(400_000))
        os.utime(store.entries() / f"{letter * 64}.result", (age, age))
    store.write("d" * 64, os.urandom(2 << 20))
    store.read("a" * 64)
    old, new = (store.entries() / f"{'e' * 64}.import.{name}.tmp" for name in ("old", "new"))
    old.touch(), new.touch()
    os.utime(old, (1e6, 1e6))
    store.evict()
    assert [file.name[0] for file in files("result")] == ["a", "c"]
    assert files("tmp") == [new]


def test_a_bad_limit_is_refused(monkeypatch):
    monkeypatch.setenv("PARTDIFF_CACHE_MB", "lots")
    with pytest.raises(partdiff.PartdiffError, match="PARTDIFF_CACHE_MB"):
        run()


def test_clearing_removes_the_entries_and_nothing_else():
    run()
    kept = [cache.folder() / "envs" / "relax", store.entries() / "notes.txt"]
    kept[0].mkdir(parents=True)
    kept[1].touch()
    assert "3 entries" in CliRunner().invoke(cache_command).output
    assert "Removed 3 entries" in CliRunner().invoke(cache_command, ["clear"]).output
    assert cache.usage() == (0, 0)
    assert all(path.exists() for path in kept)
    assert ran()


def test_a_new_package_on_the_search_path_or_an_edited_one_is_noticed(tmp_path):
    site = tmp_path / "site"
    site.mkdir()
    (site / "sitecustomize.py").write_text("")
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH={site} exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    assert ran(python=python)
    assert not ran(python=python)
    (site / "sitecustomize.py").write_text("# edited")
    assert ran(python=python)
    (site / "vendor_runtime.py").touch()
    assert ran(python=python)
