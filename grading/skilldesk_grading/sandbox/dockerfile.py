"""Works out, without building it, which files and variables a Dockerfile would produce."""

import posixpath
import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from skilldesk_grading.core.sandbox import File, TaskImage
from skilldesk_grading.sandbox.build_context import (
    ContextFiles,
    below,
    dockerfile_of,
    matching,
    mode_of,
    unpack,
    visible,
    with_parents,
)
from skilldesk_grading.sandbox.protocol import SYSTEM_PATH, TASK_WORKDIR, Parts, absolute, parts_of
from skilldesk_schemas.syntax.dockerfile import (
    REMOTE,
    Instruction,
    first_word,
    instructions,
    is_json,
    needed,
    origins,
    raw_words,
    words,
)
from skilldesk_schemas.syntax.substitution import BadSubstitution, expand, expand_document

# Any base image has these, so a file that is copied to one lands inside it.
_USUAL_FOLDERS = (
    *SYSTEM_PATH.split(":"),
    *("/usr", "/usr/lib", "/usr/share", "/usr/src", "/usr/local", "/usr/local/lib"),
    *("/lib", "/lib32", "/lib64", "/libx32"),
    *("/", "/etc", "/home", "/media", "/mnt", "/opt", "/root", "/run", "/srv", "/tmp", "/var"),
)


@dataclass(slots=True)
class BuildStage:
    """The result of the instructions from one `FROM` to the next."""

    image: str | None = None
    workdir: str = TASK_WORKDIR
    user: str = ""
    shell: tuple[str, ...] = ()  # Empty for the base image's.
    entrypoint: tuple[str, ...] = ()
    volumes: list[str] = field(default_factory=list)
    triggers: bool = False  # It has `ONBUILD` lines, which a stage that starts from it would run.
    args: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=lambda: {"PATH": SYSTEM_PATH})
    files: list[File] = field(default_factory=list)  # With absolute paths, in order.
    copies: list[tuple[str, str]] = field(default_factory=list)  # Path in the context, and target.
    runs: int = 0
    left_out: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # The same list as the recipe's.

    @property
    def has_workdir(self) -> bool:
        """Whether a `WORKDIR` set it, which also makes the folder."""
        return File(self.workdir, None) in self.files

    @property
    def variables(self) -> dict[str, str]:
        return self.args | self.env


class Step(NamedTuple):
    """An instruction, with what holds where it stands."""

    instruction: Instruction
    variables: dict[str, str]
    user: str
    workdir: str  # Of a `WORKDIR`, the one that it sets.
    shell: tuple[str, ...]
    inherited: dict[str, str]  # Of a `FROM`, the arguments of the stage that it names.
    # Of a `COPY` or an `ADD`:
    sources: list[ContextFiles]
    into_folder: bool = False


@dataclass(slots=True)
class Recipe:
    """What a Dockerfile does: the stage that is built, and what those that it needs read or run."""

    last: BuildStage = field(default_factory=BuildStage)
    steps: list[Step] = field(default_factory=list)
    images: dict[str, str] = field(default_factory=dict)  # Each that is read, and its `--platform`.
    downloads: list[int] = field(default_factory=list)  # The lines that `ADD` an address.
    commands: list[str] = field(default_factory=list)  # Of the `RUN` lines.
    sources: list[list[Parts]] = field(default_factory=list)  # What each `COPY` pattern matches.
    mounted: list[tuple[int, Parts]] = field(default_factory=list)  # By the `RUN` on that line.
    faults: list[str] = field(default_factory=list)  # What would fail a real build too.
    triggered: list[int] = field(default_factory=list)  # The `FROM` lines that run `ONBUILD`s.
    skips_stages: bool = False
    platform: dict[str, str] = field(default_factory=dict)  # The arguments that BuildKit defines.

    def takes(self, path: str) -> bool:
        """Whether any stage copies this file of the context."""
        parts = parts_of(path, "/")
        return any(parts[: len(source)] == source for found in self.sources for source in found)


