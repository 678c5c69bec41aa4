"""Reading a rules file, and reporting its mistakes."""

import json

import pytest
from support import ROOT

from partdiff.errors import PartdiffError
from partdiff.formats.rules import load_rules, vocabulary

EXAMPLE = ROOT / "examples" / "npu.toml"


@pytest.fixture
def load(tmp_path):
    def write_and_load(content):
        path = tmp_path / "npu.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_rules(path)

    return write_and_load


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same_plain_data(load, encoding):
    rules = load(EXAMPLE.read_text().replace("\n", "\r\n").encode(encoding))
    assert rules == json.loads(json.dumps(load_rules(EXAMPLE)))


def test_an_operator_needs_no_quotes(load):
    assert load("[ops.nn.conv2d]\nattrs.groups = 1") == load('[ops."nn.conv2d"]\nattrs.groups = 1')


def test_all_mistakes_are_reported_together_by_key(load):
    with pytest.raises(PartdiffError) as raised:
        load("""
            layuot = "NHWC"
            passes = ["fold-batchnorm", "SimplifyExp"]
            dtypes = ["float32", "fp16"]
            [ops."nn.conv2d"]
            attrs.stride = 1
            attrs.groups = { mx = 4 }
            input.C = { min = 8, max = 4 }
            [ops."nn.relu6"]
            [patterns.block]
            chain = ["nn.conv2d", "nn.relu!"]
            ops.clip = {}
            [regions]
            keep = "larges"
            min_size = -1
        """)
    title, *lines = str(raised.value).splitlines()
    found = dict(line.strip().split(": ", 1) for line in lines)
    wanted = {
        "layuot": "Did you mean 'layout'?",
        "passes[0]": "Did you mean 'fold-batch-norm'?",
        "passes[1]": "Did you mean 'SimplifyExpr'?",
        "dtypes[1]": "is not a dtype",
        'ops."nn.conv2d".attrs.stride': "Did you mean 'strides'?",
        'ops."nn.conv2d".attrs.groups.mx': "Did you mean 'max'?",
        'ops."nn.conv2d".input.C': "min is above max",
        'ops."nn.relu6"': "Did you mean 'nn.relu'?",
        "patterns.block.chain[1]": "is not an operator",
        "patterns.block.ops.clip": "is not in the chain",
        "regions.keep": "Did you mean 'largest'?",
        "regions.min_size": "or equal to 0",
    }
    assert "npu.toml" in title
    assert found.keys() == wanted.keys()
    assert [key for key, words in wanted.items() if words not in found[key]] == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "nothing is supported"),
        ("[ops\n", "not valid TOML.*line 1"),
        ("name = '模型'".encode("gbk"), "Save it as UTF-8"),
        ("passes = ['evil.py:run']\n[ops.add]", r"passes\[0\]"),
        ("kernel_layout = 'HWIO'\n[ops.add]", "needs the key layout"),
        ("[patterns.p]\nchain = ['add?']", "not optional"),
        ("[ops.nn.relu]\n[ops.'nn.relu']", "given twice"),
        ("[ops.clip]\nattrs.a_max = nan", "not a finite number"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(load, content, words):
    with pytest.raises(PartdiffError, match=words):
        load(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(PartdiffError, match=r"absent\.toml: cannot read"):
        load_rules(tmp_path / "absent.toml")


@pytest.mark.parametrize(
    "key",
    [
        *("name", "passes", "layout", "kernel_layout", "dtypes", "ops.nn", "patterns", "regions"),
        *("patterns.p", "patterns.p.chain", "patterns.p.ops", "regions.keep", "regions.min_size"),
        *("ops.clip", "ops.clip.attrs", "ops.clip.constants", "ops.clip.producers"),
        *("ops.clip.input.shape", "ops.clip.output.rank", "ops.clip.attrs.a_max.multiple_of"),
    ],
)
@pytest.mark.parametrize("value", ["1979-05-27", "[[{ a = 1 }]]"])
def test_a_value_of_the_wrong_type_is_a_mistake_at_its_key(load, key, value):
    with pytest.raises(PartdiffError, match=key.partition(".")[0]):
        load(f"ops.add = {{}}\n{key} = {value}")


def test_the_vocabulary_lists_the_operators_of_the_pinned_tvm():
    from tvm import relay

    from partdiff.worker.engines.relay.backends.rules.names import relay_operators

    x = relay.var("x")
    assert set(vocabulary.OPERATORS) <= set(relay_operators())
    for call in (relay.nn.conv2d(x, x), relay.nn.max_pool2d(x), relay.clip(x, 0, 6)):
        assert vocabulary.OPERATORS[call.op.name] == sorted(call.attrs.keys())
    assert [name for name in vocabulary.PASSES if not hasattr(relay.transform, name)] == []
