"""From one site's tasks and the options to trials."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import OPTIONS, Options
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.step import Step
from skilldesk_grading.core.tested import tested_skills
from skilldesk_grading.core.text import listed
from skilldesk_grading.core.trial import Shift, Trial
from skilldesk_grading.core.versus import read_versus
from skilldesk_grading.core.web import WebChecks, WebSession
from skilldesk_grading.graders.web.choice import web_judge
from skilldesk_grading.kinds.expand import blank_trial, repeated
from skilldesk_grading.kinds.versus import further_arms, with_arms
from skilldesk_grading.kinds.web.sites import site_for
from skilldesk_grading.kinds.web.skills import digest_of, skills_for
from skilldesk_schemas.files import RUNS_FOLDER, Files
from skilldesk_schemas.formats.conditions import context_of, version_of
from skilldesk_schemas.formats.fingerprint import Fingerprint
from skilldesk_schemas.formats.web_sites import PLACEHOLDER, WEB_SITES, TaskFile
from skilldesk_schemas.formats.web_task import PageCheck, UrlCheck, WebCheck, WebTask
from skilldesk_schemas.results.run import WITH_SKILL, WITHOUT_SKILL, TrialKey
from skilldesk_schemas.results.traits import short_name, traits_of

MAX_STEPS = 10
_POPUP_MODE = "EXECUTION_SHIFT_POPUP_MODE"
_NOT_FOR_WEB = ("baseline", "changed", "workspace", "mounts", "login", "offline", "replay_from")
_NOT_OFFICIAL = "These are not leaderboard scores: skilldesk ran them, not SkillShift's harness."


class SiteTasks(NamedTuple):
    file: TaskFile  # The one that was named, or else the first.
    by_version: Mapping[str, Sequence[WebTask]]


def runs_folder_of(file: TaskFile, options: Options) -> Path:
    return options.runs_folder(file.site, file.path.parent / RUNS_FOLDER)


def web_options(options: Options) -> Options:
    """With the benchmark's defaults. Raises `InvalidInput` for what a browser task cannot use."""
    if name := next((name for name in _NOT_FOR_WEB if getattr(options, name)), None):
        raise InvalidInput(f"{OPTIONS[name].flag} is not for web tasks; leave it out", (name,))
    if options.executor == "ray":
        raise InvalidInput("web tasks run in a browser on this machine; leave out --executor ray")
    if any(each.key != "model" for each in read_versus(options)):
        raise InvalidInput("with web tasks, --versus can only name a model", ("versus",))
    if not traits_of(options.agent).browses:
        raise InvalidInput(
            f"the `{short_name(options.agent)}` agent cannot use skilldesk's browser; set "
            "--agent to reference, or to a module:attribute of your own",
            ("agent",),
        )
    if "max_turns" not in options.given:
        options = replace(options, max_turns=min(options.max_turns, MAX_STEPS))
    if "fault_mode" not in options.given and (mode := os.getenv(_POPUP_MODE, "").strip().lower()):
        if not (modes := OPTIONS["fault_mode"].type).accepts(mode):
            raise InvalidInput(f"{_POPUP_MODE} must be {modes.wanted}", (_POPUP_MODE,))
        options = replace(options, fault_mode=mode)
    # The agent reads its skills' files, and does all else in the browser.
    # No digest covers a site's state, so an earlier baseline cannot stand in.
    return replace(options, sandbox="files", fresh=True)


def plan_web(site: SiteTasks, options: Options, files: Files) -> Plan:
    """`options` come from `web_options`. A case's id is its `task_id`."""
    file, skills = site.file, skills_for(site.file, options, files)
    if options.compare and not skills:
        raise InvalidInput(
            f"there is no skill to compare; put one in {file.folder / 'skills'}, or name one "
            "with --extra-skill",
            ("extra_skills",),
        )
    copies = tuple(replace(each.copy, role="target") for each in skills)
    arms = {WITH_SKILL: copies, **({WITHOUT_SKILL: ()} if options.compare else {})}
    digest = digest_of(skills)
    # By condition, so that a site which serves both versions is switched once in a round.
    bare = [
        _trial(task, condition, file, options, digest)
        for condition in options.conditions
        for task in site.by_version.get(version_of(condition), ())
    ]
    written = tuple(
        replace(trial, key=trial.key._replace(arm=arm), skills=own)
        for trial in bare
        for arm, own in arms.items()
    )
    runs_folder = runs_folder_of(file, options)
    plan = Plan(file.site, file.path, runs_folder, options, written, kind="web")
    plan = with_arms(plan, further_arms(options, runs_folder))
    caveats = tuple(_caveats(site, bare, options))
    return replace(
        plan,
        trials=tuple(repeated(plan.trials, options)),
        tested=tested_skills(written),
        notes=(*plan.notes, *map(Note, caveats)),
        caveats=(*plan.caveats, *caveats, _NOT_OFFICIAL),
    )


def _trial(task: WebTask, condition: str, file: TaskFile, options: Options, skill: str) -> Trial:
    version, shift = version_of(condition), condition.partition("-")[2]
    listed_sites = task.sites or (file.site,)
    placeholders = set(PLACEHOLDER.findall(repr(task)))
    named = (name for name, site in WEB_SITES.items() if site.placeholder in placeholders)
    sites = tuple(
        site_for(name, version, task.require_login and name in listed_sites, options)
        for name in dict.fromkeys((file.site, *task.sites, *named))
    )
    placed = task.at({site.name: site.url for site in sites})
    overlay = options.fault_mode if shift == "exec" else None
    session = WebSession(
        file.site,
        version,
        task.task_id,
        sites,
        placed.start_urls,
        task.intent_template_id,
        drift_seed=options.seed if shift == "perc" else None,
        overlay=overlay,
        seed=options.seed,
        changes_site=_changes_site(task),
        browser=str(options.browser) if options.browser else None,
        headed=options.headed,
    )
    checks = WebChecks(placed.checks, web_judge(options) if _is_judged(task.checks) else None)
    key = TrialKey(str(task.task_id), condition=condition)
    return replace(
        blank_trial(key, file.site, options, file.folder),
        fingerprint=Fingerprint(task.digest, "", skill),
        secrets=tuple(site.login.password_variable for site in sites if site.login),
        shift=None if condition == "src" else Shift(options.seed, overlay),
        web=session,
        steps=(Step(placed.intent, options.timeout_s, checks),),
    )


def _is_judged(checks: Sequence[WebCheck]) -> bool:
    return not all(isinstance(check, UrlCheck) for check in checks)


def _changes_site(task: WebTask) -> bool:
    """A task that signs in and checks a page asks for a change, whatever `require_reset` says."""
    checks_page = any(isinstance(check, PageCheck) for check in task.checks)
    return task.require_reset or (task.require_login and checks_page)


def _caveats(site: SiteTasks, trials: Sequence[Trial], options: Options) -> Iterator[str]:
    name = site.file.site
    for context in dict.fromkeys(map(context_of, options.conditions)):
        if not site.by_version.get(version := version_of(context)):
            yield f"No {context} trials for {name}: it has no such task for {version}."
    if any(not t.judge and _is_judged(t.web_checks.items) for t in trials):
        yield "With no judge only a literal match passes, where SkillShift also takes other words."
    changing = [t.key.case_id for t in trials if t.web and t.web.changes_site]
    if changing and not options.site_command:
        yield (
            f"Nothing resets {name} after task {listed(list(dict.fromkeys(changing)))}, so a later "
            "trial may pass on an earlier one's work. Give --site-command to reset it."
        )