def recipe_of(
    task_image: TaskImage,
    bases: Mapping[str, Mapping[str, Any]] | None = None,
    platform: Mapping[str, str] | None = None,
) -> Recipe:
    """An engine can tell the configuration of `bases`, and `platform` arguments (`TARGETARCH`)."""
    recipe, tree = Recipe(), visible(task_image.context, task_image.dockerfile)
    recipe.last.faults, recipe.platform = recipe.faults, dict(platform or {})
    given, named = dict(task_image.build_args), dict[str, BuildStage]()
    outer = recipe.last.args = dict(recipe.platform)  # And those declared before the first `FROM`.
    written = list(instructions(dockerfile_of(task_image)))
    steps = needed(written, task_image.target, outer | given)
    recipe.skips_stages = len(steps) < len(written)
    for step in steps:
        stage, inherited = recipe.last, {}
        variables, sources, into = stage.variables, list[ContextFiles](), False
        if step.name == "FROM":
            variables, (base, *alias) = dict(outer), words(step.rest, outer) or [""]
            if parent := named.get(base.lower()):
                stage, inherited = deepcopy(parent), dict(parent.args)
            else:
                stage = _base(base, (bases or {}).get(base, {} if bases else None))
                if base not in ("", "scratch"):
                    recipe.images[base] = expand(step.flags.get("platform", ""), outer)
            recipe.triggered += [step.line] * stage.triggers
            recipe.last, stage.triggers, stage.faults = stage, False, recipe.faults
            if alias:
                named[alias[-1].lower()] = stage
        elif step.name == "RUN":
            _run(step, recipe)
        elif step.name not in ("COPY", "ADD"):
            _set(step, stage, outer, given)
        elif step.flags.get("from"):
            stage.left_out.append(f"`{step.name} --from` on line {step.line}")
        else:
            sources, into = _copy(step, recipe, tree)
        for origin in (expand(each, variables) for each in origins(step)):
            if origin.lower() not in named and not origin.isdigit():
                recipe.images.setdefault(origin, "")
        recipe.steps.append(
            Step(step, variables, stage.user, stage.workdir, stage.shell, inherited, sources, into)
        )
    recipe.faults += (
        f"the here-document on line {step.line} has no line that is just `{document.name}`"
        for step in written
        for document in step.heredocs
        if not document.is_closed
    )
    if task_image.target and task_image.target.lower() not in named:
        recipe.faults.append(f"no stage is named `{task_image.target}`")
    return recipe


def _base(image: str, config: Mapping[str, Any] | None) -> BuildStage:
    stage = BuildStage(image)
    if config is not None:
        stage.env |= (each.partition("=")[::2] for each in config.get("Env") or ())
        stage.user, stage.triggers = config.get("User") or "", bool(config.get("OnBuild"))
        stage.workdir = config.get("WorkingDir") or "/"
        stage.files.append(File(stage.workdir, None))
    return stage


def _run(step: Instruction, recipe: Recipe) -> None:
    recipe.last.runs += 1
    recipe.commands.append("\n".join([step.rest, *(each.raw for each in step.heredocs)]))
    recipe.mounted += (
        (step.line, parts_of(expand(mount.get("source", "."), recipe.last.variables), "/"))
        for mount in step.mounts
        if mount["type"] == "bind" and not mount.get("from")
    )


def _set(
    step: Instruction, stage: BuildStage, outer: dict[str, str], given: dict[str, str]
) -> None:
    variables = stage.variables
    match step.name:
        case "ARG":
            for name, equals, value in (w.partition("=") for w in words(step.rest, variables)):
                if equals or name in outer or name in given:
                    stage.args[name] = given.get(name, value if equals else outer.get(name, ""))
        case "ENV":
            stage.env |= assignments(step.rest, variables)
        case "WORKDIR":
            # The first relative one starts at the root, as in nearly every base image.
            start = stage.workdir if stage.has_workdir else "/"
            stage.workdir = absolute(expand(step.rest, variables), start)
            stage.files.append(File(stage.workdir, None))
        case "USER":
            stage.user = expand(step.rest, variables)
        case "SHELL" if is_json(step.rest):
            stage.shell = tuple(raw_words(step.rest))
        case "VOLUME":
            stage.volumes += words(step.rest, variables)
        case "ONBUILD":
            stage.triggers = True
        case "ENTRYPOINT":
            in_shell = *(stage.shell or ("/bin/sh", "-c")), step.rest
            stage.entrypoint = tuple(raw_words(step.rest)) if is_json(step.rest) else in_shell


