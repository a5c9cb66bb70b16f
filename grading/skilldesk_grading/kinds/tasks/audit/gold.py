"""Looks through a sandbox, as its agent would, for what only the grader should have."""

import hashlib
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.sandbox import File
from skilldesk_grading.core.text import last_words
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.kinds.tasks.audit.packed import search_packed
from skilldesk_grading.kinds.tasks.folder import TaskFolder
from skilldesk_grading.sandbox.protocol import Sandbox, SandboxError
from skilldesk_schemas.formats.fixtures import FixtureError

_TIMEOUT_S = 300
_DISTINCT_BYTES = 16  # Shorter files, such as a lone number, are equal by chance.
_MARKER, _MARK = "/.audit-marker", b"A search that misses this file has seen nothing.\n"
_KEYS = ("solve.sh", "oracle.py", "task.json", "test_outputs.py")
_ANSWER = re.compile(r"(?<![a-z])(expected|gold(en)?|answers?|solutions?|truth|oracle)(?![a-z])")
_INSTALLED = re.compile(
    r"^/((usr/(local/)?)?(lib\w*|share|include)|etc|var/lib)/|/(site-packages|node_modules)/"
)
_HISTORY = re.compile(r"\b(branch(es)?|history|commits|stash|reflog|git log)\b", re.IGNORECASE)
_SOLUTION = re.compile(r"^(steps/[^/]+/)?(solution|oracle)/")
# The last such word before a path, in its sentence, tells whether the agent is to write it.
_CUE = re.compile(
    r"(?<![\w/.-])(?:(write|save|create|produce|generate|store|put|into|to|as)"
    r"|read|load|from|use|using|given|inputs?|of|in|with|for|and|see|according to)(?![\w/-])",
    re.IGNORECASE,
)
# Only files of a wanted size or name are read. One that the agent cannot read is not listed.
_SEARCH = r"""
IFS= read -rd '' candidates; IFS= read -rd '' matches
find / \( {skipped} \) -prune -o -type f -readable -printf '%s %p\0' 2>/dev/null |
  grep -azEf <(printf %s "$candidates") | cut -zd' ' -f2- | xargs -0r sha256sum -z |
  grep -azEf <(printf %s "$matches")
[[ ${{PIPESTATUS[0]}} -le 1 && ${{PIPESTATUS[*]:1}} == '0 0 0 0' ]]
"""


class Gold(NamedTuple):
    """What must stay hidden, and what tells it from an input."""

    held: Mapping[str, bytes]  # By path in the task's folder.
    instructions: str
    workdir: str  # Where the instructions' relative paths start.
    offered: frozenset[bytes]  # The contents of the skills' files.
    written: Mapping[str, bytes]  # What the oracle wrote, by path in the sandbox.
    moved: frozenset[str]  # What the oracle removed, which it may have written elsewhere.


class Sighting(NamedTuple):
    path: str
    origin: str
    leak: bool  # Otherwise it is an input, of which the grader keeps a copy.
    doubtful: bool = False  # An input only because the task may be to get it out of there.


def gold_of(held: Mapping[str, bytes], trial: Trial, workdir: str) -> Gold:
    """What is known before the oracle has run."""
    offered = frozenset(f.content for skill in trial.skills for f in skill.files if f.content)
    return Gold(held, trial.prompt, workdir, offered, {}, frozenset())


def gold_files(folder: TaskFolder) -> dict[str, bytes]:
    steps = [path for kind in ("tests", "solution") for path in folder.path.glob(f"steps/*/{kind}")]
    tops = [*(folder.path / name for name in folder.gold), *steps]
    try:
        bundles = [folder.whole()] if folder.is_skilleval else map(folder.scripts, tops)
        paths = [*tops, *(p for each in bundles for p in each.values() if isinstance(p, Path))]
        return {
            path.relative_to(folder.path).as_posix(): folder.files.read_bytes(path)
            for path in paths
            if path.is_file() and any(map(path.is_relative_to, tops))
        }
    except (FixtureError, OSError) as error:
        raise InvalidInput(f"cannot read the gold files of {folder.path}: {error}") from None


