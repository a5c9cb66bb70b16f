"""A run in words, without styling."""

from collections import Counter
from collections.abc import Iterator, Sequence

from skilldesk_grading.core.events import Ended, Planned
from skilldesk_grading.core.text import NOUNS, counted, one_line
from skilldesk_grading.reports.case_view import OUTCOMES
from skilldesk_grading.summary.rewards import describe_reward
from skilldesk_grading.summary.robustness import describe_robustness, is_shifted, matrix
from skilldesk_grading.summary.scores import (
    compare,
    describe_delta,
    describe_tally,
    outcome,
    points,
    skill_loading,
    spending,
    spent,
)
from skilldesk_grading.summary.statistics import (
    Estimate,
    assertion_stats,
    delta_estimate,
    describe_interval,
    describe_rate,
    rate_estimate,
    verdict,
)
from skilldesk_schemas.results.run import ARMS, CaseResult, Run, TrialKey, TrialResult, tally_trials
from skilldesk_server.commands import matrix_wording, task_wording, trigger_wording


def heading(run: Run) -> str:
    count = len(run.case_ids)
    size = counted(count, *NOUNS[run.kind])
    arms = f", against {run.baseline}" if run.baseline else ", with and without the skill"
    size += ", without skills" * (run.options.get("skills_mode") == "without")
    size += arms * run.compared + f", {run.trials} times" * (run.trials > 1)
    size += f", {counted(len(run.conditions), 'condition')}" * is_shifted(run)
    total = f": {counted(len(run.planned), 'trial')}" * (len(run.planned) > count)
    return f"{run.skill_name}: {size}{total} ({run.model or run.agent}, {run.sandbox} sandbox)"


def dry_run(planned: Planned) -> Iterator[str]:
    trials = [trial for plan in planned.plans for trial in plan.trials]
    judged = sum(trial.judge is not None for trial in trials)
    yield f"{counted(len(trials), 'trial')} ({planned.sandbox} sandbox), {judged:,} with a judge:"
    for plan in planned.plans:
        for trial in plan.trials:
            case_id, arm, number, condition = trial.key
            agent = trial.model.name if trial.model else trial.agent
            name = f"{plan.name}  {one_line(case_id, 40)}"
            yield f"  {name}  {condition}  {arm}  trial {number}  {agent}"
    compares = any(trial.key.arm == "without_skill" for trial in trials)
    yield "Nothing was run." + " An unchanged baseline would be reused." * compares


def trial_label(run: Run, key: TrialKey) -> str:
    arm = "with skill" if key.arm == "with_skill" else run.baseline or "without skill"
    parts = (
        [key.condition] * is_shifted(run)
        + [arm] * run.compared
        + [f"trial {key.number}"] * (run.trials > 1)
    )
    return one_line(key.case_id, 40) + f" ({', '.join(parts)})" * bool(parts)


def scores(run: Run, cases: Sequence[CaseResult]) -> str:
    if run.kind == "task":
        return task_wording.scores(cases)
    ours = [trial for case in cases for trial in case.with_skill]
    theirs = [trial for case in cases for trial in case.without_skill]
    text = describe_tally(tally_trials(ours))
    if theirs:
        reused = " (reused)" * all(trial.reused_from for trial in theirs)
        text += f" | {run.baseline or 'without'}: {describe_tally(tally_trials(theirs))}{reused}"
        text += f" | {describe_delta(compare(cases).delta)}"
    return text


def case_line(run: Run, case: CaseResult, strict: bool) -> tuple[str, str, str]:
    """The outcome, the case's name and its scores."""
    if run.kind == "triggers":
        return trigger_wording.case_line(case)
    result = outcome(case, strict=strict)
    if result == "NO-OP" and not any(trial.verdicts for trial in case.with_skill):
        return result, case.case_id, "no assertions; add some to this case"
    if run.kind == "audit" and case.with_skill[0].verdicts:
        return result, case.case_id, case.with_skill[0].verdicts[0].text
    if robustness := describe_robustness(case, strict):
        return result, case.case_id, f"{scores(run, [case])} | {robustness}"
    loaded, offered = skill_loading([case])
    unread = f" | skill loaded in {loaded} of {counted(offered, 'run')}" * (loaded < offered)
    return result, case.case_id, scores(run, [case]) + unread


def case_details(run: Run, case: CaseResult) -> Iterator[tuple[str, str, str]]:
    """What went wrong, each as a label, a subject and the evidence. Repeats are left out."""
    places: dict[tuple[str, str], tuple[str, list[str]]] = {}
    for each in (case, *case.shifted):
        for label, subject, evidence in _details(run, each):
            places.setdefault((label, subject), (evidence, []))[1].append(each.condition)
    for (label, subject), (evidence, conditions) in places.items():
        yield label + f" under {', '.join(conditions)}" * is_shifted(run), subject, evidence


def _details(run: Run, case: CaseResult) -> Iterator[tuple[str, str, str]]:
    seen, stats = set(), assertion_stats(case)
    yield from task_wording.failures(case)
    for trial in (*case.with_skill, *case.without_skill):
        baseline = trial.key.arm == "without_skill"
        arm = f" ({run.baseline or 'without the skill'})" * baseline
        if trial.error and trial.error not in seen:
            seen.add(trial.error)
            yield "error", f"{trial.error}{arm}", ""
        for index, v in enumerate(
            () if trial.error or run.kind in ("triggers", "task") else trial.verdicts
        ):
            shown = v.status == "ungraded" or (v.status == "failed" and not baseline)
            if shown and (key := f"{v.status} {index}") not in seen:
                seen.add(key)
                label: str = "soft miss" if v.soft and v.passed is False else v.status
                if v.passed is False and stats[index].flaky:
                    label = f"flaky, {describe_tally(stats[index].with_skill)}"
                if run.kind == "audit":  # Its line has named the check already.
                    yield label, v.evidence, ""
                else:
                    yield label, f"{v.text}{arm}", v.evidence


