import dataclasses
import os
import subprocess
import sys
import tomllib

import pytest
from support import FIXTURES, ROOT

import partdiff
from partdiff.gate.config import load_suite
from partdiff.gate.paths import file_name, run_config
from partdiff.gate.spec import Check

SAMPLE = FIXTURES / "formats" / "config-1.toml"
START = '[[check]]\nname = "a"\nmodel = "m.onnx"\n'


def test_the_first_format_opens_whole():
    tables = tomllib.loads(SAMPLE.read_text())["check"]
    for table, check in zip(tables, load_suite(SAMPLE).checks, strict=True):
        assert table.items() <= dataclasses.asdict(check).items()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings_of_windows_editors(project, encoding):
    text = "[[check]]\r\nname = 'été'\r\nmodel = 'a b\\é.onnx'\r\n"
    project.config.write_bytes(text.encode(encoding))
    assert load_suite(project.config).checks == [Check("été", "a b\\é.onnx")]


def test_the_nearest_config_is_found(project, monkeypatch):
    inner = project.folder / "package"
    inner.mkdir()
    monkeypatch.chdir(inner)
    (inner / "pyproject.toml").write_text("[tool.ruff]\n")
    with pytest.raises(partdiff.PartdiffError, match=r"no partdiff\.toml"):
        load_suite(inner)
    (project.folder / "pyproject.toml").write_text(START.replace("check", "tool.partdiff.check"))
    assert load_suite(None).checks[0].name == "a"
    project.write({"name": "own"})
    assert load_suite(None).checks[0].name == "own"
    assert load_suite(None).baselines.resolve() == project.baselines


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "nothing to check"),
        ("\0\1", "not text"),
        ("[[check]\n", "line 1"),
        ("[[checks]]\n", "checks: unknown key. Did you mean 'check'?"),
        ("[check]\n", "[[check]]"),
        ("check = [1]", "check 1: 1 is not a table"),
        ('[[check]]\nname = "a"', "check 'a': model: it is missing"),
        (START + "max_region = 1", "Did you mean 'max_regions'?"),
        (START + 'max_regions = "1"', "max_regions = 1"),
        (START + "max_regions = true", "not a valid integer"),
        (START + "max_regions = -1", "or equal to 0"),
        (START + "min_offloaded_macs = 95", "fraction"),
        (START + "min_offloaded_macs = nan", "fraction"),
        (START + "timeout = 0", "seconds above 0"),
        (START + "shapes = { x = [0] }", "sizes of 1 or more"),
        (START + "options = { day = 2020-01-01 }", "in quotes"),
        (START + 'before = "fold-pads"', "is not a list"),
        (START + 'backend = "all"', "one backend"),
        (START + "baseline = false", "nothing would be checked"),
        (START + 'reference = "models\\mnist.pb"', "single quotes"),
        (START + 'reference = "models\\net.pb"', "single quotes"),
        (START + '[[check.waiver]]\ncode = "quantization"', "waiver[0].reason: it is missing"),
        (START + 'waiver = [{ code = "quantization", reason = " " }]', "it is empty"),
        (START + 'waiver = [{ code = "quantisation", reason = "r" }]', "'quantization'?"),
        (START + 'waiver = [{ code = "pipeline-failed", reason = "r" }]', "cannot be waived"),
        (START + START.replace('"a"', '"A"'), "share a baseline file with 'a'"),
        (START.replace('"a"', '"../a"'), "looks like a path"),
        (START.replace('"a"', f'"{"é" * 101}"'), "too long"),
    ],
)
def test_a_bad_config_is_named_with_its_cause(project, text, said):
    project.config.write_text(text, encoding="utf-8")
    assert project.cli() == 2
    assert said in project.said and "partdiff.toml" in project.said
    assert not project.out and "Traceback" not in project.err


def test_names_become_distinct_portable_file_names():
    names = ["mobilenet v2.é", "a/b", "a%2Fb", 'a:"|', "NUL", "con.x", "console"]
    assert [file_name(name).removesuffix(".json") for name in names] == [
        *("mobilenet v2.é", "a%2Fb", "a%252Fb", "a%3A%22%7C", "%4EUL", "%63on.x", "console")
    ]


def test_names_and_paths_outside_ascii_work_in_the_c_locale(project, kept):
    project.put(kept, "réseau")
    project.write({"name": "été", "model": "réseau"})
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "partdiff", "check", "--update", "--config", project.config]
    subprocess.run(command, env={**os.environ, **locale}, cwd=ROOT, check=True)
    assert project.one().status == "passed"


def test_a_left_entry_without_a_reference_is_a_note(project):
    project.put("conv_bias_relu.onnx")
    steps = ["left:fold-pads", "right:FoldConstant"]
    project.write({"backend": "tensorrt", "before": steps, "max_regions": 1})
    result = project.one()
    assert result.status == "passed"
    assert "The check has no reference, so 'left:fold-pads' did not apply." in result.notes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("name", ["créée", "x\u200by", "±5%", "Ã©", "模型", "модель", "🎉🎉"])
def test_unicode_is_never_taken_for_another_encoding(project, name, encoding):
    project.config.write_bytes(START.replace('"a"', f'"{name}"').encode(encoding))
    assert load_suite(project.config).checks[0].name == name


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("模型", "gbk"), ("人脸检测v2", "gbk"), ("модель", "cp1251"), ("モデル", "shift_jis")],
)
def test_a_legacy_encoding_is_refused_unless_only_comments_use_it(project, name, encoding):
    project.config.write_bytes(START.replace('"a"', f'"{name}"').encode(encoding))
    with pytest.raises(partdiff.PartdiffError, match="Save it as UTF-8"):
        load_suite(project.config)
    project.config.write_bytes(f"# {name}\n{START}".encode(encoding))
    assert load_suite(project.config).checks == [Check("a", "m.onnx")]


def test_all_mistakes_are_reported_together(project):
    first = {"name": "a", "timeout": 0, "standin": True, "waiver": {"code": "quantization"}}
    project.write(first, {"name": "b", "reference": ""})
    with pytest.raises(partdiff.PartdiffError) as raised:
        load_suite(project.config)
    found = [line.strip().split(": ")[:2] for line in str(raised.value).splitlines()[1:]]
    assert sorted(found) == [
        *(["check 'a'", key] for key in ("standin", "timeout", "waiver.reason")),
        ["check 'b'", "reference"],
    ]
    assert "Did you mean 'stand_in'?" in str(raised.value)


def test_stand_in_and_inputs_reach_the_run(project):
    project.write({"stand_in": True, "inputs": {"right:x": "data\\x.npy"}})
    config = run_config(load_suite(project.config).checks[0], project.folder)
    assert (config.stand_in, config.inputs) == (True, {"x": str(project.folder / "data/x.npy")})
