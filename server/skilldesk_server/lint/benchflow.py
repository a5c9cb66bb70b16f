"""Special cases for BenchFlow's task.md, which shares task.toml's rules but not its runner."""

from skilldesk_schemas.formats.task_md_schema import in_benchflow_terms
from skilldesk_server.lint.finding import Finding, Severity

# BenchFlow has a default time limit, and lets any header through.
_HARBOR_ONLY = ("no-agent-timeout", "mcp-header")
# Where Harbor refuses a task, BenchFlow may take the later or the older of two values.
_LENIENT = ("duplicate-key", "conflicting-keys", "step-name")


def for_benchflow(findings: list[Finding]) -> list[Finding]:
    return [_adapted(each) for each in findings if each.rule not in _HARBOR_ONLY]


def _adapted(finding: Finding) -> Finding:
    severity = Severity.WARNING if finding.rule in _LENIENT else finding.severity
    fix = finding.fix and finding.fix._replace(title=in_benchflow_terms(finding.fix.title))
    return finding._replace(message=in_benchflow_terms(finding.message), severity=severity, fix=fix)
