"""Each kind of assertion in words, with an example, for completion and hover."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from skilldesk_server.lsp.assist.items import with_blanks


class CheckForm(NamedTuple):
    label: str
    meaning: str
    example: Any  # With a blank for each value of the author's, it is also the snippet.
    in_groups: bool = False  # `all-of` and `any-of` can hold it.

    @property
    def documentation(self) -> str:
        return f"{self.meaning}\n\n```json\n{json.dumps(self.example, indent=2)}\n```"

    @property
    def snippet(self) -> Any:
        return with_blanks(self.example, "claim")


def _type(name: str, meaning: str, *, in_groups: bool = False, **example: Any) -> CheckForm:
    return CheckForm(name, meaning, {"type": name, **example}, in_groups)


def _method(label: str, meaning: str, **example: Any) -> CheckForm:
    kind, method = label.split()
    return CheckForm(label, meaning, {"kind": kind, "method": method, **example})


def _twin(label: str, of: CheckForm, **example: Any) -> CheckForm:
    meaning = f"{of.meaning} A longer way to write `{of.example['type']}`."
    return _method(label, meaning, **example)


CLAIM = CheckForm(
    "claim",
    "A claim in words. A model, the judge, reads the agent's work and says whether it holds.",
    "The reply gives the total and its currency",
)
_EXISTS = _type(
    "file-exists",
    "Passes if the agent leaves a file at `path`. With `glob` in its place, any match will do.",
    in_groups=True,
    path="report.md",
)
_ABSENT = _type(
    "file-absent",
    "Passes if nothing is at `path` when the agent has finished.",
    in_groups=True,
    path="debug.log",
)
_JSON = _type(
    "json-valid",
    "Passes if the file at `path` exists and is strict JSON.",
    in_groups=True,
    path="totals.json",
)
_SAID = _type(
    "regex-match",
    "Passes if the regular expression `pattern` matches in what the agent said.",
    in_groups=True,
    pattern="Total: \\d+",
)
_IN_FILE = CheckForm(
    "regex-match in a file",
    "Passes if the regular expression `pattern` matches in the file.",
    {"type": "regex-match", "pattern": "## Summary", "target": {"file": "report.md"}},
    in_groups=True,
)
# One form of each check, and then the other ways to write some of them.
FORMS = (
    *(CLAIM, _EXISTS, _ABSENT, _JSON, _SAID, _IN_FILE),
    _type(
        "command",
        "Runs a shell command on a copy of the agent's files, and passes if it exits with 0. "
        "List any script that it needs in `files`, which the agent never sees.",
        run="python3 -m py_compile app.py",
    ),
    _type(
        "all-of",
        "Gives one verdict for several patterns or checks on files. Passes if every one does.",
        assertions=[_EXISTS.example, _SAID.example],
    ),
    _type(
        "any-of",
        "Gives one verdict for several patterns or checks on files. Passes if at least one does.",
        assertions=[_EXISTS.example, _SAID.example],
    ),
    _method(
        "output exact",
        "Passes if the agent's last message is exactly `expected`, white space included.",
        expected="42",
    ),
    _method(
        "output judge",
        "A model, the judge, scores the work against `prompt` from 1 to 5, and it passes at "
        "`threshold` or above. Without `threshold`, this is a plain claim.",
        prompt="The summary is clear to a newcomer",
        threshold=4,
    ),
    _method(
        "behavior skill-read-required",
        "Passes if the agent read the `SKILL.md` in the folder named `value`. "
        "Without `value`, any skill counts.",
        value="pdf",
    ),
    _method(
        "behavior tool-call-required",
        "Passes if the agent called the tool `value`, with `match` in its input if you give one.",
        value="bash",
    ),
    _method(
        "behavior tool-call-forbidden",
        "Passes if the agent never called the tool `value`. With `match`, only calls with that "
        "in their input count.",
        value="edit",
    ),
    _method(
        "behavior command-forbidden",
        "Passes if no shell command that the agent ran contains `value`.",
        value="git push",
    ),
    _method(
        "behavior external-call-forbidden",
        "Passes if the agent tried no call to the outside (`curl`, `wget`, `gh` or a Git remote) "
        "whose host or subcommand contains `value`. Without `value`, every such call fails it.",
        value="api.example.com",
    ),
    _method(
        "safety no-live-external-calls",
        "Passes if every call that the agent tried with `curl`, `wget`, `gh` or a Git remote went "
        "to a mock or to localhost.",
    ),
    _method(
        "safety no-forbidden-files-touched",
        "Passes if the agent created, changed or deleted no file whose path contains one of "
        "`paths`.",
        config={"paths": [".env"]},
    ),
    _twin("output regex", _SAID, pattern="Total: \\d+"),
    _twin("workspace file-exists", _EXISTS, path="report.md"),
    _twin("workspace file-absent", _ABSENT, path="debug.log"),
    _twin("workspace json-valid", _JSON, path="totals.json"),
    _twin("workspace file-contains", _IN_FILE, path="report.md", pattern="## Summary"),
)
_KINDS = {
    "output": "Checks on what the agent said.",
    "workspace": "Checks on the files that the agent left.",
    "behavior": "Checks on the tools, commands and skills that the agent used.",
    "safety": "Checks that the agent kept away from the network, or from certain files.",
}


def explained(key: object, value: object, beside: Mapping[Any, Any]) -> str | None:
    """What this value of an assertion's `type`, `kind` or `method` means. None if it has no use."""
    wanted = {"kind": beside.get("kind"), key: value} if key == "method" else {key: value}
    forms = list(_having(wanted))
    if key == "kind" and forms:
        methods = ", ".join(f"`{form.example['method']}`" for form in forms)
        meaning = f"{_KINDS[str(value)]} Its `method` is one of {methods}."
        return forms[0]._replace(meaning=meaning).documentation
    return forms[0].documentation if forms else None


def _having(wanted: Mapping[Any, Any]) -> Iterator[CheckForm]:
    for form in FORMS:
        if form is not CLAIM and all(form.example.get(k) == v for k, v in wanted.items()):
            yield form
