"""Asks a model to write something, and asks again with the reason while it cannot be used."""

import asyncio
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from skilldesk_grading.agents.clients.start import ask_model
from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.events import Report
from skilldesk_grading.core.messages import Message, Reply, Request, Text
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.text import clip, counted, one_line
from skilldesk_grading.core.threads import postpone
from skilldesk_grading.models.client import Models
from skilldesk_schemas.results.run import Usage

ATTEMPTS = 3
_MOST_VALUES = 1000  # Looked at in one reply.
_MOST_ECHOED = 40_000
_T = TypeVar("_T")


class Unusable(Exception):
    """Why an answer cannot be used, such as "it holds no JSON". Model and user both read it."""


class NoUsableAnswer(TrialError):
    """Every attempt was unusable. The message has the last reason."""


async def ask_until_usable(
    models: Models,
    model: ModelChoice,
    system: str,
    prompt: str,
    read: Callable[[str], _T],
    *,
    timeout_s: float,
    on_usage: Callable[[Usage], None] = lambda _: None,
    report: Report = lambda _: None,
    reads_cut: bool = False,
) -> _T:
    """What `read` makes of the first answer for which it does not raise `Unusable`.

    A model with a `client` must have been through `ready_judge`. Raises `NoUsableAnswer`, or any
    other `TrialError` for an outage or a cap. With `reads_cut`, `read` is given an answer that
    ran into the output limit too.
    """
    message = prompt
    for attempt in range(1, ATTEMPTS + 1):
        request = Request(system, (Message("user", (Text.sendable(message),)),))
        try:
            async with asyncio.timeout(timeout_s) as deadline:
                reply = await ask_model(
                    models, model, request, on_usage, partial(postpone, deadline)
                )
        except TimeoutError:
            late = f"`{model.name}` had not answered after {timeout_s:g} s; raise --case-timeout"
            raise TrialError(late, ("timeout_s",)) from None
        try:
            return _read(reply, read, reads_cut)
        except Unusable as error:
            reason = str(error)
        if reply.stop in ("refused", "context") or attempt == ATTEMPTS:
            break
        report(f"Asking again ({one_line(reason, 200)})")
        # One message, because a client takes no earlier turns.
        message = (
            f"{prompt}\n\nYour last answer was:\n<answer>\n{clip(reply.text, _MOST_ECHOED)}\n"
            f"</answer>\nIt cannot be used as it is: {reason}\nAnswer again, with that mended."
        )
    raise NoUsableAnswer(
        f"`{model.name}` gave no usable answer in {counted(attempt, 'attempt')} "
        f"({one_line(reason, 400)})",
        ("max_output_tokens",) if reply.stop == "cut" else ("model",),
    )


def _read(reply: Reply, read: Callable[[str], _T], reads_cut: bool) -> _T:
    if reply.stop == "refused":
        raise Unusable(f"it refused: {reply.explanation or reply.native_stop}")
    if reply.stop == "cut":
        if reads_cut:
            with suppress(Unusable):
                return read(reply.text)
        raise Unusable("it was cut off at the output limit, so it must be shorter")
    if reply.stop != "done":
        raise Unusable(f"it stopped early: {reply.native_stop}")
    if not reply.text.strip():
        raise Unusable("it is empty")
    return read(reply.text)


def json_in(text: str) -> Iterator[Any]:
    """Each outermost object, or array of objects, among prose or in code fences.

    Of one that is broken or cut off, it yields the whole ones inside.
    """
    # Models write a pattern's `\d` with one backslash.
    text = re.sub(r'(\\["\\/bfnrtu])|\\', lambda found: found[1] or "\\\\", text)
    decoder, end = json.JSONDecoder(strict=False), 0
    for start in islice(re.finditer(r'\{\s*"|\[(?=\s*\{)', text), _MOST_VALUES):
        if start.start() >= end:
            with suppress(ValueError, RecursionError):
                value, end = decoder.raw_decode(text, start.start())
                yield value
