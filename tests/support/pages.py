"""Small sites on loopback, and a `Browser` on them whose child has the `browser` extra."""

import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from skilldesk_grading.browser import client
from skilldesk_grading.core.web import WebSession, WebSite


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.pages.get(self.path.partition("?")[0], (404, {}, "Not here"))
        page = page(self) if callable(page) else page
        status, headers, body = (200, {}, page) if isinstance(page, str) else page
        self.send_response(status)
        for name, value in ({"Content-Type": "text/html; charset=utf-8"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Pages(ThreadingHTTPServer):
    """A page is its HTML, or (status, headers, body), or a function of the request to either."""

    def __init__(self, pages):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages, self.connections = pages, 0
        self.url = f"http://127.0.0.1:{self.server_port}"

    def verify_request(self, *_):
        self.connections += 1
        return True

    def handle_error(self, *_):
        pass  # A browser that is killed drops its connections.

    def stop(self):
        self.shutdown()
        self.server_close()

    def session(self, name="wordpress", login=None, start="/", **fields):
        sites = (WebSite(name, self.url, login),)
        return WebSession(name, "v1", 0, sites, (self.url + start,), **fields)


@contextmanager
def serving(pages):
    server = Pages(pages)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.stop()


@pytest.fixture
def open_browser(browser_python, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(browser_python))
    monkeypatch.setattr(client, "find_spec", lambda _: True)
    return client.open_browser
