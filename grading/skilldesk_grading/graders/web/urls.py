"""`url_match`, the one evaluator that never needs a judge."""

from collections.abc import Sequence
from urllib.parse import parse_qs, urlparse

from skilldesk_grading.browser.client import Browser
from skilldesk_grading.core.text import one_line
from skilldesk_grading.graders.assertions.evidence import Grade
from skilldesk_schemas.formats.web_task import UrlCheck


async def check_url(check: UrlCheck, browser: Browser) -> Grade:
    """A site may serve one page at several addresses, so their canonical forms count too."""
    url = browser.view.url
    where = f"The browser is at {one_line(url, 300)}"
    if not (reason := mismatch(url, check.urls)):
        return Grade("passed", where)
    if canonical := await browser.canonical():
        references = [found for each in check.urls if (found := await browser.canonical(each))]
        if references and not mismatch(canonical, references):
            return Grade("passed", f"{where}, the same page by its canonical address")
    return Grade("failed", f"{where}, which {reason}")


def mismatch(url: str, references: Sequence[str]) -> str:
    """Empty for a match. As in the benchmark, the alternatives' queries are pooled."""
    place, query = _parts(url)
    wanted = [_parts(each) for each in references]
    if not any(each in place for each, _ in wanted):
        return f"does not contain {' or '.join(each for each, _ in wanted)}"
    for key in dict.fromkeys(key for _, each in wanted for key in each):
        values = [value for _, each in wanted for value in each.get(key, ())]
        if set(values).isdisjoint(query.get(key, ())):
            return f"lacks {' or '.join(f'{key}={value}' for value in values)}"
    return ""


def _parts(url: str) -> tuple[str, dict[str, list[str]]]:
    parts = urlparse(url.rstrip("/"))
    return parts.netloc + parts.path, parse_qs(parts.query)
