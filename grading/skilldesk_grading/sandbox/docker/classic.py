"""Rewrites a Dockerfile for an engine without BuildKit, so that it builds what BuildKit would.

The author's files move to `context/`, where no `COPY` can reach the files that the rewrite adds.

Known differences remain. A here-document's script lies in /dev/shm, where BuildKit uses /dev/pipes.
`--link` is an ordinary copy, which follows a link in the target's path. Mounts are Podman's own, so
empty folders above their targets may remain, and a `size` is ignored.
"""

import glob
import hashlib
import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from shlex import join, quote
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from skilldesk_grading.core.sandbox import File, TaskImage
from skilldesk_grading.sandbox.build_context import (
    DOCKERFILE,
    IGNORE_FILE,
    ContextFiles,
    below,
    dockerfile_of,
    ignore_file,
    mode_of,
    visible,
)
from skilldesk_grading.sandbox.dockerfile import Recipe, Step, assignments
from skilldesk_grading.sandbox.protocol import Parts, absolute, parts_of
from skilldesk_schemas.syntax.dockerfile import REMOTE, Instruction, directives, raw_words, words
from skilldesk_schemas.syntax.substitution import expand

Builder = Literal["buildkit", "podman", "classic"]

_CLASSIC_FLAGS = {"from", "chown", "platform", "interval", "timeout", "start-period", "retries"}
_EXPANDED = ("FROM", "ARG", "ENV", "COPY", "ADD", "WORKDIR", "USER")
_NEW_EXPANSION = re.compile(r"\$\{\w+(?:[-+?#%/]|:\?)")
_PLATFORM_ARGUMENT = re.compile(r"\b(?:BUILD|TARGET)(?:PLATFORM|OS|ARCH|VARIANT)\b")
_GIT = re.compile(r"git@|(?:git|ssh)://|https?://.*\.git(?:[#?].*)?$")
_CHMOD = re.compile(r"0*[0-7]{1,3}|(?:[ugoa]*(?:[-+=][rwxX]*)+(?:,|$))+")
_PIECE = 4000  # An engine reads no line of over 64 KB.
_OWN_NEW_FOLDERS = (
    'own() { [ -d "$1" ] || { own "$(dirname "$1")" "$2" && '
    'mkdir -m 755 "$1" && chown "$2" "$1"; }; }; own "$@"'
)
_CHECK_DIGEST = (
    '[ -d "$1" ] && f="$1/$2" || f="$1"; set -- "$3" $(sha256sum <"$f"); '
    '[ "$1" = "sha256:$2" ] || { echo "the download has sha256:$2, not $1"; exit 1; }'
)


class NeedsBuildKit(Exception):
    def __init__(self, line: int, what: str) -> None:
        super().__init__(
            f"{what} on line {line} of the Dockerfile needs BuildKit, which this container engine "
            "lacks; use Docker 23 or newer, or write that line without it"
        )


class BuildInput(NamedTuple):
    """What an engine is sent."""

    files: ContextFiles
    modes: dict[Parts, int]  # Where they are not the usual ones.
    dockerfile: str
    target: str | None
    lines: list[tuple[str, Instruction]]  # Each instruction, and the author's that it stands for.


def is_modern(task_image: TaskImage, recipe: Recipe) -> bool:
    """Whether a classic builder would fail on it, or build something other than BuildKit does."""
    names = " ".join(step.instruction.name for step in recipe.steps)
    return (
        recipe.skips_stages
        or ignore_file(task_image.context, task_image.dockerfile) != IGNORE_FILE
        or "RUN" in names.partition("VOLUME")[2]  # What it writes to the volume would be lost.
        or (not recipe.faults and not all(recipe.sources))  # A wildcard may match nothing.
        or any(map(_is_modern, recipe.steps))
    )


def _is_modern(step: Step) -> bool:
    each = step.instruction
    return bool(
        each.heredocs
        or step.inherited
        or each.flags.keys() - _CLASSIC_FLAGS
        or (each.name in _EXPANDED and _NEW_EXPANSION.search(each.written))
        or (each.name in ("FROM", "ARG") and _PLATFORM_ARGUMENT.search(each.written))
        or (each.name == "WORKDIR" and not _is_root(step.user))
        or (each.name == "ADD" and any(map(_GIT.match, words(each.rest, step.variables))))
    )


