"""Which files Harbor needs beside task.toml, given its settings, and the rules for them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from skilldesk_schemas.files import repository_root
from skilldesk_schemas.formats.tasks.compose import UNREAD_NAMES
from skilldesk_schemas.formats.tasks.task import (
    Task,
    TaskDocument,
    is_ignored,
    scripts_folder,
    tgt_mistakes,
)
from skilldesk_schemas.formats.tasks.values import step_name_problem
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Node, Span, shown, string_at
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.task.keys import is_misspelt, tables, unknown_keys
from skilldesk_server.lint.skilleval import is_skilleval
from skilldesk_server.lint.suggest import closest

TOP = Span(0, 0)  # Where a finding goes when no key of task.toml is at fault.
BUILD_FILES = ("Dockerfile", "docker-compose.yaml")
_MAX_ENTRIES = 2_000  # Tests may come with large data sets, and rules run on each keystroke.

# Canary markers are meant to be dropped; they carry an id or say what they are.
_REAL_CANARY = re.compile(r"guid|[0-9a-f]{8}|-canary|canary[ -](?:string|token)|canary:|corpora")


@dataclass(frozen=True, slots=True)
class Stage:
    """One round of instruction and grading: a step, or the whole of a task that has none."""

    folder: Path
    span: Span
    scripts: tuple[Path, ...]  # Where its test script may be, the preferred place first.
    has_own_image: bool  # A separate verifier whose image holds the tests.
    mistake: str | None = None  # In its verifier.md.


def stages(file: LintFile[Task]) -> list[Stage]:
    root, folder = file.root, file.path.parent
    if root is None:
        return []
    if isinstance(root, TaskDocument):
        return [_benchflow_stage(file, root)]
    steps = root.get("steps")
    if not steps or (steps.kind == "array" and not steps.items):
        return [_stage(file, TOP, [(root, folder)])]
    found = []
    for step in tables(root, "steps"):
        name = step.node.get("name")
        if name and name.kind == "string" and not step_name_problem(name.scalar):
            levels = [(step.node, folder / "steps" / name.scalar), (root, folder)]
            found.append(_stage(file, name.span, levels))
    return found


def _benchflow_stage(file: LintFile[Task], root: TaskDocument) -> Stage:
    from skilldesk_schemas.formats.tasks.md_running import strategy_of

    strategy = strategy_of(file.path.parent, root, file.files)
    is_scripted = strategy.kind == "script" and not strategy.mistake
    scripts = (own_folder(file, "tests") / strategy.script,) if is_scripted else ()
    return Stage(file.path.parent, TOP, scripts, False, strategy.mistake)


def own_folder(file: LintFile[Task], name: str) -> Path:
    """The task's `tests/` or `solution/`, whatever its layout calls it."""
    return file.path.with_name(scripts_folder(name, file.path.parent, file.root, file.files))


def _stage(file: LintFile[Task], span: Span, levels: list[tuple[Node, Path]]) -> Stage:
    """`levels` holds settings with their folder: the step's, if any, and then the task's."""
    system, has_own_image = string_at(file.root, "environment", "os"), False
    modes = (_verifier_mode(table) for table, _ in levels)
    if next(filter(None, modes), None) == "separate":
        systems = (string_at(table, "verifier", "environment", "os") for table, _ in levels)
        system = next(filter(None, systems), system)
        has_own_image = any(
            string_at(table, "verifier", "environment", "docker_image")
            or any(file.files.exists(folder / "tests" / name) for name in BUILD_FILES)
            for table, folder in levels
        )
    script = "test.bat" if (system or "").lower() == "windows" else "test.sh"
    scripts = tuple(folder / "tests" / script for _, folder in levels)
    return Stage(levels[0][1], span, scripts, has_own_image)


def _verifier_mode(table: Node) -> str | None:
    verifier = table.get("verifier")
    implied = "separate" if verifier and verifier.entry("environment") else None
    return string_at(table, "verifier", "environment_mode") or implied


def script_of(file: LintFile[Task], stage: Stage) -> Path | None:
    present = (path for path in stage.scripts if file.files.exists(path))
    return next((path for path in present if not os.path.isdir(path)), None)


def named(file: LintFile[Task], path: Path) -> str:
    """The path from the task's folder, in backticks for a message."""
    return f"`{path.relative_to(file.path.parent).as_posix()}`"


