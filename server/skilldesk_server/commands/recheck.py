"""`skilldesk regrade --labels`: the labelled evidence, put to the judge again."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.events import (
    Ended,
    Event,
    Gate,
    Listener,
    Preparing,
    Report,
    TrialEnded,
)
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.core.threads import cancel_on_signals
from skilldesk_grading.engine.scheduler import Done, Job, Scheduler
from skilldesk_grading.graders.assertions.content import as_asked
from skilldesk_grading.graders.assertions.evidence import Grade
from skilldesk_grading.graders.assertions.judge import judge_material, why_blind
from skilldesk_grading.graders.assertions.judge_record import material_of
from skilldesk_grading.graders.protocol import Services, open_services
from skilldesk_grading.models.budget import Budget
from skilldesk_grading.summary.labels import VERBS
from skilldesk_grading.summary.phrases import joined
from skilldesk_schemas.files import LABELS_FILE, Files
from skilldesk_schemas.formats.assertions import Claim
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.results.labels import Label, Shown
from skilldesk_schemas.results.run import Run, TrialKey, TrialResult
from skilldesk_server.commands.label import labels_of
from skilldesk_server.commands.labelled import assertion_now, case_now
from skilldesk_server.commands.regrade_judge import ready_judges, require_own_server
from skilldesk_server.commands.regrade_targets import suites_at
from skilldesk_server.commands.request import repository_settings
from skilldesk_server.commands.targets import short_path

_NOT_ASKED = Grade("ungraded", "The judge was not asked.")


@dataclass(slots=True)
class _Question:
    """A label, with its claim as it is now."""

    source: Path
    label: Label
    case: Case
    claim: Claim
    shown: Shown
    options: Options
    judge: ModelChoice
    grade: Grade = _NOT_ASKED

    @property
    def expected(self) -> str:
        """Adding `negate` to the same words turns the author's verdict round as well."""
        then = self.label.claim
        turned = then and then.text == self.claim.text and then.negate != self.claim.negate
        return "passed" if (self.label.verdict == "passed") != bool(turned) else "failed"

    @property
    def outcome(self) -> Literal["agrees", "disagrees", "unknown"]:
        if self.grade.status not in VERBS:
            return "unknown"
        return "agrees" if self.grade.status == self.expected else "disagrees"

    @property
    def earlier_wording(self) -> str | None:
        then = self.label.claim
        return then.text if then and then.text != self.claim.text else None


async def start(
    request: RunRequest, files: Files, listener: Listener, cancel: asyncio.Event
) -> Ended:
    if "no_judge" in request.given:
        raise InvalidInput("--labels asks the judge, so leave out --no-judge")
    questions, options = list(_questions(request, files, listener)), request.options()
    if not questions:
        raise InvalidInput(
            f"there is no label to check in a {LABELS_FILE}; give one with `skilldesk label`"
        )
    instead = "judge_agent", "let a client judge with --judge-agent"
    ready = await ready_judges((each.judge for each in questions), options, listener, instead)
    groups: dict[object, list[_Question]] = {}
    for each in questions:
        each.judge = ready[each.judge]
        groups.setdefault((each.source, each.label.evidence, each.judge), []).append(each)

    def show_progress(event: Event) -> None:
        if isinstance(event, TrialEnded):
            done = sum(each.grade is not _NOT_ASKED for each in questions)
            listener(Preparing(f"Judged {done} of {counted(len(questions), 'label')}"))

    listener(Preparing(f"Asking the judge about {counted(len(questions), 'label')}"))
    cancel_on_signals(cancel)
    budget = Budget()
    scheduler = Scheduler(show_progress, budget)
    # Nothing is stored, so these jobs belong to no run on disk.
    run, key = Run(Path(), "", "", None, "", {}), TrialKey("")
    async with open_services(budget) as services:
        jobs = (Job(run, key, partial(_ask, services, key, own)) for own in groups.values())
        await scheduler.run(jobs, options.concurrency, cancel)
    outcomes = {each.outcome for each in questions}
    cancelled = cancel.is_set() and any(each.grade is _NOT_ASKED for each in questions)
    code = 130 if cancelled else 3 if "unknown" in outcomes else int("disagrees" in outcomes)
    ended = Ended((), code, scheduler.stopped, cancelled, budget.spent, (_finding(questions),))
    labels = tuple(map(_as_json, questions))
    return replace(ended, regrading=True, remedy=scheduler.remedy, labels=labels)


