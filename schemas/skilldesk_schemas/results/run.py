"""The results of a run: its arms and trials, with their rewards and costs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from skilldesk_schemas.formats.conditions import CONDITIONS
from skilldesk_schemas.formats.fingerprint import Fingerprint
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.formats.tasks.names import TASK_FILES
from skilldesk_schemas.results.traits import traits_of
from skilldesk_schemas.results.verdicts import Tally, Verdict, tally

Kind = Literal["evals", "triggers", "task", "audit", "ablation", "improvement", "web"]
Arm = str  # An arm's id.
WITH_SKILL, WITHOUT_SKILL = "with_skill", "without_skill"
ARMS = (WITH_SKILL, WITHOUT_SKILL)  # The arms that format 1 and arc-skill-eval know.
NOT_RUN = "not_run"  # The `stop_reason` of a trial that was set aside, as nothing could grade it.

_SOURCES = {"last-line": "the last line of output", "exit-status": "the exit status"}


class RunArm(NamedTuple):
    """One of the variants that a run tries.

    The first is always `with_skill`, the skill as written. Only its failures fail a case. Format 2
    stores these fields under `arms` in run.json, less the empty ones. An arm of --versus is
    measured against the first, and any other against the reference.
    """

    id: Arm
    label: str  # Reads well after a verb: "passes <without section 3> too".
    reference: bool = False  # The one arm that the others are compared with.
    versus: str = ""  # The KEY=VALUE of `--versus` that asked for it.
    # Only where its agent or model may differ from the run's.
    agent: str = ""
    agent_version: str = ""
    model: str = ""

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value != ""}


class TrialKey(NamedTuple):
    case_id: str
    arm: Arm = WITH_SKILL
    number: int = 1
    condition: str = "src"


class RunStage(NamedTuple):
    """Trials that were chosen together, from the results of the stages before."""

    name: str
    keys: tuple[TrialKey, ...]
    ended: bool = False  # Its results were acted on, so none of its trials runs again.


@dataclass(frozen=True, slots=True)
class Usage:
    """Stored as `token_usage` and `estimated_cost_usd`.

    `token_usage.complete` is present only when false. If no call reported its usage, the cost and
    the outer `total_tokens` of timing.json are null.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = 0.0  # None once any part has no known price.
    complete: bool = True  # False once a call reported no usage: the figures are lower bounds.

    @property
    def has_calls(self) -> bool:
        return self.total_tokens > 0 or not self.complete

    @property
    def is_known(self) -> bool:
        """False if calls were made, and none reported its usage."""
        return self.complete or self.total_tokens > 0

    @property
    def total_tokens(self) -> int:
        cached = self.cache_read_tokens + self.cache_write_tokens
        return self.input_tokens + self.output_tokens + cached

    def __add__(self, other: "Usage") -> "Usage":
        mine, theirs = self.cost_usd, other.cost_usd
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            None if mine is None or theirs is None else mine + theirs,
            self.complete and other.complete,
        )


@dataclass(frozen=True, slots=True)
class VerifierTest:
    """One test of a verifier that left CTRF or JUnit results."""

    name: str
    status: Literal["passed", "failed", "skipped"]
    message: str = ""
    file: str | None = None  # Relative to the task's folder.
    line: int | None = None  # Counted from 1.


@dataclass(frozen=True, slots=True)
class Reward:
    """Every trial of a task has one. Without a value, the trial's `error` says why.

    grading.json stores the fields, in order, as `reward`, `reward_state`, `reward_source`,
    `rewards`, `tests` (up to 1,000) and `reward_remarks`.
    """

    value: float | None
    # A timed-out agent is still graded, so that state may come with a value.
    state: Literal["graded", "timed-out", "error", "unloadable"] = "graded"
    source: str | None = None  # reward.json, reward.txt, last-line or exit-status.
    values: Mapping[str, float] = field(default_factory=dict)  # Every key of reward.json.
    tests: tuple[VerifierTest, ...] = ()
    remarks: str = ""  # What explains the value, such as failed tests or a limit that was reached.

    @property
    def headline(self) -> str:
        """The value, and where it was read from."""
        text = f"Reward {self.value or 0:.10g} from {_SOURCES.get(self.source or '', self.source)}"
        if set(self.values) == {"reward"}:
            return text
        keys = " ".join(", ".join(f"{k} {v:g}" for k, v in self.values.items()).split())
        return f"{text} ({f'{keys[:199]}…' if len(keys) > 200 else keys or 'no keys'})"


