"""A skill's stored ablations and improvements, and whether they are stale."""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from skilldesk_grading.core.version import own_version
from skilldesk_grading.summary.ablation import AblationSummary
from skilldesk_grading.summary.improvement import ImprovementSummary
from skilldesk_grading.summary.kinds import summarize
from skilldesk_grading.summary.run import Summary
from skilldesk_schemas.files import TRIGGER_NAMES, Files
from skilldesk_schemas.formats.layout import Layout, evals_for, layout_of
from skilldesk_schemas.formats.sections import Section, every_section, split_sections
from skilldesk_schemas.formats.triggers import read_triggers
from skilldesk_schemas.results.planned import Fingerprints, read_fingerprints
from skilldesk_schemas.results.run import WITH_SKILL, Run
from skilldesk_schemas.results.staged import FOLDERS, staged_folder, variant_text
from skilldesk_schemas.results.stored import DAMAGE, UnreadableRun, read_run, recent_runs
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.lines import LINE_END
from skilldesk_server.lint.discovery import kind_of
from skilldesk_server.results.inputs import Digest, Input, whole_skill
from skilldesk_server.results.runnable import EVALS, RunnableFile, runnable_in
from skilldesk_server.results.store import Stored
from skilldesk_server.results.view import changed_inputs

_RUNS_READ = 20  # Of each kind. One may hold hundreds of trials.

S = TypeVar("S", bound=Summary, covariant=True)


class StagedResult(NamedTuple, Generic[S]):
    """A run that ended."""

    summary: S
    text: str  # The SKILL.md that it tested.
    began: Fingerprints
    sections: tuple[Section, ...] = ()  # In `text`, one for each of an ablation's.
    changed: tuple[str, ...] = ()  # Which of its inputs differ now.

    @property
    def stale(self) -> str:
        return f"stale: {' and '.join(self.changed)} changed" if self.changed else ""


class CutShort(NamedTuple):
    run: Run
    done: int
    text: str
    began: Fingerprints


class SkillResults(NamedTuple):
    skill: Path | None = None
    suite: Path | None = None
    has_queries: bool = False
    ablation: StagedResult[AblationSummary] | None = None
    cuts: tuple[StagedResult[AblationSummary], ...] = ()  # Newest first, as are the rest.
    improvements: tuple[StagedResult[ImprovementSummary], ...] = ()  # One for each part.
    unfinished: tuple[CutShort, ...] = ()  # Those that can go on as the files are.
    setback: str = ""  # Why the newest ablation is not the one on show.

    @property
    def findings(self) -> tuple[StagedResult[Summary], ...]:
        found = (self.ablation, *self.cuts, *self.improvements)
        return tuple(sorted(filter(None, found), key=lambda f: f.summary.run.id, reverse=True))


def skill_of(path: Path, files: Files) -> Path | None:
    """The SKILL.md of itself, of its evals or of its trigger file."""
    if (kind := kind_of(path)) not in ("evals", "triggers"):
        return path if kind == "skill" else None
    own = layout_of(path, None, files)
    if own.skill_path and own.skill_path.parent == own.home:
        return own.skill_path
    return layout_of(path, read_triggers(load(path, files).text).skill_name, files).skill_path


def is_same_text(one: str, other: str) -> bool:
    """An editor evens out line ends."""
    return one == other or LINE_END.split(one) == LINE_END.split(other)


def part_of(run: Run) -> str:
    return "description" if run.options.get("part") == "description" else "body"


