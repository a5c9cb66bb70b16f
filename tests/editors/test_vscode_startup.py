"""How the extension finds, installs, guards and restarts its server."""

import importlib.metadata
import json
import os
import re
import shlex
import signal
import sys
import sysconfig
import zipfile
from pathlib import Path

from packaging.requirements import Requirement
from playwright.sync_api import expect

from skilldesk_schemas.files import CODE_SUFFIXES
from skilldesk_schemas.formats.web_sites import WEB_SITES
from skilldesk_server.lint.config import TARGETS
from skilldesk_server.lint.discovery import _KINDS, kind_of
from skilldesk_server.lsp.settings import TYPES
from tests.editors.vscode import SKILLDESK, files_holding, vscode
from tests.support.behaviours import in_order, verdicts
from tests.support.model_server import ModelServer, say
from tests.support.runs import SAYS_QUINCE, case, make_skill, wait_until, write_files

EXTENSION = Path(__file__).parents[2] / "vscode-extension"
MANIFEST = json.loads((EXTENSION / "package.json").read_text())
SETTINGS = MANIFEST["contributes"]["configuration"]["properties"]
CASE = {"id": 1, "prompt": "Greet", "files": ["absent.txt"], "assertions": ["It greets"]}
# The mistake is in evals.json, because VS Code underlines some in SKILL.md by itself.
FAULTY_SKILL = {
    "greet/SKILL.md": "---\nname: greet\ndescription: Greets. Use when asked.\n---\nGreet.\n",
    "greet/evals/evals.json": json.dumps({"skill_name": "greet", "evals": [CASE]}, indent=2),
}


def test_the_extension_selects_the_files_that_the_server_knows():
    source = (EXTENSION / "src/files.ts").read_text()
    selected = re.findall(r'"(.+?)"', re.search(r"FILE_NAMES = \[(.*?)\]", source, re.S)[1])
    activating = re.search(r"workspaceContains:\*\*/{(.*?)}", str(MANIFEST["activationEvents"]))
    assert set(selected) == set(activating[1].split(",")) == set(_KINDS)
    shared = json.loads(re.search(r"SHARED_NAMES = (\[.*?\])", source)[1])
    assert [kind_of(Path(name)) for name in shared] == ["skillshift", "triggers"]
    sites = re.search(r'WEB_TASK_GLOB =\s+"\*\*/{(.*?)}', source)[1].split(",")
    assert set(sites) == {n for site in WEB_SITES.values() for n in (site.name, *site.aliases)}
    suffixes = re.search(r"SCRIPT =\s+/\\\.\((.*?)\)", source)[1].split("|")
    assert {f".{suffix}" for suffix in suffixes} == set(CODE_SUFFIXES)


def test_settings_match_the_server_and_a_repository_may_set_only_harmless_ones():
    assert {f"skilldesk.{name}" for name in TYPES.keys() - {"fromWorkspace"}} <= set(SETTINGS)
    assert TYPES["sandbox"].wanted == "one of " + ", ".join(SETTINGS["skilldesk.sandbox"]["enum"])
    assert SETTINGS["skilldesk.target"]["items"]["enum"] == list(TARGETS)
    open_to_all = {name for name, schema in SETTINGS.items() if schema["scope"] != "machine"}
    harmless = ("model", "judgeModel", "target", "trials", "untilDecided", "baseline", "maxCost")
    harmless += ("maxTrials",)
    assert open_to_all == {f"skilldesk.{name}" for name in harmless}


def test_no_snippet_is_suggested_in_prose():
    """With the prefix `frontmatter`, a line that ended in "from" got one in place of its Enter."""
    snippets = json.loads((EXTENSION / "snippets/skill.json").read_text())
    assert [name for name, snippet in snippets.items() if "prefix" in snippet] == []


def test_the_package_holds_the_licence(vsix):
    with zipfile.ZipFile(vsix) as package:
        assert package.read("extension/LICENSE.txt") == (EXTENSION.parent / "LICENSE").read_bytes()
        assert b"== vscode-languageclient ==" in package.read("extension/ThirdPartyNotices.txt")


def test_an_untrusted_workspace_is_checked_but_runs_nothing_until_trusted(vsix, tmp_path):
    workspace = tmp_path / "my skills é"
    write_files(workspace, FAULTY_SKILL)
    theirs = recording_server(workspace / ".venv/bin/skilldesk", tmp_path / "theirs.log")
    mine = recording_server(tmp_path / "bin/skilldesk", tmp_path / "mine.log")
    settings = {"skilldesk.serverPath": "", "security.workspace.trust.startupPrompt": "never"}
    profile = tmp_path / "profile"
    on_path = (workspace / ".venv/bin", tmp_path / "bin")
    with vscode(
        vsix, profile, workspace, settings=settings, trusted=False, on_path=on_path
    ) as code:
        code.open(workspace / "greet/evals/evals.json")
        expect(squiggles(code).first).to_be_visible()
        code.click_lens("Run all")
        expect(toasts(code)).to_contain_text(["Evals do not run in Restricted Mode"])
        expect(status(code)).to_contain_text("checks only")
        expect(code.page.locator('[id="skilldesk.skilldesk.agent"]')).to_have_count(0)
        [start] = mine()
        assert not Path(start["cwd"]).is_relative_to(workspace)
        assert not theirs()
        assert not list(workspace.rglob("evals-runs"))

        toasts(code).get_by_role("button", name="Manage Workspace Trust").click()
        code.page.locator(".workspace-trust-editor").get_by_role(
            "button", name="Trust"
        ).first.click()
        wait_until(theirs, "the workspace's own server to start")
        expect(status(code)).to_contain_text("default model · auto sandbox")
        assert len(theirs()) == 1
        wait_until(lambda: not Path(f"/proc/{start['pid']}").exists(), "the first server to end")