def assignments(rest: str, variables: dict[str, str]) -> dict[str, str]:
    name, value = first_word(rest)
    if "=" not in name:
        return {name: expand(value, variables)} if name else {}
    pairs = (word.partition("=") for word in words(rest, variables))
    return {name: value for name, equals, value in pairs if name and equals}


def _copy(step: Instruction, recipe: Recipe, tree: ContextFiles) -> tuple[list[ContextFiles], bool]:
    """Returns its sources, and whether its target is known to be a folder."""
    stage, where = recipe.last, f"on line {step.line}"
    *patterns, written = raw_words(step.rest) or [""]
    if not patterns:
        stage.faults.append(f"`{step.name}` {where} needs a source and a target")
    written, inline = expand(written, stage.variables), {each.word for each in step.heredocs}
    target = absolute(written, stage.workdir)
    into = posixpath.basename(written) in ("", ".", "..") or _is_folder(stage, target)
    paths = [expand(each, stage.variables) for each in patterns if each not in inline]
    sources, documents = _sources(step, paths, recipe, tree), _documents(step, stage)
    mode = expand(step.flags.get("chmod", ""), stage.variables)
    unpacks = step.name == "ADD" and step.flags.get("unpack") != "false"
    for number, source in enumerate([*sources, *documents]):
        root, top = source[()], target
        if unpacks and root.content and (archive := unpack(root.content, target)):
            stage.files += [File(target, None), *archive[0]]
            stage.copies.append((root.path, target))
            if not archive[1]:
                stage.left_out.append(f"part of the archive {where}, such as its links")
            continue
        if root.content is not None and (into or len(sources) > 1):
            top = posixpath.join(target, posixpath.basename(root.path))
        for parts, file in source.items():
            path = posixpath.join(top, *parts)
            stage.files.append(File(path, file.content, bool(mode_of(file, mode) & 0o100)))
            stage.copies += [(file.path, path)] if number < len(sources) else []
    return [*sources, *documents], into


def _documents(step: Instruction, stage: BuildStage) -> list[ContextFiles]:
    try:
        texts = [
            (each.name, expand_document(each.text, stage.variables) if each.expands else each.text)
            for each in step.heredocs
        ]
    except BadSubstitution as error:
        stage.faults.append(
            f"the here-document on line {step.line} has {error}; "
            'to copy its text as it is, quote its name, as in `<<"EOF"`'
        )
        return []
    return [{(): File(name, text.encode(errors="replace"))} for name, text in texts]


def _sources(
    step: Instruction, patterns: list[str], recipe: Recipe, tree: ContextFiles
) -> list[ContextFiles]:
    stage, where = recipe.last, f"on line {step.line}"
    excludes = [expand(each, stage.variables) for each in step.values("exclude")]
    sources: list[ContextFiles] = []
    for pattern in patterns:
        if step.name == "ADD" and REMOTE.match(pattern):
            recipe.downloads.append(step.line)
            stage.left_out.append(f"the download {where}")
            continue
        recipe.sources.append(matched := matching(tree, pattern))
        if step.has("parents"):
            found = with_parents(tree, pattern, excludes)
        else:
            found = [below(tree, top, excludes) for top in matched]
        sources += found
        if not matched and not re.search(r"[*?\[]", pattern):
            stage.faults.append(
                f"`{step.name}` {where} names `{pattern}`, "
                "which is not beside the Dockerfile or is excluded by .dockerignore"
            )
    return sources


def _is_folder(stage: BuildStage, path: str) -> bool:
    inside = any(
        file.path.startswith(f"{path}/") or (file.path == path and file.content is None)
        for file in stage.files
    )
    return inside or path == stage.workdir or path in _USUAL_FOLDERS