def summary(run: Run, strict: bool) -> Iterator[tuple[str, str]]:
    """Rows of a label and its text."""
    yield from trigger_wording.summary(run) if run.kind == "triggers" else _scores(run, strict)
    if is_shifted(run) and run.results:
        yield from matrix_wording.table(matrix(run))
    if reused := [trial.reused_from for trial in run.results.values() if trial.reused_from]:
        source = f"run {reused[0]}" if len(set(reused)) == 1 else "earlier runs"
        count = counted(len(reused), "trial")
        yield "Baseline", f"{count} reused from {source}; --fresh runs the baseline again"
    agent, judge = spent(run)
    if (agent + judge).total_tokens:
        share = f" (the judge: {spending(judge)})" * bool(judge.total_tokens)
        yield "Spent", spending(agent + judge) + share


def _scores(run: Run, strict: bool) -> Iterator[tuple[str, str]]:
    cases, replayed = list(run.cases().values()), run.agent == "replay"
    outcomes = Counter(outcome(case, strict=strict) for case in cases)
    yield (
        NOUNS[run.kind][1].title(),
        ", ".join(f"{n} {OUTCOMES[name][0]}" for name, n in outcomes.most_common()),
    )
    if not run.results or run.kind == "audit":
        return
    label, text = "Assertions", scores(run, cases)
    if run.kind == "task":
        label, text = "Mean reward", text.replace("mean reward ", "").removeprefix("reward ")
    under = f" (under {run.conditions[0]})" if is_shifted(run) else ""
    yield label, text + under
    ours, theirs = (rate_estimate(cases, arm, replayed) for arm in ARMS)
    if ours and run.kind == "evals":
        other = f" | {run.baseline or 'without'}: {describe_rate(theirs)}" if theirs else ""
        yield "Pass rate", f"{describe_rate(ours)}{other} | n = {_size(ours)}{under}"
    if run.compared:
        yield "Verdict", _verdict(run)
        stats = [each for case in cases for each in assertion_stats(case)]
        if run.kind == "evals" and (idle := sum(each.passes_without for each in stats)):
            where = f"at {run.baseline}" if run.baseline else "without the skill"
            yield "", f"{idle} of {counted(len(stats), 'assertion')} passed {where} too"
    loaded, offered = skill_loading(cases)
    if offered:
        yield "Skill", f"loaded in {loaded} of {counted(offered, 'run')}"


def _size(estimate: Estimate) -> str:
    trials = f", {counted(estimate.trials, 'trial')}" * (estimate.trials > estimate.cases)
    return counted(estimate.cases, "case") + trials


def _verdict(run: Run) -> str:
    replayed = run.agent == "replay"
    delta = delta_estimate(list(run.cases().values()), replayed)
    if delta is None:
        return "inconclusive: nothing was graded in both arms"
    text = f"{verdict(delta)}: delta {points(delta.value)}, 95% interval {describe_interval(delta)}"
    if run.kind == "task":
        text = f"{verdict(delta)}: delta {delta.value:+.3g}, 95% interval "
        text += f"{delta.low:+.3g} to {delta.high:+.3g}, n = {counted(delta.cases, 'task')}"
    return text + "; add cases or --trials" * (verdict(delta) == "inconclusive" and not replayed)


def ending(ended: Ended) -> str | None:
    """Why the run did not reach its end, if it did not."""
    if not (ended.stopped or ended.cancelled):
        return None
    done = sum(len(run.finished()) for run in ended.runs)
    total = sum(len(run.planned) for run in ended.runs)
    parts = [f"Stopped: {ended.stopped}." if ended.stopped else "Cancelled."]
    if any(tally_trials(run.finished().values()).ungraded for run in ended.runs):
        parts.append("`skilldesk regrade` judges what is ungraded.")
    if done < total and not ended.regrading and ended.runs[0].kind != "audit":
        parts.append(
            f"Finished and kept: {done} of {counted(total, 'trial')}; --resume does the rest."
        )
    if ended.spent.total_tokens:
        parts.append(f"Spent in all: {spending(ended.spent)}.")
    return " ".join(parts)


def trial_result(result: TrialResult) -> str:
    if result.error:
        return f"could not finish: {result.error}"
    text = describe_reward([result]) if result.reward else describe_tally(tally_trials([result]))
    return text + " (reused)" * bool(result.reused_from)


def in_brief(run: Run) -> str:
    if run.kind == "triggers":
        text = "; ".join(f"{label}: {row}" for label, row in trigger_wording.summary(run))
    else:
        cases = list(run.cases().values())
        decision = verdict(delta_estimate(cases, run.agent == "replay"))
        text = scores(run, cases) + f", {decision}" * run.compared
    if is_shifted(run):
        rates = (f"{c.condition} {c.metrics.sr:.0f}%" for c in matrix(run) if c.metrics)
        text = f"success rate {', '.join(rates) or 'unknown'}"
    errors = [trial.error for trial in run.results.values() if trial.error]
    trouble = f" {counted(len(errors), 'trial')} could not finish: {errors[0]}." if errors else ""
    return f"{'Audit of ' * (run.kind == 'audit')}{run.skill_name}: {text}.{trouble}"
