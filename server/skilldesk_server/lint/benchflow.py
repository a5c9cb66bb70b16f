"""Special cases for BenchFlow's task.md, which shares task.toml's rules but not its runner."""

from typing import Any

from skilldesk_schemas.formats.tasks.md_schema import in_benchflow_terms
from skilldesk_server.lint.finding import Finding, Severity
from skilldesk_server.lint.rule import LintFile

# BenchFlow has a default time limit, and lets any header through.
_HARBOR_ONLY = ("no-agent-timeout", "mcp-header")
# Harbor refuses a task for these, where BenchFlow may take one of two values, or follow a link.
_LENIENT = ("duplicate-key", "conflicting-keys", "step-name", "layout-link")
_FOLDERS = ("environment", "verifier", "oracle", "tests", "solution")


def for_benchflow(file: LintFile[Any], findings: list[Finding]) -> list[Finding]:
    # BenchFlow also checks a task.md by itself, as a draft or an example.
    is_alone = not any(file.files.exists(file.path.with_name(name)) for name in _FOLDERS)
    lenient = (*_LENIENT, "layout-environment", "layout-tests") if is_alone else _LENIENT
    return [
        each._replace(
            severity=Severity.WARNING if each.rule in lenient else each.severity,
            message=in_benchflow_terms(each.message),
            fix=each.fix and each.fix._replace(title=in_benchflow_terms(each.fix.title)),
        )
        for each in findings
        if each.rule not in _HARBOR_ONLY
    ]
