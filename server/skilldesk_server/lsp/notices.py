"""What a run tells the user: a sentence in the editor's terms, and a button for each remedy."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from lsprotocol import types

from skilldesk_grading.core.errors import Place
from skilldesk_grading.core.text import counted
from skilldesk_server.lsp.jobs.child import Notice
from skilldesk_server.lsp.server import Server
from skilldesk_server.lsp.terms import SETTINGS, in_editor_terms

_MAX_SETTINGS = 2  # More buttons would not fit in a notification.
_MAX_CHARS = 600
_URGENT = ("cancel", "login", "sandbox")
_CHOSEN_ELSEWHERE = ("agent", "login")  # The extension has a picker for these.
_COMMANDS = {name: (name.title(), f"skilldesk.{name}") for name in ("resume", "regrade", "cancel")}


def worded(notice: Notice, folder: Path | None) -> Notice:
    """Its `message` becomes what to show, and its `detail` what to log, if that says more."""

    def said(text: str) -> str:
        text = in_editor_terms(text)
        return text.replace(f"{folder}{os.sep}", "") if folder and folder.name else text

    first, _, rest = said(notice.message).partition("\n")
    detail = said(notice.detail or notice.message) if notice.detail or rest else ""
    return notice._replace(message=first, detail=detail)


def as_sentence(notice: Notice) -> Notice:
    """For a refusal or a note, which a terminal puts after a word of its own."""
    text = notice.message
    starts_with_a_word = re.match(r"(?!skilldesk|bubblewrap)[a-z]+ ", text)  # Not with a name.
    text = text[0].upper() + text[1:] if starts_with_a_word else text
    return notice._replace(message=text if text.endswith((".", "?")) else f"{text}.")


class Notes:
    """A run's notes, held back until its work begins so that they make one notification."""

    def __init__(self, server: Server, file: Path) -> None:
        self._server, self._file = server, file
        self._held: list[Notice] = []

    def add(self, notice: Notice) -> None:
        self._held.append(notice)

    def show(self) -> None:
        if held := self._take():
            show(self._server, _together(held), self._file)

    def log(self) -> None:
        for notice in self._take():
            text = notice.detail or notice.message
            self._server.window_log_message(types.LogMessageParams(types.MessageType.Info, text))

    def _take(self) -> list[Notice]:
        held, self._held = self._held, []
        return held


def _together(notices: Sequence[Notice]) -> Notice:
    """What the run costs and risks comes first. The log has whatever does not fit."""
    ordered = sorted(notices, key=lambda each: [name not in each.remedy for name in _URGENT])
    sizes = accumulate(len(each.message) for each in ordered)
    fitting = max(1, sum(size <= _MAX_CHARS for size in sizes))
    shown, rest = ordered[:fitting], len(ordered) - fitting
    more = [f"The log has {counted(rest, 'more note')}."] if rest else []
    says_more = rest or any(each.detail for each in shown)
    return Notice(
        " ".join([*(each.message for each in shown), *more]),
        tuple(name for each in shown for name in each.remedy),
        "\n".join(each.detail or each.message for each in ordered) if says_more else "",
        None if rest else next(filter(None, (each.place for each in shown)), None),
    )


def show(
    server: Server,
    notice: Notice,
    file: Path,
    kind: types.MessageType = types.MessageType.Info,
    retry: object = None,
) -> None:
    """`file` is the one that was run."""
    if notice.detail:
        server.window_log_message(types.LogMessageParams(kind, notice.detail))
    buttons = list(_buttons(notice, file))
    server.tell(notice.message, kind, remedy=notice.remedy, retry=retry, buttons=buttons)


def _buttons(notice: Notice, file: Path) -> Iterator[dict[str, object]]:
    remedy = dict.fromkeys(notice.remedy)
    if place := notice.place:
        yield _going_to(place)
    settings = [SETTINGS[name] for name in remedy if name in SETTINGS.keys() - _CHOSEN_ELSEWHERE]
    for setting in settings[:_MAX_SETTINGS]:
        name = re.sub("(?=[A-Z])", " ", setting.partition(".")[2]).title().replace("Url", "URL")
        yield {"title": f"Open {name} Setting", "setting": setting}
    for title, command in (_COMMANDS[name] for name in remedy if name in _COMMANDS):
        yield {"title": title, "command": command, "uri": file.as_uri()}
    if notice.detail and not place:  # The file itself shows the rest.
        yield {"title": "Show Log", "command": "skilldesk.showLog"}


def _going_to(place: Place) -> dict[str, object]:
    is_whole = (place.line, place.column) == (1, 1)
    title = f"Open {place.path.name}" if is_whole else f"Go to Line {place.line}"
    return {"title": title, "uri": place.path.as_uri(), "line": place.line, "column": place.column}
