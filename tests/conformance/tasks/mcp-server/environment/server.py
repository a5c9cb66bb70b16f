"""An MCP server with state, from the standard library alone: `stdio`, or `http PORT`."""

import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"  # A PNG of one pixel.
    "DUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
)
TOOLS = ("count", "take.picture", "refuse", "echo_header", "die", "hang")
count = 0


def call(name, header):
    global count
    if name == "die":
        print("out of cheese", file=sys.stderr, flush=True)
        os._exit(1)
    if name == "hang":
        time.sleep(3600)
    if name == "take.picture":
        return {"content": [{"type": "image", "data": PIXEL, "mimeType": "image/png"}]}
    if name == "count" and (count := count + 1) == 2:
        with open("answer.txt", "w") as answer:  # Only a server that kept its state gets here.
            answer.write("quince")
    text = {"count": f"count {count}", "refuse": "No.", "echo_header": header}[name]
    return {"content": [{"type": "text", "text": text}], "isError": name == "refuse"}


def reply(message, header=""):
    params = message.get("params", {})
    if message["method"] == "initialize":
        result = {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "counter", "version": "1"},
            "instructions": "Count twice.",
        }
    elif message["method"] == "tools/list":
        result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]}
    elif message["method"] == "tools/call":
        result = call(params["name"], header)
    else:
        return ""
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        header = self.headers.get("authorization", "")
        body = reply(message, header).encode()
        self.send_response(401 if header == "Bearer wrong" else 200 if body else 202)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    if sys.argv[1] == "http":
        ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
    print("A stray line", flush=True)
    for line in sys.stdin:
        print(reply(json.loads(line)), flush=True)
