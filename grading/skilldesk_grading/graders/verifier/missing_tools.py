"""Tells a verifier that could not get its tools from one that found the work wanting.

Most verifiers write 0 in both cases. Their output may quote the agent, so a complaint counts only
if it is about something that the scripts download, and the sandbox is then asked whether it is so.
A failed download of uv, npm, curl, wget or git cannot be confirmed in that way, and a tool that the
agent removed counts as missing.
"""

import re
from collections.abc import Iterator, Mapping
from shlex import quote

from skilldesk_grading.core.sandbox import Snapshot
from skilldesk_grading.core.step import Program
from skilldesk_grading.core.text import one_line
from skilldesk_grading.graders.verifier.downloads import Scripts, read_scripts
from skilldesk_grading.graders.verifier.test_results import tests_in
from skilldesk_grading.sandbox.protocol import Sandbox

_PROBE_TIMEOUT_S = 60
_MAX_LOG_BYTES = 1024 * 1024
_LAST_LINES = 12
_USER_PATH = "cd /; PATH=$PATH:~/.local/bin:~/.cargo/bin"  # Where install scripts put programs.
_OWN_PYTHON = {"uv", "uvx", "pipx", "venv", "virtualenv", "conda"}  # Out of a probe's sight.
_IS_INSTALLED = {"pip": "python3 -m pip show", "apt": "dpkg -s"}
_UV, _JS_RUNNERS = ("uv", "uvx"), ("jest", "vitest", "mocha")
_JS_TOOLS = {"npm", "npx", "yarn", "pnpm", *_JS_RUNNERS}
# Commands and modules that are named otherwise than their packages.
_PROVIDES = {
    "nodejs": ("node", "npm", "npx"),
    "npm": ("npx",),
    "poppler-utils": ("pdftotext", "pdftoppm", "pdfinfo"),
    "ffmpeg": ("ffprobe",),
    "pyyaml": ("yaml",),
    "pillow": ("pil",),
    "beautifulsoup4": ("bs4",),
    "pymupdf": ("fitz",),
    "scikit-learn": ("sklearn",),
    "scikit-image": ("skimage",),
    "opencv-python": ("cv2",),
    "opencv-python-headless": ("cv2",),
}
_NO_COMMAND = re.compile(r"\d: ([\w.+-]+): (?:command )?not found$", re.MULTILINE)
_NO_MODULE = re.compile(r"No module named '?(\w+)(?![\w.])")
_NO_PLUGIN = re.compile(r"error: unrecognized arguments: (--[\w-]+)")
# A summary of pytest, unittest, Jest, Vitest or Mocha. "1 error" may be a failure to import.
_TESTS_RAN = re.compile(
    r"\b[1-9]\d* (?:passed|failed)\b.* in [\d.]+s|^Ran [1-9]\d* tests? in "
    r"|^ *Tests:? +[1-9]\d* (?:passed|failed)|^ +[1-9]\d* (?:passing|failing)\b",
    re.MULTILINE,
)
_UV_FAILED = r"(?:error:|\u00d7) (?:Failed to (?:fetch|download)|Request failed after)"
_NPM_FAILED = r"npm (?:error|ERR!) (?:network|code (?:ENOTFOUND|EAI_AGAIN|ECONN|ETIMEDOUT|E50\d))"
_PIP_FAILED = r"ERROR: (?:No matching distribution|Could not install packages)"
_FAILED = {  # How each program says that it could not download.
    "uv": _UV_FAILED,
    "npm": _NPM_FAILED,
    "npx": _NPM_FAILED,
    "pip": _PIP_FAILED,
    "apt": r"E: (?:Unable to (?:locate|fetch)|Failed to fetch|Package .* no installation cand)",
    "curl": r"curl: \((?:5|6|7|22|28|35|56)\) ",
    "wget": r"wget: unable to resolve",
    "git": r"fatal: unable to access",
}


