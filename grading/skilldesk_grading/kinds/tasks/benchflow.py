"""How BenchFlow starts a task.md's scripts, where that differs from Harbor's way."""

from dataclasses import replace
from shlex import quote

from skilldesk_grading.core.step import Program, Step
from skilldesk_schemas.formats.tasks.md_running import Strategy, reward_range
from skilldesk_schemas.formats.tasks.task import TaskDocument


def as_in_benchflow(step: Step, document: TaskDocument, strategy: Strategy) -> Step:
    tests = step.verifier.program
    tests = replace(
        tests,
        command=strategy.command and f"cd {quote(tests.folder)} && {strategy.command}",
        # Its verifiers call `pip install` on images that forbid that by default.
        env=(("PIP_BREAK_SYSTEM_PACKAGES", "1"), *tests.env),
        # Scripts that were moved from `tests/` still name that folder.
        copy=None if tests.folder == "/tests" else "/tests",
    )
    verifier = replace(step.verifier, program=tests, reward_range=reward_range(document))
    return replace(step, grader=verifier, solution=step.solution and _by_bash(step.solution))


def _by_bash(solution: Program) -> Program:
    return replace(solution, command=f"bash {solution.folder}/{solution.entry}")
