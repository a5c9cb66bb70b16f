"""A plan together with the folder that its results go to."""

from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from skilldesk_grading.core.events import Report
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.outcome import Outcome
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.rejudge import rejudge
from skilldesk_grading.engine.resume import reopen, run_to_resume, stored_options
from skilldesk_grading.engine.reuse import Baselines, Inputs, copy_trial
from skilldesk_grading.engine.scheduler import Done
from skilldesk_grading.engine.store import create_run, extend_run, store_trial
from skilldesk_grading.graders.protocol import Services
from skilldesk_grading.summary.looks import looks_json, schedule_of
from skilldesk_schemas.formats.assertions import Claim
from skilldesk_schemas.formats.fingerprint import value_digest
from skilldesk_schemas.results.run import Run, RunArm, RunStage, TrialKey, TrialResult, Usage
from skilldesk_schemas.results.verdicts import tally


class RunFolder:
    def __init__(self, plan: Plan, servers: Sequence[str]) -> None:
        self.plan, self._servers = plan, servers
        self._digests, options = Inputs(), plan.options
        self._inputs = {trial.key: self._digests.digest(trial) for trial in plan.trials}
        reuses = (options.compare or options.versus) and not options.fresh
        self._baselines = Baselines(plan.runs_folder) if reuses else None
        self._hosts = [urlsplit(server).hostname for server in servers]
        hosts = value_digest(self._hosts) if servers else ""
        if options.resume:
            begun = run_to_resume(options, plan.runs_folder)
            run = _with_rounds(reopen(begun, plan, self._whole(begun.trials), hosts), options)
        else:
            rounds = 1 if options.until_decided else options.trials
            first = replace(plan, trials=tuple(t for t in plan.trials if t.key.number <= rounds))
            looks = looks_json(options.trials, True) if options.until_decided else {}
            run = create_run(first, stored_options(options, self._whole(rounds), hosts) | looks)
        self._down: dict[TrialKey, str] = {}  # The outages since a trial last had none.
        self._patterns = {trial.key.case_id: trial for trial in plan.trials}
        self._unjudged = set(run.unjudged())
        self._results = self._kept_of_stages(run) if run.is_staged else run.finished()
        self.had_outage = False
        paid = {key: _paid(result) for key, result in run.results.items() if not result.reused_from}
        self.spent_before = sum(paid.values(), run.writer_usage)  # Before it was resumed.
        # What a broken trial cost was paid all the same, so its next try carries that on.
        self._wasted = {key: usage for key, usage in paid.items() if key not in self._results}
        # It fills as trials end.
        self.run = replace(run, results=self._results, description=plan.description)

    def planned(self) -> list[Trial]:
        """Under --until-decided, only those of the rounds that have begun."""
        return [trial for trial in self.plan.trials if trial.key in self.run.planned]

    def add_round(self) -> list[Trial]:
        number = self.run.trials + 1
        trials = [trial for trial in self.plan.trials if trial.key.number == number]
        options = {**self.run.options, "inputs": self._whole(number)}
        self.run = extend_run(self.run, (trial.key for trial in trials), options)
        return trials

    def add_stage(self, stage: RunStage, arms: Sequence[RunArm]) -> None:
        main, *others = self.run.arms
        known = {arm.id: arm for arm in (main._replace(reference=True), *others, *arms)}
        run = replace(self.run, arms=tuple(known.values()), stages=(*self.run.stages, stage))
        self.run = extend_run(run, stage.keys, run.options)

    def end_stage(self) -> None:
        *before, last = self.run.stages
        self._save(replace(self.run, stages=(*before, last._replace(ended=True))))

    def count_writing(self, usage: Usage) -> None:
        """The next change of the plan stores it."""
        self.run = replace(self.run, writer_usage=self.run.writer_usage + usage)

    def why_void(self, result: TrialResult) -> str | None:
        """For a run in stages, where no `regrade` can catch up with a judge that gave nothing."""
        assertions = self._patterns[result.key.case_id].assertions
        pairs = zip(assertions, result.verdicts, strict=False)
        claims = [verdict for each, verdict in pairs if isinstance(each.check, Claim)]
        is_unjudged = claims and tally(claims).ungraded == len(claims)
        return result.error or (claims[0].evidence if is_unjudged else None)

    def outage(self, trials: int) -> str | None:
        """How a server was down for at least so many of the latest trials of a run in stages."""
        if not self.run.is_staged or len(self._down) < trials:
            return None
        cases = {key.case_id for key in self._down}
        worked = (r.key.case_id for r in self._results.values() if not self.why_void(r))
        # A server may choke on one case every time, and then no --resume would get past it.
        is_down = len(cases) > 1 or not cases.isdisjoint(worked)
        return next(iter(self._down.values())) if is_down else None

    def _kept_of_stages(self, run: Run) -> dict[TrialKey, TrialResult]:
        """Later stages were chosen from an ended one's results, so even its errors stay."""
        settled = {key for stage in run.stages if stage.ended for key in stage.keys}
        return {
            key: result
            for key, result in run.results.items()
            if key in settled or key in self._unjudged or not self.why_void(result)
        }

    def leave_stages(self, *, complete: bool) -> None:
        self._save(replace(self.run, is_complete=complete))

    def _save(self, run: Run) -> None:
        self.run = extend_run(run, (), run.options)

    def already_done(self, trial: Trial) -> TrialResult | None:
        """From this run's first attempt, or as an unchanged baseline."""
        found = self._baselines.find(trial, self._key(trial)) if self._baselines else None
        if (
            trial.key not in self._results
            and found
            and (copy := copy_trial(*found, self.run, trial))
        ):
            self._results[trial.key] = copy
        return self._results.get(trial.key)

    async def catch_up(self, trial: Trial, services: Services, report: Report) -> Done | None:
        """Judge a trial of the run's first attempt that lacks only the judge's answer."""
        if trial.key not in self._unjudged:
            return None
        self._unjudged.remove(trial.key)
        stored = self._results[trial.key]
        report("grading")
        # A cluster's workers have the judge's key, and only this machine has the stored work.
        found = None if self.plan.options.ray_address else await rejudge(trial, stored, services)
        if found is None:
            self._wasted[trial.key] = _paid(self._results.pop(trial.key))
            return None
        result, graded = found
        self._results[trial.key] = result
        self._count_outage(trial, graded.outage)
        return Done(result, graded.fatal, graded.remedy)

    def _count_outage(self, trial: Trial, outage: str | None) -> None:
        self._down = self._down | {trial.key: outage} if outage else {}
        self.had_outage |= bool(outage)

    def store(self, trial: Trial, outcome: Outcome) -> TrialResult:
        self._count_outage(trial, outcome.outage)
        wasted = self._wasted.get(trial.key, Usage())
        self._results[trial.key] = store_trial(self.run, trial, outcome, self._key(trial), wasted)
        return self._results[trial.key]

    def _key(self, trial: Trial) -> str:
        inputs = self._inputs.get(trial.key) or self._digests.digest(trial)
        return value_digest([inputs, *self._servers])

    def _whole(self, rounds: int) -> str:
        each = (digest for key, digest in self._inputs.items() if key.number <= rounds)
        stages = self.plan.stages
        more = [stages.text, stages.most_trials, *stages.inputs] if stages else []
        return value_digest([self._hosts, *sorted(each), *more])


def _paid(result: TrialResult) -> Usage:
    return result.usage + result.judge_usage + result.user_usage + result.wasted


def _with_rounds(run: Run, options: Options) -> Run:
    """A run that goes on keeps the schedule of looks that it began with."""
    if not options.until_decided:
        return run
    began = schedule_of(run)
    more = {"until_decided": True, "fresh": True, "trials": options.trials}
    return replace(run, options={**run.options, **more, **looks_json(*began[:2])})
