"""Rules for a SkillShift results.json: the checks of `skilldesk validate`, one rule each."""

from collections.abc import Iterator

from skilldesk_schemas.formats.skillshift import RECEIPT_FILE, CheckName, Submission
from skilldesk_schemas.formats.skillshift_checks import faults_of, load_receipt
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule


def _reports(file: LintFile[Submission], check: CheckName) -> Iterator[Hit]:
    receipt = load_receipt(file.path.with_name(RECEIPT_FILE), file.files)
    for fault in faults_of(file.document, receipt, None):
        if fault.check == check:
            yield Hit(
                fault.span, fault.message, severity=None if fault.is_error else Severity.WARNING
            )


@rule("skillshift-schema", Severity.ERROR)
def schema(file: LintFile[Submission]) -> Iterator[Hit]:
    """A key is absent or unknown, or a value has the wrong form, in the results or their receipt.

    SkillShift allows no key of your own. The other `skillshift-` rules wait until this one passes.
    """
    return _reports(file, "schema")


@rule("skillshift-coverage", Severity.ERROR)
def coverage(file: LintFile[Submission]) -> Iterator[Hit]:
    """A metric's value is null, and `reasons` does not say why.

    Name the metric or the slot: `"reasons": {"SFR.websites.wordpress": "No skill was called."}`.
    A reason that nothing uses is a warning.
    """
    return _reports(file, "coverage")


@rule("skillshift-marginals", Severity.ERROR)
def marginals(file: LintFile[Submission]) -> Iterator[Hit]:
    """A task count is wrong, or the site mean, the condition mean and `overall` disagree.

    They must be within 0.02. The usual cause is weighting the sites by their task counts. Where
    cells with no skill call explain a difference in SFR, this is a warning.
    """
    return _reports(file, "marginals")


@rule("skillshift-metric-ranges", Severity.ERROR)
def metric_ranges(file: LintFile[Submission]) -> Iterator[Hit]:
    """A self-reported entry gives a skill failure rate without `n.skill_calls`.

    Under another label this is a warning, as is a rate that rests on fewer than 30 calls.
    """
    return _reports(file, "metric-ranges")


@rule("skillshift-receipt", Severity.ERROR)
def receipt(file: LintFile[Submission]) -> Iterator[Hit]:
    """The `run_receipt.json` beside the results is absent, uncalled for, or says otherwise.

    `skilldesk report --format skillshift` writes the two together. Image digests are compared only
    by `skilldesk validate --digests`.
    """
    return _reports(file, "receipt")
