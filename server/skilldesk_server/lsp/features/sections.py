"""Each section's worth at its heading, and the ways from a section to its assertions and back."""

from collections.abc import Iterator, Sequence
from functools import partial

from lsprotocol import types

from skilldesk_grading.summary.worth import Dependent, SectionWorth
from skilldesk_schemas.formats.sections import every_section
from skilldesk_schemas.formats.skill import Skill, read_skill
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.lines import LineIndex, line_at
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lsp.documents import TextSnapshot
from skilldesk_server.lsp.jobs.commands import ABLATE
from skilldesk_server.lsp.results.sections import (
    Placed,
    assertion_hover,
    dependents,
    link,
    place,
    section_hover,
)
from skilldesk_server.lsp.server import Server
from skilldesk_server.results.runnable import EVALS, runnable_in

_LONG_LINE = 70  # The end of a longer one may be outside the window, so its hint leads it.


def register(server: Server) -> None:
    server.hints.append(partial(_hints, server))
    server.lenses.append(partial(_lenses, server))
    server.asked_actions.append(partial(_actions, server))
    server.hovers += [partial(_hover_of_section, server), partial(_hover_of_assertion, server)]
    server.definitions.append(partial(_definitions, server))


def _placed(server: Server, snapshot: TextSnapshot) -> Sequence[Placed]:
    known, skill = server.results.of_skill(snapshot), snapshot.checked.document
    return place(known, skill, snapshot.lines) if isinstance(skill, Skill) else ()


def _at(server: Server, snapshot: TextSnapshot, offset: int) -> list[Placed]:
    return [each for each in _placed(server, snapshot) if each.line.contains(Span(offset, offset))]


def _hints(server: Server, snapshot: TextSnapshot, visible: Span) -> Iterator[types.InlayHint]:
    for each in _placed(server, snapshot):
        start, end = each.line
        if each.line.touches(visible):
            leads = end - start > _LONG_LINE
            yield types.InlayHint(
                position=server.position(snapshot, start if leads else end),
                label=each.hint,
                tooltip="\n\n".join(each.sentences),
                padding_left=not leads,
                padding_right=leads,
                # LSP has no colours for hints, so our extension adds them.
                data={"worth": "stale" if each.found.changed else each.worth.effect.verdict},
            )


def _try_without(snapshot: TextSnapshot, name: str) -> types.Command:
    argument = {"uri": snapshot.uri, "section": name}
    return types.Command("Try without this section", ABLATE, arguments=[argument])


def _lenses(server: Server, snapshot: TextSnapshot) -> Iterator[types.CodeLens]:
    """Only where the ablation suggests a cut that has not been tried."""
    placed = [each for each in _placed(server, snapshot) if not each.found.changed]
    tried = {each.line for each in placed if each.found.summary.cut}
    for line, _, worth, is_first in placed:
        if is_first and line not in tried and (worth.is_idle or worth.effect.verdict == "hurts"):
            where = server.range(snapshot, Span(line.start, line.start))
            yield types.CodeLens(where, _try_without(snapshot, worth.section.name))


def _actions(server: Server, snapshot: TextSnapshot, span: Span) -> Iterator[types.Command]:
    skill = snapshot.checked.document
    if not isinstance(skill, Skill) or server.results.of_skill(snapshot).suite is None:
        return
    for each in _at(server, snapshot, span.start):
        if each.is_first and not each.found.changed:
            yield _try_without(snapshot, each.worth.section.name)
            return
    start = line_at(skill.text, span.start).start
    if any(heading.span.start == start for heading in skill.markdown.headings):
        sections = (each for each in every_section(skill.text) if each.span.start == start)
        yield from (_try_without(snapshot, each.name) for each in sections)


def _assertions(
    server: Server, snapshot: TextSnapshot, here: Sequence[Placed]
) -> dict[Dependent, types.Location | None]:
    """Those that depend on the section, each with its place unless it is gone."""
    known = server.results.of_skill(snapshot)
    wanted = [each for placed in here for each in placed.worth.assertions]
    found: dict[Dependent, types.Location | None] = dict.fromkeys(wanted)
    if wanted and known.ablation and known.suite:
        text = load(known.suite, server.documents.files()).text
        suite, lines = runnable_in(EVALS.read(text)), LineIndex(text)
        uri = server.documents.identify(known.suite)[0]
        for each, node in dependents(known.ablation, suite).items() if suite else ():
            if each in found:
                found[each] = types.Location(uri, server.range_in(lines, node.span))
    return found


def _sections(
    server: Server, snapshot: TextSnapshot, offset: int
) -> tuple[Span, dict[SectionWorth, types.Location | None]] | None:
    """The assertion at the offset, if it depends on any, and those sections with their places."""
    known, suite = server.results.of_skill(snapshot), snapshot.runnable
    if not (known.ablation and known.skill and suite and snapshot.path == known.suite):
        return None
    nodes = dependents(known.ablation, suite).items()
    if not (
        at := next((each for each in nodes if each[1].span.contains(Span(offset, offset))), None)
    ):
        return None
    text = load(known.skill, server.documents.files()).text
    lines, uri = LineIndex(text), server.documents.identify(known.skill)[0]
    places = {
        each.worth: types.Location(uri, server.range_in(lines, each.line))
        for each in place(known._replace(cuts=()), read_skill(text), lines)
        if each.is_first
    }
    own = (worth for worth in known.ablation.summary.sections if at[0] in worth.assertions)
    return at[1].span, {worth: places.get(worth) for worth in own}


def _link(title: str, to: types.Location | None) -> str:
    return link(title, f"{to.uri}#L{to.range.start.line + 1}" if to else None)


def _hover_of_section(
    server: Server, snapshot: TextSnapshot, offset: int
) -> tuple[Span, str] | None:
    if not (here := _at(server, snapshot, offset)):
        return None
    links = {each: _link(each.text, to) for each, to in _assertions(server, snapshot, here).items()}
    return here[0].line, section_hover(here, links)


def _hover_of_assertion(
    server: Server, snapshot: TextSnapshot, offset: int
) -> tuple[Span, str] | None:
    ablation = server.results.of_skill(snapshot).ablation
    if not (ablation and (found := _sections(server, snapshot, offset))):
        return None
    span, sections = found
    links = [(worth, _link(worth.name, to)) for worth, to in sections.items()]
    return span, assertion_hover(ablation, links)


def _definitions(server: Server, snapshot: TextSnapshot, offset: int) -> Iterator[types.Location]:
    yield from filter(None, _assertions(server, snapshot, _at(server, snapshot, offset)).values())
    if found := _sections(server, snapshot, offset):
        yield from filter(None, found[1].values())
