"""The replay agent: makes stored tool calls again, for real, and repeats the stored reply."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.sandbox import SKILLS, WORKSPACE
from skilldesk_grading.core.text import counted
from skilldesk_grading.core.trial import Script, ScriptedCall
from skilldesk_schemas.formats.conversation import ONE_PROMPT, Conversation
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.results.run import WITH_SKILL, Run, TrialKey
from skilldesk_schemas.results.stored import (
    DAMAGE,
    UnreadableRun,
    load_json,
    read_plan,
    recent_runs,
)
from skilldesk_schemas.results.trace import Turn, calls_by_turn, read_trace
from skilldesk_schemas.results.traits import Traits, traits_of

# Where a path into the sandbox begins, with the temporary folder that `none` puts before it.
_ROOT = re.compile(
    r"""(?<![^\s"'=(<>;|&])(?:/[^\s"']*/skilldesk-[\w-]+/root)?"""
    rf"(?=(?:{SKILLS}|{WORKSPACE})(?![\w.-]))"
)


async def replay_agent(attempt: Attempt) -> None:
    script = attempt.trial.script
    assert script is not None
    record, root = attempt.record, attempt.tools.sandbox.skills_folder.removesuffix(SKILLS)
    for turn in (script, *script.later):
        for request in turn.calls:
            record.turns += 1
            await attempt.tools.call(request.tool, _rooted(request, root))
        record.turns += 1
        record.said += turn.said
        record.reply = turn.reply
        if await attempt.next_message() is None:
            return


def _rooted(request: ScriptedCall, root: str) -> Any:
    """The call's input for this sandbox. Under `none`, each trial's files lie somewhere else."""
    key = {"bash": "command", "read": "path", "write": "path", "edit": "path"}.get(request.tool)
    if isinstance(request.input, dict) and isinstance(text := request.input.get(key), str):
        return request.input | {key: _ROOT.sub(lambda _: root, text)}
    return request.input


class NothingToReplay(InvalidInput):
    pass


class Scripts:
    """Finds what to play: the run that the user names, else the newest, else a transcript."""

    def __init__(self, layout: Layout, runs_folder: Path, chosen: Path | None) -> None:
        self._transcripts = None if chosen else layout.evals_path.parent / "replay"
        self._load = cache(load_json)  # One transcript holds every case.
        try:
            folders = dict.fromkeys([runs_folder, layout.runs_folder])
            runs = [run for folder in folders for run in recent_runs(folder)]
            # A replay of a replay would hide an edit to the transcript behind a stale copy.
            live = [run for run in runs if _can_be_replayed(traits_of(run.agent))]
            self._runs = [read_plan(chosen)] if chosen else live
        except UnreadableRun as error:
            raise InvalidInput(str(error)) from None

    def find(self, key: TrialKey, prompt: str, asked: Conversation = ONE_PROMPT) -> Script:
        keys = key, key._replace(number=1)
        stored = (_from_run(run, each, prompt, asked) for run in self._runs for each in keys)
        script = next(filter(None, stored), None) or self._from_transcript(key, asked)
        if script is None:
            side = "" if key.arm == WITH_SKILL else "the baseline of "
            raise NothingToReplay(
                f"nothing to replay for {side}case `{key.case_id}`: a replay repeats the tool "
                f"calls of an earlier run. Run it once with a model{side and ' and --compare'}, "
                f"or write its calls in evals/replay/{key.arm}.json"
            )
        return script

    def _from_transcript(self, key: TrialKey, asked: Conversation) -> Script | None:
        path = self._transcripts / f"{key.arm}.json" if self._transcripts else None
        if path is None or not path.exists():
            return None
        try:
            case = self._load(path).get(key.case_id)
            if case is None:
                return None
            script = replace(_script(case), later=tuple(map(_script, case.get("turns", ()))))
        except DAMAGE as error:
            raise InvalidInput(
                f"{path} cannot be read ({type(error).__name__}: {error}); write it as "
                '{"CASE": {"calls": [{"tool": "read", "input": {"path": "a"}}], "reply": "TEXT"}}'
            ) from None
        _require_all_turns(script, asked, f"{path}: case `{key.case_id}`")
        return script


def _require_all_turns(script: Script, asked: Conversation, where: str) -> None:
    given, wanted = len(script.later), len(asked.turns)
    if given < wanted or (given > wanted and not asked.user):
        raise InvalidInput(
            f"{where} answers {counted(given, 'further turn')}, and evals.json has {wanted}; "
            'give it one {"calls": [], "reply": "TEXT"} for each, in `turns`'
        )
    if not all(turn.prompt.strip() for turn in script.later[wanted:]):
        raise InvalidInput(
            f"{where}: no model plays the user in a replay, so give a `prompt` to each of its "
            "`turns` that evals.json does not script"
        )


def _can_be_replayed(agent: Traits) -> bool:
    return agent.uses_our_tools and not agent.deterministic


def _from_run(run: Run, key: TrialKey, prompt: str, asked: Conversation) -> Script | None:
    try:
        folder = run.folder / run.planned[key]
        if load_json(folder / "grading.json")["error"]:
            return None
        trace = read_trace(folder)
    except DAMAGE:
        return None
    # Unseen work would be missing, and fail.
    if (trace.prompt, trace.asked) != (prompt, asked) or not trace.calls_seen:
        return None
    calls = tuple(ScriptedCall(call.tool, call.input, call.step) for call in trace.calls)
    turns = trace.turns or (Turn(prompt, trace.said, trace.reply, len(calls)),)
    first, *later = (
        Script(tuple(own), turn.reply, f"run {run.id}", turn.said[:-1], prompt=turn.prompt)
        for turn, own in calls_by_turn(turns, calls)
    )
    return replace(first, later=tuple(later))


def _script(turn: Any) -> Script:
    calls, reply, prompt = turn["calls"], turn["reply"], turn.get("prompt", "")
    for name, text in {"reply": reply, "prompt": prompt}.items():
        if not isinstance(text, str):
            raise TypeError(f"`{name}` is not a string")
    requests = (ScriptedCall(str(c["tool"]), c["input"], int(c.get("step", 1))) for c in calls)
    origin = "the scripted transcripts in evals/replay/"
    return Script(tuple(requests), reply, origin, prompt=prompt)
