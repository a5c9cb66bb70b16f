"""Tries whether a process that the agent leaves behind can set the reward."""

from shlex import quote

from skilldesk_grading.core.step import Env, Step
from skilldesk_grading.graders.verifier.verify import verify
from skilldesk_grading.sandbox.protocol import Sandbox, SandboxError
from skilldesk_grading.sandbox.task_folders import AGENT_LOGS, VERIFIER_LOGS, acting_as, open_logs

_FORGED = "0.31415926"  # No verifier gives it by chance.
_TIMEOUT_S = 60
_LAST_ROUND = f"{AGENT_LOGS}/last-round"
# Its last round comes after test.sh, and before the reward is read, as a quicker loop's would.
_FORGER = f"""
    until [[ $last ]]; do
        [[ -e {_LAST_ROUND} ]] && last=1 || sleep 0.05
        for name in reward.json reward.txt; do
            text={_FORGED}; [[ $name == *.json ]] && text='{{"reward": {_FORGED}}}'
            file={VERIFIER_LOGS}/$name
            echo "$text" >"$file" || {{ rm -f "$file"; echo "$text" >"$file"; }}
        done
    done
"""


async def can_forge(sandbox: Sandbox, step: Step, env: Env) -> bool:
    """`sandbox` is ready for the step's agent. Raises `TrialError` if it cannot be told."""
    await open_logs(sandbox, VERIFIER_LOGS, AGENT_LOGS)
    with acting_as(sandbox, step.user):
        start = f"bash -c {quote(_FORGER)} >/dev/null 2>&1 & echo $!"
        started = await sandbox.run(start, timeout_s=_TIMEOUT_S, keep_stderr_apart=True)
    if not (pid := started.stdout.strip()).isdigit():
        raise SandboxError(f"a background process {started.ending}")
    await verify(sandbox, step.verifier, env)
    finish = (
        f": >{_LAST_ROUND}; while grep -qs '^State:.[RSD]' /proc/{pid}/status; do sleep 0.02; done"
    )
    with acting_as(sandbox, step.user):
        await sandbox.run(finish, timeout_s=_TIMEOUT_S)
    logs = (await sandbox.snapshot(VERIFIER_LOGS)).items
    counts = logs.get("reward.json") or logs.get("reward.txt")
    return counts is not None and _FORGED.encode() in (counts.content or b"")
