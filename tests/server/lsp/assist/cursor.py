"""Test texts mark the cursor with `‸`."""

from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.nodes import Edit
from skilldesk_server.lint.config import read_targets
from skilldesk_server.lint.discovery import kind_of
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lsp.assist.completion import complete
from skilldesk_server.lsp.assist.source import Source


def source_of(path, text, target=None):
    files, targets = Files({path: text}), read_targets(target or ())
    return Source(kind_of(path), text, check_file(path, files).document, path, files, targets)


def at(path, marked, target=None):
    return source_of(path, marked.replace("‸", ""), target), marked.index("‸")


def labels(path, marked, target=None):
    return [item.label for item in complete(*at(path, marked, target))]


def applied(text, item):
    for span, new in sorted([Edit(item.span, item.text(snippet=False)), *item.also], reverse=True):
        text = text[: span.start] + new + text[span.end :]
    return text


def accept(path, marked, label):
    source, offset = at(path, marked)
    [item] = [item for item in complete(source, offset) if item.label == label]
    return applied(source.text, item)
