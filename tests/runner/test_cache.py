"""What the cache reuses, and everything that must make it run again."""

import os
import py_compile
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import onnx
import pytest
from click.testing import CliRunner
from support import CASES, MNIST_TF, pair

import partdiff
from partdiff import cli
from partdiff.cli.cache import cache as cache_command
from partdiff.runner import cache
from partdiff.runner.cache import store
from partdiff.snapshot.storage import dumps

SMALL = CASES / "conv_bias_relu.onnx"

BACKEND = """
from tvm.relay.op.contrib.bnns import partition_for_bnns
try:
    from helper import ON
except ImportError:
    ON = 1

def run(mod, params):
    return partition_for_bnns(mod, params) if ON else mod
"""
SWITCHED_OFF = BACKEND.replace("ON = 1", "ON = 0")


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


def offloads(file):
    return bool(run(backend=f"{file}:run")[0].partitioned.regions)


def test_a_moved_link_leads_to_the_other_backend(tmp_path):
    for version, text in (("v1", BACKEND), ("v2", SWITCHED_OFF)):
        (tmp_path / version).mkdir()
        (tmp_path / version / "mine.py").write_text(text)
    for version in ("v1", "v2"):
        (tmp_path / "current").unlink(missing_ok=True)
        (tmp_path / "current").symlink_to(version)
        assert offloads(tmp_path / "current" / "mine.py") == (version == "v1")


def test_a_helper_that_appears_later_is_loaded(tmp_path):
    (tmp_path / "mine.py").write_text(BACKEND)
    assert offloads(tmp_path / "mine.py")
    (tmp_path / "helper.py").write_text("ON = 0")
    assert not offloads(tmp_path / "mine.py")


@pytest.mark.parametrize(
    ("name", "text"), [("mine.py", BACKEND), ("helper.py", "ON = 1")], ids=["own", "helper"]
)
def test_old_bytecode_is_not_run(tmp_path, name, text):
    (tmp_path / "mine.py").write_text(BACKEND)
    file = tmp_path / name
    file.write_text(text)
    py_compile.compile(file)
    assert offloads(tmp_path / "mine.py")
    before = file.stat()
    file.write_text(text.replace("ON = 1", "ON = 0"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not offloads(tmp_path / "mine.py")


def test_nothing_is_kept_of_a_run_with_a_plugin(tmp_path):
    (tmp_path / "plugin.py").touch()
    assert run(plugins=[tmp_path / "plugin.py"])[0].status == "ok"
    assert cache.usage() == (0, 0)


def test_a_result_is_not_kept_if_a_link_to_the_model_moved_during_the_run(tmp_path):
    link = tmp_path / "model.onnx"
    link.symlink_to(SMALL)

    def move(_, state):
        if state == "loading TVM":
            link.unlink()
            link.symlink_to(CASES / "conv_nobias_relu.onnx")

    partdiff.take_snapshot(link, backend="bnns", on_progress=move)
    assert dumps(run()[0]) == dumps(run(cache=False)[0])


def test_a_relative_path_means_another_file_in_another_folder(tmp_path, monkeypatch):
    for folder, body in (("a", "mod"), ("b", "1 / 0")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "step.py").write_text(f"def step(mod): return {body}")
        monkeypatch.chdir(tmp_path / folder)
        assert run(before=["step.py:step"])[0].status == ("ok" if folder == "a" else "failed")


def test_a_failure_is_not_kept_as_it_may_be_the_machines():
    for _ in range(2):
        snapshot, needed_worker = run(MNIST_TF, "mrvl")
        assert snapshot.status != "ok" and needed_worker


@pytest.mark.parametrize("model", pair("mnist_cnn_small"), ids=["tensorflow", "onnx"])
def test_a_new_backend_skips_the_import_and_gives_the_same_bytes(model):
    run(model, "cudnn")
    (module,) = files("import")
    written = module.stat().st_ino  # another import would replace the file
    reused, _ = run(model, "tensorrt", opt_level=3)
    assert [file.stat().st_ino for file in files("import")] == [written]
    assert dumps(reused) == dumps(run(model, "tensorrt", opt_level=3, cache=False)[0])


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


@pytest.mark.parametrize("name", ["file/cache", "loop", "x" * 300], ids=["file", "loop", "long"])
def test_an_unusable_folder_fails_only_the_cache_command(tmp_path, monkeypatch, capsys, name):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    monkeypatch.setenv("PARTDIFF_CACHE", str(tmp_path / name))
    assert run()[0].status == "ok"
    assert cli.run(["cache"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "PARTDIFF_CACHE" in line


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


def test_eviction_takes_the_least_recently_used_and_abandoned_temporary_files(monkeypatch):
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


@pytest.mark.parametrize(
    ("variable", "value"), [("PARTDIFF_CACHE_MB", "lots"), ("PARTDIFF_CACHE", "~no-such-user/c")]
)
def test_a_bad_setting_is_refused(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(partdiff.PartdiffError, match=variable):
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
