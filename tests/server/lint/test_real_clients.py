"""Lint against the real clients: a skill has an error if and only if the client drops it.

Each client starts once, with every variant in its home. Its first request shows what it loaded.
"""

import asyncio
import io
import re
import tarfile
from shlex import join

import pytest

from skilldesk_grading.agents.clients.preset import Launch
from skilldesk_grading.agents.clients.presets import PRESETS
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.models.proxy import Proxy
from skilldesk_grading.sandbox.choose import open_sandbox
from skilldesk_schemas.files import Files
from skilldesk_schemas.results.traits import traits_of
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lint.targets.clients import CLIENTS
from skilldesk_server.lint.targets.locations import HOMES
from tests.server.lint.malformed import padded, plus, write_all

HOME = "/tmp/home"
# So that no list is cut short, and Codex shows descriptions.
BUDGETS = {"SLASH_COMMAND_TOOL_CHAR_BUDGET": "1000000", "SKILL_CHAR_BUDGET": "1000000"}
ARGUMENTS = {"codex": ["--disable=omit_skill_descriptions", "-cskills.max_context_tokens=10000"]}
# Relative to the home, where `.github` and `.pi` mean nothing.
PLACES = [
    *(f"{home}/skills/NAME/SKILL.md" for home in HOMES if home not in (".github", ".pi")),
    *(f"{home}/skill/NAME/SKILL.md" for home in (".agents", ".claude")),
    ".pi/agent/skills/NAME.md",
    ".pi/agent/skills/NAME/Skill.md",
    ".pi/agent/skills/NAME/skill.md",
]


def write_places(home):
    written = {}
    for number, place in enumerate(PLACES):
        file, text = home / place.replace("NAME", f"p{number:02}n"), f"p{number:02}d"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(plus().replace("NAME", f"p{number:02}n").replace("TEXT", text))
        written[place] = file, text
    return written


async def first_request(target, home):
    """What the client would send to the model, with a copy of `home` as its own."""
    preset, packed = PRESETS[target], io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(home, ".")
    model = ModelChoice("test-model", traits_of(target).provider or "openai")
    asked = asyncio.get_running_loop().create_future()

    def on_request(request):
        if request.tools and not asked.done():
            asked.set_result(request.content.decode())

    proxy = Proxy(model, None, on_request, print, print, print)
    spec = SandboxSpec("bubblewrap", programs=(preset.program,))
    async with open_sandbox(spec) as sandbox, sandbox.listen(proxy.serve) as port:
        unpack = f"mkdir {HOME} && tar xz --no-same-owner -C {HOME}"
        done = await sandbox.run(unpack, timeout_s=120, stdin=packed.getvalue())
        assert done.exit_code == 0, done.stdout
        launch = Launch(model, proxy.url(port), proxy.key, HOME, sandbox.workspace, False, "")
        invocation = preset(None).invocation(launch)
        for path, text in invocation.files.items():
            await sandbox.write(f"{HOME}/{path}", text.encode())
        program = await sandbox.program(preset.program)
        command = join([*program, *invocation.arguments, *ARGUMENTS.get(target, ())])
        env = {"HOME": HOME, **invocation.env, **BUDGETS}
        running = asyncio.create_task(sandbox.run(command, timeout_s=300, stdin=b"Hi.", env=env))
        await asyncio.wait([asked, running], return_when=asyncio.FIRST_COMPLETED)
        assert asked.done(), running.result().stdout
        running.cancel()
        await asyncio.wait([running])
    return asked.result()


@pytest.mark.parametrize("target", [name for name, client in CLIENTS.items() if client.loader])
async def test_an_error_means_that_the_client_drops_the_skill(target, install_client, tmp_path):
    install_client(target)
    variants = write_all(tmp_path / PRESETS[target].skills_folder)
    places = write_places(tmp_path)
    request = await first_request(target, tmp_path)
    found = {
        label: check_file(file, Files(), Config((target,))).findings
        for label, (file, _, _) in variants.items()
    }
    assert not [each for label in found for each in found[label] if each.rule == "internal-error"]

    described = {label for label, (_, _, text) in variants.items() if text in request}
    named = {label for label, (_, name, _) in variants.items() if name in request}
    dropped = variants.keys() - described - named - {"original", "copy"}
    if not {"original", "copy"} <= described:  # Which of the two is kept is a matter of chance.
        dropped.add("copy")
    errors = {label for label in found if any(each.severity == "error" for each in found[label])}
    assert "valid" in described
    assert errors == dropped

    if target == "copilot":  # It reads this folder only in a project.
        del places[".claude/skills/NAME/SKILL.md"]
    for place, (file, text) in places.items():
        findings = check_file(file, Files(), Config((target,))).findings
        is_missed = any(re.search("not find|No client looks|drop", f.message) for f in findings)
        assert is_missed == (text not in request), place

    def told(effect):
        return {label for label in found if any(effect in each.message for each in found[label])}

    assert not (told("without its keys") | told("a description from the body")) & described
    assert told("repair it") - dropped <= described | told("`description` must be text")
    long = "description of 3,000"
    is_whole = padded(variants[long][2], 3000) in request
    assert is_whole == (long in told("show all of it"))
