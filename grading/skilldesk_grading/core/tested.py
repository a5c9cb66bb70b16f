"""The version of a skill that a run tested."""

from collections.abc import Iterable
from typing import NamedTuple

from skilldesk_grading.core.sandbox import File
from skilldesk_grading.core.trial import Trial
from skilldesk_schemas.results.run import WITH_SKILL


class SkillVersion(NamedTuple):
    folder: str  # This, `place` and `plugin_root` are as on a `SkillCopy`.
    files: tuple[File, ...]
    digest: str  # The `skill` of its trials' fingerprints.
    shared: tuple[File, ...] = ()  # As in `SharedFiles`.
    place: str = ""
    plugin_root: str = ""
    task: str = ""  # The task that it belongs to, if any.


def tested_skills(trials: Iterable[Trial]) -> tuple[SkillVersion, ...]:
    """Each once, without the rivals and extra skills."""
    found: dict[tuple[str, str], SkillVersion] = {}
    for trial in trials:
        task = trial.key.case_id if trial.is_task else ""
        for skill in trial.skills:
            if skill.role == "target" and trial.key.arm == WITH_SKILL:
                shared = next((s.files for s in trial.shared if s.place == skill.place), ())
                where = skill.place, skill.plugin_root, task
                version = SkillVersion(
                    skill.folder, skill.files, trial.fingerprint.skill, shared, *where
                )
                found.setdefault((task, skill.folder), version)
    return tuple(found.values())
