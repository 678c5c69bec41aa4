"""The suite as JUnit XML: a regression is a failure, and trouble is an error."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from partdiff.gate.results import CheckResult, SuiteResult
from partdiff.report.console import to_text
from partdiff.report.escaping import XML, visible, without_commands
from partdiff.report.suite.terminal import draw_check
from partdiff.report.view.suite import check_view

_TAGS = {"regressed": "failure", "error": "error"}


def render(result: SuiteResult) -> str:
    totals = {
        "name": "partdiff",
        "tests": str(len(result.checks)),
        "failures": str(result.count("regressed")),
        "errors": str(result.count("error")),
        "time": f"{sum(check.seconds for check in result.checks):.3f}",
    }
    root = Element("testsuites", totals)
    SubElement(root, "testsuite", totals, skipped="0").extend(map(_case, result.checks))
    indent(root)
    # In ASCII, with references for the rest, it is right whatever encoding stdout has.
    body = without_commands(tostring(root, encoding="us-ascii").decode(), XML)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _case(check: CheckResult) -> Element:
    name = visible(check.name)
    case = Element("testcase", classname="partdiff", name=name, time=f"{check.seconds:.3f}")
    view = check_view(check)
    details = to_text(lambda console: draw_check(console, view))
    if check.status in _TAGS:
        roots = (entry.tag for entry in view.entries if entry.kind == "root")
        kind = "error" if check.errors else next(roots, "regression")
        message = visible(" ".join(check.messages))
        SubElement(case, _TAGS[check.status], message=message, type=kind).text = details
    elif view.has_news:
        SubElement(case, "system-out").text = details
    return case
