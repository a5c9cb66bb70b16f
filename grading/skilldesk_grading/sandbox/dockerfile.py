"""Works out, without building it, which files and variables a Dockerfile would produce."""

import posixpath
import re
from copy import deepcopy
from dataclasses import dataclass, field

from skilldesk_grading.core.sandbox import File
from skilldesk_grading.sandbox.build_context import (
    DOCKERFILE,
    ContextFiles,
    matching,
    text_of,
    unpack,
    visible,
)
from skilldesk_grading.sandbox.protocol import SYSTEM_PATH, TASK_WORKDIR, Parts, absolute, parts_of
from skilldesk_schemas.syntax.dockerfile import (
    REMOTE,
    Instruction,
    exec_form,
    expand,
    first_word,
    instructions,
    words,
)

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
    shell: tuple[str, ...] = ("/bin/sh", "-c")
    entrypoint: tuple[str, ...] = ()
    args: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=lambda: {"PATH": SYSTEM_PATH})
    files: list[File] = field(default_factory=list)  # With absolute paths, in order.
    copies: list[tuple[str, str]] = field(default_factory=list)  # Path in the context, and target.
    runs: int = 0
    left_out: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # What would fail a real build too.

    @property
    def variables(self) -> dict[str, str]:
        return self.args | self.env


@dataclass(slots=True)
class Recipe:
    """What a whole Dockerfile does: its last stage, and what any stage reads or runs."""

    last: BuildStage = field(default_factory=BuildStage)
    images: list[str] = field(default_factory=list)  # Every image that a build reads.
    downloads: list[int] = field(default_factory=list)  # The lines that `ADD` an address.
    commands: list[str] = field(default_factory=list)  # Of every stage's `RUN` lines.
    sources: list[list[Parts]] = field(default_factory=list)  # What each `COPY` pattern matches.
    heredocs: bool = False

    def takes(self, path: str) -> bool:
        """Whether any stage copies this file of the context."""
        parts = parts_of(path, "/")
        return any(parts[: len(source)] == source for found in self.sources for source in found)


def read(context: tuple[File, ...]) -> Recipe:
    recipe, tree = Recipe(), visible(context)
    outer = recipe.last.args  # Those declared before the first `FROM`.
    named: dict[str, BuildStage] = {}
    for step in instructions(text_of(context, DOCKERFILE) or ""):
        recipe.heredocs |= bool(step.heredocs)
        if step.name == "FROM":
            base, *alias = words(step.rest, outer) or [""]
            parent = named.get(base.lower())
            recipe.last = deepcopy(parent) if parent else BuildStage(base)
            if not parent and base not in ("", "scratch"):
                recipe.images.append(base)
            if alias:
                named[alias[-1].lower()] = recipe.last
        elif step.name == "RUN":
            recipe.last.runs += 1
            recipe.commands.append("\n".join([step.rest, *step.heredocs]))
        elif step.name not in ("COPY", "ADD"):
            _set(step, recipe.last, outer)
        elif source := expand(step.flags.get("from", ""), recipe.last.variables):
            if source.lower() not in named and not source.isdigit():
                recipe.images.append(source)
            recipe.last.left_out.append(f"`{step.name} --from` on line {step.line}")
        else:
            _copy(step, recipe, tree)
    return recipe


def _set(step: Instruction, stage: BuildStage, outer: dict[str, str]) -> None:
    variables = stage.variables
    match step.name:
        case "ARG":
            for name, equals, value in (w.partition("=") for w in words(step.rest, variables)):
                if equals or name in outer:
                    stage.args[name] = value if equals else outer[name]
        case "ENV":
            stage.env |= _assignments(step.rest, variables)
        case "WORKDIR":
            # The first relative one starts at the root, as in nearly every base image.
            start = stage.workdir if File(stage.workdir, None) in stage.files else "/"
            stage.workdir = absolute(expand(step.rest, variables), start)
            stage.files.append(File(stage.workdir, None))
        case "USER":
            stage.user = expand(step.rest, variables)
        case "ENTRYPOINT":
            listed = exec_form(step.rest)
            stage.entrypoint = (*stage.shell, step.rest) if listed is None else tuple(listed)
        case "SHELL":
            stage.shell = tuple(exec_form(step.rest) or stage.shell)


def _assignments(rest: str, variables: dict[str, str]) -> dict[str, str]:
    name, value = first_word(rest)
    if "=" not in name:
        return {name: expand(value, variables)} if name else {}
    pairs = (word.partition("=") for word in words(rest, variables))
    return {name: value for name, equals, value in pairs if name and equals}


def _copy(step: Instruction, recipe: Recipe, tree: ContextFiles) -> None:
    stage, where = recipe.last, f"on line {step.line}"
    *patterns, written = words(step.rest, stage.variables) or [""]
    recipe.sources += (matching(tree, pattern) for pattern in patterns)
    if step.heredocs or step.flags.keys() & {"parents", "exclude"}:
        stage.left_out.append(f"`{step.name}` {where}")
        return
    if not patterns:
        stage.faults.append(f"`{step.name}` {where} needs a source and a target")
    target = absolute(written, stage.workdir)
    into = posixpath.basename(written) in ("", ".", "..") or _is_folder(stage, target)
    sources = _sources(step, patterns, recipe, tree)
    mode = expand(step.flags.get("chmod", ""), stage.variables)
    for source in sources:
        content, top = tree[source].content, target
        if step.name == "ADD" and content and (archive := unpack(content, target)):
            stage.files += [File(target, None), *archive[0]]
            stage.copies.append((tree[source].path, target))
            if not archive[1]:
                stage.left_out.append(f"part of the archive {where}, such as its links")
            continue
        if content is not None and (into or len(sources) > 1):
            top = posixpath.join(target, source[-1])
        for parts, file in tree.items():
            if parts[: len(source)] == source:
                path = posixpath.join(top, *parts[len(source) :])
                stage.files.append(File(path, file.content, _executable(mode, file.executable)))
                stage.copies.append((file.path, path))


def _sources(
    step: Instruction, patterns: list[str], recipe: Recipe, tree: ContextFiles
) -> list[Parts]:
    stage, where = recipe.last, f"on line {step.line}"
    sources: list[Parts] = []
    for pattern in patterns:
        if step.name == "ADD" and REMOTE.match(pattern):
            recipe.downloads.append(step.line)
            stage.left_out.append(f"the download {where}")
        elif found := matching(tree, pattern):
            sources += found
        elif not re.search(r"[*?\[]", pattern):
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


def _executable(mode: str, before: bool) -> bool:
    if re.fullmatch(r"[0-7]+", mode):
        return bool(int(mode, 8) & 0o100)
    changes = re.findall(r"(?:^|,)(?:[go]*[ua][ugoa]*)?([-+=])([rwxXst]*)", mode)
    for sign, rights in changes:
        if "x" in rights or (sign == "=" and "X" not in rights):
            before = sign != "-" and "x" in rights
    return before
