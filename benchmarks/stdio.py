"""A language client so small that its own time does not count."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.common import environment

SKILLDESK = ("-m", "skilldesk_server", "lsp")
EMPTY = (
    "-c",
    """
from lsprotocol import types
from pygls.lsp.server import LanguageServer
server = LanguageServer("empty", "1", types.TextDocumentSyncKind.Full)
@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def opened(params):
    document = params.text_document
    found = types.PublishDiagnosticsParams(document.uri, [], document.version)
    server.text_document_publish_diagnostics(found)
server.start_io()
""",
)
_CAPABILITIES = {"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}}}


class Client:
    def __init__(self, server: subprocess.Popen[bytes]) -> None:
        assert server.stdin and server.stdout
        self._to, self._from, self._pid = server.stdin, server.stdout, server.pid
        self._count = 0
        self.published: set[str] = set()

    def send(self, **message: Any) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._to.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self._to.flush()

    def until(self, wanted: Callable[[Any], object]) -> Any:
        while True:
            length = int(self._from.readline().partition(b":")[2])
            while self._from.readline().strip():
                pass
            message = json.loads(self._from.read(length))
            if "method" in message and "id" in message:
                self.send(id=message["id"], result=None)
            elif message.get("method") == "textDocument/publishDiagnostics":
                self.published.add(message["params"]["uri"])
            if wanted(message):
                return message

    def ask(self, method: str, params: object) -> Any:
        self.send(id=method, method=method, params=params)
        return self.until(lambda message: message.get("id") == method)["result"]

    def open(self, path: Path) -> float:
        document = {"languageId": "plaintext", "text": path.read_text(encoding="utf-8")}
        return self._sync("didOpen", path, document)

    def type(self, path: Path, text: str) -> float:
        return self._sync("didChange", path, {}, contentChanges=[{"text": text}])

    def _sync(self, method: str, path: Path, document: dict[str, Any], **more: Any) -> float:
        """The seconds until the diagnostics of this version arrive."""
        self._count += 1
        document = {"uri": path.as_uri(), "version": self._count, **document}
        started = time.perf_counter()
        self.send(method=f"textDocument/{method}", params={"textDocument": document, **more})
        self.until(lambda message: (message.get("params") or {}).get("version") == self._count)
        return time.perf_counter() - started

    def megabytes(self) -> float:
        kilobytes = subprocess.check_output(["ps", "-o", "rss=", "-p", str(self._pid)])
        return int(kilobytes) / 1024


@contextmanager
def serving(
    home: Path, root: Path | None = None, options: object = None, argv: tuple[str, ...] = SKILLDESK
) -> Iterator[Client]:
    env = environment(home) | {"ANTHROPIC_API_KEY": "dummy", "OPENAI_API_KEY": "dummy"}
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, *argv], stdin=pipe, stdout=pipe, env=env) as server:
        client = Client(server)
        params = {"capabilities": _CAPABILITIES, "initializationOptions": options}
        client.ask("initialize", params | {"rootUri": root and root.as_uri()})
        client.send(method="initialized", params={})
        yield client
        client.ask("shutdown", None)
        client.send(method="exit")
