"""Finds the sections that an agent could still read, in another file, after they were left out."""

from collections.abc import Iterator, Sequence

from skilldesk_grading.core.sandbox import File
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.variants import rewritten, target_of, with_target
from skilldesk_schemas.formats.sections import Section, without
from skilldesk_schemas.limits import MAX_FILE_BYTES

_LEAST_LINE = 20  # In bytes. Shorter lines, such as fences, are alike by chance.
_MOST = 0.8


def repeated_in(
    trials: Sequence[Trial], text: str, sections: Sequence[Section]
) -> dict[Section, str]:
    """For each such section, a file that holds most of its lines."""
    bare = rewritten(target_of(trials[0]), without(text, sections))
    files = (file for trial in trials for file in _files(with_target(trial, bare)))
    wanted = {s: _lines(text[s.span.start : s.span.end].encode(errors="replace")) for s in sections}
    found: dict[Section, str] = {}
    for file in dict.fromkeys(files):
        if not file.content or len(file.content) > MAX_FILE_BYTES:
            continue
        lines = _lines(file.content)
        for section, own in wanted.items():
            if own and len(own & lines) >= _MOST * len(own):
                found.setdefault(section, one_line(file.path, 80))
    return found


def _files(trial: Trial) -> Iterator[File]:
    yield from trial.files
    for skill in trial.skills:
        yield from skill.files
        yield from skill.plugin.files if skill.plugin else ()
    for shared in trial.shared:
        yield from shared.files


def _lines(content: bytes) -> set[bytes]:
    return {line for line in map(bytes.strip, content.splitlines()) if len(line) >= _LEAST_LINE}
