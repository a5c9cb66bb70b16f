"""Decides whether two results can be compared, and finds the last that can for each case."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from skilldesk_grading.core.options import DEFAULTS
from skilldesk_grading.core.text import one_line
from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.changes import Changes, Pair
from skilldesk_grading.summary.kinds import summarize
from skilldesk_schemas.formats.conditions import context_of
from skilldesk_schemas.formats.fingerprint import value_digest
from skilldesk_schemas.results.run import Run, TrialResult
from skilldesk_schemas.results.stored import DAMAGE, load_json, recent_runs, with_results
from skilldesk_schemas.results.traits import traits_of

# So that a long history never slows an editor: how many of a case's results are tried, and in how
# many runs it is looked for under another id.
_TRIES, _TRIES_BY_CONTENT = 10, 2


def runs_folder_of(folder: Path) -> Path:
    home = folder.parent
    return home.parent if home.name.startswith("iteration-") else home


def settings_of(run: Run) -> Mapping[str, str]:
    """All that shapes a result, but for the skill and the case."""

    def option(*names: str) -> str:
        values = (run.options.get(name, getattr(DEFAULTS, name)) for name in names)
        return " ".join(str(value) for value in values if value is not None)

    asks = traits_of(run.agent).uses_model
    judged = run.kind == "evals" and option("judge_model")
    shifted = any("-" in name for name in run.conditions)
    return {
        "kind of run": run.kind,
        "agent": f"{run.agent} {run.agent_version}".strip(),
        "login": "yes" if run.options.get("login") else "no",
        "model": f"{run.model or ''} {option('effort')}".strip() if asks else "",
        "provider": option("provider") if asks else "",
        "judge": option("judge_agent", "judge_provider", "judge_model", "judge_effort")
        if judged
        else "",
        "conditions": ", ".join(run.conditions),
        "seed and faults": option("seed", "fault_mode") if shifted else "",
        "project": str(run.options.get("project", ""))[:12] or option("workspace"),
        "shell": "no" if run.sandbox == "files" else "yes",
        "--attach": option("attach"),
        "--skills-mode": option("skills_mode"),
        "limits on seconds and turns": option("timeout_s", "max_turns"),
    }


def run_differences(old: Run, new: Run) -> list[str]:
    """Empty if the runs are comparable."""
    before, now = settings_of(old), settings_of(new)
    return [
        f"{name}: {one_line(before[name], 80) or 'none'} → {one_line(value, 80) or 'none'}"
        for name, value in now.items()
        if before[name] != value
    ]


def case_difference(old: CaseSummary, new: CaseSummary) -> str | None:
    """What keeps two results from being of one case. Its assertions may differ."""
    earlier = _finished(old)
    for condition, ours in _finished(new).items():
        theirs = earlier.get(condition)
        if not (theirs and (before := theirs.fingerprint) and (now := ours.fingerprint)):
            continue
        if before.inputs != now.inputs:
            return "its files changed"
        if before.case != now.case and (new.run.kind != "evals" or _asked(theirs) != _asked(ours)):
            return "it was edited"
    return None


def is_judged_alike(old: CaseSummary, new: CaseSummary) -> bool:
    """`regrade` may have brought in another judge than the one that run.json names."""
    before, now = judges_of(old), judges_of(new)
    return not (before and now) or before == now


def judges_of(case: CaseSummary) -> set[str]:
    """The models that gave its verdicts. It reads the disk."""
    judged = (trial for trial in _finished(case).values() if trial.judge_usage.has_calls)
    return {_judge(trial.folder) for trial in judged}


def _judge(folder: Path) -> str:
    try:
        return str(load_json(folder / "grading.json")["judge_model"]["id"])
    except DAMAGE:
        return ""


def _finished(case: CaseSummary) -> dict[str, TrialResult]:
    """For each condition, a trial with the skill that found something out."""
    return {
        each.result.condition: trial
        for each in case.conditions
        for trial in each.result.main
        if not trial.error and any(verdict.passed is not None for verdict in trial.verdicts)
    }


def _asked(trial: TrialResult) -> str:
    """A digest of what the agent was told and given. A case's own digest has its assertions too."""
    return _asked_in(trial.folder, context_of(trial.key.condition))


@lru_cache(maxsize=4096)
def _asked_in(folder: Path, context: str) -> str:
    try:
        trace = load_json(folder / "trace.json")
        talk = [trace.get("conversation", {}).get(key) for key in ("scripted", "user")]
        prompt, setup = trace["identity"]["case"]["prompt"], trace["workspace"]["setup"]
    except DAMAGE:
        return str(folder)
    return value_digest([context, prompt, setup, talk])


def paired(earlier: Iterable[CaseSummary], cases: Iterable[CaseSummary]) -> Iterator[Pair]:
    """By id, or else by content: a case without an id is known by its position, which shifts."""
    free = {old.result.case_id: old for old in earlier if _finished(old)}
    moved = []
    for new in filter(_finished, cases):
        old = free.get(new.result.case_id)
        if old and not case_difference(old, new):
            yield Pair(free.pop(new.result.case_id), new)
        else:
            moved.append(new)
    by_content = {digest: old for old in free.values() if (digest := _digest(old))}
    for new in moved:
        if (old := by_content.pop(_digest(new), None)) and not case_difference(old, new):
            yield Pair(old, new)


def _digest(case: CaseSummary) -> str:
    digests = (trial.fingerprint for trial in case.result.main if trial.fingerprint)
    return next((each.case + each.inputs for each in digests), "")


def since_last(run: Run, plans: Iterable[Run] | None = None) -> Changes:
    """Each case against its last comparable result. `plans` are those beside it, newest first."""
    if run.is_staged:  # Its trials were chosen by their results.
        return Changes()
    cases = {case.result.case_id: case for case in summarize(run).cases if _finished(case)}
    wanted, found = dict(cases), dict[str, Pair]()
    tries, opened = Counter[str](), 0
    for plan in recent_runs(runs_folder_of(run.folder)) if plans is None else plans:
        if not wanted:
            break
        held = [name for name in wanted if name in plan.keys_by_case]
        ids = plan.case_ids if opened < _TRIES_BY_CONTENT else held
        is_earlier = plan.id < run.id and plan.skill_name == run.skill_name
        if not (ids and is_earlier) or run_differences(plan, run):
            continue
        # An outage uses up no try, or a long one would hide what came before it.
        earlier = list(filter(_finished, map(summarize(with_results(plan, set(ids))).case, ids)))
        opened += bool(earlier)
        for pair in paired(earlier, wanted.values()):
            if is_judged_alike(*pair):
                found[pair.new.result.case_id] = pair
        tries.update(old.result.case_id for old in earlier)
        wanted = {n: case for n, case in wanted.items() if n not in found and tries[n] < _TRIES}
    return Changes(tuple(found[name] for name in cases if name in found))
