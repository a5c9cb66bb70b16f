"""Special cases for SkillEval's tasks, whose task.toml is like Harbor's but has other keys."""

from collections.abc import Iterator
from typing import Any

from skilldesk_schemas.syntax.nodes import Node, Span, descendants
from skilldesk_server.lint.finding import Finding, Severity
from skilldesk_server.lint.rule import LintFile

# The keys that a run reads. SkillEval publishes no list of its own, so no other can be wrong.
_PHASE = ("timeout_sec", "user", "network_mode")
_USED = {
    "": ("artifacts", "steps", "multi_step_reward_strategy"),
    "agent": _PHASE,
    "verifier": (*_PHASE, "env", "collect", "environment_mode"),
    "solution": ("env",),
    "environment": (
        *("docker_image", "build_timeout_sec", "cpus", "memory", "memory_mb", "workdir", "env"),
        *("skills_dir", "healthcheck", "network_mode", "allow_internet", "os", "gpus"),
    ),
}
_NOTE = "This matters only to Harbor: a run of a SkillEval task does not read it."


def is_skilleval(file: LintFile[Any]) -> bool:
    folder, exists = file.path.parent, file.files.exists
    return exists(folder / "task.json") and not exists(folder / "environment" / "Dockerfile")


def soften_unused_keys(file: LintFile[Any], findings: list[Finding]) -> list[Finding]:
    """In a SkillEval task, lower to `info` the errors in keys that a run does not read."""
    if not findings or file.root is None or file.problems or not is_skilleval(file):
        return findings
    used = list(_used_spans(file.root))

    def is_excused(finding: Finding) -> bool:
        is_refusal = finding.severity is Severity.ERROR and not finding.rule.startswith("layout-")
        return is_refusal and not any(span.contains(finding.span) for span in used)

    return [
        each._replace(severity=Severity.INFO, message=f"{each.message} {_NOTE}")
        if is_excused(each)
        else each
        for each in findings
    ]


def _used_spans(root: Node) -> Iterator[Span]:
    for name, keys in _USED.items():
        table = root.get(name) if name else root
        for entry in table.entries if table else ():
            if entry.key in keys:
                yield entry.key_span
                for node in descendants(entry.node):  # A TOML table may be spread over the file.
                    yield node.span
                    yield from (inner.key_span for inner in node.entries)
