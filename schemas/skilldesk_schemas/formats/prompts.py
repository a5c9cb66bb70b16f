"""What a prompt takes for granted. A miss costs less than a false alarm, so doubt keeps quiet."""

import re
from collections.abc import Iterator

from skilldesk_schemas.syntax.patterns import lazy

_MAX_CHARS = 20_000
_EXTENSIONS = (
    "csv|tsv|jsonl?|ya?ml|toml|xml|txt|md|log|sql|html|css|pdf|docx?|xlsx?|pptx?|png|jpe?g|svg"
    "|zip|py|ipynb|[jt]sx?|go|rs|rb|java|kt|swift|c|cpp|h|cs|php|sh|tf|vue|mp[34]|wav|parquet"
)
_PATH = lazy(
    rf"(?<![\w./:@$}}>*\\~-])@?((?:~?/|\./)?(?:[\w.-]++/)*+[\w-][\w.-]*\.(?:{_EXTENSIONS}))"
    r"(?![\w/(-]|\.\w)"
)
_PRODUCT = lazy(r"[A-Z]\w*\.js|(?:node|next|vue|nuxt|three|d3|chart|react|express)\.js")
# Of the verbs before a path in its sentence, the last one says whether the file is an input.
_VERB = lazy(
    r"\b(?:(?P<reads>read|review|open|analy[sz]e|summari[sz]e|convert|check|fix|refactor|audit"
    r"|inspect|look at|parse|translate|validate|edit|update|debug|lint|proofread|load|process"
    r"|clean up|optimi[sz]e|attached|uploaded|i have|i've got|based on)"
    r"|write|writes|writing|create|save|saved|generate|produce|output|export|make|build|add|draft"
    r"|scaffold|put|store|name|named|called|call it|new|into|to|as|no|not|don't|without|should|if"
    r"|how|what|which|whether|want|need|like|e\.g)\b",
    re.IGNORECASE,
)
_SENTENCE_END = lazy(r"[.!?;](?:\s|\Z)|\n")
_PASTED = lazy(r"```|:\s*\n|\n\n.*\n|\b(?:below|as follows|here(?: is|'s| are))\b", re.IGNORECASE)
_ASKS_ADVICE = lazy(
    r"\b(?:how (?:do|can|should|would|to)|what(?:'s| is) the (?:best|right)|should i|explain how"
    r"|(?:what|which) (?:commands?|steps)|walk me through|suppose|imagine|assume|pretend"
    r"|(?:exact|only the)(?: shell| git)? commands?|(?:user|developer) says)\b",
    re.IGNORECASE,
)
_DENIED = lazy(r"(?:\bnot|n't|\bnever|\bwithout) (?:\w+ )?\Z", re.IGNORECASE)
_GIT = lazy(
    r"\b(?:(?:my|this|the current|our)(?: current| feature)? branch\b"
    r"|(?:un)?staged (?:changes|files|diff)|uncommitted (?:changes|work|files)"
    r"|what(?:'s| is| i have| i've) staged"
    r"|(?:my|the) (?:last|latest|recent) (?:\w+ )?commits?\b"
    r"|(?:commit|push|review) (?:all )?(?:my|the|these|our)(?: current| local| latest)? changes)",
    re.IGNORECASE,
)
_MATERIAL = lazy(
    r"\b(?:this|the current) (?:repo|repository|codebase|code base)\b"
    r"|\b(?:review|audit|scan|analy[sz]e|inspect|check) (?:this|my|our|the) "
    r"(?:repo|repository|codebase|project)\b(?! \w*(?:plan|idea|proposal|name))"
    r"|\b(?:is|are) in (?:your|the)(?: current)? working directory\b"
    r"|\b(?:the|this|my) (?:attached|uploaded) \w+",
    re.IGNORECASE,
)


def input_files(prompt: str) -> Iterator[str]:
    """The files that it tells the agent to read."""
    if not _points_elsewhere(prompt := prompt[:_MAX_CHARS]):
        return
    for found in _PATH.finditer(prompt):
        sentence = _SENTENCE_END.split(prompt[max(0, found.start() - 120) : found.start()])[-1]
        verbs = list(_VERB.finditer(sentence))
        if verbs and verbs[-1]["reads"] and not _PRODUCT.fullmatch(found[1]):
            yield found[1]


def git_phrase(prompt: str) -> str | None:
    """The words by which it refers to the state of a Git repository."""
    return _phrase(_GIT.search(prompt[:_MAX_CHARS]))


def material_phrase(prompt: str) -> str | None:
    """The words by which it refers to files without naming one."""
    return _phrase(_MATERIAL.search(prompt[:_MAX_CHARS]))


def _phrase(found: re.Match[str] | None) -> str | None:
    if found is None or _DENIED.search(found.string, max(0, found.start() - 20), found.start()):
        return None
    return found[0] if _points_elsewhere(found.string) else None


def _points_elsewhere(prompt: str) -> bool:
    """Not if it brings its own material, or only asks for advice."""
    return not (_PASTED.search(prompt) or _ASKS_ADVICE.search(prompt))
