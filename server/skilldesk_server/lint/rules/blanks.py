"""The blanks of a completion or a snippet, left as they were inserted."""

from collections.abc import Iterator

from skilldesk_schemas.syntax.nodes import Span, descendants
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule

# A blank holds its key's name. Keys such as `user` or `source` are left out: theirs may be meant.
_KEYS = (
    "prompt|query|path|glob|pattern|run|expected|expected_output|value|match|command|server"
    "|skill_name|docker_image|instruction|url|intent|start_url|exact_match"
)
_OWN_NAME = lazy(rf'\b({_KEYS})(?:": | = )"\1"')
_AS_VALUE = lazy(rf'"(?<=[:=] ")(?:{_KEYS})"')  # Its literal start makes a search quick.
_SENTENCES = ("What it does.", "Use when the user asks for it.")


@rule("unfilled-blank", Severity.WARNING)
def unfilled_blank(file: LintFile[object]) -> Iterator[Hit]:
    """A blank that completion or a snippet inserted still holds its stand-in text.

    With `"prompt": "prompt"`, a run sends the agent that one word. Write what the user would say.
    """
    if file.kind == "skill" and file.root and (node := file.root.get("description")):
        for sentence in _SENTENCES:
            if (at := file.text.find(sentence, *node.span)) >= 0:
                message = "This is the snippet's stand-in text; write this skill's own"
                yield Hit(Span(at, at + len(sentence)), message)
                return
    elif file.kind in ("evals", "triggers", "task", "web"):
        if '"claim"' not in file.text and not _AS_VALUE.search(file.text):
            return
        for owner in descendants(file.root):
            for key, key_span, node in owner.entries:
                if node.scalar == key and _OWN_NAME.search(
                    file.text, key_span.start, node.span.end
                ):
                    yield Hit(node.span, f"This blank is not filled in; write the real `{key}`")
                for item in node.items if key in ("assertions", "expectations") else ():
                    if item.scalar == "claim":
                        message = "This blank is not filled in; say what must be true of the result"
                        yield Hit(item.span, message)
