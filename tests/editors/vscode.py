"""VS Code with the packaged extension: code-server on loopback, driven in Chromium."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlencode

from playwright.sync_api import Page, TimeoutError, expect, sync_playwright

from tests.support.components import need_program
from tests.support.runs import wait_until, write_files

PATIENCE_MS = 90_000
SKILLDESK = Path(sys.executable).with_name("skilldesk")
SETTINGS = {
    "chat.disableAIFeatures": True,
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "json.schemaDownload.enable": False,
    "remote.autoForwardPorts": False,
    "telemetry.telemetryLevel": "off",
    "workbench.enableExperiments": False,
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
    "workbench.welcomePage.walkthroughs.openOnInstall": False,
    "editor.minimap.enabled": False,
    # The pointer rests where it last clicked, and a tooltip there may cover the next target.
    "editor.hover.enabled": "off",
    "workbench.hover.delay": 3_600_000,
    "skilldesk.serverPath": str(SKILLDESK),
}
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@dataclass(frozen=True)
class VSCode:
    page: Page
    pid: int  # Of code-server.

    @property
    def editor(self):
        return self.page.locator(".editor-group-container.active .editor-instance")

    @property
    def picker(self):
        return self.page.locator(".quick-input-widget")

    @property
    def errors(self):
        return self.editor.locator(".squiggly-error")

    @property
    def notifications(self):
        return self.page.locator(".notifications-toasts")

    def pick(self, typed, label):
        """Types into the quick input, and chooses the row that shows `label`."""
        self.picker.locator("input[type=text]").fill(typed)
        self.picker.locator(".monaco-list-row", has_text=label).first.click()

    def palette(self, typed, label):
        # The palette lists commands once, and an extension may add its own a moment later.
        # It also closes when an editor that was opening takes the focus.
        def listed():
            self.page.keyboard.press("F1")
            with contextlib.suppress(AssertionError, TimeoutError):
                box = self.picker.locator("input[type=text]")
                expect(box).to_have_value(">", timeout=3000)
                box.fill(typed, timeout=3000)
                row = self.picker.locator(".monaco-list-row", has_text=label).first
                expect(row).to_be_visible(timeout=3000)
                row.click(timeout=10_000)
                return True
            self.page.keyboard.press("Escape")
            return None

        wait_until(listed, f"`{label}` in the palette")

    def command(self, title):
        self.palette(f">{title}", title)

    def open(self, path):
        name = path.name
        self.palette(str(path), name)
        expect(self.page.locator(".editor-group-container.active .tab.active")).to_contain_text(
            name
        )
        expect(self.editor.locator(".view-line").first).to_be_visible()

    def go_to(self, line, column=1):
        self.palette(f":{line}:{column}", f"line {line}")
        expect(self.page.locator("#status\\.editor\\.selection")).to_contain_text(f"Ln {line},")

    def quick_fix(self, title):
        row = self.page.locator(".action-widget .monaco-list-row", has_text=title)

        # VS Code drops the request, or closes the menu, when any diagnostic arrives meanwhile.
        def applied():
            self.page.keyboard.press("Control+.")
            with contextlib.suppress(TimeoutError):
                row.hover(force=True, timeout=5000)  # The menu ignores a pointer at rest.
                row.click(timeout=5000)
                return True
            self.page.keyboard.press("Escape")
            return False

        wait_until(applied, f"the quick fix {title}")

    def rename_file(self, path, name):
        self.open(path)
        box = self.page.locator(".explorer-folders-view input")

        # The key is lost if it comes before the explorer has the focus, or while it redraws.
        def asked():
            self.command("File: Reveal Active File in Explorer View")
            with contextlib.suppress(AssertionError):
                tree = self.page.locator(".explorer-folders-view .monaco-list:focus")
                expect(tree.locator(".focused")).to_contain_text(path.name, timeout=3000)
                self.page.keyboard.press("F2")
                expect(box).to_have_value(path.name, timeout=3000)
                return True
            self.page.keyboard.press("Escape")
            return False

        wait_until(asked, f"the box that renames {path.name}")
        box.fill(name)
        self.page.keyboard.press("Enter")

    def line(self, text):
        return self.editor.locator(".view-line", has_text=text)

    def lenses(self, title):
        return self.editor.locator(".codelens-decoration").get_by_text(title)

    def click_lens(self, title):
        # Only a button: VS Code draws cached lenses as dead text until the server answers, after a
        # change of tab and whenever any extension registers lenses, as one does late in start-up.
        lenses = self.editor.locator(".codelens-decoration")
        lenses.get_by_role("button", name=title, exact=True).click()

    def test_row(self, label, state):
        icon = self.page.locator(f".computed-state.codicon-testing-{state}-icon")
        return self.page.locator(".test-explorer .monaco-list-row", has_text=label, has=icon)

    def expand(self, row):
        expect(row).to_have_attribute("aria-expanded", re.compile("true|false"))
        if row.get_attribute("aria-expanded") == "false":
            row.locator(".monaco-tl-twistie").click()


def boxes(locator):
    """Where its elements are, all read at one moment, since VS Code replaces them as it redraws."""

    def drawn():
        found = locator.evaluate_all("all => all.map(e => e.getBoundingClientRect().toJSON())")
        return all(box["width"] for box in found) and found

    return wait_until(drawn, f"{locator} to be drawn")


def files_holding(folder, text):
    def holds(path):
        with contextlib.suppress(FileNotFoundError):  # A running editor's files come and go.
            return path.is_file() and text.encode() in path.read_bytes()

    return [Path(at, n) for at, _, names in os.walk(folder) for n in names if holds(Path(at, n))]


@contextlib.contextmanager
def vscode(vsix, profile, workspace, *, settings=(), trusted=True, on_path=(), env=(), scale=1):
    """Opens `workspace`, a folder or a .code-workspace file, with a new profile in `profile`.

    PATH is `on_path`, then ours without any `skilldesk` of the developer's.
    On a failure, `profile` keeps failure.png and the logs.
    """
    chromium = need_program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    # This is a remote window, which keeps settings of machine scope in a file of their own.
    text = json.dumps(SETTINGS | dict(settings))
    write_files(profile, {f"data/{scope}/settings.json": text for scope in ("User", "Machine")})
    with (
        _code_server(vsix, profile, trusted, on_path, env) as (url, pid),
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        viewport = {"width": 1400, "height": 900}
        page = browser.new_page(viewport=viewport, device_scale_factor=scale, locale="en-US")
        page.set_default_timeout(PATIENCE_MS)
        try:
            kind = "folder" if workspace.is_dir() else "workspace"
            page.goto(f"{url}?{urlencode({kind: workspace}, quote_via=quote)}")
            page.locator(".monaco-workbench .explorer-folders-view").wait_for()
            yield VSCode(page, pid)
        except Exception as error:
            page.screenshot(path=profile / "failure.png")
            error.add_note(f"The screen at that moment: {profile / 'failure.png'}")
            raise
        finally:
            browser.close()


@contextlib.contextmanager
def _code_server(vsix, profile, trusted, on_path, env):
    # conda-forge's launcher finds its files from its own path, takes `node` from PATH, and splits
    # its arguments at spaces. Hence the resolved link, and the workspace in the URL.
    program = Path(need_program("code-server")).resolve()
    rest = [entry for entry in os.get_exec_path() if not Path(entry, "skilldesk").exists()]
    environment = {
        "PATH": os.pathsep.join(map(str, [*on_path, program.parent, *rest])),
        "VSCODE_CLI": "1",  # Or else a login shell gives PATH, if it answers within ten seconds.
        "HOME": str(profile),
        "LANG": "C.UTF-8",
        "EXTENSIONS_GALLERY": "{}",
        **dict(env),
    }
    (profile / "skilldesk.vsix").write_bytes(vsix.read_bytes())
    base = [
        program,
        "--user-data-dir",
        profile / "data",
        "--extensions-dir",
        profile / "extensions",
    ]
    install = [*base, "--install-extension", profile / "skilldesk.vsix"]
    subprocess.run(install, env=environment, check=True, timeout=PATIENCE_MS / 1000)

    flags = ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-proxy"]
    flags += ["--disable-telemetry", "--disable-update-check"]
    flags += ["--disable-workspace-trust"] if trusted else []
    log = profile / "code-server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [*base, *flags], env=environment, stdout=output, stderr=output, start_new_session=True
        )

    def address():
        assert server.poll() is None, log.read_text()
        return re.search(r"listening on (http://127\.0\.0\.1:\d+/)", log.read_text())

    try:
        yield wait_until(address, "code-server to listen")[1], server.pid
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
