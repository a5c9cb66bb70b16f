"""A model server on loopback, so that tests drive the real SDKs over real HTTP.

It speaks each provider's protocol. A behaviour sees and answers all of them in one shape.
"""

import contextlib
import json
import re
import socket
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.gemini_wire import Gemini
from tests.support.model_rules import blocks_of
from tests.support.model_wire import Bedrock, Chat, Messages, Vertex, ids
from tests.support.responses_wire import Responses

WIRES = Messages(), Chat(), Responses(), Gemini(), Bedrock(), Vertex()
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
KEYS = {
    "anthropic": "dummy-key-for-loopback",
    "openai": "dummy-openai-key",
    "gemini": "dummy-gemini-key",
    "bedrock": "dummy-bedrock-key",
}


def _text(content):
    return "\n".join(block["text"] for block in blocks_of(content) if block["type"] == "text")


@dataclass(frozen=True)
class Request:
    body: dict  # In the Messages API's shape, whichever protocol carried it.
    headers: object  # Looked up without regard to case.
    provider: str
    sent: dict  # As it arrived.

    @property
    def system(self):
        return _text(self.body.get("system", []))

    @property
    def prompt(self):
        return _text(self.body["messages"][0]["content"])

    @property
    def tool_results(self):
        return [
            _text(block.get("content", []))
            for message in self.body["messages"]
            for block in blocks_of(message["content"])
            if block["type"] == "tool_result"
        ]

    @property
    def turn(self):
        return sum(message["role"] == "assistant" for message in self.body["messages"])

    @property
    def is_judge(self):
        return "You check claims" in self.system  # A client puts its own words first.

    @property
    def skill_locations(self):
        return re.findall(r"<location>\s*([^<]*?)\s*</location>", self.system)


@dataclass(frozen=True)
class Reply:
    blocks: list
    stop_reason: str = "end_turn"
    usage: dict = field(default_factory=dict)  # Laid over 100 input and 20 output tokens.
    counted: bool = True  # False leaves the usage out.
    explanation: str = ""  # Of a refusal.


@dataclass(frozen=True)
class Events:
    """A stream exactly as given, for one server's dialect."""

    events: list


@dataclass(frozen=True)
class Failure:
    kind: str
    status: int = 200
    error: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)
    usage: dict = field(default_factory=dict)  # Announced before the stream breaks.


def say(text, stop_reason="end_turn"):
    return Reply([{"type": "text", "text": text}], stop_reason)


def call(name, /, text="", stop_reason="tool_use", **input):
    use = {"type": "tool_use", "id": f"toolu_{next(ids):06}", "name": name, "input": input}
    return Reply([*(say(text).blocks if text else []), use], stop_reason)


def http_error(status, type=None, message="The test asked for this error", headers=None, code=None):
    error = _error(type or ERROR_TYPES.get(status, "api_error"), message)
    details = {"details": {"error_code": code}} if code else {}
    return Failure("http", status, error | details, headers or {})


def cut_stream(**usage):
    """The connection drops in the middle of a reply."""
    return Failure("cut", usage=usage)


def stream_error(type="overloaded_error"):
    """An error event after status 200. A request without streaming gets the matching status."""
    status = next((status for status, name in ERROR_TYPES.items() if name == type), 500)
    return Failure("event", status, _error(type, "The test asked for this error"))


def garbage():
    """Status 200, and a body that is not JSON."""
    return Failure("garbage")


def stall():
    """No answer, until the client leaves or the server closes."""
    return Failure("stall")


def stall_midway(pings=False):
    """The reply begins and never goes on. With `pings`, the connection stays busy."""
    return Failure("pinging" if pings else "silent")


def drip():
    """The reply's text goes on for ever."""
    return Failure("dripping")


