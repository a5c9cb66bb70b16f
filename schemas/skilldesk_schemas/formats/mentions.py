"""The paths by which one file may lead to others. It lists too many: the disk decides."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from skilldesk_schemas.formats.skill import linked
from skilldesk_schemas.syntax.markdown import Markdown
from skilldesk_schemas.syntax.patterns import lazy

PLUGIN_ROOT = "CLAUDE_PLUGIN_ROOT"

_WORD = lazy(r"[\w./@+-]++")
_IN_PLUGIN = lazy(rf"{PLUGIN_ROOT}\}}?[\"']?(?:/([\w./@+-]*+))?")
_FILE = lazy(r"/|\.[A-Za-z]\w{0,9}\Z")
_IMPORT = lazy(r"^[ \t]*(?:from|import) +\.?([A-Za-z_]\w*)", re.MULTILINE)
_MODULE = lazy(r"""\b(?:require\(|from |import[ (])["'](\.[\w./@+-]+)["']""")
_MODULE_ENDINGS = (".js", ".mjs", ".cjs", ".ts", ".json")


class Mention(NamedTuple):
    path: str
    # A link is surely meant. A `word` may as well be an example, or a file of the user's.
    kind: Literal["link", "word", "plugin"]  # The last starts at the plugin's root.


@lru_cache(maxsize=512)  # An editor asks again after each change on the disk.
def mentions(text: str, is_markdown: bool) -> tuple[Mention, ...]:
    found = [Mention(path.rstrip("."), "plugin") for path in _IN_PLUGIN.findall(text)]
    if is_markdown:
        links = filter(None, map(linked, Markdown(text, 0).links))
        found += (Mention(link.path, "link") for link in links)
    else:
        found += (Mention(path, "word") for path in _imports(text))
    for word in _WORD.findall(_IN_PLUGIN.sub(" ", text)):
        # After `${CLAUDE_SKILL_DIR}`, `$(dirname "$0")`, `$HERE` or `@`, the rest is the path.
        path = word[word.find("../") :] if "../" in word else word.lstrip("/@")
        if _FILE.search(path := path.rstrip(".")):
            found.append(Mention(path, "word"))
    return tuple(dict.fromkeys(found))


def _imports(code: str) -> Iterator[str]:
    for name in _IMPORT.findall(code):
        yield from (f"{name}.py", f"{name}/")
    for name in _MODULE.findall(code):
        yield from (name + ending for ending in _MODULE_ENDINGS)
