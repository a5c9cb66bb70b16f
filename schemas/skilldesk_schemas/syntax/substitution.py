"""Variables, quotes and escapes in a Dockerfile's words and here-documents."""

import re
from collections.abc import Mapping

_NAME = r"\d+|[-@*#?$!]|\w*"
_PLAIN = re.compile(_NAME)
_BRACED = re.compile(rf"\{{({_NAME})(\}}|:?[-+?]|##?|%%?|//?)")
_MAX_VALUE = 128 * 1024  # The kernel's limit. A few lines that double a value would fill memory.
_MAX_DOCUMENT = 64 * 1024 * 1024


class BadSubstitution(ValueError):
    """BuildKit would fail the build on it."""


def expand(word: str, variables: Mapping[str, str]) -> str:
    """Takes quotes and escapes away, and fills variables in. A malformed word stays as it is."""
    try:
        return _Reader(word, variables, quotes=True).until("")[:_MAX_VALUE]
    except (BadSubstitution, RecursionError):
        return word


def expand_document(text: str, variables: Mapping[str, str]) -> str:
    """For `COPY <<EOF`. Quotes stay, and unlike in a shell, every backslash escapes."""
    try:
        return _Reader(text, variables, quotes=False).until("")
    except RecursionError:
        raise BadSubstitution("variables that are nested too deeply") from None


class _Reader:
    def __init__(self, text: str, variables: Mapping[str, str], quotes: bool) -> None:
        self._text, self._variables, self._quotes = text, variables, quotes
        self._at = 0

    def until(self, stop: str, keeps_escapes: bool = False) -> str:
        parts, size = [], 0
        while (part := self._next()) != stop:
            if not part:
                raise BadSubstitution(f"a missing `{stop}`")
            if part == "$":
                part = self._variable()
            elif part == "\\":
                escaped = self._next()
                is_kept = keeps_escapes or (stop == '"' and escaped not in '"$\\')
                part = part * is_kept + escaped
            elif self._quotes and stop != '"' and part == '"':
                part = self.until('"')
            elif self._quotes and stop != '"' and part == "'":
                if (end := self._text.find("'", self._at)) < 0:
                    raise BadSubstitution("a missing `'`")
                part, self._at = self._text[self._at : end], end + 1
            if (size := size + len(part)) > _MAX_DOCUMENT:
                raise BadSubstitution("variables that make it too long")
            parts.append(part)
        return "".join(parts)

    def _next(self) -> str:
        self._at += 1
        return self._text[self._at - 1 : self._at]

    def _variable(self) -> str:
        start, is_braced = self._at - 1, self._text.startswith("{", self._at)
        found = (_BRACED if is_braced else _PLAIN).match(self._text, self._at)
        if not found or found[0].startswith(("{}", "{:")):
            shown = re.split(r"(?<=\})|[\r\n]", self._text[start : start + 40])[0]
            raise BadSubstitution(f"`{shown}`")
        self._at = found.end()
        if not is_braced:
            return self._variables.get(found[0], "") if found[0] else "$"
        name, sign = found.groups()
        value = self._variables.get(name, "")
        if sign == "}":
            return value
        if sign[0] == "/":
            pattern, new = _pattern(self.until("/", True), ".*"), self.until("}", True)
            return re.sub(pattern, lambda _: new, value, count=int(sign == "/"))
        if sign[0] in "#%":
            return _trimmed(value, sign, self.until("}", True))
        other, is_set = self.until("}"), bool(value) if sign[0] == ":" else name in self._variables
        if sign[-1] == "+":
            return other if is_set else ""
        if sign[-1] == "?" and not is_set:
            raise BadSubstitution(f"`{self._text[start : self._at][:40]}`, which is not set")
        return value if is_set else other


def _trimmed(value: str, sign: str, glob: str) -> str:
    order = 1 if sign[0] == "#" else -1  # A suffix is a prefix of the reversed text.
    found = re.match(_pattern(glob, ".*" if len(sign) == 2 else ".*?", order), value[::order])
    return value[::order][found.end() if found else 0 :][::order]


def _pattern(glob: str, star: str, order: int = 1) -> str:
    parts = re.findall(r"(?s)\\.|\*+|.", glob)[::order]
    return "".join(star if p[0] == "*" else "." if p == "?" else re.escape(p[-1]) for p in parts)