async def look(
    sandbox: Sandbox, gold: Gold, skipped: Sequence[str]
) -> tuple[list[Sighting], list[str]]:
    """What the agent can see, and what could not be searched."""
    in_the_open, digests = await _look_at_files(sandbox, gold, skipped)
    packed, missed = await _look_inside(sandbox, gold, skipped, digests)
    return in_the_open + packed, missed


async def _look_at_files(
    sandbox: Sandbox, gold: Gold, skipped: Iterable[str]
) -> tuple[list[Sighting], set[str]]:
    """Also the digests of the files that it compared.

    Raise `SandboxError` rather than answer from a search that did not finish.
    """
    contents = [c for c in (*gold.held.values(), *gold.written.values(), _MARK) if c.strip()]
    names = {f"{_literal(tail)}$" for tail in map(_telling_tail, gold.held) if tail}
    sizes, digests = ({f"^{key(c)} " for c in contents} for key in (len, _digest))
    await sandbox.put([File(_MARKER, _MARK)])
    done = await sandbox.run(
        _SEARCH.format(skipped=_pruned(skipped)),
        timeout_s=_TIMEOUT_S,
        stdin=os.fsencode("".join("\n".join(names | each) + "\0" for each in (sizes, digests))),
        env={"LC_ALL": "C"},
        keep_stderr_apart=True,
    )
    if done.limit or done.truncated:
        raise SandboxError(f"the search passed the {done.limit or 'output'} limit")
    seen = {line[66:]: line[:64] for line in done.stdout.split("\0") if line}
    if done.exit_code or not seen.pop(_MARKER, None):
        raise SandboxError(
            f"the search failed{last_words(done.stderr)}; it needs GNU find, grep and coreutils"
        )
    return list(_judge(seen, gold)), set(seen.values())


async def _look_inside(
    sandbox: Sandbox, gold: Gold, skipped: Iterable[str], plain: set[str]
) -> tuple[list[Sighting], list[str]]:
    """What archives and Git's history hold, and what could not be searched there."""
    outputs = {content: path for path, content in gold.written.items() if "/.git/" not in path}
    contents = {each for each in (*gold.held.values(), *outputs) if each.strip()}
    search = await search_packed(sandbox, contents, _pruned(skipped), _INSTALLED.pattern)
    sightings = []
    for holder, name, content, in_git in search.found:
        if _digest(content) in plain:  # It has been judged where it lies in the open.
            continue
        where = f"{name} in {'the history of ' if in_git else ''}{holder}"
        # The task may be to get it out of there.
        given = _HISTORY.search(gold.instructions) if in_git else _mentions(holder, gold)
        judged = next(_judge({f"{holder}/{name}": _digest(content)}, gold), None)
        output = outputs.get(content)
        if output and (len(content) >= _DISTINCT_BYTES or _base(name) == _base(output) or judged):
            origin = f"holds what the oracle writes to {output}"
            sightings.append(Sighting(where, origin, not given, doubtful=bool(given)))
        elif judged:
            telling = _says_answer(name) or _base(name) in (*_KEYS, "test.sh")
            sightings.append(Sighting(where, judged.origin, judged.leak and (telling or not given)))
    return sightings, search.missed


def _pruned(skipped: Iterable[str]) -> str:
    return " -o ".join(f"-path {path}" for path in ("/proc", "/sys", "/dev", *skipped))


def copies_among(files: Iterable[File], gold: Gold) -> list[Sighting]:
    """The leaks that are known by their content, among files of the working directory."""
    known, top = set(gold.held.values()), gold.workdir.rstrip("/") + "/"
    seen = {top + f.path: _digest(f.content) for f in files if f.content and f.content in known}
    return [e._replace(path=e.path.removeprefix(top)) for e in _judge(seen, gold) if e.leak]


