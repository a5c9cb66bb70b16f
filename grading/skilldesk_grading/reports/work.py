"""One trial of every arm, read for drawing: verdicts, conversation, files and verifier's output."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from skilldesk_grading.reports.dialogue import Limits, Said, ShownCall, Step, calls_of, steps_of
from skilldesk_grading.reports.grounds import Excerpt, Grounds, check_of
from skilldesk_grading.reports.previews import Output, href, output_of, screenshot_of
from skilldesk_grading.reports.printed import printed_by
from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.conversation import ending
from skilldesk_schemas.files import leads_inside
from skilldesk_schemas.formats.assertions import Claim
from skilldesk_schemas.results.run import Run, TrialResult, VerifierTest
from skilldesk_schemas.results.stored import DAMAGE
from skilldesk_schemas.results.trace import BROWSER
from skilldesk_schemas.results.verdicts import Verdict

IN_REPORT = Limits(message=4_000, call=600, steps=24, previews=12, files=100, verdicts=50)
IN_BRIEF = Limits(message=500, call=150, steps=3, previews=0, files=3, verdicts=5)
ON_ITS_PAGE = Limits(message=200_000, call=16_000, steps=600, previews=60, files=2000, verdicts=500)
_MAX_STORED_BYTES = 32 * 2**20
_MAX_SEARCHED_BYTES = 2**20  # Of a file, for what a verdict quotes.
_MAX_LEADS = 10
_NO_TRACE = "Files and tool calls are not shown: trace.json is missing, damaged or too large."
_NO_CALLS = "This agent does not show its tool calls."
_RECORDS = ("assistant.md", "conversation.md", "trace.json", "grading.json")


class Link(NamedTuple):
    name: str
    href: str  # From the run's folder.


class ShownFile(NamedTuple):
    output: Output
    cited: bool
    quoted: Excerpt = ()  # The part that a verdict quotes, which a preview might not reach.
    is_previewed: bool = True


class ShownVerdict(NamedTuple):
    verdict: Verdict
    is_judged: bool
    counts: bool


@dataclass(frozen=True, slots=True)
class Side:
    """One arm's trial."""

    trial: TrialResult
    verdicts: Sequence[ShownVerdict]
    records: Sequence[Link]  # The stored files, which hold whatever is cut here.
    failed_tests: Sequence[VerifierTest]
    logs: Sequence[tuple[Link, Excerpt]]  # What a task's scripts printed.
    earlier: Sequence[tuple[Link, Excerpt]]  # Files as a verdict on one turn saw them.
    steps: Sequence[Step]
    prompt: Excerpt = ()
    start_page: Output | None = None  # The screenshot before a web task's first step.
    ending: str = ""
    calls: int | None = None  # None if they are not known.
    skills: Sequence[str] = ()  # Those that the agent loaded.
    files: Sequence[ShownFile] = ()
    changed: int | None = None  # How many files. None if they are not known.
    unlisted: int = 0
    note: str = ""  # What could not be read.


class Lead(NamedTuple):
    """An assertion in question."""

    title: str
    verdicts: Sequence[ShownVerdict | None]  # For each arm.


class Round(NamedTuple):
    """The trials of a case that have one number and one condition."""

    titles: Sequence[str]  # Of the arms. A lone one's is empty.
    sides: Sequence[Side | None]  # None for one that did not end.
    leads: Sequence[Lead]
    limits: Limits
    is_query: bool


def read_round(
    case: CaseSummary, number: int, index: int | None = None, limits: Limits = IN_REPORT
) -> Round:
    """`index` is that of the verdict in question. Without it, all that went wrong are."""
    trials = [
        next((trial for trial in arm if trial.key.number == number), None)
        for arm in case.result.arms.values()
    ]
    titles = [names.title if case.run.compared else "" for names in case.names.values()]
    return _round(case.run, trials, titles, index, limits, case.run.kind == "triggers")


def read_alone(run: Run, trial: TrialResult, is_query: bool) -> Round:
    """For a run with too many arms to stand side by side."""
    return _round(run, [trial], [""], None, IN_REPORT, is_query)


def _round(
    run: Run,
    trials: Sequence[TrialResult | None],
    titles: Sequence[str],
    index: int | None,
    limits: Limits,
    is_query: bool,
) -> Round:
    ended = [trial for trial in trials if trial]
    wrong = next(filter(None, map(_wrong, ended)), [])
    asked = wrong if index is None else [index]
    # A query's one verdict is its whole story, passed or not.
    asked = asked or [0] * is_query

    def side(trial: TrialResult) -> Side:
        places = dict.fromkeys([*asked, *(_wrong(trial) if index is None else ())])
        verdicts = [each for at in places for each in trial.verdicts[at : at + 1]]
        grounds = Grounds((verdicts or trial.verdicts)[: limits.verdicts], marks=bool(verdicts))
        return _side(run.folder, trial, grounds, limits, is_query)

    sides = [side(trial) if trial else None for trial in trials]
    return Round(
        titles,
        sides,
        [lead for at in asked[: min(_MAX_LEADS, limits.verdicts)] if (lead := _lead(sides, at))],
        limits,
        is_query,
    )


def _wrong(trial: TrialResult) -> list[int]:
    """The failures come first. A trial that broke has one reason, and not one for each verdict."""
    return [
        index
        for status in (() if trial.error else ("failed", "ungraded"))
        for index, verdict in enumerate(trial.verdicts)
        if verdict.status == status and trial.counts(verdict)
    ]


