"""A report in Chromium, on a phone's screen and with scripts off."""

import re
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from skilldesk_grading.reports.html import write_report
from tests.support.components import need_program

PHONE = {"width": 360, "height": 740}
# Whatever is drawn beyond the screen's edge, other than within a part that scrolls on purpose.
CUT_OFF = """() => [...document.querySelectorAll("main *")].filter(each =>
    each.checkVisibility() && !each.closest("pre, .output")
    && each.getBoundingClientRect().right > innerWidth).map(each => each.outerHTML.slice(0, 80))"""


@contextmanager
def phone():
    """No command can run in this process meanwhile, since Playwright holds the event loop."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need_program("chromium"))
        yield browser.new_page(viewport=PHONE, java_script_enabled=False)
        browser.close()


def show(page, folder):
    """Every link within the report must have exactly one place to land."""
    path = write_report(folder)
    ids = re.findall(r'<[^>]* id="([^"]+)"', text := path.read_text())
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'<a [^>]*href="#([^"]*)"', text)) <= set(ids)
    page.goto(path.as_uri())
    assert page.evaluate(CUT_OFF) == []
    return page


def follow(page, link):
    """What the link leads to, which must now be on the screen and clear of the menu."""
    link.click()
    target, menu = page.locator(":target"), page.locator("nav").bounding_box()
    assert target.is_visible()
    assert menu["y"] + menu["height"] <= target.bounding_box()["y"] < PHONE["height"]
    return target
