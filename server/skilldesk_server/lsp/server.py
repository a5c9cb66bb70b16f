"""What features share: the documents, the settings, the runs, and ways to reach the client."""

import asyncio
import contextlib
import logging
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from importlib.metadata import version
from operator import attrgetter
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol

from skilldesk_schemas.syntax.lines import Encoding, LineIndex
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lsp.documents import Documents, TextSnapshot, path_of
from skilldesk_server.lsp.events import Signal
from skilldesk_server.lsp.jobs.jobs import Jobs
from skilldesk_server.lsp.results.tracker import Results
from skilldesk_server.lsp.settings import Settings
from skilldesk_server.lsp.workspace.problems import Problems

Action = types.CodeAction | types.Command

_ANSWER_SECONDS = 5

_log = logging.getLogger(__name__)

ShowProgress = Callable[[str, int | None], None]  # A message and a percentage.


def _without_links(message: str) -> str:
    """VS Code makes a link of `[text](command:...)` in a message, even in a model's words."""
    return message.replace("](", "] (")


class _Protocol(LanguageServerProtocol):
    def get_message_type(self, method: str) -> type[Any] | None:
        # With its LSP type, a message would lose the field that `Server.tell` adds.
        return None if method == types.WINDOW_SHOW_MESSAGE else super().get_message_type(method)


