"""A run as JUnit XML: one test for each case. What we could not find out is an error."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from skilldesk_grading.reports.case_view import CaseView
from skilldesk_grading.reports.plain import printable
from skilldesk_grading.reports.view import Report
from skilldesk_grading.summary.scores import describe_tally

_MAX_PROBLEMS = 20


def render(report: Report) -> str:
    tests = [_test(report, case) for case in report.cases]
    totals = {
        "name": report.name,
        "tests": str(len(tests)),
        "failures": str(sum(test.find("failure") is not None for test in tests)),
        "errors": str(sum(test.find("error") is not None for test in tests)),
        "time": f"{sum(case.seconds for case in report.cases):.3f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    properties = SubElement(suite, "properties")
    for name, value in (("Run", report.run.id), ("Verdict", report.headline.title), *report.facts):
        SubElement(properties, "property", name=name, value=value)
    suite.extend(tests)
    SubElement(suite, "system-out").text = "\n".join([report.headline.text, *report.notices])
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{printable(tostring(root, "unicode"))}\n'


def _test(report: Report, case: CaseView) -> Element:
    test = Element("testcase", classname=report.name, name=case.title, time=f"{case.seconds:.3f}")
    if problems := (*case.unknowns, *case.failures):
        kind = "error" if case.unknowns else "failure"  # As exit code 3 wins over 1.
        more = [f"and {len(problems) - _MAX_PROBLEMS} more"] * (len(problems) > _MAX_PROBLEMS)
        element = SubElement(test, kind, message=problems[0], type=case.outcome)
        element.text = "\n".join([*problems[:_MAX_PROBLEMS], *more])
    SubElement(test, "system-out").text = "\n".join(
        f"{arm.label}: {describe_tally(counts)}"
        for arm, counts in zip(report.arms, case.cells, strict=True)
    )
    return test
