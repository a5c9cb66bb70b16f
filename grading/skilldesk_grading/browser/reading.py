"""What the evaluators read from a page."""

import html
from collections.abc import Sequence
from contextlib import suppress

from playwright.sync_api import Error, Page

from skilldesk_grading.browser.protocol import BrowserError
from skilldesk_schemas.formats.web_task import MEMBER_ROLE, parse_helper

_HELPERS = {
    MEMBER_ROLE: """user => {
        const all = selector => [...document.querySelectorAll(selector)];
        const row = all("td[data-label='Account'] span.gl-avatar-labeled-sublabel")
            .findIndex(account => account.outerText === "@" + user);
        return all("td.col-max-role span")[row]?.outerText ?? "";
    }"""
}


def select(page: Page, locator: str, prep_actions: Sequence[str]) -> str:
    """The text of a `program_html` locator. Empty if the page lacks what the locator names."""
    if page.url.startswith("chrome-error:"):  # Chromium's own page, which quotes the address.
        return ""
    if not locator.strip():
        return html.unescape(page.content())
    if locator.startswith("func:"):
        try:
            helper = parse_helper(locator)
        except ValueError as error:
            raise BrowserError(error) from None
        return html.unescape(page.evaluate(_HELPERS[helper.name], *helper.args))
    with suppress(Error):
        for action in prep_actions:
            page.evaluate(f"() => {action}")
    try:
        return html.unescape(str(page.evaluate(f"() => {locator}")))
    except Error:
        page.title()  # Raises if the fault is the browser's, and not the locator's.
        return ""


def canonical_link(page: Page) -> str:
    return str(page.evaluate("document.querySelector('link[rel=canonical]')?.href ?? ''"))
