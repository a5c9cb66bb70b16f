"""An agent that imports from `skillshift`, with and without a package of that name."""

import importlib.util

import pytest

from skilldesk_grading import Observation, TaskSpec
from skilldesk_grading.agents.custom.interface import observation_from
from tests.support.runs import SAYS_QUINCE, case, make_skill, write_files

AGENT = """
import dataclasses
import skillshift
from skillshift.agents import base
from skillshift.agents.base import Observation, TaskSpec
from skillshift.agents.events import (
    SkillCallContext, SkillCallEvent, SkillCallOutcome, SkillRecorder, SkillRecordingError
)

VERSION = getattr(skillshift, "__version__", "folder")

class Agent:
    def reset(self, task: TaskSpec, recorder: SkillRecorder):
        assert isinstance(task, TaskSpec) and isinstance(recorder, SkillRecorder)
        assert (recorder.task_uid, recorder.condition) == (task.uid, "src")
        assert dataclasses.replace(task, intent="other").legacy_id == ""
        self.recorder = recorder

    def act(self, obs: Observation):
        assert isinstance(obs, Observation)
        assert (obs.page, obs.url, obs.screenshot, obs.axtree, obs.html) == (None,) * 3 + ("",) * 2
        assert (obs.open_pages_urls, obs.active_page_index, obs.raw) == ((), 0, {})
        with self.recorder.call("outer") as call:
            assert isinstance(call, SkillCallContext) and not call.failed
            try:
                with self.recorder.call("inner"):
                    pass
            except SkillRecordingError:
                call.fail("nested")
        assert (call.skill_id, call.failed, call.reason) == ("outer", True, "nested")
        [event] = self.recorder.events()
        assert isinstance(event, SkillCallEvent) and event.outcome is SkillCallOutcome.FAILURE
        return f"send_msg_to_user('quince {VERSION}')"
"""
REAL = {
    "__init__.py": "__version__ = 'real'",
    "agents/__init__.py": "",
    "agents/base.py": """
from dataclasses import dataclass
@dataclass(frozen=True)
class TaskSpec:
    uid: str
@dataclass(frozen=True)
class Observation:
    step: int
""",
    "agents/events.py": """
import dataclasses, enum
SkillCallOutcome = enum.Enum("Outcome", {"SUCCESS": "success", "FAILURE": "failure"}, type=str)
SkillCallEvent = dataclasses.make_dataclass(
    "Event", "skill_id outcome reason task_uid condition index".split(), frozen=True
)
class SkillCallContext: ...
class SkillRecorder: ...
class SkillRecordingError(Exception): ...
""",
}


@pytest.mark.parametrize(
    ("files", "version"), [({}, "0.1.0"), ({"tasks.json": "[]"}, "folder"), (REAL, "real")]
)
def test_it_runs_unchanged(run, tmp_path, monkeypatch, files, version):
    assert importlib.util.find_spec("skillshift") is None
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {"mine.py": AGENT} | {f"skillshift/{k}": v for k, v in files.items()})
    ran = run(make_skill(tmp_path, case(SAYS_QUINCE)), "--agent=mine:Agent", "--sandbox=files")
    assert ran.code == 0, ran.out
    assert (ran.folder / "eval-a/assistant.md").read_text() == f"quince {version}\n"
    timing = ran.json("eval-a/timing.json")
    assert (timing["skill_calls"], timing["skill_failures"]) == (1, 1)


def test_fields_go_by_name_or_in_the_benchmarks_order():
    assert TaskSpec("u", "f", "l", "s", "v2", "tgt", "Go.", 3) == TaskSpec(
        uid="u", family_id="f", legacy_id="l", site="s", site_version="v2", condition="tgt",
        intent="Go.", max_steps=3,
    )  # fmt: skip
    assert Observation(0, "Go.", None) == Observation(step=0, goal="Go.")
    raw = {"goal_object": [{"text": "Go."}], "open_pages_urls": "ab", "active_page_index": [1]}
    seen = observation_from(raw, step=2)
    assert (seen.step, seen.goal, seen.url, seen.open_pages_urls) == (2, "Go.", "b", ("a", "b"))
    assert observation_from({}, step=0) == Observation(0, "")