async def missing_tool(
    sandbox: Sandbox, program: Program, env: Mapping[str, str], output: str, logs: Snapshot
) -> str | None:
    """What shows that the verifier lacked a tool that it downloads, if anything does."""
    scripts = read_scripts(program)
    if not scripts.downloads:
        return None
    written = (item for name, item in logs.items.items() if name.endswith((".log", ".txt")))
    texts = ((item.content or b"")[-_MAX_LOG_BYTES:].decode(errors="replace") for item in written)
    said = re.sub(r"\x1b\[[\d;]*m", "", "\n".join([output, *texts]))
    reported = (test for test in tests_in(logs, program) if "No module named" not in test.message)
    ran = bool(_TESTS_RAN.search(said) or any(reported))
    complaints = [*_complaints(scripts, program, said, ran)]
    complaints += () if ran else _failed_downloads(scripts, output, said)
    for complaint, probe in dict.fromkeys(complaints):
        done = await sandbox.run(f"{_USER_PATH}; {probe}", timeout_s=_PROBE_TIMEOUT_S, env=env)
        if done.exit_code != 0:
            return complaint
    return None


def _complaints(
    scripts: Scripts, program: Program, said: str, ran: bool
) -> Iterator[tuple[str, str]]:
    """Each with a command that succeeds if it is untrue."""
    packages = {name for download in scripts.downloads for name in download.names}
    fetchers = {download.program for download in scripts.downloads}
    # A runner is not the agent's work. One that a package script starts is not among the commands.
    indirect = {"bats", *(_JS_RUNNERS if _JS_TOOLS & (fetchers | scripts.commands) else ())}
    wanted = {"pytest", *indirect, *(each for name in packages for each in _provided(name))}
    wanted.update(_UV if (fetchers | packages).intersection(_UV) else ())
    for name in dict.fromkeys(_NO_MODULE.findall(said)):
        if name.lower() not in wanted:
            continue
        # A test that imports it fails whatever the agent did, even while others run.
        is_imported = _OWN_PYTHON.isdisjoint(scripts.commands) and _imports(program, name)
        if is_imported or (not ran and name in scripts.commands):
            yield f"No module named {name}", f"python3 -c {quote(f'import {name}')}"
    if ran:
        return
    for name in dict.fromkeys(_NO_COMMAND.findall(said)):
        if name in wanted and (name in scripts.commands or name in indirect):
            yield f"{name}: command not found", f"command -v {quote(name)}"
    if any(name.startswith("pytest-") for name in packages):
        for flag in _NO_PLUGIN.findall(said)[:1]:
            probe = f"python3 -m pytest --help | grep -e {quote(flag)}"
            yield f"pytest: unrecognized arguments: {flag}", probe


def _provided(package: str) -> tuple[str, ...]:
    bare = re.sub(r"^python3?-", "", package).replace("-", "_")
    return package, bare, *_PROVIDES.get(package, ())


def _imports(program: Program, module: str) -> bool:
    statement = re.compile(rb"^[ \t]*(?:from|import(?: [\w., ]*,)?) +%s\b" % module.encode(), re.M)
    code = (file.content for file in program.files if file.path.endswith((".py", ".sh")))
    return any(statement.search(content or b"") for content in code)


def _failed_downloads(scripts: Scripts, output: str, said: str) -> Iterator[tuple[str, str]]:
    """Of a command that was to run the tests, or whose failure ended the script."""
    ending = "\n".join(output.splitlines()[-_LAST_LINES:])
    for download in scripts.downloads:
        failure = next((v for k, v in _FAILED.items() if download.program.startswith(k)), None)
        text = said if download.runs else ending if download.vital else ""
        if failure and (found := re.search(rf"^ *{failure}.*", text, re.MULTILINE)):
            query = download.names and _IS_INSTALLED.get(download.program[:3])
            probes = (f"{query} {quote(name)}" for name in download.names)
            yield one_line(found[0], 120), " && ".join(probes) if query else "false"
