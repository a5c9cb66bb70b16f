"""Fits a plan to `--login`, where nothing of a repository's may run outside a sandbox."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from skilldesk_grading.agents.clients.login.session import LOGINS
from skilldesk_grading.agents.clients.presets import PRESETS
from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.options import DEFAULTS
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.sandbox import LOGIN_SANDBOX, File
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.trial import SkillCopy, Trial
from skilldesk_grading.engine.variants import rewritten, text_of
from skilldesk_grading.sandbox.choose import choose_sandbox
from skilldesk_schemas.formats.skill import read_skill
from skilldesk_schemas.results.traits import traits_of

_USE_A_KEY = "turn off --login, and use a key"
# In any folder, and in any case, these configure a client or Git.
_CONFIG = {".claude", ".claude-plugin", ".codex", ".codex-plugin", ".agents", ".mcp.json", ".git"}
_ABOVE = (".git/HEAD", ".claude/skills", ".claude/commands", ".claude/agents")
# The frontmatter that grants nothing. A list of what to drop would miss a client's next field.
_HARMLESS = {
    *("name", "description", "when_to_use", "argument-hint", "arguments", "paths"),
    *("disable-model-invocation", "disallowed-tools", "model", "effort", "context", "agent"),
    *("license", "compatibility", "metadata", "version"),
}
_INJECTED = re.compile(r"(?<!\S)!`[^`]+`|```!")


def require_host() -> None:
    """Raise `Unavailable` where a client's own sandbox would not hold."""
    if sys.platform == "win32":
        raise Unavailable(f"--login needs Linux, WSL 2 or macOS; {_USE_A_KEY}", ("login",))
    if os.geteuid() == 0:
        raise Unavailable(
            "--login cannot run as root, whom a client's own sandbox does not hold; "
            f"run it as an ordinary user, or {_USE_A_KEY}",
            ("login",),
        )
    temp, home = Path(tempfile.gettempdir()).resolve(), Path.home().resolve()
    for folder in (temp, *temp.parents):
        if folder != home and (found := [name for name in _ABOVE if (folder / name).exists()]):
            raise Unavailable(
                f"a client would find {folder / found[0]} above its workspace; "
                "point TMPDIR at another folder",
                ("TMPDIR",),
            )
    if sys.platform == "linux":
        try:
            choose_sandbox("bubblewrap")
        except Unavailable as error:
            message = f"--login needs the client's own sandbox, and {error}"
            raise Unavailable(message, ("login",)) from None


def confined(plans: Sequence[Plan]) -> list[Plan]:
    """Raise `InvalidInput` for what only our own sandbox could run."""
    options = plans[0].options
    folders = (options.output_dir, *(path.parent for path in options.extra_skills))
    hidden = {
        *(str(folder) for folder in folders if folder),
        *(str(folder) for plan in plans for folder in (plan.runs_folder, plan.source.parent)),
        *(folder for plan in plans for trial in plan.trials for folder in trial.sandbox.hidden),
    }
    fitted = [_confined(plan, tuple(sorted(hidden))) for plan in plans]
    require_host()
    return fitted


def login_client(plan: Plan) -> str | None:
    """The client with which `--login` would take this plan as it is, if any."""
    options = plan.options
    agent = "claude-code" if options.agent == DEFAULTS.agent else options.agent
    is_varied = plan.kind == "web" or options.conditions != DEFAULTS.conditions
    if options.workspace or options.mounts or is_varied:
        return None
    try:
        for trial in plan.trials:
            _require_no_setup(trial, plan)
        for skill in {skill for trial in plan.trials for skill in trial.skills}:
            _require_inert(skill)
    except InvalidInput:
        return None
    return agent if traits_of(agent).provider == options.provider and agent in LOGINS else None


def login_note(model: ModelChoice) -> Note:
    assert model.client
    title = PRESETS[model.client].title
    # Of the two clients, only Claude Code is given its provider's variable.
    variable = os.environ.get("ANTHROPIC_BASE_URL") if model.provider == "anthropic" else None
    url = model.base_url or variable
    server = f" It sends your login to {urlsplit(url).hostname}." if url else ""
    return Note(
        f"--login starts your own {title} on this machine, one trial at a time, and its vendor's "
        f"terms and your plan's limits apply.{server} Its sandbox is weaker than skilldesk's: the "
        "client itself runs as you, the agent can read system files, and memory and processes "
        f"have no limit. {LOGINS[model.client].gets_in} The cost is unknown.",
        ("login",),
    )


