"""The files that `skilldesk init` and the editor start a skill, a suite or a task with."""

import json
from itertools import count
from typing import Any

from skilldesk_schemas.files import RUNS_FOLDER
from skilldesk_schemas.formats.aliases import entries_for
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.syntax.nodes import Node
from skilldesk_schemas.syntax.yaml_text import scalar

_SKILL = """\
---
name: {name}
description: Turns rough notes into a checklist. Use when the user asks for a to-do list.
---

# Checklists

1. Find each action in the user's notes.
2. Write them to `checklist.md`, one a line, as `- [ ] Action`.
3. End the file with the line `Open items: N`, where N counts the actions.
4. Reply with the name of the file.
"""
# Text, to keep one assertion on a line: the editor shows each verdict beside it.
_EVALS = """\
{
  "skill_name": "%s",
  "evals": [
    {
      "id": "two-actions",
      "prompt": "Make a to-do list from these notes: call the printer, then book a room.",
      "expected_output": "checklist.md lists both actions and ends with their count.",
      "assertions": [
        { "type": "file-exists", "path": "checklist.md" },
        { "type": "regex-match", "pattern": "Open items: 2", "target": { "file": "checklist.md" } }
      ]
    }
  ]
}
"""
_TRIGGERS = """\
[
  { "query": "Make a to-do list from my meeting notes", "should_trigger": true },
  { "query": "What must I do after this call? Notes: send the quote", "should_trigger": true },
  { "query": "Turn this email into steps that I can tick off", "should_trigger": true },
  { "query": "Sum up my meeting notes in one paragraph", "should_trigger": false },
  { "query": "List the TODO comments in this repository", "should_trigger": false },
  { "query": "Which to-do app works best offline?", "should_trigger": false }
]
"""
# What an agent might do, so that the first run needs no model.
_REPLAY = """\
{
  "two-actions": {
    "calls": [
      { "tool": "read", "input": { "path": "/skills/%s/SKILL.md" } },
      {
        "tool": "write",
        "input": {
          "path": "checklist.md",
          "content": "- [ ] Call the printer\\n- [ ] Book a room\\nOpen items: 2\\n"
        }
      }
    ],
    "reply": "I wrote checklist.md."
  }
}
"""

# The sample task passes an audit offline: its solution scores 1, and doing nothing scores 0.
_SETTINGS = """\
schema_version = "1.4"

[metadata]
title = {name}
difficulty = "easy"

[agent]
timeout_sec = 300

[verifier]
timeout_sec = 60

[environment]
network_mode = "no-network"
workdir = "/app"
"""
_INSTRUCTION = """\
`numbers.txt`, in the working directory, holds one whole number on each line.

Write their sum, and nothing else, to `sum.txt` in the same directory.
"""
_DOCKERFILE = """\
FROM ubuntu:24.04
WORKDIR /app
COPY data/ /app/
"""
_SOLUTION = """\
#!/bin/bash
set -euo pipefail

sum=0
while read -r number; do
  sum=$((sum + number))
done < numbers.txt
echo "$sum" > sum.txt
"""
_TEST = """\
#!/bin/bash
# Only the reward file counts, so every way through this script must write it.
mkdir -p /logs/verifier

# The answer is fixed here because the agent can edit numbers.txt.
if [ -f sum.txt ] && [ "$(tr -d '\\r' < sum.txt)" = 1368 ]; then
  echo 1 > /logs/verifier/reward.txt
else
  echo "sum.txt does not hold the sum"
  echo 0 > /logs/verifier/reward.txt
fi
"""


def skill_files(name: str) -> dict[str, str]:
    """The text of each file, by its path inside the folder. A valid name needs no JSON escape."""
    return {
        "SKILL.md": _SKILL.format(name=scalar(name)),
        "evals/evals.json": _EVALS % name,
        "evals/triggers.json": _TRIGGERS,
        "evals/replay/with_skill.json": _REPLAY % name,
        ".gitignore": f"{RUNS_FOLDER}/\n",
    }


def evals_text(skill_name: str) -> str:
    """An evals.json with one case to fill in."""
    suite = {"skill_name": skill_name, "evals": [case_value("first-case")]}
    return json.dumps(suite, indent=2, ensure_ascii=False) + "\n"


def case_value(id: str | int) -> dict[str, Any]:
    return {
        "id": id,
        "prompt": f"Write here what a user would ask in case {id}.",
        "expected_output": "Describe a good result.",
        "assertions": ["The reply does what the user asked for"],
    }


def in_dialect(value: dict[str, Any], cases: tuple[Case, ...]) -> dict[str, Any]:
    """A case in the standard form, with the keys that these cases use for the same things."""
    if not cases:
        return value
    sample = next((case.node for case in reversed(cases) if case.assertions), cases[-1].node)
    case: dict[str, Any] = {}
    for name, part in value.items():
        own = entries_for(sample, name) if name in ("id", "prompt", "assertions") else []
        if own:
            case[own[0].key] = _like(own[0].node, part) if name == "assertions" else part
        elif name == "id":
            if any(each.id == str(len(cases) + 1) for each in cases):  # Its position is taken.
                case[name] = part
        elif name != "expected_output" or sample.get(name):
            case[name] = part
    return case


def _like(checks: Node, assertions: list[Any]) -> object:
    if checks.kind == "string" and len(assertions) == 1:
        return assertions[0]
    first = checks.items[0] if checks.items else None
    prose = entries_for(first, "claim") if first and not first.get("type") else []
    return [{prose[0].key: a} if prose and isinstance(a, str) else a for a in assertions]


def unused_id(cases: tuple[Case, ...]) -> int | str:
    taken = {case.id.casefold() for case in cases}
    last = cases[-1].id_node if cases else None
    if last is None or last.kind == "number":
        numbers = (int(each) for each in taken if each.isdecimal() and len(each) < 16)
        return max(numbers, default=0) + 1
    stem = cases[-1].id.rstrip("0123456789")
    digits = cases[-1].id[len(stem) :]
    if not 0 < len(digits) < 16:
        stem, digits = "case-", str(len(cases))
    ids = (f"{stem}{number:0{len(digits)}}" for number in count(int(digits) + 1))
    return next(each for each in ids if each.casefold() not in taken)


def task_files(name: str) -> dict[str, str]:
    """The text of each file, by its path inside the task's folder."""
    return {
        "task.toml": _SETTINGS.format(name=json.dumps(name, ensure_ascii=False)),
        "instruction.md": _INSTRUCTION,
        "environment/Dockerfile": _DOCKERFILE,
        "environment/data/numbers.txt": "412\n87\n869\n",
        "solution/solve.sh": _SOLUTION,
        "tests/test.sh": _TEST,
    }