def rewritten(task_image: TaskImage, recipe: Recipe, builder: Builder, network: bool) -> BuildInput:
    """Raise `NeedsBuildKit` where the result could differ from BuildKit's."""
    for line in recipe.triggered:  # They would look for the author's files in the old place.
        raise NeedsBuildKit(line, "In a Dockerfile of newer syntax, a base with `ONBUILD` lines")
    rewrite = _Rewrite(task_image, recipe, builder, network)
    lines = [(text, step.instruction) for step in recipe.steps for text in rewrite.step(step)]
    if volumes := recipe.last.volumes:
        lines.append((f"VOLUME {rewrite.array(map(quote, volumes))}", lines[-1][1]))
    text = "\n".join([f"# escape={rewrite.escape}", *(line for line, _ in lines), ""])
    rewrite.files[DOCKERFILE,] = File(DOCKERFILE, text.encode(errors="replace"))
    return BuildInput(rewrite.files, rewrite.modes, DOCKERFILE, None, lines)


class _Rewrite:
    def __init__(
        self, task_image: TaskImage, recipe: Recipe, builder: Builder, network: bool
    ) -> None:
        self._builder, self._network = builder, network
        self._tree = visible(task_image.context, task_image.dockerfile)
        self._platform = recipe.platform
        text = dockerfile_of(task_image)
        self._is_utf8 = not any(
            file.path == task_image.dockerfile and text.encode() not in (file.content or b"")
            for file in task_image.context
        )
        self.escape = "`" if directives(text).get("escape") == "`" else "\\"
        self.files: ContextFiles = {("context", *p): file for p, file in self._tree.items()}
        self.modes: dict[Parts, int] = {}
        self._added = 0

    def step(self, step: Step) -> Iterator[str]:
        each = step.instruction
        if not self._is_utf8 and any("\ufffd" in document.raw for document in each.heredocs):
            raise NeedsBuildKit(each.line, "A here-document that is not UTF-8")
        match each.name:
            case "FROM":
                platform = self._flags(step, "platform")
                base, *alias = words(each.rest, step.variables) or [""]
                yield " ".join(["FROM", *platform, _stage(base), *map(str.lower, alias)])
                yield from (f"ARG {name}={quote(value)}" for name, value in step.inherited.items())
            case "ARG":
                yield from self._arguments(step)
            case "ENV" if _NEW_EXPANSION.search(each.written):
                pairs = assignments(each.rest, step.variables).items()
                yield " ".join(["ENV", *(f"{name}={quote(value)}" for name, value in pairs)])
            case "USER":
                yield f"USER {quote(step.user)}"
            case "WORKDIR":
                if not _is_root(step.user):
                    owner = _owner(step.user)
                    yield from self._as_root(step, _OWN_NEW_FOLDERS, step.workdir, owner)
                yield f"WORKDIR {quote(step.workdir)}"
            case "RUN":
                yield self._run(step)
            case "COPY" | "ADD":
                yield from self._copy(step)
            case "HEALTHCHECK":
                yield re.sub(r"--start-interval=\S+", "", each.written, count=1)
            case "ONBUILD" | "VOLUME":
                pass  # Nothing is built on a task's image, and volumes are declared at the end.
            case _:
                yield each.written

    def array(self, items: Iterable[str]) -> str:
        """JSON, on as many lines as it takes. None of them may look like a comment or a blank."""
        text = json.dumps(list(items), ensure_ascii=False, separators=(",", ":"))
        if len(text) > _PIECE:
            text = re.sub(r"\\\\|[#`\s]", lambda found: f"\\u{ord(found[0][0]):04x}", text)
        return f"{self.escape}\n".join(re.findall(rf"(?:\\.|.){{1,{_PIECE}}}", text))

    def _arguments(self, step: Step) -> Iterator[str]:
        for name, equals, value in (w.partition("=") for w in raw_words(step.instruction.rest)):
            if _NEW_EXPANSION.search(value) or _PLATFORM_ARGUMENT.search(value):
                value = quote(expand(value, step.variables))
            elif not equals and name in self._platform:
                equals, value = "=", quote(self._platform[name])
            yield f"ARG {name}{equals}{value}"

    def _flags(self, step: Step, *names: str) -> list[str]:
        values = {
            name: expand(step.instruction.flags.get(name, ""), step.variables) for name in names
        }
        return [f"--{name}={value}" for name, value in values.items() if value]

    def _as_root(self, step: Step, script: str, *arguments: str) -> list[str]:
        run = f"RUN {self.array(['/bin/sh', '-c', script, 'sh', *arguments])}"
        return [run] if _is_root(step.user) else ["USER 0", run, f"USER {quote(step.user)}"]

    def _run(self, step: Step) -> str:
        each = step.instruction
        _only(each, "mount", "network", "security")
        if self._network and each.flags.get("network", "").lower() == "none":
            raise NeedsBuildKit(each.line, "With --allow-network, `RUN --network=none`")
        if not each.options and not each.heredocs:
            return each.written
        head = " ".join(["RUN", *(self._mount(step, mount) for mount in each.mounts)])
        if not each.heredocs:
            return f"{head} {each.rest}"
        script = _script(each)
        if step.shell:
            return f"{head} {self.array([*step.shell, script])}"
        # Only the shell form takes the base image's `SHELL`, which Podman does not disclose.
        escapes = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": "\\r", "'": "'\\''"})
        pieces = (
            script[at : at + _PIECE].translate(escapes) for at in range(0, len(script), _PIECE)
        )
        text = f"'{self.escape}\n'".join(pieces)
        return f"""{head} eval "$(printf %b '{text}')\""""

    def _mount(self, step: Step, written: dict[str, str]) -> str:
        """Every path and name is made anew: Podman 4.3 would follow `..` out onto the host."""
        line, kind = step.instruction.line, written["type"]
        mount = {key: expand(value, step.variables) for key, value in written.items()}
        if self._builder != "podman" or kind not in ("bind", "cache", "tmpfs"):
            raise NeedsBuildKit(line, f"`RUN --mount=type={kind}`")
        target = absolute(mount.get("target", ""), step.workdir)
        source = parts_of(mount.get("source", "."), "/")
        writable = _is_on(mount, "readwrite") or not _is_on(mount, "readonly", kind == "bind")
        fields = {"type": kind, "target": target}
        if kind == "cache":
            if mount.get("from") or source:
                raise NeedsBuildKit(line, "A cache mount with `from` or `source`")
            fields |= {key: mount[key] for key in ("mode", "uid", "gid") if key in mount}
            name = repr([mount.get("id") or target, *map(mount.get, ("mode", "uid", "gid"))])
            fields["id"] = f"skilldesk-{hashlib.sha256(name.encode()).hexdigest()[:16]}"
            fields["sharing"] = "shared" if mount.get("sharing", "shared") == "shared" else "locked"
        elif kind == "bind" and mount.get("from"):
            if writable:  # Podman would keep what is written.
                raise NeedsBuildKit(line, "A writable mount with `from`")
            fields |= {"from": _stage(mount["from"]), "source": "/" + "/".join(source)}
        elif kind == "bind":
            is_copied = writable and source in self._tree
            own = self._add(below(self._tree, source)) if is_copied else ("context", *source)
            fields["source"] = "/".join(own)
        if any(re.search(r"""[\s,'"$\\]""", value) for value in fields.values()):
            raise NeedsBuildKit(line, "A mount with a space, a comma or a quote in a path")
        access = ["rw" if writable else "ro"] if kind == "bind" or not writable else []
        return "--mount=" + ",".join(
            [*(f"{key}={value}" for key, value in fields.items()), *access]
        )

    def _copy(self, step: Step) -> Iterator[str]:
        each = step.instruction
        *patterns, target = words(each.rest, step.variables) or [""]
        chmod = expand(each.flags.get("chmod", ""), step.variables)
        flags = self._flags(step, "chown")
        if origin := each.flags.get("from"):
            _only(each, "from", "chown", "chmod", "link", when=" with `--from`")
            if each.heredocs:
                raise NeedsBuildKit(each.line, "A here-document with `--from`")
            flags += [f"--from={_stage(expand(origin, step.variables))}"]
            yield self._line(each.name, flags + self._chmod(each, chmod), patterns, target)
            return
        known = "chown", "chmod", "link", "exclude"
        _only(each, *known, *(("parents",) if each.name == "COPY" else ("checksum", "unpack")))
        for url in filter(REMOTE.match, patterns if each.name == "ADD" else ()):
            if _GIT.match(url) or each.has("unpack"):
                raise NeedsBuildKit(each.line, "`ADD` of a Git repository or a remote archive")
            yield self._line("ADD", flags + self._chmod(each, chmod), [url], target)
            if digest := expand(each.flags.get("checksum", ""), step.variables):
                if not digest.startswith("sha256:"):
                    raise NeedsBuildKit(each.line, "A `--checksum` other than SHA-256")
                where = absolute(target, step.workdir), posixpath.basename(urlsplit(url).path)
                yield from self._as_root(step, _CHECK_DIGEST, *where, digest)
        if chmod and not _CHMOD.fullmatch(chmod):  # Podman drops the special bits of a source.
            flags, chmod = flags + self._chmod(each, chmod), ""
        is_plain = not (chmod or each.heredocs or each.has("parents") or each.values("exclude"))
        places = (
            ("context", *parts_of(source[()].path, "/")) if is_plain else self._add(source, chmod)
            for source in step.sources
        )
        paths = [glob.escape("/".join(place)) for place in places]
        name = "COPY" if each.flags.get("unpack") == "false" else each.name
        if len(paths) > 1 and step.into_folder:
            yield self._line(name, flags, paths, target.rstrip("/") + "/")
        else:
            yield from (self._line(name, flags, [path], target) for path in paths)

    def _line(self, name: str, flags: list[str], sources: Sequence[str], target: str) -> str:
        return " ".join([name, *flags, self.array(map(quote, [*sources, target]))])

    def _chmod(self, each: Instruction, chmod: str) -> list[str]:
        if chmod and not (self._builder == "podman" and re.fullmatch(r"[0-7]+", chmod)):
            raise NeedsBuildKit(each.line, f"This use of `--chmod={chmod}`")
        return [f"--chmod={chmod}"] if chmod else []

    def _add(self, source: ContextFiles, chmod: str = "") -> Parts:
        """Puts a copy under its own name in a new folder, and returns its path."""
        self._added += 1
        top = f"added-{self._added}", (parts_of(source[()].path, "/") or ("context",))[-1]
        self.files[top[:1]] = File(top[0], None)
        for parts, file in source.items():
            self.files[top + parts], self.modes[top + parts] = file, mode_of(file, chmod)
        return top