@dataclass(frozen=True, slots=True)
class TrialResult:
    """One trial, as its grading.json and timing.json hold it.

    grading.json has the verdicts as `assertion_results`, and `wasted` as `wasted_usage`, which the
    run's cost includes. In its `summary`, `ungraded` and `skipped` lie outside `total` and
    `pass_rate`. The `fingerprint` has digests of the case, its fixtures and the skill, which tell
    when the result is stale. A regrade keeps the file that it replaces as grading.N.json.

    timing.json has the agent's `usage`, and `steps` as `turns`. Its `stop_reason` is the model's
    last, in its provider's word, or ours, such as `turn_limit` or `time_limit`. `waited_ms`, if
    present, went on a busy model server and is no part of `duration_ms`.
    """

    key: TrialKey
    folder: Path  # Holds the seven artifacts.
    verdicts: tuple[Verdict, ...]
    error: str | None = None  # Why the trial could not find out. Its verdicts are then ungraded.
    skill_loaded: bool | None = None  # None where no skill was offered.
    fingerprint: Fingerprint | None = None
    usage: Usage = Usage()
    judge_usage: Usage = Usage()
    duration_ms: int = 0
    inputs: str | None = None  # A digest of all that the result depends on.
    reused_from: str | None = None  # The run that paid for it, if not this one.
    reward: Reward | None = None
    steps: int = 0
    stop_reason: str | None = None
    skill_calls: int = 0
    skill_failures: int = 0
    wasted: Usage = Usage()  # On earlier tries that broke, before the run was resumed.
    unreadable: bool = False  # Its files could not be read back, and `error` says why.
    user_usage: Usage = Usage()  # Of the model that played the user.
    earlier_usage: Usage | None = None  # The agent's, as shown by a regrade, which spent none.
    multiplied: bool = False  # A web task earns 1 or 0, and nothing for some of its checks.

    @property
    def product(self) -> float | None:
        """Of its verdicts. None if a verdict that is missing could change it."""
        found = {verdict.passed for verdict in self.verdicts}
        return 0.0 if False in found else 1.0 if found == {True} else None

    def counts(self, verdict: Verdict) -> bool:
        """Whether it goes into a rate. An arm with no skill is not blamed for not reading one."""
        method = verdict.assertion.get("method") if isinstance(verdict.assertion, dict) else None
        no_skill = self.key.arm != WITH_SKILL and self.skill_loaded is None
        return not (no_skill and method == "skill-read-required")


Trials = tuple[TrialResult, ...]


