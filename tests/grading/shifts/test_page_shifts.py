"""Drift and the overlay, in a real Chromium."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import sync_playwright

from skilldesk_grading.browser.shifts import add_drift, add_overlay, unshifted
from tests.support.components import need_program

ROWS = "".join(
    f'<li class="row" data-testid="row-{n}"><span class="price">{n} euros</span></li>'
    for n in range(40)
)
PAGE = f"""<!doctype html><html><head><title>Shop</title>
<link rel="stylesheet" href="/site.css"></head><body>
<p><b>Bold</b> <i>leaning</i> <span class="secret">hidden</span> <span class="loud">loud</span></p>
<p><span id="count">0</span> <span id="more">More</span> <span id="note">Note</span></p>
<label><input type="checkbox"> <span>Agree</span></label>
<div contenteditable><b>draft</b></div><button>Buy</button><ul>{ROWS}</ul>
<script src="/site.js"></script></body></html>"""
FILES = {
    "/site.css": "span.secret { display: none } span.loud { text-transform: uppercase }"
    " li { height: 50px }",
    "/site.js": """const [count, more, note] = document.querySelectorAll('span[id]');
    more.addEventListener('click', () => { count.textContent = '1' });
    document.querySelector('button').onclick = () => { document.title = 'Bought' };
    window.dropNote = () => note.parentNode?.removeChild(note) ?? note.remove();""",
}
TYPES = {"css": "text/css", "js": "text/javascript"}


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", TYPES.get(self.path.rpartition(".")[2], "text/html"))
        self.send_header(
            "Content-Security-Policy", "default-src 'self'; script-src 'self' 'unsafe-eval'"
        )
        self.end_headers()
        self.wfile.write(FILES.get(self.path, PAGE).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=need_program("chromium"),
            args=[*quiet, "--disable-sync", "--no-first-run"],
        )


@pytest.fixture
def visit(browser, site):
    """Opens the page in a fresh context, to which `shift` was added."""
    errors = []

    def visit(shift=None, *arguments, **named):
        context = browser.new_context()
        if shift:
            shift(context, *arguments, **named)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(site)
        return page

    yield visit
    for context in browser.contexts:
        context.close()
    assert errors == []


def test_drift_follows_its_seed_and_changes_no_word(visit):
    plain, drifted = visit(), visit(add_drift, 42)
    assert drifted.content() == visit(add_drift, 42).content() != visit(add_drift, 7).content()
    assert drifted.inner_text("body") == plain.inner_text("body")
    assert drifted.locator("span.price, p > b, p > i").count() == 0
    assert drifted.locator("label.price").count() == 40
    assert drifted.locator('[data-testid="row-3"]').count() == 0
    assert 0 < drifted.locator("[data-testid]").count() < 20
    assert 0 < drifted.locator('[class="row"]').count() < 12
    assert drifted.inner_html("[contenteditable]") == "<b>draft</b>"
    border = "getComputedStyle(document.querySelector('button')).borderStyle"
    assert (drifted.evaluate(border), plain.evaluate(border)) == ("dashed", "outset")


def test_a_drifted_page_still_works_and_later_content_drifts(visit):
    page = visit(add_drift, 42)
    assert page.locator("label#count, label#note").count() == 2
    page.click("#more")
    page.click("text=Agree")
    page.evaluate("dropNote(); document.body.insertAdjacentHTML('beforeend', '<p><b>Late</b>')")
    assert page.inner_text("#count") == "1"
    assert page.is_checked("input")
    assert page.locator("#note").count() == 0
    assert page.locator("strong", has_text="Late").count() == 1


@pytest.mark.parametrize("shift", [(add_drift, 42), (add_overlay, "multiple", 42)])
def test_an_evaluator_reads_the_page_as_the_site_made_it(visit, shift):
    plain, shifted = visit(), visit(*shift)
    for page in (plain, shifted):
        page.evaluate("document.querySelector('.price').textContent = 'sold'")
        page.evaluate("document.querySelector('li').classList.add('gone')")
    before = shifted.inner_text("body"), shifted.locator("label, #my-overlay, [class*=x]").count()
    with unshifted(shifted):
        assert shifted.content() == plain.content()
    after = shifted.inner_text("body"), shifted.locator("label, #my-overlay, [class*=x]").count()
    assert before == after
    assert shifted.content() != plain.content()


def test_the_overlay_blocks_clicks_and_scrolling_until_it_is_closed(visit):
    page = visit(add_overlay, "once", 42)
    page.click("button", force=True)
    page.mouse.wheel(0, 300)
    page.keyboard.press("End")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert (page.title(), page.evaluate("scrollY")) == ("Shop", 0)
    page.get_by_role("dialog").get_by_role("button", name="✖ Close").click()
    page.click("button")
    page.mouse.wheel(0, 300)
    page.wait_for_function("scrollY > 0")
    assert page.title() == "Bought"


@pytest.mark.parametrize(("mode", "after_closing"), [("once", 0), ("multiple", 1)])
def test_the_mode_says_whether_a_closed_overlay_returns(visit, mode, after_closing):
    page = visit(add_overlay, mode, 42)
    page.reload()
    page.click("#close-popup")
    page.reload()
    assert page.locator("#my-overlay").count() == after_closing


def test_the_random_overlay_follows_its_seed(visit):
    def loads(seed):
        page, shown = visit(add_overlay, "random", seed, max_delay_ms=0), []
        for _ in range(6):
            page.evaluate("new Promise(done => setTimeout(done))")  # Timers fire in order.
            shown.append(page.locator("#my-overlay").count())
            page.reload()
        return shown

    first = loads(42)
    assert set(first) == {0, 1}
    assert first == loads(42) != loads(7)
