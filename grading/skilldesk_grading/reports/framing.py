"""Prepares an agent's HTML page for a sandboxed frame.

The frame's sandbox stops scripts and forms, and the report's policy, which the frame inherits,
stops every fetch. Neither stops the connections that a browser opens ahead of need, for a hint, a
frame or a link, so those tags are disarmed here. A tag's name cannot be written with an escape,
which is why a pattern finds them all.
"""

import re
from collections.abc import Callable
from html import unescape
from itertools import count

POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; "
    "base-uri 'none'; form-action 'none'"
)
_MAX_EMBEDDED = 12  # Pictures and stylesheets of one page.
_END = r"(?=[\s/>]|\Z)"
_FLAGS = re.IGNORECASE | re.DOTALL | re.ASCII
_SCRIPT = re.compile(rf"<script{_END}(?:[^<>]*/>|.*?(?:</script\s*>|\Z))", _FLAGS)
_NEEDS_FILE = re.compile(rf"<(link|img){_END}[^<>]*>", _FLAGS)
_ADDRESS = re.compile(r"""\s(?:href|src)\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)""", _FLAGS)
# Each becomes an element that parses the same way and does nothing.
_DISARMED = {
    "link|meta|base|embed|frame": "basefont",
    "iframe|fencedframe": "noembed",
    "object": "span",
    "set|animate": "desc",  # In SVG they can give a link another address.
}
_LINK = re.compile(rf"<(?:a|area){_END}", _FLAGS)


def framed(source: str, embed: Callable[[str], str | None]) -> tuple[str, list[str]]:
    """The page, and notes on what it lacks.

    `embed` gives what an address of the page stands for: a stylesheet's text, or a picture as a
    `data:` address.
    """
    missing, tried = [], count(1)

    def embedded(tag: re.Match[str]) -> str:
        found, is_link = _ADDRESS.search(tag[0]), tag[1].lower() == "link"
        address = unescape(found[1].strip("\"'")) if found else "data:"
        if address.startswith("data:") or (is_link and "stylesheet" not in tag[0].lower()):
            return tag[0]
        content = embed(address) if next(tried) <= _MAX_EMBEDDED else None
        if content is None or is_link == content.startswith("data:"):
            missing.append(address)
            content = "" if is_link else "data:,"
        # Of two attributes with one name, the first counts.
        return (
            f"<style>{content}</style>" if is_link else f'<img src="{content}" srcset{tag[0][4:]}'
        )

    page, scripts = _SCRIPT.subn("", source)  # They would not run, and can be most of its size.
    page = _NEEDS_FILE.sub(embedded, page)
    for names, harmless in _DISARMED.items():
        page = re.sub(rf"(</?)(?:{names}){_END}", rf"\1{harmless}", page, flags=_FLAGS)
    page = _LINK.sub(r'\g<0> href="about:srcdoc#-" target="_self" ', page)
    notes = ["Its scripts are not run, so what they draw is missing"] if scripts else []
    if missing:
        more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        notes.append(f"Not loaded: {missing[0][:100]}{more}")
    # The policy is repeated for a viewer that shows the report under another.
    return f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">{page}', notes
