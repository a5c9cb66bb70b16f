"""Completions that come from the file or its neighbours, such as paths, and not from a schema."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.fixtures import Copied, bases
from skilldesk_server.lsp.assist.items import Blank, SuggestionKind
from skilldesk_server.lsp.assist.paths import continuations
from skilldesk_server.lsp.assist.site import Site
from skilldesk_server.lsp.assist.source import Source
from skilldesk_server.lsp.changes.new_case import unused_id

_QUERY = {"query": Blank(("query",)), "should_trigger": Blank((True, False))}
_AGENT_TOOLS = ("read", "write", "edit", "bash")


class Offer(NamedTuple):
    """A value to suggest, not yet written in the file's syntax. `tall` spreads it over lines."""

    label: str
    kind: SuggestionKind
    value: Any
    documentation: str = ""
    tall: bool = False


def known_values(source: Source, site: Site) -> Iterator[Offer]:
    match source.kind, site.route:
        case "skill", ("name",) if source.path:
            name = source.path.parent.name
            yield Offer(name, "value", name, "The name of the skill's folder.")
        case "evals" | "triggers", ("skill_name" | "skill",):
            yield from (Offer(name, "value", name) for name in _skill_names(source))
        case "evals", _:
            yield from _in_evals(source, site)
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
        case (*_, "assertions" | "expectations" | "expected_behavior", int()):
            yield Offer("claim", "snippet", Blank(("claim",)), "A claim in words, for the judge.")
        case (*_, "value") if str(beside.get("method")).startswith("tool-call-"):
            yield from (Offer(name, "tool", name) for name in _AGENT_TOOLS)
        case (*_, "metadata", "covers", int()) if found := source.skill_under_test():
            titles = [each.title for each in found[1].markdown.headings if each.level in (2, 3)]
            yield from (Offer(title, "anchor", title) for title in dict.fromkeys(titles))
        case (*_, "sources", int(), "from"):
            yield from _fixtures(source, site, "seeded")
        case (*_, "fixture", "source"):
            yield from _fixtures(source, site, "fixture")
        case (*_, int() | "tgt", "files", int()) | (*_, int() | "tgt", "files", int(), "path"):
            if "content" not in beside and not {"sandboxMocks", "setup"} & set(site.route):
                yield from _fixtures(source, site, "files")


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
