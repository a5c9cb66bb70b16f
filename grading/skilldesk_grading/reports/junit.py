"""A run as JUnit XML: one test for each case. What we could not find out is an error."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from skilldesk_grading.reports.plain import printable
from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.phrases import describe_tally
from skilldesk_grading.summary.run import Summary

_MAX_PROBLEMS = 20


def render(report: Summary) -> str:
    tests = [_test(report, case) for case in report.cases]
    totals = {
        "name": report.name,
        "tests": str(len(tests)),
        "failures": str(sum(test.find("failure") is not None for test in tests)),
        "errors": str(sum(test.find("error") is not None for test in tests)),
        "time": _seconds(*report.cases),
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    properties = SubElement(suite, "properties")
    for name, value in (
        ("Run", report.run.id),
        ("Verdict", report.headline.title),
        *report.facts(),
    ):
        SubElement(properties, "property", name=name, value=value)
    suite.extend(tests)
    SubElement(suite, "system-out").text = "\n".join([report.headline.text, *report.notices()])
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{printable(tostring(root, "unicode"))}\n'


def _test(report: Summary, case: CaseSummary) -> Element:
    test = Element("testcase", classname=report.name, name=case.title, time=_seconds(case))
    if problems := (*case.unknowns, *case.failures):
        kind = "error" if case.unknowns else "failure"  # As exit code 3 wins over 1.
        cut = len(problems) - _MAX_PROBLEMS
        more = [f"and {cut} more"] if cut > 0 else []
        element = SubElement(test, kind, message=problems[0], type=case.word)
        element.text = "\n".join([*problems[:_MAX_PROBLEMS], *more])
    SubElement(test, "system-out").text = "\n".join(
        f"{title}: {describe_tally(measure.counts)}"
        for title, measure in zip(report.titles, case.measures, strict=True)
    )
    return test


def _seconds(*cases: CaseSummary) -> str:
    return f"{sum(trial.duration_ms for case in cases for trial in case.trials) / 1000:.3f}"
