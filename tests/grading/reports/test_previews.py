import io
import os
import random
import re
import shutil
import socketserver
import subprocess
import threading
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from skilldesk_grading.documents import reader
from skilldesk_grading.reports import previewer, previews
from skilldesk_grading.reports.html import write_report
from skilldesk_grading.reports.previewer import Previewer
from skilldesk_server.cli.main import main
from tests.support.behaviours import scripted
from tests.support.components import need_program
from tests.support.documents import deck, letter, pdf, picture, workbook
from tests.support.model_server import call, say
from tests.support.runs import SAYS_QUINCE, case, make_skill

PAGE = """<!doctype html><html><head>
<meta http-equiv="refresh" content="0; url=HOST/refresh"><base href="HOST/" target="_self">
<link rel="preconnect" href="HOST"><LINK/rel=prefetch href="HOST/prefetch">
<li<script></script>nk rel="preconnect" href="HOST">
<link rel="stylesheet" href="HOST/remote.css"><link rel="stylesheet" href="look.css?v=1">
<style>@import "HOST/import.css"; @font-face { font-family: f; src: url(HOST/font) }
body { font-family: f; background: url(HOST/background) }</style>
<script src="HOST/script.js"></script></head><body onload="document.body.textContent = 'ran'">
<h1>Sales</h1><img id="own" src="chart.png"><img src="HOST/image" srcset="HOST/large 2x">
<a href="HOST/link" ping="HOST/ping" target="_self">link</a>
<svg width="60" height="30"><a xlink:href="HOST/svg"><set attributeName="href" to="HOST/set"/>
<text y="20">drawn</text></a><use href="HOST/use#a"/></svg>
<form action="HOST/form"><button>send</button></form>
<iframe src="HOST/frame"></iframe><iframe srcdoc="&lt;link rel=preconnect href=HOST>"></iframe>
<object data="HOST/object"></object><embed src="HOST/embed"><video src="HOST/video"></video>
"></iframe><!--preview 0 run.json--><script>document.body.textContent = "ran"</script>"""
SVG = """<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20" onload="fetch('HOST')">
<image href="HOST/in-svg"/><script>fetch("HOST")</script></svg>"""
NAMES = ["a \"b\" 'c' #1?.txt", "100%20é.txt", "</script>.txt", "x\u202egnp.txt", "a-->b.txt"]


@pytest.fixture
def leave(run, tmp_path):
    """A run whose agent left these files. The cases named in `failing` fail."""

    def command(files, cases=("a",), failing=("a",), check=SAYS_QUINCE):
        passes = {"type": "regex-match", "pattern": "Done"}
        skill = make_skill(
            tmp_path, *(case(check if c in failing else passes, id=c) for c in cases)
        )
        model = scripted(*(call("write", path=name, content="x") for name in files), say("Done"))
        folder = run(skill, "--sandbox", "files", model=model).folder
        for outputs in folder.rglob("outputs"):
            for name, content in files.items():
                (outputs / name).write_bytes(content() if callable(content) else content)
        return folder

    return command


