"""How three clients rewrite frontmatter that is not valid YAML, before they parse it again.

Each keeps the number of `\\n`, so that a line of the result is the same line of the file.
"""

import re

import yaml

from skilldesk_schemas.syntax.yaml_text import events, quoted


def claude_code(block: str) -> str:
    """Quote each top-level value that has one of YAML's signs, and indent with spaces."""

    def quote(line: re.Match[str]) -> str:
        value = line[2]
        is_quoted = value[0] in "'\"" and value[0] == value[-1]
        has_sign = re.search(r"[{}\[\]*&#!|>%@`]|: ", value)
        return f"{line[1]}: {quoted(value)}" if has_sign and not is_quoted else line[0]

    return re.sub(r"(?m)^\t+", "  ", re.sub(r"(?m)^([a-zA-Z_-]+):[ \t]+(.+)$", quote, block))


def codex(block: str) -> str:
    """Quote each value that has a `: `, or that begins like a list and is none."""

    def quote(line: re.Match[str]) -> str:
        value = re.split(r"(?:^|\s)#", line["value"] or "")[0].strip()
        has_colon = value[:1] not in "'\"" and re.search(r":\s", value)
        if has_colon or (value.startswith(tuple("[{@`")) and not _is_yaml(value)):
            return f"{line['key']}: {quoted(value)}"
        return line[0]

    text_block = r"( *+)[^:\n]++:[ \t]++[|>].*(?:\n(?:\1 .*|[ \t]*$))*"  # Is left as it is.
    return re.sub(rf"(?m)^(?:{text_block}|(?P<key>[^:\n]++):[ \t](?P<value>.*))", quote, block)


def opencode(block: str) -> str:
    """Make a `|-` block of each top-level value that has a colon, if its key has no hyphen."""
    line = r"""(?ma)^([a-zA-Z_]\w*+)[ \t]*+:[ \t]*+(?!['"])(?=.*:)"""
    return re.sub(line, "\\1: |-\r  ", block)


def _is_yaml(text: str) -> bool:
    try:
        return bool(list(events(text)))
    except (ValueError, yaml.YAMLError):
        return False
