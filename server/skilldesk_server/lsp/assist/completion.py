"""Computes the completions at the cursor, for each kind of file."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from skilldesk_schemas.formats.aliases import ALIASES
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.fixtures import Copied, bases
from skilldesk_schemas.formats.mcp_mocks import read_mcp_mocks
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.formats.tasks.task import TaskDocument
from skilldesk_schemas.formats.triggers import LISTS
from skilldesk_schemas.formats.web_sites import WEB_SITES, site_of
from skilldesk_schemas.formats.web_task import LAST, MEMBER_ROLE, WebTasks
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_schemas.validation.schemas import Schema
from skilldesk_server.lsp.assist.checks import FORMS, explained
from skilldesk_server.lsp.assist.items import (
    Blank,
    Suggestion,
    SuggestionKind,
    Syntax,
    blank,
    with_blanks,
    write,
    write_key,
)
from skilldesk_server.lsp.assist.shapes import (
    child,
    choices,
    describe,
    keys_of,
    shape_at,
    shape_of,
    skeleton,
    types_of,
    variants,
)
from skilldesk_server.lsp.assist.site import Site, json_site
from skilldesk_server.lsp.assist.skill_words import body_items, frontmatter_words
from skilldesk_server.lsp.assist.source import Source, continuations
from skilldesk_server.lsp.assist.toml_site import header_items, scan_toml
from skilldesk_server.lsp.assist.yaml_site import yaml_site
from skilldesk_server.scaffold import unused_id

# Groups of synonyms: once one is present, the others are not offered.
_SAME_THING = (LISTS, ALIASES["evals"], ALIASES["prompt"], ALIASES["skill_name"])

_QUERY = {"query": Blank(("query",)), "should_trigger": Blank((True, False))}
_AGENT_TOOLS = ("read", "write", "edit", "bash")


class Offer(NamedTuple):
    """A value to suggest, not yet written in the file's syntax. `tall` spreads it over lines."""

    label: str
    kind: SuggestionKind
    value: Any
    documentation: str = ""
    tall: bool = False


def complete(source: Source, offset: int) -> list[Suggestion]:
    """The completions, best first. The editor filters them by what has been typed."""
    if isinstance(source.document, Skill):
        return list(_in_skill(source, source.document, offset))
    if isinstance(root := source.document.root, TaskDocument):
        region = root.front_matter or Span(0, 0)
        is_inside = region.start <= offset < region.end + (region.end == len(source.text))
        return (
            list(_at(source, yaml_site(source.text, region, offset), "yaml")) if is_inside else []
        )
    if source.kind == "openai":
        return list(_at(source, yaml_site(source.text, Span(0, len(source.text)), offset), "yaml"))
    if source.kind in ("evals", "triggers", "web", "plugin", "hooks"):
        return list(_at(source, json_site(source.text, offset), "json"))
    scan = scan_toml(source.text, offset)
    return [*_at(source, scan.site, "toml"), *header_items(scan, source.schema, source.text)]


def _in_skill(source: Source, skill: Skill, offset: int) -> Iterator[Suggestion]:
    text, region = source.text, skill.frontmatter_span
    first = line_at(text, 0)
    is_starting = offset <= first.end and (region is None or not text[first.end :].strip())
    if is_starting and source.kind != "page":
        typed = text[: first.end]
        if "---".startswith(typed) or "name".startswith(typed):
            name = write(Blank((source.path.parent.name if source.path else "name",)), "yaml")
            description = blank("What it does. Use when the user asks for it.")
            template = f"---\nname: {name}\ndescription: {description}\n---\n"
            yield Suggestion("frontmatter", "snippet", first, template, filter_text=typed or None)
            return
    is_open = region is not None and region.end == len(text)
    if region and region.start <= offset < region.end + is_open:
        if site := yaml_site(text, region, offset):
            if is_open and not text[site.span.end :].strip():
                site = replace(site, after="\n---") if _is_flush(text, offset) else site
            yield from frontmatter_words(source, site, offset)
            yield from _at(source, site, "yaml")
    elif offset >= skill.body_start:
        yield from body_items(source, skill, offset)


def _is_flush(text: str, offset: int) -> bool:
    return not text.startswith(" ", line_at(text, offset).start)


def _at(source: Source, site: Site | None, syntax: Syntax) -> Iterator[Suggestion]:
    if site is None or site.role == "text":
        return
    if site.role != "value":
        yield from _keys(source, site, syntax)
    if site.role != "key":
        for offer in _values(source, site, syntax):
            yield _item(source, site, offer, write(offer.value, syntax, tall=offer.tall))


def _item(source: Source, site: Site, offer: Offer, template: str) -> Suggestion:
    opening = source.text[site.span.start : site.span.end][:1]
    matched = opening + offer.label if opening in ('"', "'") else None
    template = site.before + template + site.after
    return Suggestion(
        offer.label, offer.kind, site.span, template, offer.documentation, matched, site.also
    )


