"""Matches JavaScript patterns, one JSON request a line. A process, since a match can hang."""

import json
import re
import signal
import sys

import regress

# Without `u`, JavaScript matches UTF-16 units. regress cannot hold surrogates, so they move to a
# private use plane. When the pattern names a unit that high, the units above them move too, which
# keeps ranges in order; otherwise those stay, and keep their letter case and their class.
_SHIFT = 0xF0000 - 0xD800
_WIDE = re.compile("[\ud800-\udfff\U00010000-\U0010ffff]")
_HIGH = re.compile("[\ud800-\U0010ffff]")
_ESCAPE = re.compile(r"\\(?:u(d[89a-f][0-9a-f]{2}|[ef][0-9a-f]{3})|.)", re.DOTALL | re.IGNORECASE)
_ORPHAN_LIMIT_S = 30


def _units(found: re.Match[str]) -> str:
    data = found[0].encode("utf-16-be", "surrogatepass")
    return "".join(chr(int.from_bytes(data[i : i + 2]) + _SHIFT) for i in range(0, len(data), 2))


def as_units(pattern: str, text: str) -> tuple[str, str]:
    spelt = _ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[0][1] == "u" and m[1] else m[0], pattern)
    moved = _HIGH if _HIGH.search(spelt) else _WIDE
    return moved.sub(_units, spelt), moved.sub(_units, text)


def search(pattern: str, flags: str, text: str) -> str | None:
    """The first match with 20 characters on each side, or None."""
    text = text.encode("utf-8", "replace").decode()
    by_unit = not {"u", "v"} & set(flags)
    pattern, subject = as_units(pattern, text) if by_unit else (pattern, text)
    found = regress.Regex(pattern, flags).find(subject)
    if found is None or ("y" in flags and found.range().start != 0):
        return None
    data = subject.encode()
    start, end = (len(data[:at].decode()) for at in (found.range().start, found.range().stop))
    start, end = max(0, start - 20), min(end, start + 120) + 20
    if by_unit:
        return text.encode("utf-16-le")[2 * start : 2 * end].decode("utf-16-le", "ignore")
    return text[start:end]


def main() -> None:
    alarm = getattr(signal, "alarm", lambda _seconds: 0)
    print(flush=True)  # Ready: start-up does not count against a match's time.
    for line in sys.stdin:
        alarm(_ORPHAN_LIMIT_S)  # Ends a runaway match even when the runner has been killed.
        try:
            reply = {"near": search(*json.loads(line))}
        except (regress.RegressError, UnicodeError) as error:
            reply = {"error": str(error)}
        alarm(0)
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
