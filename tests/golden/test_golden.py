"""Every kind of run, on every surface, against the recorded output.

After an intended change, record again and read the diff:

    SKILLDESK_RECORD=1 .venv/bin/pytest tests/golden
"""

import asyncio
import difflib
import os
import re
import shutil
from functools import partial
from pathlib import Path

import pytest

from tests.golden import surfaces
from tests.golden.scenarios import INPUTS, SCENARIOS, Model
from tests.golden.surfaces import skilldesk, transcript
from tests.support.components import need_bubblewrap
from tests.support.model_server import ModelServer

EXPECTED = Path(__file__).with_name("expected")
VARYING = [
    (r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-\d{3}Z", "RUN_ID"),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z| UTC)?", "TIME"),
    (r'("(?:duration_ms|durationMs|milliseconds)": )\d+', r"\g<1>0"),
    (r'( time=")[\d.]+', r"\g<1>0"),
    (r"\b\d+(\.\d)? ?s\b", "SECONDS"),
    (r"127\.0\.0\.1:\d+", "127.0.0.1:PORT"),
    (r'("inputs": ")[0-9a-f]{64}', r"\1DIGEST"),
    (r'("skilldesk_version": ")[^"]+', r"\1VERSION"),
    (r"toolu_\d+", "toolu_ID"),  # The stand-in numbers its calls across the whole test session.
    (r"data-[0-9a-f]{8,}", "data-NONCE"),
]


def normalise(root, text):
    text = text.replace(root.as_uri(), "file:///ROOT").replace(str(root), "/ROOT")
    for pattern, replacement in VARYING:
        text = re.sub(pattern, replacement, text)
    return text


async def play(scenario, root, *flags):
    """What the command printed, and what it sent to the model."""
    for name in ("greet", "sum"):  # Not the inputs of other samples: the editor would list them.
        shutil.copytree(INPUTS / name, root / name)
    with ModelServer(Model()) as server:
        if scenario.before:
            await skilldesk(root, scenario.before.split(), server)
        for name, (old, new) in scenario.edits.items():
            (root / name).write_text((root / name).read_text().replace(old, new))
        ran = await skilldesk(root, [*scenario.command.split(), *flags], server)
    return ran, server.requests


async def observe(scenario, folder):
    """The text of each surface, by the name of its file."""
    root, twin = folder / "text", folder / "json"  # `--json` replaces the terminal's text.
    (ran, requests), ((code, out, err), _) = await asyncio.gather(
        play(scenario, root), play(scenario, twin, "--json")
    )
    runs = [path.parent for path in root.rglob("run.json")]
    assert len(runs) == 1, transcript(*ran)
    clean = partial(normalise, root)
    seen = {
        "terminal.txt": f"$ skilldesk {scenario.command}\n{transcript(*ran)}",
        "json.txt": transcript(code, normalise(twin, out), normalise(twin, err)),
        "files.txt": surfaces.stored_files(runs[0], clean),
    }
    if scenario.requests:
        seen["requests.txt"] = surfaces.model_requests(requests, clean)
    html, markdown, junit, seen["editor.txt"] = await asyncio.gather(
        skilldesk(root, ["report", runs[0]]),
        skilldesk(root, ["report", runs[0], "--format=markdown"]),
        skilldesk(root, ["report", runs[0], "--format=junit"]),
        surfaces.editor_view(root, scenario.document, clean),
    )
    assert html[0] == 0, transcript(*html)
    page = surfaces.page((runs[0] / "report.html").read_text())
    seen["html.txt"] = f"{transcript(*html)}=== report.html\n{page}"
    seen |= {"markdown.txt": transcript(*markdown), "junit.txt": transcript(*junit)}
    return {name: clean(text) for name, text in seen.items()}


@pytest.mark.parametrize("name", SCENARIOS)
async def test_output_is_as_recorded(name, tmp_path):
    if "bubblewrap" in SCENARIOS[name].command:
        need_bubblewrap()
    seen, folder = await observe(SCENARIOS[name], tmp_path.resolve()), EXPECTED / name
    if os.environ.get("SKILLDESK_RECORD"):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for file, text in seen.items():
            (folder / file).write_text(text)
        pytest.skip("recorded, so nothing was compared")
    recorded = {path.name: path.read_text() for path in folder.glob("*.txt")}
    differences = [
        line
        for file in sorted({*recorded, *seen})
        for line in difflib.unified_diff(
            recorded.get(file, "").splitlines(keepends=True),
            seen.get(file, "").splitlines(keepends=True),
            f"recorded {name}/{file}",
            f"now {name}/{file}",
        )
    ]
    if differences:
        hint = "If this change is intended, record it with SKILLDESK_RECORD=1."
        pytest.fail("".join([*differences, "\n", hint]), pytrace=False)
