"""Writes eval cases as Harbor tasks, with a note on each thing left out."""

import json
import os
import posixpath
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from skilldesk_grading.agents.replay import Scripts
from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.sandbox import WORKSPACE, File
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.trial import ScriptedCall, SkillCopy, Trial
from skilldesk_grading.export.patterns import Untranslatable, translate
from skilldesk_grading.kinds.evals import plan_evals
from skilldesk_grading.kinds.tasks.load import without_canary
from skilldesk_grading.kinds.tasks.workspace import write_files
from skilldesk_grading.sandbox.docker.engine import DEFAULT_IMAGE
from skilldesk_grading.sandbox.task_folders import VERIFIER_LOGS
from skilldesk_grading.tools.builtin import TOOLS
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.assertions import (
    Assertion,
    Check,
    Claim,
    Command,
    Equals,
    FileCheck,
    Group,
    Matches,
    Ungradable,
)
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.formats.setup import Setup
from skilldesk_schemas.syntax.globs import glob_pattern

_SKILLS = "/skills"
_TEST = f"""#!/bin/bash
# -I keeps modules that the agent wrote out of the verifier.
exec python3 -I /tests/verifier.py {WORKSPACE} {VERIFIER_LOGS}
"""
_SOLVE = f"#!/bin/bash\ncd {WORKSPACE} && exec python3 -I /solution/solution.py\n"
# An image's variables reach the verifier too, which these would redirect.
_UNSAFE_VARIABLE = re.compile(r"PATH|BASH_ENV|LD_\w+")


class Exported(NamedTuple):
    name: str  # The task's folder.
    case: str
    files: tuple[File, ...]  # Empty when the whole case is left out.
    graded: int  # How many of its assertions the task grades.
    notes: tuple[str, ...]


class _LeftOut(Exception):
    pass


def export_suite(
    suite: Suite, layout: Layout, cases: Sequence[str], files: Files
) -> Iterator[Exported]:
    plan = plan_evals(suite, layout, Options(cases=tuple(cases)), files)
    with_tgt = {case.id for case in suite.cases if case.tgt}
    scripts = Scripts(layout, layout.runs_folder, None)
    for trial in plan.trials:
        case = trial.key.case_id
        name = re.sub(r"[^a-z0-9]+", "-", f"{trial.skills[0].folder}-{case}".lower())
        name = name[:100].strip("-") or "task"
        mocked = "a task cannot carry its `mcpMocks`" if trial.mcp_mocks else None
        if obstacle := mocked or _obstacle(trial.setup):
            yield Exported(name, case, (), 0, (obstacle,))
            continue
        if trial.conversation.goes_on:
            reason = "a task's agent gets one instruction, so its `turns` or `user` would be lost"
            yield Exported(name, case, (), 0, (reason,))
            continue
        checks, notes = _checks(trial.assertions)
        if all(check["soft"] for check in checks):
            reason = "no assertion is left that could fail the task"
            yield Exported(name, case, (), 0, (*notes, reason))
            continue
        if case in with_tgt:
            notes.append("left out: its second context, `tgt`")
        if trial.setup and trial.setup.teardown:
            notes.append("left out: its `teardown`, which runs after the evidence is taken")
        if trial.skills[0].inline:
            notes.append(
                "the skill has `disable-model-invocation`, so Harbor's agents may not load it"
            )
        solution, note = _solution(trial, scripts)
        yield Exported(name, case, (*_task(trial, checks), *solution), len(checks), (*notes, note))


def _obstacle(setup: Setup | None) -> str | None:
    """Why a task cannot reproduce this setup, or None. Such a case is not exported."""
    if setup is None:
        return None
    if setup.mistake:
        return f"it cannot be set up: {setup.mistake}"
    parts = {"Git state": setup.git, "`setup` command": setup.command, "mocks": setup.mocks}
    lost = [part for part, given in parts.items() if given]
    lost += [
        f"variable `{name}`"
        for name, value in setup.env
        if _UNSAFE_VARIABLE.fullmatch(name) or not (name.isidentifier() and value.isprintable())
    ]
    return f"a task cannot carry its {' or its '.join(lost)}" if lost else None


def _checks(assertions: Sequence[Assertion]) -> tuple[list[dict[str, Any]], list[str]]:
    checks, notes = [], []
    for assertion in assertions:
        try:
            check = _check(assertion.check)
            checks.append({"name": assertion.text, "soft": assertion.soft, **check})
        except (_LeftOut, Untranslatable) as reason:
            notes.append(f"left out: {one_line(assertion.text, 100)} ({reason})")
    return checks, notes


def _check(check: Check) -> dict[str, Any]:
    match check:
        case FileCheck(method, path):
            return {"method": method, **_place(check, path)}
        case Matches(pattern, flags, str(path)):
            translated = translate(pattern, flags)._asdict()
            return {"method": "file-contains", **_place(check, path), **translated}
        case Group(every, members):
            return {"method": "all-of" if every else "any-of", "of": list(map(_check, members))}
        case Command():
            raise _LeftOut("a verifier has no fresh sandbox to run a command in")
        case Matches() | Equals():
            raise _LeftOut("a verifier does not see the reply")
        case Claim():
            raise _LeftOut("a claim needs a judge")
        case Ungradable(reason):
            raise _LeftOut(reason)
        case _:
            raise _LeftOut("a verifier does not see the tool calls, or what they changed")


