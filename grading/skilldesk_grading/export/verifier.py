"""Grades a workspace by checks.json beside this file: `verifier.py WORKSPACE LOGS`.

An exported task holds a copy of this file, so it uses only the standard library.
"""

import contextlib
import json
import os
import posixpath
import re
import signal
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

MAX_BYTES = 200 * 1024 * 1024
MAX_LINKS = 40
MATCH_LIMIT_S = 2


class Failed(Exception):
    pass


class Ungraded(Exception):
    """The check could not be made, which is no evidence against the agent."""


def look_up(root: Path, path: str) -> Path | None:
    """Find a path as the file system would, following only links that stay in the workspace."""
    pending, reached, links = path.split("/")[::-1], "", 0
    while pending:
        candidate = posixpath.normpath(posixpath.join(reached, pending.pop()))
        if candidate.split("/")[0] == "..":
            raise Failed(f"Path escapes workspace: `{path}`")
        place = root / candidate
        if not os.path.lexists(place) or links > MAX_LINKS:
            return None
        if not place.is_symlink():
            if pending and not place.is_dir():
                return None
            reached = candidate
            continue
        links, target = links + 1, os.readlink(place)
        if target.startswith("/"):
            reached, target = "", posixpath.relpath(target, root)
        pending += target.split("/")[::-1]
    return root / reached


def search(pattern: str, by_unit: bool, text: str) -> bool:
    if by_unit:  # JavaScript sees a character past U+FFFF as two.
        text = re.sub("[\U00010000-\U0010ffff]", _surrogates, text)
    return re.search(pattern, text) is not None


def _surrogates(found: re.Match[str]) -> str:
    high, low = divmod(ord(found[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


def _too_slow(*_: object) -> NoReturn:
    raise Ungraded(f"The match took over {MATCH_LIMIT_S} s, the limit")


def _not_json(word: str) -> NoReturn:
    raise ValueError(f"{word} is not JSON")


def _is_json(content: bytes) -> tuple[bool, str]:
    try:
        json.loads(content.decode(), parse_constant=_not_json, parse_int=lambda _: 0)
    except ValueError as error:
        return False, f"Parse error: {error}"
    except RecursionError:
        raise Ungraded("The JSON is nested too deeply to check") from None
    return True, "Valid JSON"


def _has_match(check: dict[str, Any], content: bytes) -> bool:
    signal.signal(signal.SIGALRM, _too_slow)
    signal.alarm(MATCH_LIMIT_S)
    try:
        return search(check["pattern"], check["by_unit"], content.decode("utf-8", "replace"))
    finally:
        signal.alarm(0)


def _globbed(check: dict[str, Any], root: Path) -> list[str]:
    names, slash = re.compile(check["glob"]).match, check["path"].endswith("/")
    paths = (
        Path(folder, name).relative_to(root).as_posix()
        for folder, folders, files in os.walk(root)
        for name in folders + files
    )
    return sorted(path for path in paths if names(path) or (slash and names(f"{path}/")))


def _files(check: dict[str, Any], path: str, root: Path) -> list[Path]:
    if "glob" not in check:
        places = [look_up(root, path)]
    else:
        places = []
        for each in _globbed(check, root):
            with contextlib.suppress(Failed):
                places.append(look_up(root, each))
    return [place for place in places if place and place.is_file()]


def _is_there(check: dict[str, Any], path: str, root: Path) -> bool:
    if "glob" in check:
        return bool(_globbed(check, root))
    parent = (root / path).parent
    dangling = os.path.islink(root / path) and os.path.realpath(parent) == str(parent)
    return bool(look_up(root, path)) or dangling


def _holds(check: dict[str, Any], root: Path) -> tuple[bool, str]:
    """Before `negate`, which does not turn a `Failed` around."""
    path, method = posixpath.normpath(check["path"]), check["method"]
    if path.startswith("/") or path.split("/")[0] == ".." or "\0" in path:
        raise Failed(f"Path escapes workspace: `{path}`")
    if method == "file-absent":
        found = _is_there(check, path, root)
        return not found, f"{'Found' if found else 'No such file:'} `{path}`"
    files = _files(check, path, root)
    if method == "file-exists":
        return bool(files), f"{'Found' if files else 'No such file:'} `{path}`"
    if not files:
        raise Failed(f"No such file: `{path}`")
    read, has_text = [file for file in files if file.stat().st_size <= MAX_BYTES], False
    for content in map(Path.read_bytes, read):
        if method == "json-valid" and not (result := _is_json(content))[0]:
            return result
        if method == "file-contains" and _has_match(check, content):
            return True, f"Match in {path}"
        has_text |= b"\0" not in content
    if read != files:
        raise Ungraded(f"`{path}` is over {MAX_BYTES >> 20} MB, the limit")
    if method == "json-valid":
        return True, "Valid JSON"
    if check.get("negate") and not has_text:
        raise Ungraded(f"`{path}` is not text, so a miss proves nothing")
    return False, f"No match in {path}"


def _status(check: dict[str, Any], root: Path) -> tuple[str, str]:
    if "of" in check:
        results = [_status(member, root) for member in check["of"]]
        order = ["failed" if check["method"] == "all-of" else "passed", "other"]
        return next((r for status in order for r in results if r[0] == status), results[0])
    try:
        holds, message = _holds(check, root)
    except Failed as reason:
        return "failed", str(reason)
    except (Ungraded, OSError) as reason:
        return "other", str(reason)
    return ("passed", "") if holds != check.get("negate", False) else ("failed", message)


def grade(check: dict[str, Any], root: Path) -> dict[str, Any]:
    """One test of a CTRF report."""
    start = time.monotonic()
    status, message = _status(check, root)
    duration = round((time.monotonic() - start) * 1000)
    return {"name": check["name"], "status": status, "duration": duration, "message": message}


def main(root: Path, logs: Path) -> int:
    checks = json.loads(Path(__file__).with_name("checks.json").read_bytes())
    start = round(time.time() * 1000)
    tests = [grade(check, root) for check in checks]
    statuses = [test["status"] for test in tests]
    summary = {s: statuses.count(s) for s in ("passed", "failed", "pending", "skipped", "other")}
    summary |= {"tests": len(tests), "start": start, "stop": round(time.time() * 1000)}
    results = {"tool": {"name": "skilldesk"}, "summary": summary, "tests": tests}
    report = {"reportFormat": "CTRF", "specVersion": "0.0.0", "results": results}
    logs.mkdir(parents=True, exist_ok=True)
    (logs / "ctrf.json").write_text(json.dumps(report, indent=2))
    for test in tests:
        line = f"{test['status']}: {test['name']}  {test['message']}".rstrip()
        print(line.encode(errors="replace").decode())
    if "other" in statuses:
        return 1  # No reward at all: a zero would blame the agent.
    passed = all(s == "passed" or check["soft"] for s, check in zip(statuses, checks, strict=True))
    (logs / "reward.txt").write_text(f"{passed:d}\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
