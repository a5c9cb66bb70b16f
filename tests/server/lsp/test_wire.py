"""Malformed messages, byte for byte, to a real server."""

import json
import re
import subprocess
import sys


def frame(body, header=b"Content-Length: %d"):
    body = body if isinstance(body, bytes) else json.dumps({"jsonrpc": "2.0", **body}).encode()
    return header % len(body) + b"\r\n\r\n" + body


def request(id, method, **params):
    return {"id": id, "method": method, "params": params}


def test_each_gets_its_error_and_the_server_goes_on():
    stream = [
        frame(request("early", "textDocument/hover")),
        frame(request("start", "initialize", capabilities={})),
        frame(b"{nope"),
        frame(b'"\xff"'),
        frame(b"[" * 100_000),
        frame(b""),
        frame(b"[]"),
        frame(b'{"id": "old", "method": "shutdown"}'),
        frame({"id": "nameless", "method": 7}),
        frame(request("wrong", "textDocument/hover", position="here")),
        frame({"id": "bare", "method": "textDocument/hover"}),
        frame(request("unknown", "no/such")),
        frame({"method": "no/such"}),
        frame({"method": "textDocument/didOpen", "params": 3}),
        frame({"method": "$/cancelRequest"}),
        frame({"id": "never asked", "result": None}),
        b"Content-Length: many\r\n\r\n{}",
        frame(request("after a bad header", "no/such")),
        b"Content-Length: 99999999999999999999\r\n\r\n",
        frame(request("lower", "no/such"), b"Content-Type: a/b\r\ncontent-length:%d"),
        frame({"id": "odd key", "method": "no/such", "params": {"jsonrpc": 1}}),
        b"Content-Length: 50\r\n\r\n{",
    ]
    command = [sys.executable, "-m", "skilldesk_server", "lsp"]
    done = subprocess.run(command, input=b"".join(stream), capture_output=True, timeout=60)
    bodies = re.split(rb"Content-Length: .*?\r\n\r\n", done.stdout, flags=re.S)[1:]
    answers = [(each["id"], each.get("error", {}).get("code")) for each in map(json.loads, bodies)]
    assert answers == [
        ("early", -32002),
        ("start", None),
        *[(None, -32700)] * 4,
        (None, -32600),
        ("old", -32600),
        ("nameless", -32600),
        ("wrong", -32602),
        ("bare", -32602),
        ("unknown", -32601),
        ("after a bad header", -32601),
        ("lower", -32601),
        ("odd key", -32601),
        (None, -32700),
    ]
    assert done.returncode == 1  # It was never shut down.


def test_a_clean_exit_prints_no_traceback():
    messages = request(1, "initialize", capabilities={}), request(2, "shutdown"), {"method": "exit"}
    command = [sys.executable, "-m", "skilldesk_server", "lsp"]
    stream = b"".join(map(frame, messages))
    done = subprocess.run(command, input=stream, capture_output=True, timeout=60)
    assert (done.returncode, b"Traceback" in done.stderr) == (0, False)