class SkillStore:
    """For any file of the skill. Its methods block, and only one may run at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.runs_folders: tuple[Path, ...] = ()
        self.stored = SkillResults()  # With nothing marked stale.
        self._saved: RunnableFile | None = None
        self._skill: Digest | None = None
        self._fixtures: dict[tuple[str, str], Input] = {}

    @property
    def is_empty(self) -> bool:
        stored = self.stored
        return not (stored.ablation or stored.cuts or stored.improvements or stored.unfinished)

    def look_again(self, files: Files) -> None:
        self._saved, self._skill, self._fixtures = None, None, {}
        if (skill := skill_of(self._path, files)) is None:
            self.runs_folders, self.stored = (), SkillResults()
            return
        suite = evals_for(skill.parent, files)
        source = suite or skill.parent / "evals" / "evals.json"
        has_queries = any(files.exists(source.with_name(name)) for name in TRIGGER_NAMES)
        has_queries = has_queries or '"trigger_evals"' in load(source, files).text
        runs = Layout(source, skill).runs_folder
        self.runs_folders = tuple(staged_folder(runs, kind) for kind in FOLDERS)
        stored = SkillResults(skill, suite, has_queries)
        for folder in self.runs_folders:
            stored = _with_runs(stored, folder)
        self.stored = stored

    def read(self, files: Files, open_suite: RunnableFile | None = None) -> SkillResults:
        stored = self.stored
        if self.is_empty or stored.skill is None:
            return stored
        text, suite = load(stored.skill, files).text, open_suite or self._saved_suite(files)
        now = self._digests(Layout(stored.suite or stored.skill, stored.skill), suite, files)
        digests = {case.id: case.digest for case in suite.cases} if suite else {}

        def changed(run: Run, tested: str, began: Fingerprints) -> tuple[str, ...]:
            found = [] if is_same_text(text, tested) else ["skill"]
            for (case_id, condition), ran in began.items() if part_of(run) == "body" else ():
                # A case without an id is known by its position, which edits shift.
                digest = ran.case if ran.case in digests.values() else digests.get(case_id, "")
                found += changed_inputs([(condition, ran)], digest, now, "case")
            return tuple(dict.fromkeys(found))

        def marked(each: StagedResult[S]) -> StagedResult[S]:
            return each._replace(changed=changed(each.summary.run, each.text, each.began))

        ablation = stored.ablation and marked(stored.ablation)
        since = ablation.summary.run.id if ablation else ""
        cuts = map(marked, stored.cuts)
        return stored._replace(
            ablation=ablation,
            cuts=tuple(cut for cut in cuts if not cut.changed or cut.summary.run.id > since),
            improvements=tuple(map(marked, stored.improvements)),
            unfinished=tuple(u for u in stored.unfinished if not changed(u.run, u.text, u.began)),
        )

    def _saved_suite(self, files: Files) -> RunnableFile | None:
        if self._saved is None and self.stored.suite:
            self._saved = runnable_in(EVALS.read(load(self.stored.suite, files).text))
        return self._saved

    def _digests(self, layout: Layout, suite: RunnableFile | None, files: Files) -> Stored:
        runs: list[StagedResult[Summary] | CutShort] = [
            *self.stored.findings,
            *self.stored.unfinished,
        ]
        ran = {fingerprint for each in runs for fingerprint in each.began.values()}
        self._skill = self._skill or whole_skill(layout, files, {each.skill for each in ran})
        unedited = {each.case for each in ran}
        for case in suite.cases if suite else ():
            for context, walk in case.fixtures.items():
                if case.digest in unedited and (case.digest, context) not in self._fixtures:
                    self._fixtures[case.digest, context] = Input(partial(walk, layout, files))
        fixtures = {key: bundle.digest(files) for key, bundle in self._fixtures.items()}
        return Stored(skill=self._skill(files), fixtures=fixtures)


def _with_runs(stored: SkillResults, folder: Path) -> SkillResults:
    """What a newer run asked again is passed over, unless that run could not find out."""
    answered, asked = set[object](), set[object]()
    for plan in islice(recent_runs(folder), _RUNS_READ):
        question = part_of(plan), str(plan.options.get("without", ""))
        is_newest, is_whole = question not in asked, plan.kind == "ablation" and not question[1]
        if question in answered:
            continue
        asked.add(question)
        try:
            if not plan.is_complete:
                if is_newest and plan.options.get("skilldesk_version") == own_version():
                    stored = stored._replace(unfinished=(*stored.unfinished, _cut_short(plan)))
                continue
            found = _result(plan.folder, *_stamp(plan))
        except UnreadableRun as error:
            stored = stored._replace(setback=str(error)) if is_whole and is_newest else stored
            continue
        if isinstance(summary := found.summary, ImprovementSummary) and summary.found_out:
            stored = stored._replace(improvements=(*stored.improvements, found))
        elif isinstance(summary, AblationSummary) and summary.found_out:
            cuts = (*stored.cuts, found)
            stored = stored._replace(ablation=found) if is_whole else stored._replace(cuts=cuts)
        else:
            stored = stored._replace(setback=summary.verdict) if is_whole and is_newest else stored
            continue
        answered.add(question)
    return stored


def _cut_short(plan: Run) -> CutShort:
    done = sum((plan.folder / name / "grading.json").exists() for name in plan.planned.values())
    return CutShort(plan, done, variant_text(plan, WITH_SKILL), read_fingerprints(plan.folder))


def _stamp(plan: Run) -> Iterator[int]:
    try:
        yield from (path.stat().st_mtime_ns for path in (plan.folder, plan.folder / "run.json"))
    except OSError:
        return


@lru_cache(maxsize=4 * _RUNS_READ)
def _result(folder: Path, *_version: int) -> StagedResult:  # type: ignore[type-arg]
    """All its figures are worked out here, and not on the event loop."""
    summary = summarize(run := read_run(folder))
    text = variant_text(run, WITH_SKILL)
    sections: tuple[Section, ...] = ()
    try:
        _ = summary.verdict
        if isinstance(summary, AblationSummary):
            known = {(s.line, s.digest): s for s in (*every_section(text), *split_sections(text))}
            sections = tuple(known[w.section.line, w.section.digest] for w in summary.sections)
        elif isinstance(summary, ImprovementSummary):
            _ = summary.improved
    except (*DAMAGE, IndexError):
        raise UnreadableRun(f"{folder} is damaged; start a new run") from None
    ended = {(k.case_id, k.condition): t.fingerprint for k, t in run.results.items()}
    began = read_fingerprints(folder) or {key: ran for key, ran in ended.items() if ran}
    return StagedResult(summary, text, began, sections)