def _questions(request: RunRequest, files: Files, listener: Listener) -> Iterator[_Question]:
    wanted = request.options().cases
    for suite, layout, _ in suites_at(request, files):
        source = layout.evals_path
        labels, settings = labels_of(source), repository_settings(source, files)
        options = request.options(settings)
        is_chosen = "judge_model" in options.given or settings["judge-model"] or options.judge_agent
        for label in labels.labels:
            case = case_now(label, suite.cases)
            if wanted and not (case and case.id in wanted):
                continue
            assertion = case and assertion_now(label, case)
            if case and assertion and isinstance(assertion.check, Claim) and options.judge:
                require_own_server(options)
                judge = options.judge if is_chosen else _own_judge(label, options.judge, options)
                shown = labels.evidence[label.evidence]
                yield _Question(source, label, case, assertion.check, shown, options, judge)
            else:
                listener(
                    Note(
                        f"Label {label.id} is not checked: case `{label.case}` no longer has "
                        f"the judged claim “{one_line(label.text, 80)}”, or one in like words. "
                        "To drop it: "
                        f"skilldesk label {short_path(source)} --remove {label.id}"
                    )
                )


def _own_judge(label: Label, default: ModelChoice, options: Options) -> ModelChoice:
    """The file comes with a repository, so it can name a model but never choose a provider."""
    then = label.judge
    if then.model and then.provider == default.provider:
        return replace(default, name=then.model, effort=None)
    if then.model and not options.given & {"provider", "judge_provider", "model", "agent"}:
        raise InvalidInput(
            f"the labels were judged by `{one_line(then.model, 80)}` of "
            f"{one_line(then.provider, 20)}; name that provider with --judge-provider, or "
            "another judge with --judge-model",
            ("judge_provider", "judge_model"),
        )
    return default


async def _ask(
    services: Services, key: TrialKey, questions: Sequence[_Question], _report: Report
) -> Done:
    """They share their evidence and their judge."""
    first, claims = questions[0], [each.claim for each in questions]
    material = material_of(first.shown, why_blind(first.judge))
    timeout_s = first.options.timeout_s
    judgement = await judge_material(claims, material, services.models, first.judge, timeout_s)
    for each in questions:
        each.grade = as_asked(each.claim, judgement.grades[each.claim])
    return Done(TrialResult(key, Path(), ()), judgement.fatal, judgement.remedy)


def _finding(questions: Sequence[_Question]) -> Gate:
    outcomes = [each.outcome for each in questions]
    wrong, unknown = outcomes.count("disagrees"), outcomes.count("unknown")
    judge = f"The judge ({', '.join(dict.fromkeys(each.judge.name for each in questions))})"
    total = counted(len(outcomes), "label")
    text = f"{judge} {'disagrees' if wrong else 'agrees'} with "
    text += f"{wrong or outcomes.count('agrees')} of {total}"
    text += f"; {unknown} could not be judged." if unknown else "."
    if unknown == len(outcomes):
        text = f"Could not find out: none of {total} could be judged."
    several = len({each.source for each in questions}) > 1
    lines = (
        line for each in questions if each.outcome != "agrees" for line in _lines(each, several)
    )
    return Gate(not wrong, text, tuple(lines), in_doubt=bool(unknown))


def _lines(question: _Question, names_suite: bool) -> Iterator[str]:
    label, grade = question.label, question.grade
    where = joined(", ", names_suite and short_path(question.source), f"case {question.case.id}")
    claim = one_line(question.claim.text, 200)
    yield f"{question.outcome.title()}: “{claim}” ({one_line(where, 200)}, label {label.id})"
    if earlier := question.earlier_wording:
        yield f"  Labelled as “{one_line(earlier, 200)}”"
    note = label.note and f": {one_line(label.note, 200)}"
    yield f"  You say it {VERBS[question.expected]}{note}"
    says = f"The judge says it {VERBS[grade.status]}: " if grade.status in VERBS else ""
    yield f"  {says}{one_line(grade.evidence, 400)}"


def _as_json(question: _Question) -> dict[str, Any]:
    """One of `labels` in --json, whose keys are public.

    `author` and `judge` are the two grades, and `outcome` is `agrees`, `disagrees` or `unknown`.
    `labelledAs` is the claim's earlier wording, if it has changed.
    """
    label, grade = question.label, question.grade
    return {
        "id": label.id,
        "evals": str(question.source),
        "case": question.case.id,
        "claim": question.claim.text,
        "labelledAs": question.earlier_wording,
        "author": question.expected,
        "note": label.note,
        "judge": grade.status,
        "judgeModel": question.judge.name,
        "evidence": grade.evidence,
        "outcome": question.outcome,
    }
