"""`skilldesk draft`, without its output."""

import asyncio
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
from skilldesk_server.commands.drafting.drafts import CASE, QUERY, Drafts, Part
from skilldesk_server.commands.drafting.focus import focus_of
from skilldesk_server.commands.drafting.kept import Kept
from skilldesk_server.commands.drafting.outcome import Drafted
from skilldesk_server.commands.drafting.prompt import SYSTEM, prompt_for
from skilldesk_server.commands.drafting.subject import Subject, find_subject
from skilldesk_server.commands.drafting.writing import write_all
from skilldesk_server.commands.regrade_judge import ready_judges
from skilldesk_server.commands.request import options_at, with_targets

_ANSWER_TOKENS = {CASE: 3000, QUERY: 500}  # A guess.
_INSTEAD = "agent", "let a client write, with --agent"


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
    kept = Kept.of(subject, sections if options.sections else ())
    earlier = kept.read()
    wanted = _wanted(subject, options, only_rest=bool(options.resume and not earlier))
    drafts = Drafts(subject, wanted, files, earlier)
    if earlier:
        listener(Note("Taking up the drafts that were kept last time, which are paid for."))
    paths = subject.layout.evals_path, subject.triggers_path
    ended = Drafted((), 0, skill=subject.skill_path, evals_path=paths[0], triggers_path=paths[1])
    if drafts.missing:
        if why and CASE in drafts.missing:
            listener(Note(why))
        cases, queries = CASE in drafts.missing, QUERY in drafts.missing
        prompt = prompt_for(subject, sections, cases=cases, queries=queries, files=files)
        ended = replace(ended, sections=sections)
        ended = await _ask(ended, prompt, drafts, kept, options, listener, cancel)
    elif not earlier:
        listener(Note("The drafts are there already; leave out --resume to ask for more."))
    if options.dry_run:
        return replace(ended, dry_run=True)
    try:
        if not ended.cancelled and drafts.answers:
            # The author may have saved an edit while the model wrote.
            before, subject = subject, find_subject(request.targets[0], files)
            if subject.saved != before.saved:
                drafts = Drafts(subject, wanted, files, drafts.answers)
            ended = _write(ended, subject, drafts, files)
            kept.drop()
    except REFUSALS as error:
        ended = replace(ended, code=3, stopped=str(error), place=error.place)
    if any(drafts.added.values()) and not (ended.cases or ended.queries):
        ended = replace(ended, is_kept=kept.save(drafts.answers))
    return replace(ended, closing=ended.brief)


def _wanted(subject: Subject, options: Options, only_rest: bool) -> list[Part]:
    """A section has no bearing on queries, which test the description."""
    is_done = {CASE: any(mark_of(case.node) for case in subject.suite.cases)}
    if subject.triggers_path and not options.sections:
        has_both_sides = {True, False} <= {query.should_trigger for query in subject.queries}
        is_done[QUERY] = has_both_sides and any(mark_of(query.node) for query in subject.queries)
    return [part for part in is_done if not (only_rest and is_done[part])]


async def _ask(
    ended: Drafted,
    prompt: str,
    drafts: Drafts,
    kept: Kept,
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
            f"it is asked up to {ATTEMPTS - 1} more times.",
            ("cancel",),
        )
    )
    if options.dry_run:
        return ended

    def take(text: str) -> None:
        try:
            drafts.take(name, text)
        except Unusable:
            if any(drafts.added.values()):  # The process may not outlive the next call.
                kept.save(drafts.answers)
            raise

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
                take,
                timeout_s=options.timeout_s,
                report=lambda message: listener(Preparing(message)),
                reads_cut=True,
            )
            await unless_cancelled(asking, cancel)
    except TrialError as error:
        if isinstance(error, NoUsableAnswer) and any(drafts.added.values()):
            listener(Note(f"The drafts are incomplete: {error}.", error.remedy))
        else:
            ended = replace(ended, code=3, stopped=str(error), remedy=error.remedy)
    if cancel.is_set():
        ended = replace(ended, code=130, cancelled=True)
    return replace(ended, spent=budget.spent)


async def _ready(options: Options, listener: Listener) -> ModelChoice:
    """A client writes as it would judge: with its tools off."""
    ready = await ready_judges([options.agent_model], options, listener, _INSTEAD, writes=True)
    return ready[options.agent_model]


def _write(ended: Drafted, subject: Subject, drafts: Drafts, files: Files) -> Drafted:
    write_all(subject.saved, drafts.texts, files)
    return replace(
        ended,
        evals_path=subject.layout.evals_path,
        triggers_path=subject.triggers_path,
        cases=drafts.added[CASE],
        queries=drafts.added[QUERY],
        left_out=tuple(dict.fromkeys(drafts.left_out)),
        repeats=len(drafts.repeats),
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
