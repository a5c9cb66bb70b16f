"""`cmd:COMMAND`: a command-line agent, inside the sandbox. Its tool calls cannot be seen."""

import os
from dataclasses import replace
from shlex import join, quote

from skilldesk_grading.agents.installing import copy_shared
from skilldesk_grading.agents.prompt import inline_skills
from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.core.errors import InvalidInput, TrialError
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.redact import redacted
from skilldesk_grading.core.text import one_line
from skilldesk_grading.sandbox.protocol import Completed
from skilldesk_schemas.results.traits import COMMAND_PREFIX

SETUP_TIMEOUT_S = 60  # To copy the skills in and remove them, beside the command's own time.
_SKILL_FOLDERS = (".agents/skills", ".claude/skills", ".codex/skills")  # Under the home folder.
_SHOWN = 400


async def check_command(options: Options) -> None:
    if not options.agent.removeprefix(COMMAND_PREFIX).strip():
        raise InvalidInput(
            "--agent cmd: names no command; write --agent 'cmd:my-agent --print'",
            ("agent",),
            brief="--agent names no command after `cmd:`; write it as in `cmd:my-agent`",
        )
    if "HOME" in options.host_variables:
        raise InvalidInput(
            "--allow-env HOME would mix the trial's skills with your own; leave it out, "
            "and pass the agent's key by name",
            ("host_variables",),
        )
    for written in options.host_variables:
        name, has_value, _ = written.partition("=")
        if has_value or name not in os.environ:
            fault = "takes only a name" if has_value else "names a variable that is not set"
            raise InvalidInput(
                f"--allow-env {fault}; export {name}, and add it to --allow-env",
                ("host_variables",),
            )


async def command_agent(attempt: Attempt) -> None:
    trial, record, sandbox = attempt.trial, attempt.record, attempt.tools.sandbox
    record.calls_seen, record.tools = False, ()
    command, secrets = trial.agent.removeprefix(COMMAND_PREFIX), trial.secret_values()
    env = {**attempt.env, **dict(secrets)}
    copies = await _install_skills(attempt, env)
    prompt = "\n\n".join([*inline_skills(trial, sandbox), trial.prompt])
    attempt.report(f"running {one_line(command, 60)}")
    record.turns += 1
    done = await sandbox.run(
        command,
        timeout_s=trial.timeout_s,
        stdin=prompt.encode(errors="replace"),
        env=env,
        keep_stderr_apart=True,
    )
    done = redacted(done, secrets)  # Before a message cuts a value in two.
    record.reply, record.printed = done.stdout.rstrip("\r\n"), done.stderr
    # Some tasks work in the home folder, where our copies would pass for the agent's files.
    if strays := [path for path in copies if path.startswith(f"{sandbox.workspace}/")]:
        await sandbox.run(join(["rm", "-rf", "--", *strays]), timeout_s=SETUP_TIMEOUT_S)
    if done.limit == "time":
        raise TimeoutError
    if done.exit_code != 0:
        raise _failure(command, done)
    record.stop_reason = "end_turn"


async def _install_skills(attempt: Attempt, env: dict[str, str]) -> list[str]:
    """Copies, as some clients pass over links. One that the image has put there already stays."""
    sandbox, skills = attempt.tools.sandbox, attempt.trial.skills
    if not (skills or attempt.trial.shared):
        return []
    # Its home is not ours to move, so a link that climbs further than that stays dead.
    near = tuple(each._replace(levels=min(each.levels, 3)) for each in attempt.trial.shared)
    trial = replace(attempt.trial, shared=near)
    shared = "\n".join(copy_shared(trial, sandbox.skills_folder, f) for f in _SKILL_FOLDERS)
    script = f"""
        set -e
        for place in {join(_SKILL_FOLDERS)}; do
            for skill in {join(skill.folder for skill in skills)}; do
                copy=$HOME/$place/$skill
                [[ -e $copy ]] && continue
                mkdir -p "$HOME/$place"
                cp -R {quote(sandbox.skills_folder)}/"$skill" "$copy"
                printf '%s\\0' "$copy"
            done
        done
        {shared}
    """
    done = await sandbox.run(script, timeout_s=SETUP_TIMEOUT_S, env=env, keep_stderr_apart=True)
    if done.exit_code != 0:
        raise TrialError(
            f"could not put the skills in the home folder ({done.stderr.strip() or done.limit}); "
            "give the agent's user a home that it can write to"
        )
    return done.stdout.split("\0")[:-1]


def _failure(command: str, done: Completed) -> TrialError:
    said = " ".join((done.stderr.strip() or done.stdout).split())[-_SHOWN:]
    remedy = ""
    if done.exit_code in (126, 127):
        remedy = (
            "; the sandbox has none of your files, so install the program under /usr, "
            "or set --image to an image that has it"
        )
    elif done.limit:
        remedy = f"; raise --max-{done.limit}"
    message = f"`{one_line(command, 60)}` {done.ending}{said and f' ({said})'}{remedy}"
    return TrialError(message, ("image",) if done.exit_code in (126, 127) else ())
