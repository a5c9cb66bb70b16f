"""The process that holds a trial's browser, and its custom agent if it has one."""

import json
import sys
import traceback
from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import msgspec

from skilldesk_grading.browser.protocol import BrowserError, CannotStart
from skilldesk_grading.core.web import WebSession
from skilldesk_grading.core.worker import Channel, die_with_runner

if TYPE_CHECKING:
    from skilldesk_grading.browser.session import Session

Message = dict[str, Any]


class _Server:
    session: "Session"
    agent: Callable[[Message], Message]

    def __init__(self, folder: str) -> None:
        self.folder, self.channel = folder, Channel()

    def answer(self, request: Message) -> Message:
        match request:
            case {"call": "launch", "arguments": [web]}:
                # Its libraries start threads, so they load after the watcher has been forked.
                from skilldesk_grading.browser.session import Session

                self.session = Session(msgspec.convert(web, WebSession), self.folder)
                return {"result": self.session.chromium_pid}
            case {"call": method, "arguments": arguments}:
                with self.session.watched():
                    result = getattr(self.session, method)(*arguments)
                return {"result": msgspec.to_builtins(result)}
            case {"load": factory, "name": name}:
                self.agent = resolve_name(factory)(self.session, self._note, name)
                return {}
        with self.session.watched():
            answer = self.agent(request["agent"])
            if "error" in answer:  # An agent that drives the live page meets an outage first.
                self.session.check()
        return answer

    def _note(self, **note: Any) -> None:
        self.channel.send(note=note)


def main(folder: str, lifeline: str = "") -> None:
    if lifeline:
        die_with_runner(int(lifeline), folder)
    server = _Server(folder)
    for line in server.channel.requests:
        try:
            answer = server.answer(json.loads(line))
        except BrowserError as error:
            answer = {"broken": str(error), "fatal": isinstance(error, CannotStart)}
        except Exception as error:
            traceback.print_exception(error)
            answer = {"error": str(error) or type(error).__name__}
        server.channel.send(**answer)


if __name__ == "__main__":
    main(*sys.argv[1:])