def test_a_crash_gives_one_message_and_the_key_reaches_only_the_server(vsix, tmp_path):
    workspace, profile = tmp_path / "work", tmp_path / "profile"
    write_files(workspace, FAULTY_SKILL)
    starts = recording_server(tmp_path / "bin/skilldesk", tmp_path / "starts.log")
    settings = {"skilldesk.serverPath": str(tmp_path / "bin/skilldesk")}
    with vscode(vsix, profile, workspace, settings=settings) as code:
        code.open(workspace / "greet/evals/evals.json")
        expect(squiggles(code).first).to_be_visible()

        os.kill(int(starts()[0]["pid"]), signal.SIGKILL)
        expect(status(code)).to_contain_text("stopped")
        expect(squiggles(code)).to_have_count(0)
        expect(toasts(code)).to_have_count(1)
        expect(toasts(code)).to_contain_text("server stopped: ended by SIGKILL")
        toasts(code).get_by_role("button", name="Restart").click()
        expect(squiggles(code).first).to_be_visible()

        code.command("Skilldesk: Set API Key")
        answer(code, "API Key", "dummy-key-123")
        wait_until(lambda: len(starts()) == 3, "a restart with the key")
        expect(status(code)).to_contain_text("default model")
        assert files_holding(profile / "data", "dummy-key-123") == []
        code.command("Skilldesk: Clear API Key")
        wait_until(lambda: len(starts()) == 4, "a restart without the key")
        assert [start["key"] for start in starts()] == ["", "", "dummy-key-123", ""]

        expect(status(code)).to_contain_text("default model")
        status(code).click()
        code.pick("Model", "Model")
        answer(code, "Skilldesk: Model", "my-model")
        expect(status(code)).to_contain_text("my-model")
        status(code).click()
        code.pick("Sandbox", "Sandbox")
        expect(code.picker).to_contain_text("Skilldesk: Sandbox")
        code.pick("files", "File tools only")
        expect(status(code)).to_contain_text("my-model · files sandbox")


def test_a_server_that_cannot_start_gives_one_message_with_its_reason(vsix, tmp_path):
    write_files(tmp_path / "work", FAULTY_SKILL)
    broken = script(tmp_path / "skilldesk", "echo 'No module named pygls' >&2; exit 1")
    settings = {"skilldesk.serverPath": str(broken)}
    with vscode(vsix, tmp_path / "profile", tmp_path / "work", settings=settings) as code:
        expect(status(code)).to_contain_text("stopped")
        expect(toasts(code)).to_have_count(1)
        expect(toasts(code)).to_contain_text("did not start: No module named pygls")


def test_a_newcomer_installs_the_bundled_server_and_makes_a_skill(vsix, tmp_path):
    workspace, profile = tmp_path / "my skills é", tmp_path / "profile"
    workspace.mkdir()
    wheels = dependency_wheels(tmp_path / "wheels")
    write_files(profile, {".config/pip/pip.conf": f"[global]\nno-index=1\nfind-links={wheels}\n"})
    python = tmp_path / "python"
    settings = {"skilldesk.serverPath": "", "skilldesk.pythonPath": str(python)}
    script(python, "echo 3 9 True")
    with (
        ModelServer(None) as model,
        vscode(
            vsix, profile, workspace, settings=settings | {"skilldesk.baseUrl": model.url}
        ) as code,
    ):
        code.command("Skilldesk: New Skill")
        expect(status(code)).to_contain_text("no server")
        toasts(code).get_by_role("button", name="Install").click()
        expect(toasts(code)).to_contain_text(["needs Python 3.11 or newer"])

        script(python, f'exec {shlex.quote(sys.executable)} "$@"')
        code.command("Skilldesk: New Skill")
        toasts(code).get_by_role("button", name="Install").click()
        answer(code, "New Skill", "Release Notes")
        assert list(profile.glob("data/User/globalStorage/skilldesk.*/*/bin/skilldesk"))
        expect(code.picker).to_contain_text("as in `release-notes`")
        answer(code, "New Skill", "release-notes")
        expect(code.line("name: release-notes")).to_be_visible()
        assert [path.name for path in workspace.iterdir()] == ["release-notes"]

        code.click_lens("Run all")
        toasts(code).get_by_role("button", name="Set API Key").click()
        expect(code.picker.locator("input[type=password]")).to_be_visible()