def _keys(source: Source, site: Site, syntax: Syntax) -> Iterator[Suggestion]:
    present = site.written.under(site.route)
    if 0 in present:
        return
    shape = shape_at(
        source.schema,
        site.route,
        lambda route: present if route == site.route else site.written.at(route),
    )
    taken = set(present)
    if syntax == "json" and "type" not in keys_of(shape):
        taken.update(*(names for names in _SAME_THING if taken.intersection(names)))
    if source.kind == "evals" and taken & {"type", "kind"}:  # Two ways to name a check.
        taken |= {"type", "kind"}
    required = shape.get("required", ())
    for key, schema in sorted(keys_of(shape).items(), key=lambda pair: pair[0] not in required):
        own = shape_of(schema, None)
        is_read = "x-clients" not in own or source.is_for(*own["x-clients"])
        is_table = syntax == "toml" and not site.route and types_of(own) == ["object"]
        if key in taken or own.get("deprecated") or is_table or not is_read:
            continue
        offer = Offer(key, "key", None, describe(own))
        if site.has_value:
            yield _item(source, site, offer, write(key, syntax) if syntax == "json" else key)
        else:
            yield _item(source, site, offer, _entry(source, site, key, schema, syntax))


def _entry(source: Source, site: Site, key: str, schema: Schema, syntax: Syntax) -> str:
    value = skeleton(schema, key)
    if key in ("name", "skill_name") and not site.route:
        known = next(_known_values(source, replace(site, route=(key,))), None)
        value = Blank((known.value,)) if known else value
    if syntax == "yaml" and (not isinstance(value, Blank) or key.endswith("-tools")):
        # Block style is the custom, and editors disagree on how to indent a second line.
        return f"{key}: {blank('')}"
    return write_key(key, syntax) + write(value, syntax)


def _values(source: Source, site: Site, syntax: Syntax) -> Iterator[Offer]:
    if syntax == "yaml" and site.written.under(site.route):
        return  # The value is on the lines below.
    yield from _known_values(source, site)
    if not site.route:
        return
    parent = shape_at(source.schema, site.route[:-1], site.written.at)
    schema = child(parent, site.route[-1])
    shape = shape_of(schema, None)
    listed = site.written.under(site.route[:-1]).values() if isinstance(site.route[-1], int) else ()
    for option in choices(shape):
        meaning = shape.get("description", "")
        if "x-names-check" in shape:  # One that has no meaning cannot be graded.
            meaning = explained(site.route[-1], option, site.written.under(site.route[:-1]))
        if option not in listed and meaning is not None:
            label = option if isinstance(option, str) else write(option, syntax)
            yield Offer(label, "value", option, meaning)
    wants_string = source.text.startswith(("'", '"'), site.span.start)
    if syntax != "yaml":
        for offer in _snippets(source, schema):
            if isinstance(offer.value, Blank) or not wants_string:
                yield offer


def _snippets(source: Source, schema: Schema) -> Iterator[Offer]:
    if place := schema.get("x-check"):
        for form in FORMS:
            if place == "alone" or form.in_groups:
                value = form.snippet
                if form.label.endswith("skill-read-required") and (
                    own := source.skill_under_test()
                ):
                    value["value"] = Blank((own[0].parent.name,))
                yield Offer(form.label, "snippet", value, form.documentation)
    elif snippets := schema.get("x-snippets"):
        for each in snippets:
            yield Offer(each["label"], "snippet", with_blanks(each["body"]), each["description"])
    else:
        yield from (Offer(label, "snippet", value, text) for label, value, text in variants(schema))


def _known_values(source: Source, site: Site) -> Iterator[Offer]:
    """Values that come from the file or its neighbours, such as paths, and not from a schema."""
    match source.kind, site.route:
        case "skill", ("name",) if source.path:
            name = source.path.parent.name
            yield Offer(name, "value", name, "The name of the skill's folder.")
        case "evals" | "triggers", ("skill_name" | "skill",):
            yield from (Offer(name, "value", name) for name in _skill_names(source))
        case "evals", _:
            yield from _in_evals(source, site)
        case "web", _:
            yield from _in_web_tasks(source, site)
        case "triggers", ():
            yield Offer("queries", "snippet", [_QUERY], "A list with one query.", tall=True)
        case "triggers", (int(),) | (_, int()) if not str(site.route[0]).startswith("should_"):
            yield Offer("query", "snippet", _QUERY, "A new query.")
        case "task", ("steps", int(), "name") if source.path:
            folders = continuations("", [source.path.parent / "steps"], source.files)
            yield from (Offer(n[:-1], "value", n[:-1]) for n in folders if n.endswith("/"))
        case "task", ("metadata", "tgt", "instruction" | "files" as key) if source.path:
            home, folder = source.path.parent, site.typed[: site.typed.rfind("/") + 1]
            for name in continuations(site.typed, [home], source.files, home.resolve()):
                if name.endswith("/"):
                    yield Offer(folder + name, "folder", Blank(("",), folder + name))
                elif key == "instruction":
                    yield Offer(folder + name, "file", folder + name)


