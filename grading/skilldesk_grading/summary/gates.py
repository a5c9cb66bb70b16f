"""The exit code of finished runs. A gate takes the place of the rule that everything must pass."""

from collections.abc import Iterator, Sequence

from skilldesk_grading.core.events import Gate
from skilldesk_grading.core.options import Options
from skilldesk_grading.summary.kinds import exit_code, summarize
from skilldesk_schemas.results.run import Run


def judge_runs(runs: Sequence[Run], options: Options) -> tuple[int, tuple[Gate, ...]]:
    code = exit_code(runs)
    gates = tuple(gate for run in runs for gate in _gates(run, options))
    if code == 3 or not gates:  # What is known of an incomplete run passes no gate.
        return code, ()
    return int(not all(gate.held for gate in gates)), gates


def is_strict(runs: Sequence[Run]) -> bool:
    """From the runs, since a resumed one keeps the flag that it began with."""
    return any(run.options.get("strict") for run in runs)


def _gates(run: Run, options: Options) -> Iterator[Gate]:
    main, least = summarize(run).main, options.min_pass_rate
    if least is not None and (rate := main.rate):
        held = rate.value >= least - 1e-9
        yield _gate(held, f"--min-pass-rate {least:g}: {run.skill_name} has {rate.value:.3g}")
    if options.fail_if_worse:
        yield _gate(
            main.decision != "worse", f"--fail-if-worse: {run.skill_name} is {main.decision}"
        )


def _gate(held: bool, finding: str) -> Gate:
    return Gate(held, f"{'Passed' if held else 'Failed'} {finding}.")
