"""Runs as JUnit XML: a test for each case and gate. What we could not find out is an error."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from skilldesk_grading.reports.plain import printable
from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.exhibit import Exhibit, exhibit_of
from skilldesk_grading.summary.phrases import describe_tally, joined
from skilldesk_grading.summary.regression import FLAG, Regression
from skilldesk_grading.summary.run import Summary

_MAX_PROBLEMS = 20


def render(*reports: Summary) -> str:
    suites = [_suite(report) for report in reports]
    root = Element("testsuites", name=reports[0].name if len(reports) == 1 else "skilldesk")
    for name in ("tests", "failures", "errors"):
        root.set(name, str(sum(int(suite.attrib[name]) for suite in suites)))
    root.set("time", _seconds(*(case for report in reports for case in report.cases)))
    root.extend(suites)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{printable(tostring(root, "unicode"))}\n'


def _suite(report: Summary) -> Element:
    exhibit = exhibit_of(report)
    headline = (exhibit or report).headline
    tests = [_whole(report, exhibit)] if exhibit else [_test(report, c) for c in report.cases]
    if gate := Regression.of(report.run):
        tests.append(_gate(report, gate))
    totals = {
        "name": report.name,
        "tests": str(len(tests)),
        "failures": str(sum(test.find("failure") is not None for test in tests)),
        "errors": str(sum(test.find("error") is not None for test in tests)),
        "time": _seconds(*report.cases),
    }
    suite = Element("testsuite", totals)
    properties = SubElement(suite, "properties")
    for name, value in (
        ("Run", report.run.id),
        ("Verdict", headline.title),
        *report.facts(),
    ):
        SubElement(properties, "property", name=name, value=value)
    suite.extend(tests)
    SubElement(suite, "system-out").text = "\n".join([headline.text, *report.notices()])
    return suite


def _whole(report: Summary, exhibit: Exhibit) -> Element:
    """Variants are meant to fail, so the one test is whether the run found out."""
    time, headline = _seconds(*report.cases), exhibit.headline
    test = Element("testcase", classname=report.name, name=report.genre, time=time)
    answer = f"{headline.title}. {headline.text}"
    if not exhibit.found_out:
        SubElement(test, "error", message=answer)
    bars = exhibit.chart.bars if exhibit.chart else ()
    rows = (f"{joined(', ', bar.name, bar.size)}: {bar.words}" for bar in bars)
    SubElement(test, "system-out").text = joined("\n", answer, *rows, exhibit.diff)
    return test


def _gate(report: Summary, gate: Regression) -> Element:
    test = Element("testcase", classname=report.name, name=FLAG, time="0.000")
    text = "\n".join([gate.finding, *gate.lines()])
    kinds = {"failed": "failure", "unknown": "error", "too few trials": "skipped"}
    if kind := kinds.get(gate.state):
        message = f"{gate.finding} {gate.broke[0]}" if gate.broke else gate.finding
        SubElement(test, kind, message=message).text = text
    else:
        SubElement(test, "system-out").text = text
    return test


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
