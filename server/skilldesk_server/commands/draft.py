"""`skilldesk draft`, without its output."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from skilldesk_grading.agents.asking import ATTEMPTS, NoUsableAnswer, Unusable, ask_until_usable
from skilldesk_grading.core.errors import REFUSALS, InvalidInput, Place, TrialError
from skilldesk_grading.core.estimate import Estimate
from skilldesk_grading.core.events import Listener, Preparing
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.threads import cancel_on_signals, unless_cancelled
from skilldesk_grading.engine.launch import require_price
from skilldesk_grading.graders.protocol import open_services
from skilldesk_grading.models.budget import Budget
from skilldesk_grading.models.prices import priced
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.drafts import mark_of
from skilldesk_schemas.formats.evals import read_evals
from skilldesk_schemas.formats.sections import count_tokens
from skilldesk_schemas.formats.triggers import read_triggers
from skilldesk_schemas.results.run import Usage
from skilldesk_schemas.results.traits import traits_of
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_server.commands.regrade_judge import ready_judges
from skilldesk_server.commands.request import options_at, with_targets
from skilldesk_server.drafting.drafts import CASE, QUERY, Drafts, Part
from skilldesk_server.drafting.focus import focus_of
from skilldesk_server.drafting.kept import Kept
from skilldesk_server.drafting.outcome import Drafted
from skilldesk_server.drafting.prompt import SYSTEM, prompt_for
from skilldesk_server.drafting.subject import Subject, find_subject
from skilldesk_server.drafting.writing import write_all

_ANSWER_TOKENS = {CASE: 3000, QUERY: 500}  # A guess.
_INSTEAD = "agent", "let a client write with --agent"


async def start(
    request: RunRequest, files: Files, listener: Listener, cancel: asyncio.Event
) -> Drafted:
    request = with_targets(request, "a skill, as in `skilldesk draft my-skill`")
    if len(request.targets) > 1:
        raise InvalidInput("drafts are for one skill at a time; name only one")
    subject = find_subject(request.targets[0], files)
    options = options_at(subject.layout.evals_path, request, files)
    if not traits_of(options.agent).uses_model:
        raise InvalidInput(
            f"--agent {options.agent} has no model to write drafts; use anthropic or a client",
            ("agent",),
        )
    sections, why = focus_of(subject, options, files)
    kept = Kept.of(subject, options.sections)
    earlier = kept.read()
    drafts = Drafts(subject, _wanted(subject, options, bool(options.resume and not earlier)), files)
    for model, text in earlier:
        with suppress(Unusable):
            drafts.take(model, text)
    paths = subject.layout.evals_path, subject.triggers_path
    ended = Drafted((), 0, skill=subject.skill_path, evals_path=paths[0], triggers_path=paths[1])
    if drafts.missing:
        if why and CASE in drafts.missing:
            listener(Note(why))
        cases, queries = CASE in drafts.missing, QUERY in drafts.missing
        prompt = prompt_for(subject, sections, cases=cases, queries=queries, files=files)
        ended = replace(ended, sections=sections)
        ended = await _ask(ended, prompt, drafts, options, listener, cancel)
    elif earlier:
        listener(Note("The last answer could not be added then, so no model is asked now."))
    else:
        listener(Note("The drafts are there already; leave out --resume to ask for more."))
    if options.dry_run:
        return replace(ended, dry_run=True)
    ended = _write(ended, subject, drafts, kept, files)
    return replace(ended, closing=ended.brief)


def _wanted(subject: Subject, options: Options, only_rest: bool) -> list[Part]:
    """A section has no bearing on queries, which test the description."""
    has = {CASE: [case.node for case in subject.suite.cases]}
    if subject.triggers_path and not options.sections:
        has[QUERY] = [query.node for query in subject.queries]
    return [part for part in has if not (only_rest and any(map(mark_of, has[part])))]


async def _ask(
    ended: Drafted,
    prompt: str,
    drafts: Drafts,
    options: Options,
    listener: Listener,
    cancel: asyncio.Event,
) -> Drafted:
    model: ModelChoice | None = options.agent_model
    if not options.dry_run:
        cancel_on_signals(cancel)
        model = await unless_cancelled(_ready(options, listener), cancel)
    if model is None:
        return replace(ended, code=130, cancelled=True)
    if options.max_cost:
        require_price(model)
    answer = sum(_ANSWER_TOKENS[part] for part in drafts.missing)
    usage = priced(Usage(count_tokens(SYSTEM + prompt), answer), model)
    ended = replace(ended, estimate=Estimate(1, usage.total_tokens, usage.cost_usd))
    name, wanted = model.name or options.agent, " and ".join(part.many for part in drafts.missing)
    listener(
        Note(
            f"Asking `{name}` for {wanted} costs {ended.estimate}. If its answer is unusable, "
            f"it is asked up to {ATTEMPTS - 1} more times."
        )
    )
    if options.dry_run:
        return ended
    budget = Budget(options.max_cost, options.max_tokens)
    listener(Preparing(f"Waiting for `{name}` to write {wanted}"))
    try:
        budget.expect(usage)
        async with open_services(budget) as services:
            asking = ask_until_usable(
                services.models,
                model,
                SYSTEM,
                prompt,
                lambda text: drafts.take(name, text),
                timeout_s=options.timeout_s,
                report=lambda message: listener(Preparing(message)),
                reads_cut=True,
            )
            await unless_cancelled(asking, cancel)
    except TrialError as error:
        if isinstance(error, NoUsableAnswer) and any(drafts.added.values()):
            listener(Note(f"No {drafts.missing[0].many} were drafted: {error}.", error.remedy))
        else:
            ended = replace(ended, code=3, stopped=str(error), remedy=error.remedy)
    if cancel.is_set():
        ended = replace(ended, code=130, cancelled=True)
    return replace(ended, spent=budget.spent)


async def _ready(options: Options, listener: Listener) -> ModelChoice:
    """A client writes as it would judge: with its tools off."""
    try:
        ready = await ready_judges([options.agent_model], options, listener, _INSTEAD)
    except REFUSALS as error:
        message = str(error).replace("--judge-agent", "--agent").replace("judge:", "write:")
        remedy = tuple(name.removeprefix("judge_") for name in error.remedy)
        raise type(error)(message, remedy, brief=error.brief) from None
    return ready[options.agent_model]


def _write(ended: Drafted, subject: Subject, drafts: Drafts, kept: Kept, files: Files) -> Drafted:
    if ended.cancelled:
        if any(drafts.added.values()):
            kept.save(drafts.answers)
        return ended
    try:
        write_all(subject.saved, drafts.texts, files)
    except REFUSALS as error:
        then = ". The drafts are kept: draft again to add them at no cost"
        stopped = f"{error}{then if kept.save(drafts.answers) else ''}"
        return replace(ended, code=3, stopped=stopped, place=error.place)
    if kept.read():
        kept.drop()
    return replace(
        ended,
        cases=drafts.added[CASE],
        queries=drafts.added[QUERY],
        left_out=tuple(drafts.left_out),
        repeats=drafts.repeats,
        place=_first_added(subject, drafts),
    )


def _first_added(subject: Subject, drafts: Drafts) -> Place | None:
    if count := len(drafts.added[CASE]):
        path = subject.layout.evals_path
        node = read_evals(drafts.texts[path]).cases[-count].node
    elif subject.triggers_path and (count := len(drafts.added[QUERY])):
        path = subject.triggers_path
        node = read_triggers(drafts.texts[path]).queries[-count].node
    else:
        return None
    line, column = LineIndex(drafts.texts[path]).position(node.span.start)
    return Place(path, line + 1, column + 1)