@dataclass(frozen=True)
class Run:
    """A run's plan, with the results of the trials that have ended.

    run.json holds the plan, with `planned` as `trials`. Among its `options`, `project` is a digest
    of the --workspace, and `looks` says how a run in rounds began: its `rounds`, and whether it was
    tested after `every_round`. Such a run lists only the trials of the rounds that began.

    A run in stages stores `staged_cases` as `cases`, and `is_complete` as `complete`. Each of its
    `stages` has a `name`, how many of the `trials` are its own, in order, and whether it `ended`.
    """

    folder: Path
    skill_name: str
    agent: str
    model: str | None
    sandbox: str
    planned: Mapping[TrialKey, str]  # Each trial's folder, relative to the run's.
    results: Mapping[TrialKey, TrialResult] = field(default_factory=dict)  # Those that ended.
    kind: Kind = "evals"
    source: Path | None = None  # The file that the cases came from.
    baseline: str | None = None  # The Git ref that the second arm ran, if it had a skill.
    options: Mapping[str, Any] = field(default_factory=dict)  # What it takes to resume it.
    arms: tuple[RunArm, ...] = ()  # The usual ones may be left out.
    agent_version: str = ""  # Of a client.
    caveats: tuple[str, ...] = ()  # Where that client showed the model less than the skill has.
    description: str = ""  # The skill's, for triggers.json. It is not stored in run.json.
    not_run: tuple[str, ...] = ()  # The cases that were set aside, as nothing could grade them.
    # By case, what its prompt refers to and its workspace did not hold.
    lacking: Mapping[str, str] = field(default_factory=dict)
    # These are for a run in stages, whose plan grows as it goes.
    stages: tuple[RunStage, ...] = ()
    most_trials: int = 0
    staged_cases: tuple[str, ...] = ()  # All that its stages may try.
    writer_usage: Usage = field(default_factory=Usage)  # Of the model that wrote variants.
    is_complete: bool = False  # No stage is left to choose.

    def __post_init__(self) -> None:
        # Format 1 stores no arms, so a new run must get the same ones as a run that is read back.
        if self.has_usual_arms:
            arms = [RunArm(WITH_SKILL, "with the skill")]
            if any(key.arm == WITHOUT_SKILL for key in self.planned):
                label = f"at {self.baseline}" if self.baseline else "without the skill"
                arms.append(RunArm(WITHOUT_SKILL, label, reference=True))
            object.__setattr__(self, "arms", tuple(arms))

    @property
    def has_usual_arms(self) -> bool:
        """The skill alone, or the skill against one baseline."""
        ids = tuple(arm.id for arm in self.arms)
        return ids in ((), ARMS[:1]) or (ids == ARMS and self.arms[1].reference)

    @property
    def is_staged(self) -> bool:
        return self.kind in ("ablation", "improvement")

    @property
    def is_strict(self) -> bool:
        """It began with --strict, and so stays strict wherever it is shown."""
        return bool(self.options.get("strict"))

    @property
    def without_skills(self) -> bool:
        """It began with `--skills-mode without`."""
        return self.options.get("skills_mode") == "without"

    @property
    def has_stages_left(self) -> bool:
        return self.is_staged and not self.is_complete

    def in_stage(self, name: str) -> list[TrialResult]:
        """The trials that ended, of all the stages of that name."""
        keys = (key for stage in self.stages if stage.name == name for key in stage.keys)
        return [self.results[key] for key in keys if key in self.results]

    @property
    def has_further_arms(self) -> bool:
        return any(arm.versus for arm in self.arms)

    @property
    def attempted_by(self) -> str:
        """The model or the agent; for a client, its version and the model."""
        return self.attempted_in(self.arms[0])

    def attempted_in(self, arm: RunArm) -> str:
        of = arm if arm.agent else self
        client = f"{of.agent} {of.agent_version}".strip() if traits_of(of.agent).client else ""
        return ", ".join(filter(None, (client, of.model))) or of.agent

    def against(self, arm: RunArm) -> RunArm | None:
        """The arm that it is compared with: the one from which it differs in one thing."""
        if arm.reference or not self.compared:
            return None
        return self.arms[0] if arm.versus else next(each for each in self.arms if each.reference)

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def home(self) -> Path:
        """The folder of the skill, as far as the run knows it."""
        if self.source and self.kind in ("task", "audit") and self.source.name not in TASK_FILES:
            return self.source  # A folder of tasks.
        return Layout(self.source, None).home if self.source else self.folder.parent.parent

    def finished(self) -> dict[TrialKey, TrialResult]:
        """The trials that need no second try: one that a cap or an outage cut short does."""
        return {key: result for key, result in self.results.items() if not result.error}

    def unjudged(self) -> list[TrialKey]:
        """The finished trials about which a resumed run asks its judge again."""
        if self.options.get("judge_model") is None:
            return []
        # Later stages were chosen from an ended one's results as they were.
        settled = {key for stage in self.stages if stage.ended for key in stage.keys}
        return [
            key
            for key, result in self.finished().items()
            if key not in settled and any(verdict.unanswered for verdict in result.verdicts)
        ]

    @property
    def has_work_left(self) -> bool:
        lacks_trials = len(self.finished()) < len(self.planned)
        return lacks_trials or self.has_stages_left or bool(self.unjudged())

    @cached_property
    def trials(self) -> int:
        return max((key.number for key in self.planned), default=1)

    @property
    def compared(self) -> bool:
        return len(self.arms) > 1

    @cached_property
    def keys_by_case(self) -> dict[str, list[TrialKey]]:
        keys: dict[str, list[TrialKey]] = {}
        for key in self.planned:
            keys.setdefault(key.case_id, []).append(key)
        # Stages come to the cases in any order, and a reader expects the file's.
        return {case: keys[case] for case in self.staged_cases if case in keys} | keys

    @property
    def case_ids(self) -> list[str]:
        return list(self.keys_by_case)

    @cached_property
    def conditions(self) -> list[str]:
        """Those that were asked for, though some may have no trial."""
        used = {key.condition for key in self.planned}
        asked = self.options.get("conditions")
        asked = asked if isinstance(asked, list | tuple) else ()
        return [name for name in CONDITIONS if name in used or name in asked]

    def case(self, case_id: str) -> "CaseResult":
        """A planned case under its first condition, with the trials of it that ended."""
        keys = self.keys_by_case[case_id]
        names = sorted({key.condition for key in keys}, key=CONDITIONS.index)
        ended = [self.results[key] for key in keys if key in self.results]

        def under(name: str, shifted: tuple[CaseResult, ...] = ()) -> CaseResult:
            trials = [trial for trial in ended if trial.key.condition == name]
            arms = {arm.id: tuple(t for t in trials if t.key.arm == arm.id) for arm in self.arms}
            return CaseResult(case_id, arms, name, shifted)

        return under(names[0], tuple(map(under, names[1:])))

    def cases(self) -> dict[str, "CaseResult"]:
        return {case_id: self.case(case_id) for case_id in self.keys_by_case}


@dataclass(frozen=True, slots=True)
class CaseResult:
    """The trials of one case that ended under one condition."""

    case_id: str
    arms: Mapping[Arm, Trials]  # In the run's order.
    condition: str = "src"
    shifted: tuple["CaseResult", ...] = ()  # The same case under the run's other conditions.

    @property
    def main(self) -> Trials:
        """The trials of the skill as written."""
        return self.arms[WITH_SKILL]

    @property
    def trials(self) -> Trials:
        return tuple(trial for arm in self.arms.values() for trial in arm)


def tally_trials(trials: Iterable[TrialResult]) -> Tally:
    return tally(v for trial in trials for v in trial.verdicts if trial.counts(v))
