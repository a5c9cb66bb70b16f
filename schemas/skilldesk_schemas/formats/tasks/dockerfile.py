"""What a Dockerfile may ask for that skilldesk gives on no engine."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from skilldesk_schemas.syntax.dockerfile import directives, instructions, needed

_DOCKERS_OWN = re.compile(r"(docker\.io/)?docker/dockerfile(-upstream)?([:@]|$)")
_MOUNTS = {"secret": "a build secret", "ssh": "an SSH agent in its build"}
_FLAGS = {
    "--network=host": "the host's network in its build",
    "--security=insecure": "a privileged build",
    "--device": "a device in its build",
}


class Refusal(NamedTuple):
    line: int
    need: str  # It completes "the task needs".
    remedy: str


def refusals(
    text: str, target: str | None = None, args: Mapping[str, str] | None = None
) -> Iterator[Refusal]:
    """Only in the stages that are built."""
    if (frontend := directives(text).get("syntax")) and not _DOCKERS_OWN.match(frontend):
        line = text.count("\n", 0, text.index(frontend)) + 1
        yield Refusal(line, "another Dockerfile dialect in `# syntax=`", "use `docker/dockerfile`")
    for step in needed(instructions(text), target, args):
        for kind in (mount["type"] for mount in step.mounts if mount["type"] in _MOUNTS):
            need = f"{_MOUNTS[kind]} for `RUN --mount=type={kind}`"
            yield Refusal(step.line, need, "put what that line fetches beside the Dockerfile")
        for name, value in step.options if step.name == "RUN" else ():
            for flag in _FLAGS.keys() & {f"--{name}", f"--{name}={value.lower()}"}:
                yield Refusal(step.line, f"{_FLAGS[flag]} for `RUN {flag}`", "remove that flag")
