"""The agents that test a task and not a skill: one knows the answer, and one does nothing."""

from dataclasses import replace

from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.sandbox.task_folders import AGENT_LOGS, install, variables_of
from skilldesk_schemas.results.trace import Call

_GRACE_S = 5  # So that the trial's own time limit is the one that ends it.


async def oracle_agent(attempt: Attempt) -> None:
    trial, sandbox, record = attempt.trial, attempt.tools.sandbox, attempt.record
    solution = trial.steps[0].solution
    if solution is None:
        raise TrialError("the oracle needs a task with a solution; change --agent", ("agent",))
    attempt.report("running solve.sh")
    command = await install(sandbox, solution)
    record.turns += 1
    record.calls.append(Call("oracle", "bash", {"command": command}, "It did not finish.", True))
    # Through a file, which keeps the output of a solution that runs out of time.
    script = f"""
        {command} >{AGENT_LOGS}/oracle.txt 2>&1
        status=$?
        cat {AGENT_LOGS}/oracle.txt
        [ $status = 0 ] || echo $status >{AGENT_LOGS}/exit-code.txt
        exit $status
    """
    limit_s, env = trial.timeout_s + _GRACE_S, variables_of(solution, trial.env, sandbox)
    done = await sandbox.run(script, timeout_s=limit_s, env=env)
    record.calls[-1] = replace(record.calls[-1], output=done.stdout, is_error=done.exit_code != 0)
    record.reply = f"solve.sh {done.ending}."


async def nop_agent(attempt: Attempt) -> None:
    attempt.record.reply = "Did nothing."