def _lead(sides: Sequence[Side | None], index: int) -> Lead | None:
    found = [s.verdicts[index] if s and index < len(s.verdicts) else None for s in sides]
    if not (first := next(filter(None, found), None)):
        return None
    # A half-done regrade leaves the arms with different assertions.
    same = [v if v and v.verdict.assertion == first.verdict.assertion else None for v in found]
    return Lead(first.verdict.title, same)


def _side(run: Path, trial: TrialResult, grounds: Grounds, limits: Limits, is_query: bool) -> Side:
    folder = trial.folder
    reply = _text(run, folder / "assistant.md").strip("\n")

    def stored(titled: Iterable[tuple[str, Path]]) -> list[tuple[Link, Excerpt]]:
        texts = ((title, path, _text(run, path).rstrip()) for title, path in titled)
        return [
            (Link(title, _href(run, path)), grounds.excerpt(text, limits.message))
            for title, path, text in texts
            if text
        ]

    # Only what differs from the final workspace is stored for a turn.
    earlier = (
        (f"{path} after turn {turn}", folder / f"turn-{turn}" / path)
        for turn in sorted(grounds.turns)
        for path in grounds.paths
    )
    side = Side(
        trial,
        [
            ShownVerdict(v, not is_query and isinstance(check_of(v), Claim), trial.counts(v))
            for v in trial.verdicts
        ],
        [Link(n, _href(run, folder / n)) for n in _RECORDS if _is_stored(run, folder / n)],
        [test for test in (trial.reward.tests if trial.reward else ()) if test.status == "failed"],
        stored(printed_by(trial)) if trial.reward else (),
        stored(earlier),
        [Said("Reply", grounds.excerpt(reply, limits.message))],
    )
    try:
        trace = json.loads(_text(run, folder / "trace.json"))
        calls, changes = calls_of(trace), _changes(trace)
        calls_seen = trace.get("raw", {}).get("callsSeen", True)
        files = list(_files(run, trial, changes, grounds, limits))

        def pictured(step: Step) -> Step:
            if not (isinstance(step, ShownCall) and step.tool == BROWSER):
                return step
            is_last = step.number == len(calls)
            return step._replace(screenshot=screenshot_of(run, trial, step.number, is_last=is_last))

        return replace(
            side,
            start_page=screenshot_of(run, trial, 0, is_last=False),
            prompt=Grounds(()).excerpt(str(trace["identity"]["case"]["prompt"]), limits.message),
            steps=list(map(pictured, steps_of(trace, reply, grounds, limits))),
            ending=ending(trace["conversation"]["endedBy"]) if "conversation" in trace else "",
            calls=len(calls) if calls_seen else None,
            skills=list(dict.fromkeys(name for call in calls for name in call.skills_read)),
            files=files,
            changed=len(changes),
            unlisted=len(changes.keys() - {file.output.path for file in files}),
            note="" if calls_seen else _NO_CALLS,
        )
    except DAMAGE:
        return replace(side, note=_NO_TRACE)


def _changes(trace: Any) -> dict[str, str]:
    if "workspace" in trace:
        changes = trace["workspace"]["changes"].items()
        # Git writes those, even for `git status`.
        return {path: str(how) for path, how in changes if ".git" not in path.split("/")}
    seen = trace["observations"]  # arc knows only what went through its file tools.
    edited = dict.fromkeys(seen.get("editedFiles", ()), "edited")
    return edited | dict.fromkeys(seen.get("writtenFiles", ()), "written")


def _files(
    run: Path, trial: TrialResult, changes: dict[str, str], grounds: Grounds, limits: Limits
) -> Iterator[ShownFile]:
    """Those that a verdict rests on come first, changed or not."""
    outputs = trial.folder / "outputs"
    stored = (p for p in grounds.paths if p not in changes and os.path.isfile(outputs / p))
    how = changes | {p: "not changed" for p in stored if ".git" not in p.split("/")}
    paths = sorted(how, key=lambda p: (p not in grounds.paths, not grounds.names(p)))
    del paths[limits.files :]
    quoted = {}
    for path in paths if grounds.has_quotes and leads_inside(run, outputs) else ():
        text = _text(outputs, outputs / path, _MAX_SEARCHED_BYTES)
        if "\0" not in text and grounds.quotes(text):
            quoted[path] = grounds.excerpt(text, 0)
        if len(quoted) >= max(limits.previews, 1):
            break
    cited = {path: grounds.names(path) or path in quoted for path in paths}
    for place, path in enumerate(sorted(paths, key=lambda p: (p not in quoted, not cited[p]))):
        output = output_of(run, trial, path, how[path], cited=cited[path])
        yield ShownFile(output, cited[path], quoted.get(path, ()), place < limits.previews)


def _is_stored(within: Path, path: Path) -> bool:
    return leads_inside(within, path) and os.path.isfile(path)


def _text(within: Path, path: Path, limit: int = _MAX_STORED_BYTES) -> str:
    """Empty if it cannot be read."""
    try:
        if _is_stored(within, path):
            with path.open("rb") as file:
                return file.read(limit).decode("utf-8", "replace")
    except OSError:
        pass
    return ""


def _href(run: Path, path: Path) -> str:
    return href(path.relative_to(run))
