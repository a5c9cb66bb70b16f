"""Claude Code's tools, hook events and variables. Releases add to them, so no list is complete."""

import re
import shlex
from collections.abc import Iterator, Sequence

from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.nodes import Node, Span
from skilldesk_schemas.validation.schemas import load_schema

_TOOLS = """
    Agent Artifact AskUserQuestion Bash CronCreate CronDelete CronList Edit EndConversation
    EnterPlanMode EnterWorktree ExitPlanMode ExitWorktree Glob Grep ListAgents ListMcpResourcesTool
    LSP Monitor NotebookEdit PowerShell PushNotification Read ReadMcpResourceTool RemoteTrigger
    ReportFindings ScheduleWakeup SendMessage SendUserFile ShareOnboardingGuide Skill TaskCreate
    TaskGet TaskList TaskOutput TaskStop TaskUpdate TodoWrite ToolSearch WaitForMcpServers WebFetch
    WebSearch Workflow Write
"""
TOOLS = tuple(_TOOLS.split())
# Not worth offering, but right for an older release.
FORMER_TOOLS = ("Task", "MultiEdit", "LS", "NotebookRead", "TodoRead", "BashOutput", "KillShell")
HOOK_EVENTS: tuple[str, ...] = tuple(
    load_schema("frontmatter")["properties"]["hooks"]["propertyNames"]["examples"]
)
# Written `${NAME}` in the body.
VARIABLES = {
    "CLAUDE_SKILL_DIR": "The folder that holds this SKILL.md.",
    "CLAUDE_PROJECT_DIR": "The root of the project.",
    "CLAUDE_SESSION_ID": "The id of the conversation.",
    "CLAUDE_EFFORT": "The current effort level.",
    "CLAUDE_PLUGIN_ROOT": "Where the plugin is installed. Only for a plugin's skills.",
    "CLAUDE_PLUGIN_DATA": "The plugin's data folder. Only for a plugin's skills.",
}

MAX_LISTING = 1536  # Characters of `description` and `when_to_use` together.
# A command whose output takes its place in the body, even in a code fence. It is the last group.
INJECTED = re.compile(r"```![ \t]*\r?\n(.*?)\r?\n?[ \t]*```|(?<!\S)!`([^`]+)`", re.DOTALL)

_TOOL_PART = re.compile(r"[()]|[^\s,()\"'\[\]]+")


def tool_names(skill: Skill, value: Node) -> Iterator[tuple[str, Span]]:
    """Each tool in a value such as `Read, Bash(git add *)`, without its parentheses."""
    depth = 0  # Kept between items: in `[Bash(a, b)]` YAML splits one rule into two.
    for node in value.items or [value]:
        if node.kind != "string":
            continue
        at = node.span.start
        for part in _TOOL_PART.findall(node.scalar):
            # Escapes and folding shift the loaded text, so find each part in the source again.
            found = skill.text.find(part, at, node.span.end)
            if found < 0:
                break
            at = found + len(part)
            if part in "()":
                depth = depth + 1 if part == "(" else max(depth - 1, 0)
            elif not depth:
                yield part, Span(found, at)


def listed_description(skill: Skill) -> str:
    """Without a description, Claude Code lists the body's first line."""
    return (skill.description or "").strip() or next(filter(str.strip, skill.body.splitlines()), "")


def when_to_use(skill: Skill) -> str:
    return ((skill.frontmatter and skill.frontmatter.string("when_to_use")) or "").strip()


def argument_names(skill: Skill) -> tuple[str, ...]:
    declared = skill.frontmatter.get("arguments") if skill.frontmatter else None
    names = [each.scalar for each in (declared, *declared.items)] if declared else []
    return tuple(" ".join(name for name in names if isinstance(name, str)).split())


def with_arguments(body: str, typed: str, names: Sequence[str]) -> str:
    """Fill in `$ARGUMENTS`, `$0` and `$name`. A position that was not given stays as written."""
    try:
        words = shlex.split(typed)
    except ValueError:  # Prose often has a lone quote.
        words = typed.split()
    named = dict.fromkeys(names, "") | dict(zip(names, words, strict=False)) | {"ARGUMENTS": typed}
    choices = "|".join(map(re.escape, sorted(named, key=len, reverse=True)))

    def filled(found: re.Match[str]) -> str:
        slashes, position = found["slashes"], found["index"] or found["number"]
        if slashes == "\\":
            return found[0][1:]
        if position is None:
            return slashes + named[found["name"]]
        return slashes + words[int(position)] if int(position) < len(words) else found[0]

    forms = rf"ARGUMENTS\[(?P<index>\d{{1,9}})\]|(?P<number>\d{{1,9}})\b|(?P<name>{choices})\b"
    return re.sub(rf"(?P<slashes>\\{{0,2}})\$(?:{forms})", filled, body)