def _error(type, message):
    return {"type": type, "message": message}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = self.path.partition("?")[0]
        if path in ("/token", "/v1/oauth/token"):  # Google's and Anthropic's token exchanges.
            token = {"access_token": f"dummy-token-{next(ids)}", "expires_in": 3600}
            return self.send(json.dumps(token | {"token_type": "Bearer"}).encode())
        wire = next((wire for wire in WIRES if re.fullmatch(wire.path, path)), None)
        self.wire = wire or WIRES[0]
        if self.command != "POST" or not wire:
            return self.refuse(http_error(404, message="Not found"))
        if not any(map(self.headers.get, ("x-api-key", "authorization", "x-goog-api-key"))):
            return self.refuse(http_error(401, message="An API key is required"))
        try:
            sent = json.loads(raw)
            request = Request(wire.read(sent, path), self.headers, wire.provider, sent)
            self.server.requests.append(request)
            problem = wire.refusal(sent, request.body)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            problem = f"The request is malformed: {error!r}"
        if problem:
            return self.refuse(http_error(400, message=problem))
        try:
            answer = self.server.behaviour(request)
        except Exception as error:
            self.server.crashes.append(error)
            answer = http_error(400, message=f"The test's behaviour raised {error!r}")
        return self.answer(answer, request)

    do_GET = do_PUT = do_DELETE = do_POST

    def answer(self, answer, request):
        wire, streams = self.wire, request.body.get("stream")
        match answer:
            case Events(events):
                self.send(wire.encode(events), wire.media)
            case Reply() if streams:
                self.send(wire.encode(wire.events(answer, request)), wire.media)
            case Reply():
                self.send(json.dumps(wire.whole(answer, request)).encode())
            case Failure("garbage"):
                self.send(b"event: message_start\ndata: <html>Bad gateway</html>\n\n", wire.media)
            case Failure("stall"):
                self.rfile.read()
                self.close_connection = True
            case Failure("cut") if not streams:
                self.send(b'{"id": "msg', finish=False)
            case Failure(kind) if streams and kind != "http":
                self.break_off(answer, request)
            case _:
                self.refuse(answer)

    def break_off(self, failure, request):
        wire = self.wire
        reply = Reply(say("This reply never ends").blocks, usage=failure.usage)
        opening = wire.encode(list(wire.events(reply, request))[: wire.opening])
        if failure.kind == "event":
            return self.send(opening + wire.stream_error(failure.error, failure.status), wire.media)
        self.send(opening, wire.media, finish=False)
        more = {"pinging": wire.keep_alive, "dripping": wire.more_text(" and")}.get(failure.kind)
        while more:  # Until the write fails.
            self.write_chunk(wire.encode([more]))
            time.sleep(0.05)
        return failure.kind == "cut" or self.rfile.read()

    def refuse(self, failure):
        body = json.dumps(self.wire.error(failure.error)).encode()
        self.send(body, status=failure.status, headers=failure.headers)

    def send(self, data, media="application/json", status=200, headers=(), finish=True):
        self.send_response(status)
        for name, value in {"content-type": media, **dict(headers)}.items():
            self.send_header(name, value)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        self.write_chunk(data, b"0\r\n\r\n" if finish else b"")
        self.close_connection |= not finish

    def write_chunk(self, data, then=b""):
        self.wfile.write(b"%x\r\n%s\r\n%s" % (len(data), data, then))


class ModelServer(ThreadingHTTPServer):
    """`behaviour(request)` gives a `Reply` or a `Failure`. If it raises, so does the `with`."""

    request_queue_size = 128

    def __init__(self, behaviour):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.behaviour = behaviour
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.crashes = []
        self._connections = set()
        self._thread = threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True)

    @property
    def variables(self):
        """Lead `anthropic`, `openai` and `gemini` here, each with a key of its own."""
        return {
            "ANTHROPIC_API_KEY": KEYS["anthropic"],
            "ANTHROPIC_BASE_URL": self.url,
            "OPENAI_API_KEY": KEYS["openai"],
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "GEMINI_API_KEY": KEYS["gemini"],
            "GOOGLE_GEMINI_BASE_URL": self.url,
        }

    def server_bind(self):
        # The base class would also ask DNS for the host's name.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def finish_request(self, connection, address):
        self._connections.add(connection)
        with contextlib.suppress(ConnectionError):
            super().finish_request(connection, address)
        self._connections.discard(connection)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()
        if self.crashes:
            raise self.crashes[0]
