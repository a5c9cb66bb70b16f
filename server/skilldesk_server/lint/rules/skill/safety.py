"""What should not be published: credentials, paths of the author's machine, invisible text."""

import re
import unicodedata
from collections.abc import Iterator

from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.nodes import Span, harmless, replace, span_at
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.noise import is_example, is_shown, lead_of, one_per_cause

# Each pattern begins with a literal, which makes the search quick. Group 1 is the random part.
_SECRETS = {
    kind: re.compile(pattern, re.ASCII)
    for kind, pattern in {
        "an Anthropic API key": r"sk-ant-[a-z]+\d\d-([\w-]{32,})",
        "an API key": r"sk-(?:proj-|svcacct-|admin-|or-v1-|(?=[A-Za-z0-9]{32}))([\w-]{32,})",
        "an AWS access key": r"A[KS]IA([A-Z0-9]{16})\b",
        "a GitHub token": r"g(?:h[pousr]|ithub_pat)_(\w{36,})",
        "a GitLab token": r"glpat-([\w-]{20,})",
        "a Google API key": r"AIza([\w-]{35})",
        "a Hugging Face token": r"hf_([A-Za-z0-9]{34,})",
        "an npm token": r"npm_([A-Za-z0-9]{36,})",
        "a PyPI token": r"pypi-AgE([\w-]{50,})",
        "a Slack token": r"xox[abprs]-\d+-([A-Za-z0-9-]{20,})",
        "a Slack webhook": r"hooks\.slack\.com/services/T\w+/B\w+/(\w{24})",
        "a Stripe key": r"sk_live_([A-Za-z0-9]{24,})",
        "a restricted Stripe key": r"rk_live_([A-Za-z0-9]{24,})",
        "a private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s|\\n)+([A-Za-z0-9+/]{40,})",
    }.items()
}
_PLACEHOLDER = lazy(
    r"example|sample|your|dummy|fake|placeholder|redacted|xxxx|000000|123456|abcdef|a1b2c3"
    r"|abc123"
    r"|^16C7e42F292c"  # The token in GitHub's documentation.
    r"|^(?:(?:[a-z]{1,15}|\d{1,4})[-_]){3,}(?:[a-z]{1,15}|\d{1,4})$",  # Words.
    re.IGNORECASE,
)
_HOME = lazy(r"(?:/Users/|/home/|C:(?:\\\\?|/)Users(?:\\\\?|/))([^\W\d][\w.-]*)(?=[/\\])")
# After `word:` it is the container's side of a mount.
_NOT_A_ROOT = lazy(r"(?:[\w./}~)>-]|\w\w:|(?:GET|POST|PUT|PATCH|DELETE) )\Z")
_NOT_OPENED = lazy(r"\b(?:URLs?|[Rr]outes?)\b[^./]*$|\bat \S+ \($|Error: ")  # Or a stack trace.
_GENERIC_USER = lazy(
    r"(?:your|my|some|test|example|user|x{2}).*|demo|.|me|you|name|foo|dev|developer|admin|app|appuser"
    r"|alice|bob|(?:john|jane)(?:[._-]?(?:doe|smith))?|jdoe|shared|public|default|runner|ubuntu"
    r"|node|claude|agent|sandbox|vscode|linuxbrew|ec2-user|jovyan|deploy|pi|vagrant|coder|oai|site"
    r"|administrator|root|nonroot|azureuser|opc|kali|nvidia|git|gitpod|codespace|daytona|circleci|jenkins"
    r"|gradle|airflow|frappe|postgres|www-data|work(?:dir|space)?|projects?|index"
    r"|dashboard|data(?:sets?)?|files|docs|www|web|ftp|backups?|logs|tmp|share|scratch|models",
    re.IGNORECASE,
)
_PERSONAL = lazy(
    r"/(?:\.\w|(?:desktop|documents|downloads|notes|projects?|code|dev|development|src|repos|work"
    r"|workspace|git|github|bin)\b)",
    re.IGNORECASE,
)
_TO_OPEN = lazy(r"(?i)\b(?:see|read|open|run|cd|source)[\s`*:\"']*$")

