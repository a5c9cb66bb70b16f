"""Which of a workspace's files the judge is shown, and in what form."""

import posixpath
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from skilldesk_grading.core.messages import Image
from skilldesk_grading.core.sandbox import Item
from skilldesk_grading.core.text import clip
from skilldesk_grading.documents.document import NOT_CALCULATED, Document, kind_of
from skilldesk_grading.documents.reader import read_document
from skilldesk_grading.graders.assertions.evidence import Evidence
from skilldesk_grading.graders.assertions.unseen import Seen, names

_FILES_BYTES = 160_000
_INPUTS_BYTES = 40_000
_LEAST_BYTES = 20_000  # For the files of a rank, when those before it have taken the rest.
_LISTED_FILES = 200
_MAX_DOCUMENTS = 24
_MAX_PICTURES = 12
_READING_S = 180  # No further document is begun after this.
_NOISE = re.compile(r"(^|/)(\.git|node_modules|__pycache__|\.venv)/")
_NAMED, _WRITTEN, _CHANGED, _INPUT = range(4)


class ShownFiles(NamedTuple):
    parts: list[tuple[str, str]]  # Each with its label.
    pictures: list[tuple[str, Image]]
    seen: list[Seen]  # For each file that is not plain text.


async def shown_files(evidence: Evidence, claims: Sequence[str], blind: str) -> ShownFiles:
    """`blind` says why the judge can be shown no picture, if that is known already."""
    items, changes = evidence.workspace.items, evidence.changes
    ranks = _ranks(evidence, claims)
    chosen = _foremost(ranks)
    listed = sorted(chosen, key=lambda p: (p not in changes, p.count("/"), p))
    states = (
        changes.get(p, "unchanged input").replace("unknown", "perhaps changed") for p in listed
    )
    listing = [f"{state}: {path}" for state, path in zip(states, listed, strict=True)]
    if len(ranks) > len(chosen) or not evidence.workspace.complete:
        listing.append("[... more files cut ...]")
    present = {path: items[path] for path in chosen if path in items}
    documents = await _documents(present)
    pictures = [] if blind else _pictures(documents, ranks)
    counts = Counter(path for path, _, _ in pictures)
    seen = {p: Seen(p, document, counts[p], blind) for p, document in documents.items()}
    texts = {
        p: _describe_document(seen[p], p in changes) if p in seen else _text(i)
        for p, i in present.items()
    }
    bodies = _within_budget(texts, ranks)
    parts = [("the files in the workspace", "\n".join(listing) or "(none)")]
    parts += [
        (f"{'file' if p in changes else 'input'} {p}", bodies[p]) for p in listed if p in bodies
    ]
    labelled = [
        (f"picture of {place and f'{place} in '}{p}", image) for p, place, image in pictures
    ]
    return ShownFiles(parts, labelled, list(seen.values()))


def _ranks(evidence: Evidence, claims: Sequence[str]) -> dict[str, int]:
    items, changes, said = evidence.workspace.items, evidence.changes, "\n".join(claims)
    written = {
        posixpath.relpath(posixpath.join(evidence.root, call.summary), evidence.root)
        for call in evidence.calls
        if call.tool in ("write", "edit")
    }
    paths = [*(path for path, item in items.items() if item.kind == "file"), *changes]
    # A bare `index.js` names no file in particular when there are many.
    namesakes = Counter(posixpath.basename(p) for p in set(paths) if not _NOISE.search(p))
    ranks = {}
    for path in paths:
        name, is_noise = posixpath.basename(path), _NOISE.search(path)
        if names(said, path) or (not is_noise and namesakes[name] <= 5 and names(said, name)):
            ranks[path] = _NAMED
        elif not is_noise:
            ranks[path] = (
                _INPUT if path not in changes else _WRITTEN if path in written else _CHANGED
            )
    return ranks


def _foremost(ranks: dict[str, int]) -> list[str]:
    """Within a rank the top folders take turns, so that a `dist/` cannot crowd out the others."""
    taken, order = Counter[tuple[int, str]](), {}
    for path in sorted(ranks, key=lambda path: (path.count("/"), path)):
        group = ranks[path], path.partition("/")[0] if "/" in path else ""
        taken[group] += 1
        order[path] = ranks[path], taken[group]
    return sorted(order, key=order.__getitem__)[:_LISTED_FILES]


async def _documents(items: dict[str, Item]) -> dict[str, Document]:
    documents, read, deadline = {}, 0, time.monotonic() + _READING_S
    for path, item in items.items():
        content = item.content
        if item.kind != "file":
            continue
        kind = kind_of(path, content or b"")
        if kind and content is not None and read < _MAX_DOCUMENTS and time.monotonic() < deadline:
            documents[path], read = await read_document(kind, content), read + 1
        elif kind and content is not None:
            documents[path] = Document(
                kind, left_out="It was not read: there are too many such files"
            )
        elif content is None or b"\0" in content[:8192]:
            left_out = f"It is a binary or very large file of {item.size} bytes"
            documents[path] = Document(kind or "file", left_out=left_out)
    return documents


def _pictures(
    documents: dict[str, Document], ranks: dict[str, int]
) -> list[tuple[str, str, Image]]:
    """Those of named files first, then those that no text stands for, with files taking turns."""
    order = {
        (path, number): (
            ranks[path] != _NAMED,
            ranks[path] == _INPUT,
            not picture.essential,
            number,
        )
        for path, document in documents.items()
        for number, picture in enumerate(document.pictures)
        if picture.essential or ranks[path] != _INPUT
    }
    chosen = sorted(sorted(order, key=order.__getitem__)[:_MAX_PICTURES])
    return [(path, *documents[path].pictures[number][:2]) for path, number in chosen]


def _describe_document(seen: Seen, is_output: bool) -> str:
    """What is missing comes first, where no cut for length can take it."""
    if damage := seen.document.damage:
        # Text that was only given a document's name must not pass for that document.
        return f"[{damage}.]" + ("" if is_output else f"\n{seen.document.text}")
    return "\n".join([*_notes(seen), seen.document.text]).strip()


def _notes(seen: Seen) -> Iterator[str]:
    document = seen.document
    for missing in filter(None, (document.left_out, seen.unshown, document.unseen_looks)):
        yield f"[{missing}; content cut]"
    if document.uncalculated:
        yield (
            f"[A formula that is {NOT_CALCULATED} gets its value when the file is opened, which is "
            "no fault. Work the value out from the cells; if you cannot, it counts as cut.]"
        )


def _text(item: Item) -> str:
    if item.kind != "file":
        return f"[a link to {item.target}]" if item.kind == "link" else "[not a regular file]"
    return (item.content or b"").decode("utf-8", "replace")


def _within_budget(texts: dict[str, str], ranks: dict[str, int]) -> dict[str, str]:
    bodies, left = {}, _FILES_BYTES
    for rank in (_NAMED, _WRITTEN, _CHANGED, _INPUT):
        own = sorted((p for p in texts if ranks[p] == rank), key=lambda p: len(texts[p]))
        budget = _INPUTS_BYTES if rank == _INPUT else max(left, _LEAST_BYTES)
        # Smallest first, so that what the small files leave of the budget goes to the large ones.
        for done, path in enumerate(own):
            bodies[path] = clip(texts[path], budget // (len(own) - done))
            budget -= len(bodies[path].encode("utf-8", "replace"))
        left = budget
    return bodies
