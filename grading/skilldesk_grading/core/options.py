"""Every option of a run, declared once.

The flags, the editor's settings, `skilldesk.toml` and what `--resume` restores all come from the
fields of `Options`.
"""

import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from skilldesk_grading.core.model import EFFORTS, SDK_PROVIDERS, ModelChoice
from skilldesk_grading.core.values import (
    ADDRESS,
    COUNT,
    INTEGER,
    NUMBER,
    PATH,
    RATE,
    SWITCH,
    TEXT,
    URL,
    ValueType,
    list_of,
    one_of,
)
from skilldesk_schemas.formats.conditions import CONDITIONS
from skilldesk_schemas.results.traits import CLIENT_NAMES, traits_of

# The newest Sonnet that the bundled price list knows, so that costs show by default.
DEFAULT_MODEL = "claude-sonnet-5-5"

ROUNDS = 5  # The most that --until-decided runs, or adds to a finished run, by default.
MAX_ROUNDS = 100
SANDBOXES = ("auto", "bubblewrap", "docker", "files", "none")

_T = TypeVar("_T")


class Option(NamedTuple):
    type: ValueType
    help: str  # Empty for an option that has no flag of its own.
    metavar: str | None = None
    flag: str = ""  # By default, the field's name with dashes.
    in_editor: bool = False  # It has a setting, named as its flag is, in camel case.
    called: str = ""  # What the editor calls one that has no setting, such as its lens.
    # What a repository may do in skilldesk.toml: give the value, or lower the default.
    repository: Literal["sets", "lowers"] | None = None
    # Whether run.json keeps it, for --resume. A run folder may come with a repository, so what
    # only the user may choose is never restored from it: the user must repeat it.
    stored: Literal["always", "if set", "to repeat"] | None = None

    @property
    def setting(self) -> str:
        return re.sub("-(.)", lambda found: found[1].upper(), self.flag.removeprefix("--"))


def _option(
    default: _T, type: ValueType, help: str = "", metavar: str | None = None, **more: Any
) -> _T:
    return field(default=default, metadata={"option": Option(type, help, metavar, **more)})