def test_a_run_without_a_key_asks_for_that_providers(vsix, tmp_path):
    skill = make_skill(tmp_path / "work", case(SAYS_QUINCE, "Is ripe"))
    with ModelServer(in_order(say("quince"), verdicts(True))) as model:
        settings = {
            "skilldesk.serverPath": str(SKILLDESK),
            "skilldesk.baseUrl": model.url,
            "skilldesk.judgeProvider": "openai",
            "skilldesk.judgeModel": "x",
            "skilldesk.judgeBaseUrl": f"{model.url}/v1",
        }
        with vscode(vsix, tmp_path / "profile", skill, settings=settings) as code:
            code.open(skill / "evals/evals.json")
            for name in ("Anthropic", "OpenAI"):
                code.click_lens("Run all")
                toasts(code).get_by_role("button", name="Set API Key").click()
                answer(code, f"API Key for {name}", f"dummy-{name}")
                expect(toasts(code).filter(has_text=f"API key for {name}")).to_be_visible()
                expect(status(code)).to_contain_text("default model")
            code.click_lens("Run all")
            wait_until(lambda: len(model.requests) == 2, "the judge's request")
    sent = [(request.provider, request.headers["authorization"]) for request in model.requests]
    assert sent == [("anthropic", "Bearer dummy-Anthropic"), ("openai", "Bearer dummy-OpenAI")]


def test_each_root_is_checked_with_its_unsaved_references_and_pages(vsix, tmp_path):
    skill = "---\nname: pdf\ndescription: Fills forms. Use when asked.\n---\n[a](notes.txt)\n"
    roots = {"folders": [{"path": "one"}, {"path": "två två"}]}
    write_files(tmp_path / "one", FAULTY_SKILL)
    write_files(tmp_path / "två två", {"pdf/SKILL.md": skill, "pdf/notes.txt": "Notes"})
    write_files(tmp_path, {"both.code-workspace": json.dumps(roots)})
    with vscode(vsix, tmp_path / "profile", tmp_path / "both.code-workspace") as code:
        code.open(tmp_path / "one/greet/evals/evals.json")
        expect(squiggles(code).first).to_be_visible()
        code.open(tmp_path / "två två/pdf/notes.txt")
        code.line("Notes").click()
        code.page.keyboard.type(" unsaved")
        (tmp_path / "två två/pdf/notes.txt").unlink()
        code.command("View: Focus Problems")
        problems = code.page.locator(".markers-panel")

        def noticed():  # VS Code starts to watch in its own time, and misses what came before.
            write_files(tmp_path / "två två", {"pdf/SKILL.md": skill + "[b](gone.txt)\n"})
            code.page.wait_for_timeout(1000)
            return "gone.txt" in problems.inner_text()

        wait_until(noticed, "the change on disk to be noticed")
        expect(problems).not_to_contain_text("notes.txt")

        page = {"pdf/SKILL.md": skill + "[c](forms.md)\n", "pdf/forms.md": "# Forms\n\nSee\n"}
        write_files(tmp_path / "två två", page | {"pdf/fields.md": "# Fields\n"})
        code.open(tmp_path / "två två/pdf/forms.md")
        code.go_to(3, 4)
        code.page.keyboard.insert_text(" [them](feilds.md)")
        expect(problems).to_contain_text("did you mean `fields.md`")
        code.quick_fix("Write `fields.md`")
        expect(problems).not_to_contain_text("feilds.md")


def squiggles(code):
    return code.editor.locator(".squiggly-error, .squiggly-warning")


def toasts(code):
    return code.page.locator(".notification-toast")


def status(code):
    return code.page.locator('[id="skilldesk.skilldesk.status"]')


def answer(code, title, text):
    expect(code.picker.locator(".quick-input-title")).to_contain_text(title)
    box = code.picker.locator(".quick-input-box input")
    box.fill(text)
    expect(code.picker.locator(".monaco-inputbox.error")).to_have_count(0)
    box.press("Enter")


def script(path, body):
    write_files(path.parent, {path.name: f"#!/bin/sh\n{body}\n"})
    path.chmod(0o755)
    return path


def recording_server(path, log):
    """Puts the real server at `path`, and returns a function that lists how it was started."""
    record = f'echo "$$|$(pwd -P)|$ANTHROPIC_API_KEY" >> {shlex.quote(str(log))}'
    script(path, f'{record}\nexec {shlex.quote(str(SKILLDESK))} "$@"')
    log.touch()
    fields = ("pid", "cwd", "key")
    return lambda: [
        dict(zip(fields, line.split("|"), strict=True)) for line in log.read_text().splitlines()
    ]


def dependency_wheels(folder):
    """Stand-ins for a package index: each wheel only points at this environment's packages."""
    folder.mkdir()
    for requirement in map(Requirement, importlib.metadata.requires("skilldesk")):
        if requirement.marker:
            continue
        name = requirement.name.replace("-", "_").lower()
        version = importlib.metadata.version(name)
        info = f"{name}-{version}.dist-info"
        with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.pth", sysconfig.get_path("purelib"))
            metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            wheel.writestr(f"{info}/METADATA", metadata)
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
    return folder
