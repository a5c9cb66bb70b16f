"""What a user sees of a run, as text. Only the `skilldesk` command and LSP are used."""

import asyncio
import json
import os
import re
import sys
from pathlib import Path

from tests.support.lsp import start_editor

SKILLDESK = Path(sys.executable).with_name("skilldesk")
WIDTH = 160


async def skilldesk(folder, words, server=None):
    """The exit code, stdout and stderr. The model is `server`, or there is none."""
    environment = {name: os.environ[name] for name in ("PATH", "HOME", "DOCKER_HOST")}
    environment |= {"PYTHONPATH": os.environ.get("PYTHONPATH", ""), "PYTHONUTF8": "1"}
    environment |= {"COLUMNS": "100"}
    if server:
        environment |= {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": server.url}
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        SKILLDESK, *words, cwd=folder, env=environment, stdin=pipe, stdout=pipe, stderr=pipe
    )
    out, err = await process.communicate(b"")
    return process.returncode, out.decode(), err.decode()


def transcript(code, out, err):
    return f"{fold_json(out)}--- stderr\n{err}--- exit code {code}\n"


def fold(value, indent=""):
    """JSON with its keys in order, and each part that fits on one line."""
    flat = json.dumps(value, ensure_ascii=False)
    if len(indent + flat) <= WIDTH or not isinstance(value, dict | list):
        return flat
    inner = indent + " "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + fold(item, inner) for item in value) + "]"
    lines = []
    for key, item in value.items():
        field = f'"{key}": {fold(item, inner)}'
        if lines and "\n" not in lines[-1] + field and len(lines[-1] + field) < WIDTH // 2:
            lines[-1] += f", {field}"
        else:
            lines.append(inner + field)
    return "{\n" + ",\n".join(lines) + "}"


def fold_json(text):
    """Folds only JSON that is indented by two, so that a change of layout still shows."""
    try:
        value = json.loads(text)
    except ValueError:
        return text
    indented = json.dumps(value, indent=2, ensure_ascii=False) + "\n"
    return fold(value) + "\n" if text == indented else text


def _without_repeats(fields, name, seen):
    """A long value that an earlier object had under the same key only names that object."""
    for key, value in fields.items():
        flat = json.dumps(value)
        original = seen.setdefault((key, flat), name)
        yield key, f"as in {original}" if original != name and len(flat) > 60 else value


def stored_files(run, normalise):
    """Every file of a run's folder. What repeats an earlier file only names it."""
    seen, parts = {}, []
    for path in sorted(path for path in run.rglob("*") if path.is_file()):
        name = path.relative_to(run).as_posix()
        text = normalise(path.read_bytes().decode()).replace("\r", "\\r")
        if (original := seen.setdefault(text, name)) != name and len(text) > 60:
            parts.append(f"=== {name}: as {original}\n")
            continue
        if fold_json(text) != text and isinstance(fields := json.loads(text), dict):
            text = fold(dict(_without_repeats(fields, name, seen))) + "\n"
        ending = "" if text[-1:] in ("", "\n") else "\n\\ No newline at end of file\n"
        parts.append(f"=== {name}\n{text}{ending}")
    return "".join(parts)


def model_requests(requests, normalise):
    """Each request's body, with its keys sorted."""
    seen, parts = {}, []
    for number, request in enumerate(requests, 1):
        name = f"request {number}"
        body = json.loads(normalise(json.dumps(request.body, sort_keys=True)))
        parts.append(f"=== {name}\n{fold(dict(_without_repeats(body, name, seen)))}\n")
    return "".join(parts)


def page(html):
    """Without the style sheet."""
    html = re.sub(r"(?s)<style>.*?</style>", "<style/>", html)
    return html + "\n"


def _plain(value):
    """pygls gives the answer to a custom request as named tuples."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _place(at):
    return f"{at.line + 1}:{at.character + 1}"


def _quoted(tooltip):
    text = getattr(tooltip, "value", tooltip) or ""
    return [f"    | {line}".rstrip() for line in text.splitlines()]


async def editor_view(root, document, normalise):
    """Lenses, inlay hints with their hover text, diagnostics and the Test Explorer's items."""
    async with start_editor(root=root) as editor:
        buffer = editor.open(root / document)

        async def ask(name, **params):
            request = editor.client.protocol.send_request_async
            answer = await request(f"skilldesk/{name}", {"uri": buffer.uri, **params})
            return json.loads(normalise(json.dumps(_plain(answer))))

        lines = ["=== lenses"]
        for lens in await buffer.lenses():
            command = lens.command
            arguments = json.dumps(command.arguments).replace(buffer.uri, "URI")
            action = f" -> {command.command} {arguments}"
            lines.append(f"{_place(lens.range.start)} {command.title}")
            lines[-1] += action if command.command else ""
        lines.append("=== inlay hints")
        for hint in await buffer.hints():
            lines += [f"{_place(hint.position)} {hint.label}", *_quoted(hint.tooltip)]
        lines.append("=== diagnostics")
        for item in await buffer.diagnostics("skilldesk-eval"):
            span = f"{_place(item.range.start)}-{_place(item.range.end)}"
            lines += [f"{span} {item.severity.name} {item.code}", *_quoted(item.message)]
            if item.code_description:
                lines.append(f"    link: {item.code_description.href}")
            for related in item.related_information or ():
                where = f"{related.location.uri}:{_place(related.location.range.start)}"
                lines.append(f"    see {where}: {related.message}")
        suites = await ask("suites")
        lines += ["=== skilldesk/suites", fold(suites)]
        if normalise(buffer.uri) in [suite["uri"] for suite in suites]:
            tests = await ask("tests")
            lines += ["=== skilldesk/tests", fold(tests)]
            for item in tests["children"]:
                found = await ask("artifacts", selector=item["selector"])
                lines += [f"=== skilldesk/artifacts {item['selector']}", fold(found)]
        return "\n".join(lines) + "\n"