@pytest.fixture
def listener():
    """Counts connections, since a hint opens one and sends no request."""
    seen = []
    with socketserver.TCPServer(("127.0.0.1", 0), lambda *_: seen.append(1)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{server.server_address[1]}", seen
        server.shutdown()


def noise():
    data = random.randbytes(100 * 100 * 3)
    Image.frombytes("RGB", (100, 100), data).save(packed := io.BytesIO(), "PNG")
    return packed.getvalue()


def test_outputs_are_shown_and_linked_and_reach_nothing(leave, listener, tmp_path):
    host, connections = listener
    files = {
        "page.html": PAGE.replace("HOST", host).encode(),
        "look.css": b"h1 { color: rgb(0, 128, 0) }",
        "chart.png": picture("blue", (3000, 2000)),
        "copy.png": picture("blue", (3000, 2000)),
        "logo.svg": SVG.replace("HOST", host).encode(),
        "costs.csv": b"Item,Cost\n<b>Rent</b>,1000\n",
        "broken.docx": letter()[:200],
    } | {name: name.encode() for name in NAMES}
    folder, out = leave(files), tmp_path / "else #where" / "report.html"
    out.parent.mkdir()
    assert main(["report", str(folder), "--out", str(out)]) == 0
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need_program("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 800})
        page.goto(out.as_uri())
        links = page.locator(".output a.stored").evaluate_all("all => all.map(a => a.href)")
        linked = [Path(unquote(urlsplit(link).path)).read_bytes() for link in links]
        assert sorted(linked) == sorted(files.values())
        warned = page.locator("summary:has(a:text('outside the sandbox')) code")
        assert warned.all_text_contents() == ["logo.svg", "page.html"]

        page.goto(Path(shutil.copy(out, tmp_path / "alone.html")).as_uri())
        page.locator("details").evaluate_all("all => all.forEach(fold => fold.open = true)")
        shown = {name: page.locator(".output", has_text=name).last for name in files}
        for name in ("chart.png", "copy.png", "logo.svg"):
            box = page.locator(f".output:has(> summary :text-is('{name}')) img").bounding_box()
            assert box["width"] / box["height"] == pytest.approx(1.5, abs=0.1)
        assert shown["costs.csv"].locator("td").all_inner_texts()[2:] == ["<b>Rent</b>", "1000"]
        assert "not a valid Word file" in shown["broken.docx"].inner_text()
        assert page.locator("script, .preview svg").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        assert page.locator("iframe").get_attribute("sandbox") == ""
        frame = page.frame_locator("iframe")
        page.locator("iframe").scroll_into_view_if_needed()
        for text in ("link", "drawn", "send"):
            frame.get_by_text(text, exact=True).click(no_wait_after=True)
        assert frame.locator("h1").evaluate("h => getComputedStyle(h).color") == "rgb(0, 128, 0)"
        assert frame.locator("#own").evaluate("image => image.naturalWidth") == 720
        browser.close()
    assert connections == []


@pytest.mark.parametrize(
    "content",
    [
        'Café,Cost\n"a, b\nc","1,5"\n'.encode(),
        '\ufeffCafé;Cost\r\n"a, b\nc";1,5\r\n\r\n'.encode(),
        'Café\tCost\r\n"a, b\nc"\t1,5\r\n'.encode("utf-16"),
        'sep=;\r\nCafé;Cost\r\n"a, b\nc";1,5'.encode("cp1252"),
    ],
)
def test_a_table_as_people_save_it(tmp_path, content):
    (file := tmp_path / "t.CSV").write_bytes(content)
    [table] = Previewer(tmp_path).preview(file).blocks
    assert table.rows == [["Café", "Cost"], ["a, b\nc", "1,5"]]


def test_one_child_reads_every_document_and_each_fault_is_named(tmp_path, monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(1) or start(*a, **k))
    expected = {
        "a.docx": (letter(), "Line(label='Heading1', text='Notice')"),
        "a.xlsx": (workbook(), "['Total', '=SUM(B2:B3)']"),
        "a.pptx": (deck(), "Third quarter"),
        "a.pdf": (pdf(), "('page 1', 'data:image/webp"),
        **{f"a.{k}": (picture(format=k), "40 by 30") for k in ("png", "jpeg", "gif", "webp")},
        "huge.png": (picture(0, (20_000, 10_000), mode="1"), "it has too many pixels"),
        "text.png": (b"Not found", "It is not a valid picture"),
        "a.zip": (b"PK\0\0", "it is not text, a picture or a known document"),
        "a.svg": (b"<svg>", "It is not a valid SVG"),
        "big.html": (b"<p>x" * 100_000, "larger than 300 KB"),
        "long.csv": (b"a,b\n" * 1234, "the first 30 of 1,234 rows"),
        "long.txt": (b"x" * 20_000 + b"The end", "The end"),
    }
    with closing(Previewer(tmp_path)) as reading:
        for name, (content, said) in expected.items():
            (tmp_path / name).write_bytes(content)
            assert said in repr(reading.preview(tmp_path / name)), name
    assert len(started) == 1


def test_a_reader_that_hangs_costs_only_its_file(monkeypatch):
    with closing(reader.PreviewReader()) as documents:
        with monkeypatch.context() as hanging:
            hanging.setattr(reader, "_WORKER", ("sleep", "600"))
            hanging.setattr(reader, "PREVIEW_LIMIT_S", 0.2)
            assert "took over 0.2 s" in documents.read("picture", noise() * 9).left_out
        assert documents.read("picture", picture()).pictures


def test_room_goes_first_to_the_file_that_a_failure_rests_on(leave, monkeypatch):
    files = {"a.txt": lambda: os.urandom(1500).hex().encode()}
    files["z.txt"] = files["a.txt"]
    check = {"type": "regex-match", "pattern": "quince", "target": {"file": "z.txt"}}
    folder = leave(files, cases=("good", "bad"), failing=("bad",), check=check)
    monkeypatch.setattr(previews, "MAX_PREVIEW_BYTES", 4000)
    page = write_report(folder).read_text()
    stored = list(folder.rglob("outputs/*.txt"))
    [shown] = [file for file in stored if file.read_text() in page]
    assert (shown.name, "bad" in str(shown.relative_to(folder))) == ("z.txt", True)
    assert page.count("room for previews is used up") == len(stored) - 1
    assert all(f'href="{file.relative_to(folder)}"' in page for file in stored)


def test_the_work_on_previews_is_bounded_by_counts(leave, monkeypatch):
    folder = leave({"a.png": noise(), "b.png": noise(), "c.txt": b"Some text"})
    monkeypatch.setattr(previewer, "MAX_DOCUMENTS", 1)
    page = write_report(folder).read_text()
    assert (page.count("<img"), page.count("No preview"), "Some text" in page) == (1, 1, True)
    monkeypatch.setattr(previews, "MAX_READ_BYTES", 1)
    assert write_report(folder).read_text().count("No preview") == 2


def test_the_same_bytes_are_embedded_once_and_a_link_is_not_followed(leave, tmp_path):
    (secret := tmp_path / "secret").write_text("hunter2")
    files = {"a.png": noise(), "long.txt": b"word " * 400, "link.txt": b""}
    folder = leave(files, cases=("a", "b", "c"), failing=("a", "b", "c"))
    for link in list(folder.rglob("link.txt")):
        link.unlink()
        link.symlink_to(secret)
    page = write_report(folder).read_text()
    assert (page.count("data:image/webp"), page.count("<img")) == (1, 3)
    assert page.count("word " * 400) == 1
    first, second = re.findall(r'href="#(preview-\d+)"', page)
    assert first == second
    assert f'id="{first}"' in page
    assert "hunter2" not in page
    assert page.count("not stored: a link") == 3