def _judge(seen: Mapping[str, str], gold: Gold) -> Iterator[Sighting]:
    held: dict[str, list[str]] = {}
    for name, content in sorted(gold.held.items()):
        if content.strip():
            held.setdefault(_digest(content), []).append(name)
    written = {_digest(content): name for name, content in gold.written.items() if content.strip()}
    tails = {tail: name for name in gold.held if (tail := _telling_tail(name))}
    offered = set(map(_digest, gold.offered))
    for path, digest in sorted(seen.items()):
        is_output = digest in written and path not in gold.moved
        copies = [name for name in held.get(digest, ()) if not _by_chance(path, name, gold)]
        leaks = [name for name in copies if is_output or not _is_input(path, name, gold)]
        named = next((name for tail, name in tails.items() if path.endswith(tail)), None)
        if copies:
            yield Sighting(path, f"has the content of {(leaks or copies)[0]}", bool(leaks))
        elif _INSTALLED.search(path) or _named_as_input(path, gold):
            continue
        elif is_output and _ANSWER.search(path.lower()):
            yield Sighting(path, f"holds what the oracle writes to {written[digest]}", True)
        elif named and digest not in offered and not _mentions(path, gold):
            yield Sighting(path, f"has the name of {named}", True)


def _is_input(path: str, name: str, gold: Gold) -> bool:
    if _base(name) in (*_KEYS, "test.sh"):
        return False
    if _named_as_input(path, gold):
        return True
    is_skills = gold.held[name] in gold.offered
    if is_skills and _SOLUTION.match(name):
        return True
    mentions = [*_mentions(path, gold), *_mentions(name, gold)]
    if _says_answer(name) or _says_answer(_base(path)) or any(out for _, out in mentions):
        return False
    same_name = _base(path) == _base(name)
    if name.startswith("reference/"):  # Its name under another path is likely the output's.
        return same_name and not mentions
    return bool(is_skills or same_name or _mentions(path, gold) or _INSTALLED.search(path))


def _by_chance(path: str, name: str, gold: Gold) -> bool:
    telling = _base(path) == _base(name) or _says_answer(_base(path))
    short = len(gold.held[name]) < _DISTINCT_BYTES
    return short and (not telling or bool(_INSTALLED.search(path)))


def _telling_tail(name: str) -> str | None:
    """How the path of an older copy would end. A project has a `tests/test.sh` of its own."""
    if "\n" in name:
        return None
    if _base(name) in _KEYS or _says_answer(_base(name)):
        return f"/{_base(name)}"
    return f"/{name}" if name.startswith("reference/") else None


def _says_answer(name: str) -> bool:
    """Every file of the solution is in a folder of that name, so that folder says nothing."""
    return bool(_ANSWER.search(_SOLUTION.sub("", name).lower()))


def _named_as_input(path: str, gold: Gold) -> bool:
    return (path, False) in _mentions(path, gold)


def _mentions(path: str, gold: Gold) -> list[tuple[str, bool]]:
    """Each path of this base name in the instructions, and whether it is given as an output."""
    text, found = re.sub(r"\$\{?WORKSPACE\}?/", "./", gold.instructions), []
    pattern = rf"(?<![\w./-])(?:[\w./-]*/)?{re.escape(_base(path))}(?![\w-]|\.\w)"
    for match in re.finditer(pattern, text):
        sentence = re.split(r"[.!?;]\s|\n\s*\n", text[: match.start()])[-1]
        cues = _CUE.findall(sentence)
        whole = posixpath.normpath(posixpath.join(gold.workdir, match[0]))
        found.append((whole, bool(cues and cues[-1])))
    return found


def _base(path: str) -> str:
    return PurePosixPath(path).name


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _literal(text: str) -> str:
    return re.sub(r"[.\[\\()*+?{|^$]", r"\\\g<0>", text)
