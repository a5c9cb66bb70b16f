"""The runs that are recorded, and the stand-in model that they talk to."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.behaviours import file_judge
from tests.support.model_server import call, say

INPUTS = Path(__file__).parents[1] / "stored/v1/inputs"
EVALS, TRIGGERS, TASK = "greet/evals/evals.json", "greet/evals/trigger-evals.json", "sum/task.toml"
# One trial at a time, so that the trials end in a fixed order.
FILES = "--sandbox files --concurrency 1"
SHELL = "--sandbox bubblewrap --concurrency 1"


@dataclass(frozen=True)
class Scenario:
    command: str  # The words after `skilldesk`, in a copy of INPUTS.
    document: str  # The file that the editor opens.
    before: str = ""  # A command to run first.
    edits: dict = field(default_factory=dict)  # Path: (old, new). Made between the two commands.
    requests: bool = False  # Whether to record what the model was sent.


SCENARIOS = {
    "evals": Scenario(f"run greet {FILES}", EVALS, requests=True),
    "compare": Scenario(f"run greet --compare --trials 2 --case ada --case bob {FILES}", EVALS),
    "conditions": Scenario(f"run greet --all-conditions --case ada {FILES}", EVALS),
    "triggers": Scenario(f"triggers greet --trials 2 {FILES}", TRIGGERS),
    "ablate": Scenario(
        f"ablate greet --case ada --max-trials 14 {FILES}",
        "greet/SKILL.md",
        edits={"greet/SKILL.md": ("Write `", "## Tone\n\nBe warm.\n\n## File\n\nWrite `")},
    ),
    "task": Scenario(f"run sum --agent nop {SHELL}", TASK),
    "task-compare": Scenario(f"run sum --compare {SHELL}", TASK, requests=True),
    "audit": Scenario(
        "audit sum --sandbox bubblewrap",
        TASK,
        edits={"sum/solution/solve.sh": ("-sd+", "-sd-")},  # So that one check fails.
    ),
    "regrade": Scenario(
        "regrade greet",
        EVALS,
        before=f"run greet --case ada --case bob {FILES}",
        edits={EVALS: ('"farewell.txt"', '"greeting.txt"')},
    ),
    "improve": Scenario(
        f"improve greet --case ada --max-trials 14 {FILES}",
        "greet/SKILL.md",
        edits={"greet/SKILL.md": ("Hello,", "Hi,")},  # For the search to mend.
    ),
}


class Model:
    """Learns what to do only from the skill, and never retries a tool call that failed."""

    def __init__(self):
        self.openings = []

    def __call__(self, request):
        if request.is_judge:
            return say("No idea.") if "The tone is warm" in request.prompt else file_judge(request)
        if "You improve Agent Skills" in request.system:
            body = re.search(r"<body>\n(.*)\n</body>", request.prompt)[1]
            return say(f"<new_body>{body.replace('Hi,', 'Hello,')}</new_body>")
        if "Refuse" in request.prompt:
            return say("No.", "refusal")
        if request.turn == 0 and request.skill_locations and self.wants_skill(request.prompt):
            return call("read", "I will read the skill.", path=request.skill_locations[0])
        name = (re.findall("Ada|Bob", request.prompt) or ["all"])[0]
        known = "\n".join(request.tool_results)
        if request.turn == 1 and (found := re.search(r"Run `(.+)`", known)):
            return call("bash", command=found[1])
        if request.turn == 1 and (found := re.search(r"Write `(\S+)`.*exactly `(.+)`", known)):
            return call("write", path=found[1], content=found[2].replace("<name>", name))
        return say(f"I greeted {name} in greeting.txt." if "Wrote" in known else f"Done, {name}.")

    def wants_skill(self, prompt):
        """Only the first time for Bob's greeting, so that repeats differ."""
        self.openings.append(prompt)
        if "greeting for Bob" in prompt:
            return self.openings.count(prompt) == 1
        return bool(re.search("Ada|sum", prompt))