def _entries_of(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except (OSError, ValueError):
        return []


def walk(folder: Path) -> Iterator[os.DirEntry[str]]:
    """What lies under `folder`, the shallowest first. Links are not followed."""
    queue = _entries_of(folder)
    for count, entry in enumerate(queue):
        if count == _MAX_ENTRIES:
            return
        yield entry
        if len(queue) < _MAX_ENTRIES and entry.is_dir(follow_symlinks=False):
            queue += _entries_of(Path(entry.path))


@rule("layout-instruction", Severity.ERROR)
def layout_instruction(file: LintFile[Task]) -> Iterator[Hit]:
    """The task, or one of its steps, has no readable `instruction.md`.

    Harbor refuses the task. It is a warning if the file is empty, or opens with a heading such as
    `# Canary release`, which Harbor takes for a canary marker and drops.

    A task.md holds its own prompt, so there the warning is for an empty one, for text above
    `## prompt`, which is left out, and for an `instruction.md` beside it that says otherwise.
    """
    if isinstance(file.root, TaskDocument):
        yield from () if file.is_broken else _own_prompt(file, file.root)
        return
    for stage in _present_stages(file):
        path = stage.folder / "instruction.md"
        if not file.files.exists(path):
            message = missing(file, path, "Write the agent's prompt there")
            yield Hit(stage.span, message, missing=(path,))
            continue
        source, name = load(path, file.files), named(file, path)
        first = source.text.partition("\n")[0].strip().lower()
        if source.problem:
            severity = Severity.WARNING if source.problem.rule == "limit" else None
            yield Hit(stage.span, f"{name}: {source.problem.message}", severity=severity)
        elif not source.text.strip():
            message = f"{name} is empty. Write the agent's prompt there"
            yield Hit(stage.span, message, severity=Severity.WARNING)
        elif first.startswith("#") and "canary" in first and not _REAL_CANARY.search(first):
            message = f'Harbor drops the first line of {name}, as it holds "canary". Reword it'
            yield Hit(stage.span, message, severity=Severity.WARNING)


def _own_prompt(file: LintFile[Task], root: TaskDocument) -> Iterator[Hit]:
    heading, other = root.sections.get("prompt"), file.path.with_name("instruction.md")
    message = None
    if not root.prompt and not root.get("scenes"):
        message = "The task has no prompt. Write it below the front matter"
    elif heading and re.sub(r"(?ms)^#[^\n]*|<!--.*?-->", "", root.preamble).strip():
        message = "The agent does not get the text above `## prompt`. Move it below"
    elif file.files.exists(other) and load(other, file.files).text.split() != root.prompt.split():
        message = "`instruction.md` differs from this prompt, which counts. Update it, or remove it"
    if message:
        yield Hit(heading or TOP, message, severity=Severity.WARNING)


@rule("layout-environment", Severity.ERROR)
def layout_environment(file: LintFile[Task]) -> Iterator[Hit]:
    """The task has no `environment/Dockerfile`, `environment/docker-compose.yaml` or image.

    Harbor has no container to start. It is a warning if `environment/` holds `data/` or `skills/`,
    which other runners use without an image. A SkillEval task (it has a `task.json`) needs none.
    Beside an image, a compose file by another name is a warning, since nothing reads it.
    """
    if not file.root or file.is_broken or is_mistyped(file, "docker_image") or is_skilleval(file):
        return
    folder = file.path.with_name("environment")
    if file.files.exists(folder / "docker-compose.yaml"):
        return
    starts = string_at(file.root, "environment", "docker_image") or file.files.exists(
        folder / "Dockerfile"
    )
    names = {entry.name for entry in _entries_of(folder)}
    entry = file.root.entry("environment")
    span = entry.key_span if entry else TOP
    if compose := min(names & UNREAD_NAMES, default=None):
        message = f"Harbor does not read `{compose}`. Rename it `docker-compose.yaml`"
        yield Hit(span, message, severity=Severity.WARNING if starts else None)
    elif not starts:
        message = missing(file, folder / "Dockerfile", "For Harbor, add it or set `docker_image`")
        severity = Severity.WARNING if names & {"data", "skills"} else None
        yield Hit(span, message, severity=severity, missing=(folder / "Dockerfile",))


@rule("layout-tests", Severity.ERROR)
def layout_tests(file: LintFile[Task]) -> Iterator[Hit]:
    """The task has no `tests/test.sh` (`test.bat` on Windows), or `.harborignore` hides it.

    Harbor refuses the task. A step may have its own script or share the task's, and a separate
    verifier with an image of its own needs none. Beside a task.md it is `verifier/test.sh`, or
    what the strategy in `verifier/verifier.md` names.
    """
    verifier_mistyped = any(
        (unknown.table.role, unknown.meant) == ("verifier", "environment")
        or unknown.table.path[-2:] == ("verifier", "environment")
        or (unknown.meant == "verifier" and unknown.entry.node.entry("environment"))
        for unknown in unknown_keys(file.root)
    )
    if verifier_mistyped or is_mistyped(file, "environment_mode"):
        return  # The author may have meant a verifier with its own image.
    for stage in _present_stages(file):
        if stage.mistake:
            name = named(file, own_folder(file, "tests") / "verifier.md")
            yield Hit(stage.span, f"{name}: {stage.mistake}")
        if stage.has_own_image or not stage.scripts:
            continue
        script = script_of(file, stage)
        if script is None:
            shared = "".join(f", or a shared {named(file, path)}" for path in stage.scripts[1:])
            remedy = f"Add the script that grades the result{shared}"
            yield Hit(stage.span, missing(file, stage.scripts[0], remedy), missing=stage.scripts)
        elif _is_hidden(file, script):
            message = f"`.harborignore` hides {named(file, script)}. Remove the pattern"
            yield Hit(stage.span, message)


@rule("layout-steps", Severity.ERROR)
def layout_steps(file: LintFile[Task]) -> Iterator[Hit]:
    """A `[[steps]]` entry has no folder under `steps/`, so Harbor refuses the task.

    The reverse is a warning: a folder with an `instruction.md` that no entry names never runs.
    """
    if isinstance(file.root, TaskDocument):
        return
    folder, declared = file.path.with_name("steps"), stages(file)
    absent = [each for each in declared if each.span != TOP and not file.files.exists(each.folder)]
    used = {stage.folder for stage in declared}
    spare = [path for each in _entries_of(folder) if (path := Path(each.path)) not in used]
    for stage in absent:
        guess = closest(stage.folder.name, [path.name for path in spare])
        remedy = f"Did you mean `{shown(guess)}`?" if guess else "Create it, with `instruction.md`"
        message = f"The folder {named(file, stage.folder)} is missing. {remedy}"
        yield Hit(stage.span, message, missing=() if guess else (stage.folder / "instruction.md",))
    steps = file.root.get("steps") if file.root else None
    if absent or not _are_steps_known(file) or (steps and len(steps.items) > len(declared)):
        return
    for path in spare:
        if file.files.exists(path / "instruction.md"):
            message = f"{named(file, path)} never runs. Name it in a `[[steps]]` entry"
            yield Hit(TOP, message, severity=Severity.WARNING)


@rule("layout-link", Severity.ERROR)
def layout_link(file: LintFile[Task]) -> Iterator[Hit]:
    """A symbolic link under `tests/`, `solution/` or a step leads out of the task, or in a circle.

    Harbor refuses the task. Copy the files in instead. BenchFlow follows such links, so beside a
    task.md this is a warning, for those that leave the repository: skilldesk does not follow them.
    """
    task = file.path.parent
    is_shared = isinstance(file.root, TaskDocument)
    boundary = (is_shared and repository_root(task.resolve())) or task
    inputs = [own_folder(file, "tests"), own_folder(file, "solution")]
    inputs += [stage.folder for stage in stages(file) if stage.folder != task]
    for folder in inputs:
        links = [folder] if os.path.islink(folder) else []
        for link in links or (Path(entry.path) for entry in walk(folder) if entry.is_symlink()):
            target = Path(os.path.realpath(link))
            is_inside = target.is_relative_to(os.path.realpath(boundary))
            is_circle = Path(os.path.realpath(link.parent)).is_relative_to(target)
            if (is_circle or not is_inside) and not _is_hidden(file, link):
                where = "to a folder that holds it" if is_inside else "out of the task"
                yield Hit(TOP, f"{named(file, link)} links {where}. Copy the files in instead")


@rule("layout-tgt", Severity.WARNING)
def layout_tgt(file: LintFile[Task]) -> Iterator[Hit]:
    """A path in `[metadata.tgt]` is missing or misplaced, so the `tgt` conditions cannot run.

    `instruction` names a file and `files` a folder. Keep both in a folder such as `tgt/`, outside
    `environment/`, so that the agent sees them only under those conditions.
    """
    if not file.is_broken:
        for node, message in tgt_mistakes(file.root, file.path.parent, file.files):
            yield Hit(node.span, message)


def is_mistyped(file: LintFile[Task], key: str) -> bool:
    """Whether `key` or its table is misspelt or misplaced, which has its own finding."""
    return any(
        key in (unknown.meant, unknown.entry.key) or unknown.entry.node.entry(key)
        for unknown in unknown_keys(file.root)
    )


def _are_steps_known(file: LintFile[Task]) -> bool:
    return bool(file.root) and not file.is_broken and not is_misspelt(file.root, "steps")


def _present_stages(file: LintFile[Task]) -> list[Stage]:
    known = stages(file) if _are_steps_known(file) else []
    return [stage for stage in known if stage.span == TOP or file.files.exists(stage.folder)]


def missing(file: LintFile[Task], path: Path, remedy: str) -> str:
    others = (entry.name for entry in _entries_of(path.parent) if entry.name != path.name)
    if near := closest(path.name, others, cutoff=0.85):
        remedy = f"Is `{shown(near)}` meant to have that name?"
    return f"{named(file, path)} is missing. {remedy}"


def _is_hidden(file: LintFile[Task], path: Path) -> bool:
    """Whether a `.harborignore` leaves `path` out. They count from `tests/` or `solution/` down."""
    parts = path.relative_to(file.path.parent).parts
    scope = 3 if parts[0] == "steps" else 1
    if len(parts) <= scope or parts[scope - 1] not in ("tests", "solution", "verifier", "oracle"):
        return False
    return is_ignored(path, file.path.parent.joinpath(*parts[:scope]), file.files)
