"""Small phrases that every view of a result shares."""

from typing import NamedTuple

from skilldesk_grading.core.options import DEFAULTS
from skilldesk_grading.core.text import counted, one_line
from skilldesk_schemas.results.run import WITH_SKILL, WITHOUT_SKILL, Run, RunArm, TrialResult, Usage
from skilldesk_schemas.results.traits import short_name
from skilldesk_schemas.results.verdicts import Tally, Verdict

MAX_LINE = 400
UNKNOWN = "could not find out"
CHANCE = "may be chance"
NOT_COUNTED = "not counted"
MARKS = {"passed": "✓", "failed": "✗", "ungraded": "?", "skipped": "–"}

_MAX_EVIDENCE = 1000


class ArmNames(NamedTuple):
    """What an arm is called in each place."""

    label: str  # After a verb: "passes without the skill too".
    title: str  # Above its column in a report.
    subject: str  # In a report's headline: "Compared with having no skill".
    score: str  # Before its score in the terminal.
    trial: str  # Beside a trial in progress.
    aside: str  # In brackets after a problem.
    hint: str  # Before its verdict in an inlay hint.


def arm_names(run: Run, arm: RunArm) -> ArmNames:
    label = one_line(_label(run, arm), 60)
    brief = label.removeprefix("with ")
    names = ArmNames(label, sentence(label), f"the arm {label}", label, label, label, brief)
    if arm.id == WITH_SKILL:
        subject = "this version" if run.baseline else label.removeprefix("with ")
        return names._replace(subject=subject, trial="with skill" if label == arm.label else label)
    if arm.id != WITHOUT_SKILL:
        return names
    if ref := run.baseline:
        label, name = f"at {one_line(ref, 20)}", one_line(ref, 40)
        return ArmNames(label, f"Skill at {name}", name, ref, ref, ref, label)
    bare = "without skill"
    return names._replace(subject="having no skill", score="without", trial=bare, hint="without")


def _label(run: Run, arm: RunArm) -> str:
    """If every arm has the skill, the first is named for what sets it apart."""
    others = run.arms[1:]
    if arm.id != WITH_SKILL or not others or not all(each.versus for each in others):
        return arm.label
    names = list(dict.fromkeys(rival_name(run, arm, each) for each in others))
    return f"with {names[0]}" if len(names) == 1 else "as configured"


def rival_name(run: Run, arm: RunArm, other: RunArm) -> str:
    """What sets an arm apart from another, where one of them is from `--versus`."""
    key, _, value = (arm.versus or other.versus).partition("=")
    if key == "agent":
        agent = arm.agent or run.agent
        name = "the built-in agent" if agent == DEFAULTS.agent else short_name(agent)
    elif key == "model":
        own = joined(":", run.model or "its own model", run.options.get("effort"))
        name = value if arm.versus else own
    else:
        name = f"the version {arm.label.removeprefix('as ')}" if arm.versus else "this version"
    return one_line(name, 60)


def joined(separator: str, *parts: object) -> str:
    """Joins the strings among `parts`, so that one may be written `condition and "text"`."""
    return separator.join(part for part in parts if part and isinstance(part, str))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def clipped(text: str) -> str:
    return text if len(text) <= _MAX_EVIDENCE else f"{text[:_MAX_EVIDENCE]}…"


def percent(rate: float) -> str:
    """Never rounded to all or to none."""
    if 0.995 <= rate < 1 - 1e-9:
        return f"{min(rate, 0.999):.1%}"
    return f"{rate * 100:.1g}%" if 1e-6 < rate <= 0.005 else f"{round(rate * 100)}%"


def points(difference: float) -> str:
    """A small difference keeps a digit, since an interval that ends at 0 means no verdict."""
    whole = round(difference * 100)
    return f"{whole:+d}%" if whole or abs(difference) < 1e-6 else f"{difference * 100:+.1g}%"


def describe_tally(counts: Tally, verb: str = " passed") -> str:
    """Such as `2/3 passed, 1 not graded`: what is outside the rate is shown beside it."""
    return joined(
        ", ",
        counts.graded and f"{counts.passed}/{counts.graded}{verb}",
        not (counts.graded or counts.ungraded) and "nothing graded",
        counts.ungraded and f"{counts.ungraded} not graded",
        counts.skipped and f"{counts.skipped} skipped",
    )


def marked_verdict(trial: TrialResult, verdict: Verdict) -> str:
    """Such as `✓ passed`."""
    if not trial.counts(verdict):
        return NOT_COUNTED
    return f"{MARKS[verdict.status]} {UNKNOWN if verdict.status == 'ungraded' else verdict.status}"


def spending(usage: Usage) -> str:
    if not usage.is_known:
        return "usage unknown, cost unknown"
    if not usage.total_tokens and usage.cost_usd == 0:
        return "no tokens used"
    cost = "cost unknown" if usage.cost_usd is None else f"about ${usage.cost_usd:,.4f}"
    text = f"{counted(usage.total_tokens, 'token')}, {cost}"
    return text if usage.complete else f"{text}, and calls whose usage is unknown"
