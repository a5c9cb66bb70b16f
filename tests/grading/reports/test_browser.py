from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from skilldesk_grading.reports.html import write_report
from tests.support.components import need_program


@contextmanager
def opened(folder):
    """The report with every fold open. It must load nothing else and break no rule of its CSP."""
    address, requests, messages = write_report(folder).as_uri(), [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need_program("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 800}, offline=True)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))
        page.goto(address)
        page.locator("details").evaluate_all("all => all.forEach(fold => fold.open = true)")
        # The sandbox of an output's frame says so when it stops an event handler.
        others = [text for text in messages if "frame is sandboxed" not in text]
        assert (requests, others) == ([address], [])
        yield page
        browser.close()


def test_model_output_stays_text(hostile_run):
    with opened(hostile_run) as page:
        assert page.title() == "fruit: Inconclusive"
        assert page.locator("script, img, a:not([href^='#'], .stored), i").count() == 0
        assert "<script>document.title='ran'</script>" in page.inner_text(".side")
        assert "\\x1b[31m\\x00\\u202e" in page.inner_text(".side")
        # The policy is a second guard, should escaping ever miss.
        page.evaluate(
            """() => document.body.append(
                Object.assign(document.createElement("script"), {text: "document.title = 'ran'"})
            )"""
        )
        assert page.title() == "fruit: Inconclusive"


def test_the_chart_the_arms_the_themes_and_a_phone(evaluate):
    evaluate(count=3)
    with opened(evaluate("--compare", "--trials=2", count=3)) as page:
        chart = page.get_by_role("img", name="Difference in pass rate: +50%")
        box, dot = chart.bounding_box(), chart.locator("circle").bounding_box()
        assert round((dot["x"] + dot["width"] / 2 - box["x"]) / box["width"], 2) == 0.75
        ours, theirs = page.locator(".side").all()[:2]
        assert "A yellow fruit" in ours.inner_text()
        assert "An apple." in theirs.inner_text()
        assert ours.bounding_box()["y"] == theirs.bounding_box()["y"]
        assert page.locator("#trend tbody tr").count() == 2

        background = "getComputedStyle(document.body).backgroundColor"
        light = page.evaluate(background)
        page.emulate_media(color_scheme="dark")
        assert page.evaluate(background) != light

        page.set_viewport_size({"width": 340, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 340
        assert ours.bounding_box()["y"] < theirs.bounding_box()["y"]
