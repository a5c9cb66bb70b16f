"""What the user asked for, from the terminal or the editor, and the options that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.model import PROVIDERS
from skilldesk_grading.core.model_names import PREFIXES, read_model
from skilldesk_grading.core.options import DEFAULTS, MAX_ROUNDS, OPTIONS, ROUNDS, Options
from skilldesk_grading.core.versus import read_versus
from skilldesk_schemas.files import as_on_disk
from skilldesk_schemas.formats.conditions import CONDITIONS
from skilldesk_schemas.results.traits import TRAITS, family_of, traits_of

_MAX_CONCURRENCY = 1024


@dataclass(frozen=True, slots=True)
class RunRequest:
    """All of it is JSON, so that the editor can send it to the process that runs it."""

    command: str
    paths: tuple[str, ...] = ()
    given: Mapping[str, Any] = field(default_factory=dict)  # By the name of a field of `Options`.
    from_workspace: tuple[str, ...] = ()  # Those that a repository's editor settings gave.

    @property
    def targets(self) -> list[Path]:
        return [as_on_disk(Path(path)) for path in self.paths]

    def adding(self, **given: Any) -> "RunRequest":
        return replace(self, given={**self.given, **given})

    def options(self, repository: Mapping[str, Any] | None = None) -> Options:
        """`repository` is what skilldesk.toml says, by each flag's name. The user's word wins."""
        values = {name: OPTIONS[name].type.load(value) for name, value in self.given.items()}
        if values.get("agent") == "reference":  # SkillShift's name for its built-in agent.
            values["agent"] = DEFAULTS.agent
        chosen = frozenset(values)
        for name, option in OPTIONS.items():
            value = (repository or {}).get(option.flag.removeprefix("--"))
            if value and option.repository == "lowers":
                values.setdefault(name, option.type.load(min(value, getattr(DEFAULTS, name))))
            elif value and option.repository == "sets":
                values.setdefault(name, value)
        options = Options(**values, given=chosen)
        if options.login:
            _check_login(options, only_judges=self.command == "regrade" and "agent" not in chosen)
        from_user = chosen.difference(self.from_workspace)
        return _without_shorthands(
            _with_models(options, values.get("model"), values.get("judge_model"), from_user)
        )


def _without_shorthands(options: Options) -> Options:
    conditions = CONDITIONS if options.all_conditions else options.conditions
    if options.ray_address and options.executor != "ray":
        raise InvalidInput("--ray-address is for the Ray executor; add --executor ray")
    if options.ray_address and options.mounts:
        raise InvalidInput(
            "--mount lends a folder of this machine, which a cluster's workers lack; put the "
            "tools in an image for --image, or leave out --ray-address",
            ("mounts", "image"),
        )
    faults = options.resume or any(name.endswith("-exec") for name in conditions)
    if "fault_mode" in options.given and not faults:
        raise InvalidInput("--fault-mode is for the -exec conditions; add --condition src-exec")
    further = read_versus(options)
    # An earlier run's version of the skill serves a gate as its baseline.
    gate_needs_one = options.fail_if_worse and all(each.key != "run" for each in further)
    if options.until_decided:
        options = _in_rounds(options)
    return replace(
        options,
        agent=_agent(options),
        versus=tuple(map(str, further)),
        compare=bool(options.compare or options.baseline or gate_needs_one),
        conditions=tuple(name for name in CONDITIONS if name in conditions),
        # A login is one person's, and its tokens rotate.
        concurrency=1 if options.login else min(options.concurrency, _MAX_CONCURRENCY),
        judge_model=None if options.no_judge or options.offline else options.judge_model,
        given=options.given | {"judge_model"} if options.no_judge else options.given,
    )


def _in_rounds(options: Options) -> Options:
    most = options.trials if "trials" in options.given else ROUNDS
    if most > MAX_ROUNDS:
        raise InvalidInput(
            f"--until-decided runs at most {MAX_ROUNDS} rounds; lower --trials",
            ("trials", "until_decided"),
        )
    # A stored baseline is the same sample each time, and its luck would pass from run to run.
    options = replace(options, compare=options.compare or not options.versus, fresh=True)
    return replace(options, trials=1 if traits_of(_agent(options)).replays else most)


def _check_login(options: Options, only_judges: bool) -> None:
    name, client = ("judge_agent", options.judge_agent) if only_judges else ("agent", options.agent)
    if not traits_of(client or "").signs_in:
        clients = " or ".join(each for each, traits in TRAITS.items() if traits.signs_in)
        raise InvalidInput(
            f"--login needs {OPTIONS[name].flag} {clients}; choose one, or turn off --login",
            (name, "login"),
        )
    if options.executor == "ray":
        raise InvalidInput("--login stays on this machine; leave out --executor ray", ("login",))
    if options.sandbox not in ("auto", "bubblewrap"):
        raise InvalidInput(
            f"--login uses the client's own sandbox; leave out --sandbox {options.sandbox}",
            ("sandbox", "login"),
        )
    for name in () if only_judges else ("workspace", "mounts"):
        if getattr(options, name):
            raise InvalidInput(
                f"{OPTIONS[name].flag} needs skilldesk's sandbox, since a signed-in client would "
                "start what that folder holds on this machine; turn off --login, and use a key",
                (name, "login"),
            )
    if options.max_cost:
        raise InvalidInput(
            "a plan has no price for a call, so a cap on cost could not hold under --login; "
            "drop it, or use --max-tokens",
            ("max_cost", "login"),
            brief="a plan has no price for a call, so clear --max-cost or turn off --login",
        )


def _judge_agent(options: Options) -> str | None:
    """The agent judges where there may be no key or SDK for an API, unless one is named."""
    if options.judge_agent or "judge_provider" in options.given:
        return options.judge_agent
    provider = traits_of(options.agent).provider
    has_no_sdk = provider is not None and PROVIDERS[provider].only_for_clients
    return options.agent if has_no_sdk or (options.login and not options.judge_base_url) else None


def _judge_provider(options: Options, client: str | None, of_the_agent: str) -> str:
    is_given, own = "judge_provider" in options.given, traits_of(client or "").provider
    provider = options.judge_provider if is_given else own or of_the_agent
    if client and provider not in (usable := (own,) if own else PREFIXES):
        remedy = "leave out --judge-provider" if own else f"set --judge-provider to {usable[0]}"
        raise InvalidInput(
            f"--judge-agent {client} cannot use the {provider} provider; {remedy}",
            ("judge_agent", "judge_provider"),
        )
    return provider


def _agent(options: Options) -> str:
    replays = "--offline" if options.offline else "--replay-from" if options.replay_from else None
    agent = "replay" if replays and "agent" not in options.given else options.agent
    if replays and not traits_of(agent).replays:
        raise InvalidInput(
            f"{replays} replays stored calls, so leave out --agent {agent}", ("agent",)
        )
    if family_of(agent) not in TRAITS:
        *others, last = TRAITS
        raise InvalidInput(
            f"there is no agent `{agent}`; use {', '.join(others)} or {last}", ("agent",)
        )
    return agent


def _with_models(
    options: Options, model: str | None, judge_model: str | None, from_user: frozenset[str]
) -> Options:
    """A model that has no name and no default gets "", and is refused only if a trial needs it."""
    given = options.given
    traits = traits_of(options.agent)
    usable = (traits.provider,) if traits.provider else PREFIXES
    if traits.client and "provider" in given and options.provider not in usable:
        raise InvalidInput(
            f"--agent {options.agent} cannot use --provider {options.provider}; leave that out",
            ("agent", "provider"),
        )
    named = "provider" in given
    if traits.provider and not model:
        provider, model, effort = traits.provider, "", None  # The client's own default.
    else:
        provider, model, effort = read_model(
            model,
            traits.provider or options.provider,
            named,
            options.base_url,
            "model" in from_user,
        )
    if traits.provider and provider != traits.provider:
        raise InvalidInput(
            f"--agent {options.agent} cannot use a model of {provider}; name another --model",
            ("agent", "model"),
        )
    judge_agent = _judge_agent(options)
    judge_provider = _judge_provider(options, judge_agent, provider)
    judge_url = options.judge_base_url or (options.base_url if judge_provider == provider else None)
    judge_effort = None
    # Claude Code takes aliases such as `sonnet`, which the API does not.
    if judge_model or judge_provider != provider or traits.provider == DEFAULTS.provider:
        named = named or "judge_provider" in given or bool(traits_of(judge_agent or "").provider)
        judge_provider, judge_model, judge_effort = read_model(
            judge_model, judge_provider, named, judge_url, "judge_model" in from_user
        )
    return replace(
        options,
        model=model,
        effort=effort,
        provider=provider,
        judge_model=model if judge_model is None else judge_model,
        judge_effort=judge_effort,
        judge_provider=judge_provider,
        judge_base_url=judge_url,
        judge_agent=judge_agent,
    )