def _confined(plan: Plan, hidden: tuple[str, ...]) -> Plan:
    left_out: dict[str, None] = {}

    @cache
    def skill_of(skill: SkillCopy) -> SkillCopy:
        if skill.role == "target" or plan.kind != "triggers":  # A rival is only listed.
            _require_inert(skill)
        text, dropped = _harmless_text(skill)
        left_out.update(dict.fromkeys(f"`{key}` of `{skill.name}`" for key in dropped))
        files = (f._replace(content=text) if f.path == "SKILL.md" else f for f in skill.files)
        return replace(skill, files=without_config(tuple(files)), place="", plugin_root="")

    def without_config(files: tuple[File, ...]) -> tuple[File, ...]:
        left_out.update(dict.fromkeys(found for f in files for found in _config_in(f.path)))
        return tuple(file for file in files if not any(_config_in(file.path)))

    def trial_of(trial: Trial) -> Trial:
        _require_no_setup(trial, plan)
        if trial.shared:  # Beside an installed skill, they could configure the client.
            left_out["what a skill uses outside its own folder"] = None
        return replace(
            trial,
            sandbox=replace(trial.sandbox, name=LOGIN_SANDBOX, hidden=hidden),
            files=without_config(trial.files),
            shared=(),
            skills=tuple(map(skill_of, trial.skills)),
        )

    trials, notes = tuple(map(trial_of, plan.trials)), [login_note(plan.options.agent_model)]
    if left_out:
        names = one_line(", ".join(left_out), 300)
        message = f"Left out, since --login gives a repository's files no power: {names}."
        notes.append(Note(message, ("login",)))
    return replace(plan, trials=trials, notes=(*notes, *plan.notes))


def harmless_variant(skill: SkillCopy) -> SkillCopy:
    """A text that comes after the plan was confined gets no more power than the skill's own."""
    _require_inert(skill)
    return rewritten(skill, _harmless_text(skill)[0].decode())


def _require_no_setup(trial: Trial, plan: Plan) -> None:
    if trial.is_task:
        raise InvalidInput(
            f"a task needs paths of its own and a verifier, which only skilldesk's sandbox gives; "
            f"{_USE_A_KEY}",
            ("login",),
        )
    if trial.checkers and sys.platform != "linux":
        raise InvalidInput(
            f"{plan.source}: case `{trial.key.case_id}` has a `command` assertion, which --login "
            f"can run only on Linux; choose other cases with --case, or {_USE_A_KEY}",
            ("login",),
        )
    if trial.setup:
        raise InvalidInput(
            f"{plan.source}: case `{trial.key.case_id}` has `setup`, mocks or Git state, which "
            f"--login would run outside a sandbox; choose other cases with --case, or {_USE_A_KEY}",
            ("login",),
        )


def _require_inert(skill: SkillCopy) -> None:
    if injected := _INJECTED.search(skill.body):
        raise InvalidInput(
            f"`{skill.name}` injects a command ({one_line(injected[0], 60)}), which --login does "
            f"not run; {_USE_A_KEY}",
            ("login",),
        )
    if "CLAUDE_PLUGIN_ROOT" in skill.body:
        raise InvalidInput(
            f"`{skill.name}` uses its plugin's files, and --login loads no plugin; {_USE_A_KEY}",
            ("login",),
        )


def _harmless_text(skill: SkillCopy) -> tuple[bytes, list[str]]:
    """SKILL.md with its frontmatter written anew, so that no client reads more in it than we do."""
    read = read_skill(text_of(skill))
    if read.frontmatter is None:
        raise InvalidInput(
            f"the frontmatter of `{skill.name}` cannot be read, so --login cannot tell what it "
            "grants; `skilldesk check` says why",
            ("login",),
        )
    fields = read.frontmatter.plain()
    lines = "".join(
        f"{key}: {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in fields.items()
        if key in _HARMLESS
    )
    text = f"---\n{lines}---\n{read.body}".encode(errors="replace")
    return text, [key for key in fields if key not in _HARMLESS]


def _config_in(path: str) -> Iterator[str]:
    """The path as far as its first name that configures a client, if it has one."""
    parts = path.split("/")
    for depth, part in enumerate(parts, 1):
        if part.casefold() in _CONFIG:
            yield "/".join(parts[:depth])
            return
