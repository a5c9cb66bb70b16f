"""Puts skills into an arm: what they share with the other arms, and which one a prompt invokes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from skilldesk_grading.core.options import Options
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.trial import SkillCopy, Trial
from skilldesk_grading.kinds.staging import StagedSkill
from skilldesk_schemas.formats.mentions import PLUGIN_ROOT
from skilldesk_schemas.results.traits import traits_of

_COMMAND = re.compile(r"\s*/(?:[\w.-]+:)?([^\s/]+)(?:\s+(.*))?", re.DOTALL)


def with_skills(
    trial: Trial,
    own: Sequence[StagedSkill],
    tested: StagedSkill,
    extras: Sequence[StagedSkill],
    attach: str,
) -> Trial:
    """An arm with none of its `own` still gets what the `tested` skill uses."""
    shared = tuple(each.shared for each in (*extras, *(own or [tested])) if each.shared)
    skills = tuple(_invoked(each, trial, attach) for each in (*own, *extras))
    return replace(trial, skills=skills, shared=shared)


def _invoked(skill: StagedSkill, trial: Trial, attach: str) -> SkillCopy:
    """`/name arguments` chooses a skill. A client does that by itself."""
    copy, command = skill.copy, _COMMAND.fullmatch(trial.prompt)
    if traits_of(trial.agent).client:
        return copy
    if command and command[1] in (copy.name, copy.folder) and skill.user_invocable:
        return replace(copy, inline=attach != "catalogue", arguments=(command[2] or "").strip())
    if copy.argument_names or "$ARGUMENTS" in copy.body:
        # A client is sent `/name` before the prompt, if the user has chosen the skill.
        return replace(copy, arguments=trial.prompt.strip() if copy.inline else "")
    return copy


def differences(skills: Sequence[StagedSkill], options: Options) -> Iterator[str]:
    """Notes on what the skills name and the agent will not have."""
    traits = traits_of(options.agent)
    for skill in skills:
        name, by_reason = skill.copy.name, dict[str, list[str]]()
        for path, reason in skill.left_out.items():
            by_reason.setdefault(reason, []).append(f"`{path}`")
        for reason, paths in by_reason.items():
            yield f"`{name}` runs without {one_line(', '.join(paths), 200)}: {reason}."
        if f"${{{PLUGIN_ROOT}}}" not in skill.copy.body:
            continue
        if traits.client and not traits.loads_plugins:
            yield f"{options.agent} does not fill in `${{{PLUGIN_ROOT}}}`, which `{name}` uses."
        elif not (skill.copy.plugin if traits.client else skill.copy.plugin_root):
            yield f"`{name}` uses `${{{PLUGIN_ROOT}}}`, which stays as written: it has no plugin."