_PROVIDER = one_of(*SDK_PROVIDERS)
_EFFORT = one_of(*EFFORTS)
_SANDBOX = one_of(*SANDBOXES)._replace(choices=None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    # fmt: off
    compare: bool = _option(
        False, SWITCH, "run each case without the skill too, and say whether the skill helps",
        called="Compare", stored="always")
    strict: bool = _option(
        False, SWITCH, "also fail on a soft assertion, which otherwise only reports a miss",
        stored="always")
    conditions: tuple[str, ...] = _option(
        ("src",), list_of(one_of(*CONDITIONS)),
        "src is the case as written (the default), and tgt is its second context, which you "
        "write. -perc changes how the inputs look, and -exec makes a tool fail in passing; "
        "repeatable", flag="--condition", stored="always")
    seed: int = _option(
        42, INTEGER, "the seed for the conditions' random changes (default: {})", "N",
        stored="always")
    fault_mode: str = _option(
        "once", one_of("once", "multiple", "random"),
        "which tool calls fail under -exec: the first, each new one, or about half (default: {})",
        stored="always")
    fresh: bool = _option(
        False, SWITCH,
        "run the baseline (what the skill is compared with) again, even if an earlier result "
        "could be reused", stored="always")
    trials: int = _option(
        1, COUNT, "run each case this many times (default: {})", "N", in_editor=True,
        stored="always")
    until_decided: bool = _option(
        False, SWITCH,
        "repeat the comparison until it is clear which side is better, for at most --trials "
        f"rounds (default: {ROUNDS}). With --resume, add rounds to an inconclusive comparison",
        in_editor=True, stored="if set")
    attach: str = _option(
        "auto", one_of("auto", "catalogue", "inline"),
        "catalogue lets the agent choose to load the skill, and inline puts its text in the "
        "prompt. The default, auto, is catalogue unless the skill has disable-model-invocation",
        in_editor=True, stored="always")
    skills_mode: str = _option(
        "with", one_of("with", "without"), "whether a task gets its skills (default: {})",
        stored="always")
    baseline: str | None = _option(
        None, TEXT, "compare with the skill as it was at this Git commit or branch", "GIT_REF",
        in_editor=True, stored="always")
    versus: tuple[str, ...] = _option(
        (), list_of(TEXT, "a list of KEY=VALUE"),
        "also compare with another model (model=NAME), another client (agent=CLIENT), or the "
        "skill as an earlier run had it (run=RUN or run=last); up to eight times", "KEY=VALUE",
        in_editor=True, stored="to repeat")
    cases: tuple[str, ...] = _option(
        (), list_of(TEXT), "run only this case; repeatable", "ID", flag="--case", called="Run")
    skills: tuple[str, ...] = _option(
        (), list_of(TEXT), "in a folder of skills, run only this one; repeatable", "FOLDER",
        flag="--skill", called="a terminal run's skill")
    changed: str | bool = _option(
        False, TEXT._replace(load=lambda ref: "HEAD" if ref is True else ref),
        "run only what your changes since this Git commit or branch touch (default: HEAD)", "REF")
    extra_skills: tuple[Path, ...] = _option(
        (), list_of(PATH), "offer the agent this skill too, or a folder of skills; repeatable",
        "PATH", flag="--extra-skill", called="a terminal run's extra skills")
    all_conditions: bool = _option(False, SWITCH, "run under all six conditions")
    max_trials: int | None = _option(
        None, COUNT, "the most trials in all", "N", in_editor=True, stored="if set")
    without: tuple[str, ...] = _option(
        (), list_of(TEXT),
        "only compare the skill with and without this section; repeat it to cut several together",
        "HEADING", called="Try without this section", stored="if set")
    sections: tuple[str, ...] = _option(
        (), list_of(TEXT), "draft cases for this section alone; repeatable", "HEADING",
        flag="--section", called="Draft cases for this section")
    part: str = _option(
        "body", one_of("body", "description"),
        "body improves the instructions against the test cases, and description improves when "
        "the skill is chosen, against evals/triggers.json (default: {})", called="Improve",
        stored="if set")
    candidates: tuple[Path, ...] = _option(
        (), list_of(PATH), "test your own version of SKILL.md, and ask for no rewrite; repeatable",
        "FILE", flag="--candidate", in_editor=True, stored="to repeat")
    apply: bool = _option(
        False, SWITCH, "write the new text to SKILL.md, if its gain is confirmed", called="Apply")

    sites: tuple[str, ...] = _option(
        (), list_of(TEXT), "run only this site: gitlab, magento or wordpress; repeatable", "SITE",
        flag="--site", called="a terminal run's choice of sites")
    browser: Path | None = _option(
        None, PATH, "the Chromium to start (default: the one on PATH)", "PATH", in_editor=True)
    headed: bool = _option(
        False, SWITCH, "show the browser's window", called="a terminal run's visible browser")
    site_command: str | None = _option(
        None, TEXT,
        "your command to switch a site's version or reset it, which is run as `CMD SITE "
        "v1|v2|reset`", "CMD", in_editor=True)
    out: Path | None = _option(
        None, PATH,
        "the folder for per_task.jsonl, which has one record for each trial (default with "
        "--site, --all or --save-trajectories: runs/latest)", "DIR",
        called="a terminal run's folder for records")
    save_trajectories: bool = _option(
        False, SWITCH, "copy each trial's steps to --out as well",
        called="a terminal run's copy of the steps")

    model: str = _option(
        DEFAULT_MODEL, TEXT,
        "the agent's model (default: the one in skilldesk.toml, or else {}; claude-code, codex "
        "and gemini choose their own)", "MODEL",
        in_editor=True, repository="sets", stored="always")
    effort: str | None = _option(None, _EFFORT, stored="always")
    provider: str = _option(
        "anthropic", _PROVIDER,
        "the API through which the model is asked. openai also suits OpenRouter, Ollama, vLLM "
        "and llama.cpp (default: {})", in_editor=True, stored="to repeat")
    base_url: str | None = _option(
        None, URL,
        "another server that speaks the provider's API, and gets its key. For openai, the URL "
        "ends in /v1", "URL", in_editor=True)
    max_output_tokens: int | None = _option(
        None, COUNT, "the most tokens in one answer (default: fitted to the model)", "N",
        in_editor=True, stored="if set")
    judge_model: str | None = _option(
        DEFAULT_MODEL, TEXT,
        "the judge's model (default: the one in skilldesk.toml, or else the agent's)", "MODEL",
        in_editor=True, repository="sets", stored="always")
    judge_effort: str | None = _option(None, _EFFORT, stored="if set")
    judge_provider: str = _option(
        "anthropic", _PROVIDER, "the judge's API (default: the agent's)",
        in_editor=True, stored="to repeat")
    judge_base_url: str | None = _option(
        None, URL, "the judge's server (default: the agent's, if they share a provider)", "URL",
        in_editor=True)
    judge_agent: str | None = _option(
        None, one_of(*CLIENT_NAMES),
        "let this client (an agent program) be the judge, with its tools off", in_editor=True,
        stored="to repeat")
    no_judge: bool = _option(
        False, SWITCH, "skip the assertions that need a judge",
        called="a terminal run's no-judge mode")
    labels: bool = _option(
        False, SWITCH,
        "grade nothing, but test the judge against your corrections from `skilldesk label`")

    agent: str = _option(
        "anthropic", TEXT,
        "anthropic (the default) is the built-in agent, for any provider. Clients are agent "
        f"programs that you install: {', '.join(CLIENT_NAMES)}. With no model, replay repeats a "
        "stored run's actions, oracle runs a task's own solution, and nop does nothing. Your own "
        "agent is module:attribute in Python, or cmd:COMMAND", "NAME", in_editor=True)
    login: bool = _option(
        False, SWITCH,
        "with --agent claude-code or codex, use your sign-in in place of an API key. The client "
        "then runs on this machine, in its own weaker sandbox", in_editor=True, stored="to repeat")
    offline: bool = _option(
        False, SWITCH,
        "ask no model, and repeat the agent's actions from a stored run or from evals/replay/; the "
        "same as --agent replay --no-judge",
        called="a terminal run's offline mode")
    replay_from: Path | None = _option(None, PATH, "the run to replay (default: the newest)", "RUN")

    sandbox: str = _option(
        "auto", _SANDBOX,
        "bubblewrap (Linux) and docker give the agent a shell, files gives it only file tools, "
        "and none lets it run commands as you. The default, auto, takes the first of bubblewrap, "
        "docker and files that works", "NAME", in_editor=True)
    image: str | None = _option(
        None, TEXT, "the container image for the docker sandbox", in_editor=True)
    network: bool = _option(
        False, SWITCH, "let the sandbox reach the network", flag="--allow-network", in_editor=True)
    host_variables: tuple[str, ...] = _option(
        (), list_of(TEXT, "a list of variable names"),
        "let a task or a cmd: agent read this environment variable of yours; repeatable", "NAME",
        flag="--allow-env", in_editor=True)
    workspace: Path | None = _option(
        None, PATH, "start each case in a copy of this project", "DIR",
        in_editor=True, stored="to repeat")
    mounts: tuple[Path, ...] = _option(
        (), list_of(PATH, "a list of folders"),
        "lend the sandbox a Python virtual environment or a Node install, read-only; repeatable",
        "DIR", flag="--mount", in_editor=True)
    timeout_s: float = _option(
        600.0, NUMBER._replace(load=float), "the agent's time limit in one trial (default: {:g})",
        "SECONDS", flag="--case-timeout", in_editor=True, repository="lowers", stored="always")
    max_turns: int = _option(
        50, COUNT, "the most answers of the model in one trial (default: {})", "N", in_editor=True,
        repository="lowers", stored="always")
    memory_mb: int = _option(
        2048, COUNT, "the memory limit of one trial (default: {})", "MB", flag="--max-memory",
        called="the memory limit of a run in a terminal", repository="lowers")
    processes: int = _option(
        512, COUNT, "the most processes in one trial (default: {})", "N", flag="--max-processes",
        called="the process limit of a run in a terminal", repository="lowers")

    concurrency: int = _option(4, COUNT, "how many trials run at once (default: {})", "N")
    executor: str = _option(
        "local", one_of("local", "ray"), "ray runs the trials on a Ray cluster (default: {})")
    ray_address: str | None = _option(
        None, ADDRESS, "the head of a Ray cluster (default: start Ray on this machine)",
        "HOST:PORT")
    resume: Path | bool = _option(  # True resumes the newest run.
        False, PATH._replace(load=lambda run: run is True or PATH.load(run)),
        "finish a run that was interrupted (default: the newest)", "RUN", called="Resume")

    dry_run: bool = _option(False, SWITCH, "list the trials and their likely cost, and run none")
    max_cost: float | None = _option(
        None, NUMBER,
        "stop before spending more than this many US dollars; calls that are under way can "
        "overshoot", "USD", in_editor=True)
    max_tokens: int | None = _option(
        None, COUNT, "stop before using more than this many tokens", "N",
        called="a terminal run's cap on tokens")
    min_pass_rate: float | None = _option(
        None, RATE, "fail only if the pass rate is below this, as in 0.8 or 80%%", "RATE")
    fail_if_worse: bool = _option(
        False, SWITCH,
        "compare, and fail only if the skill is clearly worse, or if a case or an assertion "
        "clearly broke")
    output_dir: Path | None = _option(None, PATH, "keep runs here, not in evals-runs/", "DIR")
    iteration: str | None = _option(
        None, TEXT, "keep the run in a subfolder named iteration-NAME", "NAME")
    # fmt: on

    given: frozenset[str] = frozenset()  # The options that the user set.

    @property
    def agent_model(self) -> ModelChoice:
        size = self.max_output_tokens
        client = self.agent if traits_of(self.agent).client else None
        how = self.effort, size, self.base_url
        return ModelChoice(self.model, self.provider, *how, client, self.login)

    @property
    def trial_model(self) -> ModelChoice | None:
        """None for an agent that asks no model of ours."""
        return self.agent_model if traits_of(self.agent).uses_model else None

    def runs_folder(self, name: str, usual: Path) -> Path:
        """Under --output-dir, each skill or suite has a folder of its `name`."""
        return self.output_dir / name if self.output_dir else usual

    @property
    def loads_plugins(self) -> bool:
        return traits_of(self.agent).loads_plugins and not self.login

    @property
    def judge(self) -> ModelChoice | None:
        if self.judge_model is None:
            return None
        how = self.judge_effort, self.max_output_tokens, self.judge_base_url
        login = self.login and traits_of(self.judge_agent or "").signs_in
        return ModelChoice(self.judge_model, self.judge_provider, *how, self.judge_agent, login)


DEFAULTS = Options()
OPTIONS: dict[str, Option] = {
    each.name: option._replace(flag=option.flag or f"--{each.name.replace('_', '-')}")
    for each in fields(Options)
    if (option := each.metadata.get("option"))
}
