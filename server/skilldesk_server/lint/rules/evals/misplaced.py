"""Keys inside a turn, a `tgt`, a fixture or a mock that a run does not read there."""

from collections.abc import Iterable, Iterator

from skilldesk_schemas.formats.conversation import turn_nodes
from skilldesk_schemas.syntax.nodes import Entry, Node, find

_OF_THE_CASE = ("sandboxMocks", "mcpMocks", "turns")
_OF_GIT = ("commits", "defaultBranch", "currentBranch", "remotes", "dirtyFiles", "stagedFiles")
_IN_TURN = {
    **dict.fromkeys(
        ("files", "setup", *_OF_THE_CASE), "is not read in a turn; give it to the case"
    ),
    "expected_output": "is not graded in a turn; say it in the turn's `assertions`",
}
_IN_TGT = dict.fromkeys(
    (*_OF_THE_CASE, "user", "assertions", "expectations", "expected_output"),
    "is not read in `tgt`, which changes only `prompt`, `files` and `setup`",
)
_IN_FIXTURE = {
    **dict.fromkeys(_OF_GIT, "is read only within the fixture's `git`"),
    "files": "is not read in a fixture; put it beside `setup`",
}
_IN_MOCK = {
    **dict.fromkeys(
        ("match", "when", "pattern", "argv", "arguments", "subcommand"),
        "does not choose the calls that a mock answers; list their first words in `args`",
    ),
    **dict.fromkeys(("output", "response", "responses"), "is not printed by a mock; use `stdout`"),
}


def misplaced(holder: Node) -> Iterator[tuple[Entry, str]]:
    """Each with the reason. `holder` is a case, or the suite with its defaults."""
    mocks = holder.get("sandboxMocks")
    yield from _among((turn for _, turn in turn_nodes(holder)), _IN_TURN)
    yield from _among([holder.get("tgt")], _IN_TGT)
    yield from _among([find(holder, "setup", "fixture")], _IN_FIXTURE)
    yield from _among(mocks.items if mocks else (), _IN_MOCK)


def _among(owners: Iterable[Node | None], reasons: dict[str, str]) -> Iterator[tuple[Entry, str]]:
    for owner in filter(None, owners):
        for entry in owner.entries:
            if entry.key in reasons and entry.node.plain():
                yield entry, reasons[entry.key]