def _place(check: FileCheck | Matches, path: str) -> dict[str, Any]:
    glob = {"glob": glob_pattern(path).pattern} if check.is_glob else {}
    return {"path": path, **glob, **({"negate": True} if check.negate else {})}


def _task(trial: Trial, checks: list[dict[str, Any]]) -> Iterator[File]:
    skill = _anchored(trial.skills[0].placed(_SKILLS, WORKSPACE), trial)
    # Harbor drops a first line such as `# Canary release`, but not after a blank one.
    guard = "" if without_canary(trial.prompt) == trial.prompt else "\n"
    yield _text("instruction.md", guard + trial.prompt.removesuffix("\n") + "\n")
    yield _text("task.toml", _settings(trial))
    yield _text("environment/Dockerfile", _dockerfile(trial))
    for file in trial.files:
        yield file._replace(path=f"environment/workspace/{file.path}")
    for file in skill.files:
        yield file._replace(path=f"environment/skills/{skill.folder}/{file.path}")
    for file in (file for shared in trial.shared for file in shared.files):
        yield file._replace(path=f"environment/shared/{file.path}")
    yield _text("tests/test.sh", _TEST)
    yield _text("tests/checks.json", json.dumps(checks, indent=2) + "\n")
    yield _copied("tests", "verifier.py")


def _anchored(skill: SkillCopy, trial: Trial) -> SkillCopy:
    """Harbor's agents move the skill's folder, so its paths to shared files are made absolute."""
    files = [PurePosixPath(file.path) for shared in trial.shared for file in shared.files]
    present = {str(path) for file in files for path in (file, *file.parents)}

    def anchored(found: re.Match[str]) -> str:
        target = posixpath.normpath(f"{skill.place}/{found[0]}")
        return f"{_SKILLS}/{target}" if skill.place and target in present else found[0]

    return skill.with_body(re.sub(r"(?<![\w./])\.\./[\w./@+-]*\w", anchored, skill.body))


def _settings(trial: Trial) -> str:
    def string(text: str) -> str:
        return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")

    return f"""schema_version = "1.4"

[metadata]
skill = {string(trial.skill_name)}
case = {string(trial.key.case_id)}

[agent]
timeout_sec = {trial.timeout_s:g}

[verifier]
timeout_sec = {60 + 2 * len(trial.assertions)}

[environment]
network_mode = "no-network"
memory_mb = {trial.sandbox.memory_mb}
skills_dir = "{_SKILLS}"
"""


def _dockerfile(trial: Trial) -> str:
    lines = [f"FROM {DEFAULT_IMAGE}", f"WORKDIR {WORKSPACE}", f"COPY skills/ {_SKILLS}/"]
    if (skill := trial.skills[0]).place:
        lines.append(f"COPY shared/ {_SKILLS}/")
        lines.append(f"COPY {json.dumps([f'skills/{skill.folder}/', skill.home(_SKILLS) + '/'])}")
    if trial.files:
        lines.append(f"COPY workspace/ {WORKSPACE}/")
    for name, value in trial.setup.env if trial.setup else ():
        escaped = re.sub(r'["$\\]', r"\\\g<0>", value)
        lines.append(f'ENV {name}="{escaped}"')
    return "\n".join(lines) + "\n"


def _solution(trial: Trial, scripts: Scripts) -> tuple[tuple[File, ...], str]:
    try:
        script = scripts.find(trial.key, trial.prompt)
    except InvalidInput:
        return (), "no solution: no stored run or transcript of this case could be read"
    calls = [{"tool": call.tool, "input": call.input} for call in script.calls if _acts(call)]
    if not calls:
        return (), f"no solution: no call in {script.origin} changes a file"
    files = (
        _text("solution/solve.sh", _SOLVE),
        _text("solution/calls.json", json.dumps(calls, indent=2) + "\n"),
        _copied("solution", "solution.py"),
    )
    return files, f"the solution comes from {script.origin}; `skilldesk audit` shows if it passes"


def _acts(call: ScriptedCall) -> bool:
    """Whether the call is well formed and could change the workspace."""
    if call.tool not in ("write", "edit", "bash") or not isinstance(call.input, dict):
        return False
    return all(isinstance(call.input.get(name), str) for name in TOOLS[call.tool].arguments)


def _text(path: str, text: str) -> File:
    return File(path, text.encode(errors="replace"), path.endswith(".sh"))


def _copied(folder: str, name: str) -> File:
    return File(f"{folder}/{name}", (resources.files(__package__) / name).read_bytes())


def named_apart(cases: Iterable[Exported]) -> list[Exported]:
    """Number the folders of cases whose ids differ only in letter case or punctuation."""
    named: dict[str, Exported] = {}
    for case in cases:
        name, number = case.name, 1
        while name in named:
            number += 1
            name = f"{case.name}-{number}"
        named[name] = case._replace(name=name)
    return list(named.values())


def write_tasks(tasks: Sequence[Exported], out: Path) -> None:
    """Each task appears complete or not at all, and overwrites nothing."""
    for task in tasks:
        if os.path.lexists(out / task.name):
            raise InvalidInput(f"{out / task.name} exists; remove it, or name another --out")
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=out) as draft:
            for task in tasks:
                write_files(Path(draft, task.name), task.files)
            for task in tasks:
                Path(draft, task.name).rename(out / task.name)
    except (OSError, UnicodeError) as error:
        raise InvalidInput(f"cannot write to {out} ({error}); name another --out") from None
