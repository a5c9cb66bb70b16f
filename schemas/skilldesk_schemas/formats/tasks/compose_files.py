"""The files that a compose file makes Compose read, which must all lie in `environment/`."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from skilldesk_schemas.syntax.nodes import shown

FOLDER = "project_directory"
# No variable, no `..`, and nothing that Compose could take for an address.
_LOCAL = re.compile(r"(?![/~]|github\.com/|(.*/)?\.\.(/|$))[^$:@\\\0\n]+")


class ComposeFileError(Exception):
    def __init__(self, need: str, reason: str) -> None:
        super().__init__(need, reason)
        self.need, self.reason = need, reason  # The first completes "the task needs".


def references_in(name: str, content: bytes) -> list[tuple[str, str]]:
    """Of `environment/<name>`, each path with its key. Raises `ComposeFileError`."""
    try:
        documents = list(yaml.load_all(content, _Loader))
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        said = " ".join(str(getattr(error, "problem", None) or error).split())[:300]
        line = f":{mark.line + 1}" if mark else ""
        reason = f"environment/{name}{line} is not valid YAML: {said}; mend it"
        raise ComposeFileError(f"valid YAML in environment/{name}", reason) from None
    found = [each for document in documents for each in _references(document)]
    for key, path in found:
        if not (isinstance(path, str) and _LOCAL.fullmatch(path)):
            raise ComposeFileError(
                f"a file in environment/ for `{key}`",
                f"`{key}` in environment/{name} names `{shown(str(path))}`; name a file in "
                "environment/, by a relative path without `..` or a variable",
            )
    return found


class _Loader(yaml.SafeLoader):
    """Reads every scalar as text, and looks through Compose's tags, such as `!override`."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if node.tag.endswith(":binary"):  # Compose would decode it into a key or a path.
            raise ValueError("`!!binary` is not read")
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") or node.tag == "!reset" else node.value
        node.tag = f"tag:yaml.org,2002:{'map' if isinstance(node, yaml.MappingNode) else 'seq'}"
        return super().construct_object(node, deep)


def _references(document: Any) -> Iterator[tuple[str, Any]]:
    """Each path that Compose opens as it resolves, with its key."""
    if not isinstance(document, dict):
        return
    for entry in _each(document.get("include")):
        entry = entry if isinstance(entry, dict) else {"path": entry}
        for key, field in (("include", "path"), ("env_file", "env_file"), (FOLDER, FOLDER)):
            yield from ((key, path) for path in _each(entry.get(field)))
    services = document.get("services")
    for service in services.values() if isinstance(services, dict) else ():
        if not isinstance(service, dict):
            continue
        if isinstance(base := service.get("extends"), dict):
            yield from (("extends", path) for path in _each(base.get("file")))
        for key in ("env_file", "label_file"):
            for entry in _each(service.get(key)):
                yield key, entry.get("path") if isinstance(entry, dict) else entry


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