def _script(step: Instruction) -> str:
    """What BuildKit gives to the shell."""
    first = step.heredocs[0]
    if step.rest.strip() != first.word:
        return step.rest + "".join(f"\n{each.raw}{each.name}" for each in step.heredocs)
    if not first.text.startswith("#!"):
        return first.text
    # /dev/shm is no part of the image, and nothing there can be executed, so this does the
    # kernel's job: the interpreter gets the rest of the line as one argument.
    interpreter = re.split(r"[ \t]+", first.text[2:].partition("\n")[0].strip(" \t"), maxsplit=1)
    path = f"/dev/shm/{first.name.replace('/', '_')}"
    return f"printf %s {quote(first.text)} >{quote(path)} && {join([*interpreter, path])}"


def _only(step: Instruction, *flags: str, when: str = "") -> None:
    for name, value in step.options:
        if name not in flags and value != "false":
            raise NeedsBuildKit(step.line, f"`{step.name} --{name}`{when}")


def _is_on(mount: dict[str, str], key: str, default: bool = False) -> bool:
    return mount[key].lower() in ("", "1", "t", "true") if key in mount else default


def _stage(name: str) -> str:
    """BuildKit ignores the letter case of a stage's name. Only an image's tag can have capitals."""
    return name if ":" in name else name.lower()


def _is_root(user: str) -> bool:
    """With root's group too."""
    return all(part in ("", "0", "root") for part in user.split(":"))


def _owner(user: str) -> str:
    """For `chown`. BuildKit gives a number the same group, and a name its login group."""
    return user if ":" in user else f"{user}:{user if user.isdigit() else ''}"
