"""The steps of docs/tutorial.md, and a stand-in model that can take them."""

import doctest
import json
import re
import shlex
from dataclasses import dataclass

from tests.support.model_server import call, say
from tests.support.runs import ROOT

TEXT = (ROOT / "docs/tutorial.md").read_text("utf-8")
NEEDS_A_MODEL = TEXT.index("From here on you need a model")
LOCAL_SERVER = "http://localhost:11434"


@dataclass(frozen=True)
class Command:
    words: list
    output: str
    needs_model: bool

    def check(self, printed):
        """`...` stands for any text."""
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(self.output, printed, flags), (
            f"docs/tutorial.md shows other output for `{shlex.join(self.words)}` than:\n{printed}"
        )


@dataclass(frozen=True)
class Edit:
    path: str  # The last file that the text before it names.
    old: str
    new: str

    def make(self, skill):
        text = (skill / self.path).read_text("utf-8")
        assert text.count(self.old) == 1, f"{self.path} lacks: {self.old}"
        (skill / self.path).write_text(text.replace(self.old, self.new), "utf-8")


def steps():
    for block in re.finditer(r"^```(console|diff)\n(.*?)^```", TEXT, re.S | re.M):
        if block[1] == "diff":
            path = re.findall(r"`([\w/]+\.(?:md|json))`", TEXT[: block.start()])[-1]
            lines = block[2].splitlines(keepends=True)
            yield Edit(path, *("".join(s[1:] for s in lines if s[0] != sign) for sign in "+-"))
            continue
        for command in re.split(r"^\$ ", block[2], flags=re.M)[1:]:
            line, _, output = command.partition("\n")
            yield Command(shlex.split(line), output, block.start() > NEEDS_A_MODEL)


def list_maker(request):
    """Learns the file's name, its heading and its last line only from the skill's text."""
    sent, results = json.dumps(request.sent), request.tool_results
    claude_code = any(tool["name"] == "Skill" for tool in request.body.get("tools", []))
    if not results and claude_code and "- checklist" in sent:
        return call("Skill", skill="checklist")
    if not results and request.skill_locations:
        return call("read", path=request.skill_locations[0])
    lines = ["- [ ] Call the printer", "- [ ] Book a room"]
    name = re.search(r"Write them to `(\S+)`", sent)
    if not name:
        return say("\n".join(lines))
    if len(results) > 1:
        return say(f"I wrote {name[1]}.")
    heading, last = re.findall(r"the heading `(.+?)`", sent), re.findall(r"line `(.+?)N`", sent)
    content = "\n".join([*heading, *lines, *(f"{line}2" for line in last), ""])
    if claude_code:
        return call("Write", file_path=name[1], content=content)
    return call("write", path=name[1], content=content)
