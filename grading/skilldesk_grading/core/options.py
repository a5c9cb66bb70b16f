"""What the user asked of a run."""

from dataclasses import dataclass
from pathlib import Path

from skilldesk_grading.core.model import ModelChoice

# The newest Sonnet that the bundled price list knows, so that costs show by default.
DEFAULT_MODEL = "claude-sonnet-5-5"


@dataclass(frozen=True, slots=True)
class Options:
    cases: tuple[str, ...] = ()
    compare: bool = False
    agent: str = "anthropic"
    attach: str = "auto"
    model: str = DEFAULT_MODEL
    judge_model: str | None = DEFAULT_MODEL
    provider: str = "anthropic"
    judge_provider: str = "anthropic"
    base_url: str | None = None
    judge_base_url: str | None = None
    judge_effort: str | None = None
    max_output_tokens: int | None = None
    sandbox: str = "auto"
    timeout_s: float = 600.0
    max_turns: int = 50
    memory_mb: int = 2048
    processes: int = 512
    concurrency: int = 4
    executor: str = "local"
    ray_address: str | None = None  # None starts an instance on this machine.
    output_dir: Path | None = None
    replay_from: Path | None = None
    trials: int = 1
    baseline: str | None = None
    extra_skills: tuple[Path, ...] = ()
    effort: str | None = None
    image: str | None = None
    network: bool = False
    iteration: str | None = None
    max_cost: float | None = None
    max_tokens: int | None = None
    strict: bool = False
    skills_mode: str = "with"
    host_variables: tuple[str, ...] = ()  # Those that a task or a `cmd:` agent may read.
    given: frozenset[str] = frozenset()  # The options that a flag set.
    conditions: tuple[str, ...] = ("src",)
    seed: int = 42
    fault_mode: str = "once"
    fresh: bool = False
    resume: bool = False
    resume_from: Path | None = None  # None resumes the newest run.

    @property
    def agent_model(self) -> ModelChoice:
        size = self.max_output_tokens
        return ModelChoice(self.model, self.provider, self.effort, size, self.base_url)

    @property
    def judge(self) -> ModelChoice | None:
        if self.judge_model is None:
            return None
        how = self.judge_effort, self.max_output_tokens, self.judge_base_url
        return ModelChoice(self.judge_model, self.judge_provider, *how)