class Server(LanguageServer):
    def __init__(self) -> None:
        # Full sync: pygls would apply an increment to the wrong line after a U+2028.
        sync = types.TextDocumentSyncKind.Full
        super().__init__("skilldesk", version("skilldesk"), sync, protocol_cls=_Protocol)
        self.documents = Documents()
        self.results = Results(self.documents)
        self.problems = Problems(self.documents)
        self.jobs = Jobs()
        self.settings = Settings()
        self.was_shut_down = False
        # LSP has one answer for each of these, so features add to a list and one handler merges.
        self.diagnostics: list[Callable[[TextSnapshot], Iterable[types.Diagnostic]]] = []
        self.lenses: list[Callable[[TextSnapshot], Iterable[types.CodeLens]]] = []
        self.actions: list[Callable[[TextSnapshot, Span], Iterable[Action]]] = []
        # Worked out only when the user asks, and not as the cursor moves.
        self.asked_actions: list[Callable[[TextSnapshot, Span], Iterable[Action]]] = []
        self.hints: list[Callable[[TextSnapshot, Span], Iterable[types.InlayHint]]] = []
        # Of the results at an offset: Markdown about a span, and the places that it leads to.
        self.hovers: list[Callable[[TextSnapshot, int], tuple[Span, str] | None]] = []
        self.definitions: list[Callable[[TextSnapshot, int], Iterable[types.Location]]] = []
        # By kind, and worked out only for a request that would show that kind.
        self.costly_actions: dict[str, Callable[[TextSnapshot], Awaitable[Iterable[Action]]]] = {}
        self.before_run: list[Callable[[], Awaitable[None]]] = []
        self._signals: dict[str, Signal[[Any]]] = {}

    def listen(self, method: str, listener: Callable[[Any], object]) -> None:
        """Hear a notification. Unlike with `feature`, any number of modules may."""
        if method not in self._signals:
            signal = self._signals[method] = Signal()
            self.feature(method)(lambda params: signal.emit(params))
        self._signals[method].connect(listener)

    def take_over(self, method: str, handler: Callable[[Any], object]) -> None:
        """Handle a method in place of pygls's own handler."""
        self.protocol.fm.add_builtin_feature(method, handler)

    def supports(self, capability: str, option: object = None) -> bool:
        """Such as `window.work_done_progress`. With `option`, whether that is listed there."""
        try:
            offered = attrgetter(capability)(self.client_capabilities)
        except AttributeError:  # The client left out a whole group.
            return False
        return bool(offered) and (option is None or option in offered)

    @property
    def is_initialized(self) -> bool:
        return hasattr(self.protocol, "client_capabilities")

    def roots(self) -> list[Path]:
        paths = (path_of(folder.uri) for folder in self.workspace.folders.values())
        return [path for path in paths if path]

    async def ask(self, method: str, params: object = None) -> tuple[bool, Any]:
        """Whether the client agreed, and its answer. It may refuse, or never answer."""
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                return True, await self.protocol.send_request_async(method, params)
        except (JsonRpcException, TimeoutError) as error:
            _log.warning("The editor did not accept %s: %r", method, error)
            return False, None

    def tell(
        self, message: str, kind: types.MessageType = types.MessageType.Info, **ours: object
    ) -> None:
        """Our extension makes buttons of the further fields, which other editors ignore."""
        params = {"type": kind, "message": _without_links(message)}
        ours = {name: value for name, value in ours.items() if value}
        self.protocol.notify(types.WINDOW_SHOW_MESSAGE, params | ours)

    async def choose(self, message: str, *titles: str) -> str | None:
        """With no time limit, as a person answers this. Raises `JsonRpcException`."""
        actions = [types.MessageActionItem(title) for title in titles]
        kind, message = types.MessageType.Info, _without_links(message)
        params = types.ShowMessageRequestParams(kind, message, actions)
        answer = await self.window_show_message_request_async(params)
        return answer.title if answer else None

    async def show(self, path: Path, *, external: bool = True) -> bool:
        if not self.supports("window.show_document.support"):
            return False
        params = types.ShowDocumentParams(path.as_uri(), external=external, take_focus=True)
        accepted, answer = await self.ask(types.WINDOW_SHOW_DOCUMENT, params)
        return accepted and bool(answer and answer.success)

    def position(self, snapshot: TextSnapshot, offset: int) -> types.Position:
        line, column = snapshot.lines.position(offset, self._encoding)
        return types.Position(line, column + self._bom_width(snapshot, line))

    def range(self, snapshot: TextSnapshot, span: Span) -> types.Range:
        return types.Range(self.position(snapshot, span.start), self.position(snapshot, span.end))

    def offset(self, snapshot: TextSnapshot, at: types.Position) -> int:
        column = at.character - self._bom_width(snapshot, at.line)
        return snapshot.lines.offset(at.line, column, self._encoding)

    def span(self, snapshot: TextSnapshot, where: types.Range) -> Span:
        return Span(self.offset(snapshot, where.start), self.offset(snapshot, where.end))

    def range_in(self, lines: LineIndex, span: Span) -> types.Range:
        """For a text that has no snapshot."""
        return types.Range(*(types.Position(*lines.position(at, self._encoding)) for at in span))

    def _bom_width(self, snapshot: TextSnapshot, line: int) -> int:
        if line or not snapshot.starts_with_bom:
            return 0
        return 3 if self._encoding == "utf-8" else 1

    @property
    def _encoding(self) -> Encoding:
        return types.PositionEncodingKind(self.workspace.position_encoding).value


@contextlib.asynccontextmanager
async def progress_bar(
    server: Server, title: str, token: types.ProgressToken | None, on_cancel: Callable[[], None]
) -> AsyncIterator[ShowProgress]:
    """A progress bar, if the editor has them. `token` is the request's, if it had one."""
    if token is None:
        token = await _create_token(server)
    if token is None:
        yield lambda message, percentage: None
        return
    bar = server.work_done_progress
    bar.begin(
        token,
        types.WorkDoneProgressBegin(title=_without_links(title), cancellable=True, percentage=0),
    )
    bar.tokens[token].add_done_callback(lambda _: on_cancel())
    try:
        yield lambda message, percentage: bar.report(
            token,
            types.WorkDoneProgressReport(
                cancellable=True, message=_without_links(message), percentage=percentage
            ),
        )
    finally:
        bar.end(token, types.WorkDoneProgressEnd())


async def _create_token(server: Server) -> str | None:
    if not server.supports("window.work_done_progress"):
        return None
    token = str(uuid.uuid4())
    params = types.WorkDoneProgressCreateParams(token)
    accepted, _ = await server.ask(types.WINDOW_WORK_DONE_PROGRESS_CREATE, params)
    return token if accepted else None
