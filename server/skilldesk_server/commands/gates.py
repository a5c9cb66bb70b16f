"""The exit code of finished runs. A gate takes the place of the rule that everything must pass."""

import argparse
from collections.abc import Iterator, Sequence

from skilldesk_grading.summary.kinds import exit_code
from skilldesk_grading.summary.statistics import delta_estimate, rate_estimate, verdict
from skilldesk_schemas.results.run import Run


def judge_runs(runs: Sequence[Run], args: argparse.Namespace) -> tuple[int, tuple[str, ...]]:
    code = exit_code(runs, strict=is_strict(runs))
    gates = [gate for run in runs for gate in _gates(run, args)]
    if code == 3 or not gates:  # What is known of an incomplete run passes no gate.
        return code, ()
    lines = (f"{'Passed' if held else 'Failed'} {text}." for held, text in gates)
    return int(not all(held for held, _ in gates)), tuple(lines)


def is_strict(runs: Sequence[Run]) -> bool:
    """From the runs, since a resumed one keeps the flag that it began with."""
    return any(run.options.get("strict") for run in runs)


def _gates(run: Run, args: argparse.Namespace) -> Iterator[tuple[bool, str]]:
    cases, least = list(run.cases().values()), getattr(args, "min_pass_rate", None)
    if least is not None and (rate := rate_estimate(cases, "with_skill")):
        held = rate.value >= least - 1e-9
        yield held, f"--min-pass-rate {least:g}: {run.skill_name} has {rate.value:.3g}"
    if getattr(args, "fail_if_worse", False):
        decision = verdict(delta_estimate(cases, run.agent == "replay"))
        yield decision != "worse", f"--fail-if-worse: {run.skill_name} is {decision}"