_SELECTORS = r"\ufe00-\ufe0f\U000e0100-\U000e01ef"
_RUN = lazy(
    r"[\u00ad\u200b-\u200f\u2028-\u202e\u2060-\u2064\u2066-\u2069\u3164\ufeff"
    rf"\U000e0000-\U000e007f{_SELECTORS}]+"
)
# One selector picks a glyph. A joiner may follow it inside an emoji.
_SHAPING = lazy(rf"[{_SELECTORS}]?[\u200c\u200d]?|\ufe0f\ufe0f")
_FLAG = lazy(r"\U0001f3f4[\U000e0030-\U000e007a]{3,6}\U000e007f")
_DIRECTION = lazy(r"[\u200c-\u200f\u202a-\u202c\u2066-\u2069]+")
_RIGHT_TO_LEFT = lazy(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_UNSPACED_SCRIPT = lazy(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")
_DEBRIS = lazy(r"[\u00ad\u200b\u2060\ufeff]+")


@rule("secret", Severity.WARNING)
def secret(file: LintFile[Skill]) -> Iterator[Hit]:
    """The text holds what looks like a real API key, token or private key.

    A skill is sent to the model, and is often published. Revoke the credential, and name an
    environment variable in its place. Documented examples and placeholders are not reported.
    """
    for kind, pattern in _SECRETS.items():
        for match in pattern.finditer(file.text):
            in_word = file.text[match.start() - 1 : match.start()].isalnum()
            if not in_word and len(set(match[1])) >= 8 and not _PLACEHOLDER.search(match[1]):
                message = f"This looks like {kind}; revoke it, and use an environment variable"
                yield Hit(Span(*match.span()), message)


@rule("home-path", Severity.WARNING)
def home_path(file: LintFile[Skill]) -> Iterator[Hit]:
    """A path leads into one person's home folder, so it works on no other machine.

    Write `~/notes` or a path from the skill's folder, not `/Users/mkato/notes`. Stand-ins such as
    `/Users/you/`, examples, sample output and the homes of common containers are not reported.
    In a bundled page it is only `info`, unless the text says to open it or code uses a person's
    folder. So is a folder under `/home` that may be a server's.
    """
    text = file.text
    if "/home/" not in text and "Users" not in text:
        return
    found = []
    for match in _HOME.finditer(text):
        span = Span(*match.span())
        before = text[max(span.start - 7, 0) : span.start]
        if _GENERIC_USER.fullmatch(match[1]) or (
            before != "file://" and _NOT_A_ROOT.search(before)
        ):
            continue
        if is_shown(file, span) or is_example(file, span):
            continue
        if _NOT_OPENED.search(lead_of(text, span)[-40:]):
            continue
        message = "This home folder is on one machine only; use `~` or a path inside the skill"
        title = "Write `~`, the home folder of whoever uses the skill"
        fix = replace(title, *span, "~", safe=False) if _is_tilde(text, span) else None
        hit = Hit(span, message, fix, Severity.INFO if _may_be_sample(file, span) else None)
        found.append((f"paths into `{quotable(match[0])}`", hit))
    yield from one_per_cause(found)


def _may_be_sample(file: LintFile[Skill], span: Span) -> bool:
    """Pages are often a record of past work, or a manual whose calls need some path to show."""
    text, lead = file.text, lead_of(file.text, span)
    if file.kind != "page" or _TO_OPEN.search(lead):
        return False
    if text.startswith("/home/", span.start) and not _PERSONAL.match(text, span.end):
        return True
    is_argument = lead.endswith(('("', "('"))
    return not (is_argument or span_at(file.document.markdown.code_blocks, span.start))


def _is_tilde(text: str, span: Span) -> bool:
    """Whether `~` would name the same folder for the author."""
    lead = lead_of(text, span).rpartition("`")[2]
    # A shell expands `~` only at the start of a word, and not inside quotes.
    is_quoted = lead.count('"') % 2 or len(re.findall(r"(?<!\w)'|'(?!\w)", lead)) % 2
    if is_quoted or lead[-1:].strip():
        return False
    # Servers keep shared folders under `/home` too.
    is_personal = text.startswith("/home/", span.start) and _PERSONAL.match(text, span.end)
    return bool(is_personal or text.startswith("/Users/", span.start))


def quotable(text: str, limit: int = 60, tail: bool = False) -> str:
    """The author's text, fit for a message: short, printable, and with no credential in it."""
    for pattern in _SECRETS.values():
        text = pattern.sub("…", text)
    if len(text) > limit:
        text = f"…{text[1 - limit :]}" if tail else f"{text[: limit - 1]}…"
    return harmless(text)


@rule("invisible-character", Severity.WARNING)
def invisible_character(file: LintFile[Skill]) -> Iterator[Hit]:
    """The text holds zero-width, direction-changing or tag characters.

    They break commands that look right, and can hide instructions from whoever reviews the skill.
    The joiners and marks that emoji and scripts such as Persian, Hindi or Thai need are not
    reported. A stray zero-width space in prose, where it splits no word, is only `info`.
    """
    text = file.text
    # Dropping the ASCII first is several times faster than a search of it all.
    if text.isascii() or not _RUN.search(_beyond_ascii(text)):
        return
    # The rules for keys and for `name` report these places.
    entries = file.root.entries if file.root else ()
    taken = [entry.node.span for entry in entries if entry.key == "name"]
    taken += [entry.key_span for entry in entries] + [problem.span for problem in file.problems]
    found = []
    for run in _RUN.finditer(text):
        span = Span(*run.span())
        if _is_needed(text, span) or any(place.contains(span) for place in taken):
            continue
        first = run[0][0]
        if run[0] in ("\u2028", "\u2029") and span.start >= file.document.body_start:
            continue  # Only an older YAML parser trips on a line separator.
        if len(run[0]) == 1 and _is_escaped_fence(text, span):
            continue
        what = f"U+{ord(first):04X} ({unicodedata.name(first, 'tag').lower()})"
        more = f" and {len(run[0]) - 1:,} more" if len(run[0]) > 1 else ""
        # Next to punctuation, it may be there to keep a fence or a placeholder from being read.
        in_words = re.fullmatch(
            r"\w[\w ]| \w", text[span.start - 1] + text[span.end : span.end + 1]
        )
        safe = bool(_DEBRIS.fullmatch(run[0]) and in_words)
        fix = replace("Remove the invisible text", *span, "", safe=safe)
        message = f"There is invisible text here: {what}{more}; remove it"
        cause = f"places with {what}{more}{' in words' if safe else ''}"
        if _is_harmless(file, span):
            found.append((f"{cause} in prose", Hit(span, message, fix, Severity.INFO)))
        else:
            found.append((cause, Hit(span, message, fix)))
    yield from one_per_cause(found)


def _is_harmless(file: LintFile[Skill], span: Span) -> bool:
    """Whether it is left from a paste: too short to hide anything, and in no name or command."""
    text = file.text
    if span.end - span.start > 2 or not _DEBRIS.fullmatch(text, *span):
        return False
    if file.kind not in ("skill", "page") or span.start < file.document.body_start:
        return False
    around = text[span.start - 1] + text[span.end : span.end + 2]
    if re.match(r"[\w/.-] ?[\w/-]| \w", around, re.ASCII):
        return False
    markdown = file.document.markdown
    return not any(
        span_at(code, span.start) for code in (markdown.code_blocks, markdown.code_spans)
    )


def _beyond_ascii(text: str) -> str:
    return text.encode(errors="ignore").translate(None, bytes(range(128))).decode()


def _is_escaped_fence(text: str, span: Span) -> bool:
    """Whether it keeps a fence that is shown inside another from closing that one."""
    return text.startswith("```", span.end) and not lead_of(text, span).strip()


def _is_needed(text: str, span: Span) -> bool:
    run = text[slice(*span)]
    before = text[span.start - 1 : span.start]
    beside = before + text[span.end : span.end + 1]
    if run == "\ufe0f" or (_SHAPING.fullmatch(run) and not beside.isascii()):
        return True
    if run == "\ufeff":  # A pattern that strips a byte order mark.
        return text.endswith(("/^", '"^', "'^"), 0, span.start)
    if run == "\u200b":
        return bool(_UNSPACED_SCRIPT.search(beside))
    if _DIRECTION.fullmatch(run):
        return bool(_RIGHT_TO_LEFT.search(text, max(span.start - 200, 0), span.end + 200))
    return bool(_FLAG.fullmatch(before + run))
