"""Runs the commands that a skill injects into its body, in the trial's sandbox."""

from collections.abc import Mapping
from dataclasses import replace

from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.text import last_words, one_line
from skilldesk_grading.core.trial import SkillCopy
from skilldesk_grading.sandbox.protocol import Sandbox
from skilldesk_schemas.formats.claude_code import INJECTED
from skilldesk_schemas.syntax.shell import ShellScript

_TIMEOUT_S = 120  # As in Claude Code.
_MAX_COMMANDS = 100
# For these, exit 1 only says that nothing matched, or that something differs.
_ASKING = {"grep", "egrep", "fgrep", "rg", "find", "diff", "cmp", "test", "["}


async def injected(skill: SkillCopy, sandbox: Sandbox, env: Mapping[str, str]) -> SkillCopy:
    """The skill with each command's output in the command's place. It is staged anew."""
    found = list(INJECTED.finditer(skill.body)) if skill.injects else []
    if not found:
        return skill
    if len(found) > _MAX_COMMANDS:
        raise TrialError(f"`{skill.name}` injects over {_MAX_COMMANDS} commands, the limit")
    outputs = [await _output(skill, each[each.lastindex or 0], sandbox, env) for each in found]
    body = INJECTED.sub(lambda _: outputs.pop(0), skill.body)
    done = replace(skill.with_body(body), injects=False)  # Output is never scanned again.
    await sandbox.put(f for f in done.staged(sandbox.skills_folder) if f.path.endswith("/SKILL.md"))
    return done


async def _output(skill: SkillCopy, command: str, sandbox: Sandbox, env: Mapping[str, str]) -> str:
    done = await sandbox.run(command.replace("\r\n", "\n"), timeout_s=_TIMEOUT_S, env=env)
    if done.exit_code == 0 or (done.exit_code == 1 and _only_asks(command)):
        return done.stdout.strip()
    # Claude Code gives up too. The cause is as likely the case's as the skill's, so it is no score.
    raise TrialError(
        f"`{skill.name}` could not be loaded: its injected command `{one_line(command, 80)}` "
        f"{done.ending}{last_words(done.stdout)}; mend the command, or give the case what it "
        "needs with `setup` or `sandboxMocks`"
    )


def _only_asks(command: str) -> bool:
    return any(
        last.name in _ASKING or (last.name == "git" and {"diff", "grep"} & set(last.arguments[:1]))
        for last in list(ShellScript(command).commands())[-1:]
    )
