"""Wording for messages: counts with their nouns, and text cut to fit."""

import re
from collections.abc import Sequence


def clip(text: str, max_bytes: int) -> str:
    """Keep the head and the tail, where commands say what they are doing and how it ended."""
    data = text.encode("utf-8", "replace")
    if len(data) <= max_bytes:
        return text
    half = (max_bytes - 64) // 2  # The marker counts too.
    head, tail = (part.decode("utf-8", "ignore") for part in (data[:half], data[-half:]))
    return f"{head}\n[... {len(data) - 2 * half} bytes cut ...]\n{tail}"


def one_line(text: str, max_chars: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= max_chars else f"{line[: max_chars - 1]}…"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def last_words(output: str) -> str:
    """The end of a command's output, where the reason comes, to follow a message."""
    said = " ".join(output.split())
    return f" (its output ends: {said[-300:]})" if said else ""


def theirs(text: str) -> str:
    """Someone else's words. With a flag they are quoted, so that it is not taken for ours."""
    return f"“{text}”" if "--" in text else text


def listed(case_ids: Sequence[str]) -> str:
    more = f" and {len(case_ids) - 5} more" if len(case_ids) > 5 else ""
    return ", ".join(f"`{case_id}`" for case_id in case_ids[:5]) + more


def escaped(line: str) -> str:
    """For Markdown, in which it must stay text."""
    return re.sub(r"[\\`*_\[\]<>|&~#$!@]|:(?=//)|(?<=www)\.", r"\\\g<0>", line)
