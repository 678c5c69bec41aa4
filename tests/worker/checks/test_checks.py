"""What is observed of a backend's real checks."""
# ruff: noqa: E501

import linecache
import runpy
import textwrap

import pytest
from nets import build, only
from support import FIXTURES, toy
from tvm import relay

import partdiff
from partdiff.worker.checks.clause import explain_refusal
from partdiff.worker.checks.trace import run_traced


def refusal(body, backend):
    return only(partdiff.show(build(body), backend=backend, fixes=False), "rejected-by-check").check


def test_the_clause_of_a_compound_condition_with_its_line_and_values():
    check = refusal(lambda n, x: n.conv(x, strides=(3, 3)), toy())
    assert check.reason == "the first entry of strides is 3, needs at most 2"
    assert (check.rule, check.values) == ("target.toy", {"attrs.strides[0]": "3"})
    name, line = check.location.split(":")
    assert check.condition in linecache.getline(str(FIXTURES / "plugins" / name), int(line))


def test_a_flag_is_followed_to_the_element_that_failed():
    check = refusal(lambda n, x: relay.nn.max_pool2d(n.conv(x), (2, 5)), toy())
    assert check.reason == "an entry of pool_size is 5, needs at most 3"


def test_a_pattern_callback_and_only_the_operator_that_stayed_behind():
    model = build(lambda n, x: relay.clip(n.conv(x), 0, 4))
    report = partdiff.show(model, backend=toy(), fixes=False)
    finding = only(report, "rejected-by-check")
    assert finding.check.reason == "a_max is 4.0, needs 6"
    assert finding.message.startswith("1 clip stays")


def test_the_nearest_pattern_and_where_it_stopped():
    model = build(lambda n, x: relay.clip(relay.nn.relu(n.conv(x)), 0, 6))
    check = only(partdiff.show(model, backend=toy(), fixes=False), "pattern-miss").check
    assert (check.rule, check.observed, check.required) == ("toy.conv_clip", "nn.relu", "nn.conv2d")


def test_a_refusal_survives_the_backend_relaying_the_layers_before_it():
    def body(net, x):
        return relay.nn.max_pool2d(net.conv(x), (2, 2), dilation=(2, 2), layout="NHWC")

    report = partdiff.show(build(body, "NHWC"), backend="arm_compute_lib", fixes=False)
    assert "dilation" in str(only(report, "rejected-by-check").check.values)


def said(tmp_path, source, value=9):
    path = tmp_path / "check.py"
    path.write_text(textwrap.dedent(source) + "\n")
    verdict, activation = run_traced(runpy.run_path(str(path))["check"], value)
    assert not verdict
    return [each.reason for each in explain_refusal("rule", activation)]


MUTE = "the backend's check says no, without a value that shows why"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("check = lambda n: 1 <= n <= 4", "the n is 9, needs at most 4"),
        ("check = lambda n: n in (1, 2)", "the n is 9, needs 1 or 2"),
        ("check = lambda n: isinstance(n, str)", "the n is 9, needs a str"),
        ("def check(n):\n if n != 1 and n != 2: return False\n return 1", "the n is 9, needs 1 or 2"),
        ("check = lambda n: n < 4 or n % 2 == 0", "the n is 9, needs less than 4 or a multiple of 2"),
        ("def check(n):\n if n < 5:\n  return True\n return False", "the n is 9, needs less than 5"),
        ("def check(n):\n if 5 > n:\n  return True", "the n is 9, needs less than 5"),
        ("def big(m):\n return m > 3\ndef check(n):\n return not big(n)", "the n is 9, needs at most 3"),
        ("def check(n):\n ok = True\n if n > 3:\n  ok = False\n return ok", "the n is 9, needs at most 3"),
        ("def check(n):\n return False", MUTE),
        ("def check(n):\n try:\n  return n[0] == 1\n except TypeError:\n  return False", MUTE),
        ("left = [1, 0]\ndef check(n):\n return left.pop() == 1", MUTE),
    ],
)  # fmt: skip
def test_ways_of_writing_a_check(tmp_path, source, reason):
    assert said(tmp_path, source) == [reason]


@pytest.mark.parametrize(
    ("source", "limits"),
    [
        ("check = lambda n: n <= 1 and n <= 20 and n <= 2", [1, 2]),
        ("def check(n):\n if n > 1: return False\n if n > 20: return False\n return n <= 2", [1, 2]),
        ("def f(n):\n return n <= 1\ndef check(n):\n if not f(n): return False\n m = n\n return m <= 2", [1, 2]),
        ("def f(n):\n return n <= 2\ndef check(n):\n if n > 1: return False\n return f(n)", [1, 2]),
        ("def check(n):\n if n > 1: return False\n for i in (20, 2):\n  if n > i: return False\n return True", [1, 2]),
        ("def check(n):\n if n > 1: return False\n if n == 9: return True\n return n <= 2", [1]),
        ("def check(n):\n if n > 1: return False\n if n[0]: return False\n return n <= 2", [1]),
        ("def check(n):\n if n > 1: return False\n assert n < 2\n return n <= 2", [1]),
        ("seen = []\ndef check(n):\n if n > 1: return False\n seen.append(n)\n return n <= 2", [1]),
    ],
)  # fmt: skip
def test_a_check_is_followed_past_its_first_refusal_until_there_is_doubt(tmp_path, source, limits):
    assert said(tmp_path, source) == [f"the n is 9, needs at most {limit}" for limit in limits]
