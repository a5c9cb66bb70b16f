"""Reads `--versus KEY=VALUE`, and gives the options of the arm that it asks for."""

from dataclasses import replace
from typing import NamedTuple

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.model import SDK_PROVIDERS
from skilldesk_grading.core.model_names import PREFIXES, read_model
from skilldesk_grading.core.options import DEFAULTS, Options
from skilldesk_grading.core.text import one_line
from skilldesk_schemas.results.traits import CLIENT_NAMES, short_name, traits_of

MAX_FURTHER_ARMS = 8
ATTEMPTED_BY_ANOTHER = ("model-", "agent-")  # How the ids of such arms begin.
_MAX_VALUE = 4096


class Versus(NamedTuple):
    key: str  # model, agent or run.
    value: str

    def __str__(self) -> str:
        return f"{self.key}={self.value}"

    def refused(self, reason: object, *remedy: str) -> InvalidInput:
        return InvalidInput(f"--versus {one_line(str(self), 200)}: {reason}", ("versus", *remedy))


def read_versus(options: Options) -> list[Versus]:
    if len(options.versus) > MAX_FURTHER_ARMS:
        raise InvalidInput(
            f"--versus is given over {MAX_FURTHER_ARMS} times, the limit; leave some out",
            ("versus",),
        )
    found = []
    for text in options.versus:
        key, _, value = (part.strip() for part in text.partition("="))
        if key not in ("model", "agent", "run") or not value or not value.isprintable():
            raise InvalidInput(
                f"--versus `{one_line(text, 80)}` is not model=NAME, agent=CLIENT or run=RUN; "
                "write one of those, as in run=last",
                ("versus",),
            )
        found.append(versus := Versus(key, value))
        if len(value) > _MAX_VALUE:
            raise versus.refused(f"that is over {_MAX_VALUE:,} characters, the limit")
    return found


def arm_options(versus: Versus, options: Options) -> Options:
    """The run's options, but for who attempts the cases. The judge stays the run's."""
    traits = traits_of(options.agent)
    if traits.deterministic:
        raise versus.refused(
            f"the `{options.agent}` agent does the same in every arm; leave out one of the two",
            "agent",
        )
    if versus.key == "run":
        return options
    arm = (_with_model if versus.key == "model" else _with_agent)(versus, options)
    # A server is one provider's, and must never be sent another's key.
    return arm if arm.provider == options.provider else replace(arm, base_url=None)


def _with_model(versus: Versus, options: Options) -> Options:
    traits, provider, text = traits_of(options.agent), options.provider, versus.value
    if not traits.uses_model:
        raise versus.refused(
            f"the `{short_name(options.agent)}` agent chooses its own model; "
            "use the built-in agent or a client",
            "agent",
        )
    # On a router's server, `anthropic/...` is part of a model's id.
    is_id = "/" in options.model or (provider == "openai" and options.base_url)
    prefix, _, rest = text.partition("/")
    if rest and prefix in PREFIXES and not is_id:
        provider, text = prefix, rest
    if traits.provider and provider != traits.provider:
        raise versus.refused(
            f"{options.agent} cannot use a model of {provider}; name one of {traits.provider}"
        )
    stays = provider == options.provider
    named, url = stays and "provider" in options.given, options.base_url if stays else None
    _, name, effort = read_model(text, provider, named, url, from_user=False)
    return replace(options, provider=provider, model=name, effort=effort)


def _with_agent(versus: Versus, options: Options) -> Options:
    agent, traits = versus.value, traits_of(versus.value)
    if not traits.uses_model:
        raise versus.refused(
            f"name a client ({', '.join(CLIENT_NAMES)}), or {DEFAULTS.agent} for the built-in agent"
        )
    if options.login:
        raise versus.refused(
            "--login serves one client; turn off --login, and use each agent's key", "login"
        )
    usable = (traits.provider,) if traits.provider else PREFIXES if traits.client else SDK_PROVIDERS
    if options.provider in usable:
        return replace(options, agent=agent)
    if traits.provider and options.ray_address:
        raise versus.refused(
            f"{agent} would use its own default model, which a cluster's workers do not report; "
            "leave out --ray-address"
        )
    model = "" if traits.provider else DEFAULTS.model
    return replace(options, agent=agent, provider=usable[0], model=model, effort=None)
