"""Plans for the kinds of run whose arms are variants of the skill, tried in stages.

    plan = cases_plan("ablation", suite, layout, options, files)  # Or `queries_plan`.
    text, cases = skill_text(plan), [trial.key.case_id for trial in plan.trials]
    plan = with_stages(plan, script, most_trials=plan.options.max_trials or 96)
    return await launch([plan], options, listener, cancel)

`engine.stages.Stages` says how to write the script. After planning, read `plan.options`, which
under --resume are those that the run began with.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput, Place
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note, Plan, StagePlan
from skilldesk_grading.core.text import listed
from skilldesk_grading.engine.forecast import with_forecast
from skilldesk_grading.engine.stages import Stages
from skilldesk_grading.engine.variants import target_of, text_of
from skilldesk_grading.kinds.evals import plan_evals
from skilldesk_grading.kinds.expand import MAX_TRIALS
from skilldesk_grading.kinds.staging import Stager
from skilldesk_grading.kinds.triggers import plan_triggers
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.assertions import Claim, Ungradable
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.formats.triggers import Query
from skilldesk_schemas.results.run import Kind
from skilldesk_schemas.results.staged import staged_folder
from skilldesk_schemas.results.traits import traits_of


def runs_folder(kind: Kind, layout: Layout, options: Options) -> Path:
    """With `resumed_options`, it tells a resumed run's `part` before anything is planned."""
    home = layout.skill_path.parent if layout.skill_path else layout.home
    return staged_folder(options.runs_folder(home.name, layout.runs_folder), kind)


def cases_plan(kind: Kind, suite: Suite, layout: Layout, options: Options, files: Files) -> Plan:
    """One trial of the skill as written for each case that can be graded."""
    place = runs_folder(kind, layout, options)
    plan = with_forecast(
        _without_unjudged(plan_evals(suite, layout, _alone(options), files, place))
    )
    if not (trials := tuple(t for t in plan.trials if t.key.case_id not in plan.not_run)):
        raise InvalidInput(
            f"{plan.source} has no case that can be graded; add one with `assertions`",
            place=Place(plan.source),
        )
    return replace(plan, kind=kind, trials=trials, not_run=())


def _without_unjudged(plan: Plan) -> Plan:
    """No regrade can come later, since each stage is chosen from the grades before it."""
    kinds = {
        t.key.case_id: {type(a.check) for a in t.assertions} - {Ungradable} for t in plan.trials
    }
    lost = [t.key.case_id for t in plan.trials if not t.judge and kinds[t.key.case_id] == {Claim}]
    if not lost:
        return plan
    if not (trials := tuple(t for t in plan.trials if t.key.case_id not in lost)):
        raise InvalidInput(f"only a judge can grade {listed(lost)}; leave out --no-judge")
    note = Note(
        f"`{plan.name}`: with no judge, nothing grades {listed(lost)}, so that is left out."
    )
    return replace(plan, trials=trials, notes=(*plan.notes, note))


def queries_plan(
    kind: Kind, queries: Sequence[Query], layout: Layout, options: Options, files: Files
) -> Plan:
    """One trial of the skill as written, among its rivals, for each trigger query."""
    place, stager = runs_folder(kind, layout, options), Stager(files, options)
    return replace(plan_triggers(queries, layout, _alone(options), stager, place), kind=kind)


def _alone(options: Options) -> Options:
    """An editor's settings for comparisons are not meant for these kinds."""
    if (traits := traits_of(options.agent)).replays or not traits.reads_skills:
        raise InvalidInput(
            f"--agent {options.agent} does the same whatever SKILL.md says; choose another agent",
            ("agent",),
        )
    unset = {"trials", "compare", "baseline", "versus", "until_decided", "fresh"}
    options = replace(options, compare=False, baseline=None, versus=(), until_decided=False)
    return replace(options, trials=1, fresh=False, given=options.given - unset)


def skill_text(plan: Plan) -> str:
    """The SKILL.md that the plan tests: without a BOM, and with its own line ends."""
    return text_of(target_of(plan.trials[0]))


def with_stages(
    plan: Plan,
    script: Callable[[Stages], Awaitable[None]],
    most_trials: int,
    *,
    inputs: Sequence[str] = (),
    writer: ModelChoice | None = None,
) -> Plan:
    """`inputs` and `writer` are as on `StagePlan`."""
    if most_trials > MAX_TRIALS:
        message = f"that is over {MAX_TRIALS:,} trials, the limit; lower --max-trials"
        raise InvalidInput(message, ("max_trials",))
    stages = StagePlan(script, most_trials, skill_text(plan), tuple(inputs), writer)
    return replace(plan, stages=stages)