def _in_evals(source: Source, site: Site) -> Iterator[Offer]:
    beside = site.written.under(site.route[:-1])
    match site.route:
        case ():
            name = next(_skill_names(source), "skill-name")
            suite = {"skill_name": Blank((name,)), "evals": [_case(source)]}
            yield Offer("evals", "snippet", suite, "A suite with one case.", tall=True)
        case (int(),) | ("evals" | "cases", int()):
            yield Offer("case", "snippet", _case(source), "A new case.", tall=True)
        case (*_, "value") if beside.get("method") == "skill-read-required":
            if found := source.skill_under_test():
                yield Offer(name := found[0].parent.name, "value", name, "The skill under test.")
        case (*_, "value") if str(beside.get("method")).startswith("tool-call-"):
            yield from _mocked_tools(source, site)
            yield from (Offer(name, "tool", name) for name in _AGENT_TOOLS)
        case (*_, "metadata", "covers", int()) if found := source.skill_under_test():
            titles = [each.title for each in found[1].markdown.headings if each.level in (2, 3)]
            yield from (Offer(title, "anchor", title) for title in dict.fromkeys(titles))
        case (*_, "sources", int(), "from"):
            yield from _fixtures(source, site, "seeded")
        case (*_, "fixture", "source"):
            yield from _fixtures(source, site, "fixture")
        case (*_, "files", int()) | (*_, "files", int(), "path"):
            if "content" not in beside and not {"sandboxMocks", "setup"} & set(site.route):
                yield from _fixtures(source, site, "files")


def _in_web_tasks(source: Source, site: Site) -> Iterator[Offer]:
    own = site_of(source.path) if source.path else None
    sites = list(dict.fromkeys(filter(None, [own, *WEB_SITES.values()])))
    match site.route:
        case () | (int(),):
            tasks = source.document.tasks if isinstance(source.document, WebTasks) else ()
            task = {
                "task_id": Blank((max((each.task_id for each in tasks), default=-1) + 1,)),
                "sites": [sites[0].name],
                "start_url": sites[0].placeholder,
                "intent": Blank(("intent",)),
                "eval": {
                    "eval_types": ["string_match"],
                    "reference_answers": {"exact_match": Blank(("exact_match",))},
                },
            }
            yield Offer("task", "snippet", task if site.route else [task], "A new task.", tall=True)
        case (int(), "sites", int()):
            yield from (Offer(each.name, "value", each.name) for each in sites)
        case (*_, "start_url" | "reference_url" | "url" as key):
            if key == "url":
                yield Offer(LAST, "value", LAST, "The page that the agent is on.")
            for each in sites:
                meaning = f"The address in `{each.variable('v1')}` or `{each.variable('v2')}`."
                yield Offer(each.placeholder, "value", Blank(("",), each.placeholder), meaning)
        case (*_, "locator"):
            element = "document.querySelector('main').outerText"
            yield Offer("document.querySelector", "value", element, "The text of one element.")
            role = f"func:{MEMBER_ROLE}(__page__, 'USER')"
            yield Offer(f"func:{MEMBER_ROLE}", "value", role, "A member's role, on GitLab.")


def _mocked_tools(source: Source, site: Site) -> Iterator[Offer]:
    cases = source.document.cases if isinstance(source.document, Suite) else ()
    # The last to begin before the cursor, since a half-typed case may not reach it.
    begun = [case for case in cases if case.node.span.start <= site.span.start]
    for tool in read_mcp_mocks(begun[-1].effective).tools if begun else ():
        yield Offer(tool.full_name, "tool", tool.full_name, tool.description)


def _skill_names(source: Source) -> Iterator[str]:
    if found := source.skill_under_test():
        yield found[1].name or found[0].parent.name


def _case(source: Source) -> dict[str, Any]:
    cases = source.document.cases if isinstance(source.document, Suite) else ()
    new_id = Blank((unused_id(tuple(case for case in cases if case.id_node)),))
    return {"id": new_id, "prompt": Blank(("prompt",)), "assertions": [Blank(("claim",))]}


def _fixtures(
    source: Source, site: Site, form: Literal["files", "seeded", "fixture"]
) -> Iterator[Offer]:
    if (layout := source.layout) is None:
        return
    folder = site.typed[: site.typed.rfind("/") + 1]
    starts = bases(Copied(site.typed, site.span, form), layout)
    if not folder:
        # The repository's root is a last resort, and would bury the skill's own files.
        own = (layout.home, layout.evals_path.parent)
        starts = [each for each in starts if each != layout.boundary or each in own]
    for name, path in continuations(site.typed, starts, source.files, layout.boundary).items():
        if name.endswith("/"):
            yield Offer(folder + name, "folder", Blank(("",), folder + name))
        elif form != "fixture" and path not in (source.path, layout.skill_path):
            yield Offer(folder + name, "file", folder + name)
