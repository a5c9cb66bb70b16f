"""Rules for what should not be published: credentials, and paths of the author's machine."""

import re
from collections.abc import Iterator

from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_schemas.syntax.problems import escaped, replace
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule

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
        "a Stripe key": r"[sr]k_live_([A-Za-z0-9]{24,})",
        "a private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s|\\n)+([A-Za-z0-9+/]{40,})",
    }.items()
}
_PLACEHOLDER = lazy(
    r"example|sample|your|dummy|fake|placeholder|redacted|xxxx|000000|123456|abcdef|a1b2c3"
    r"|^16C7e42F292c"  # The token in GitHub's documentation.
    r"|^(?:(?:[a-z]{1,15}|\d{1,4})[-_]){3,}(?:[a-z]{1,15}|\d{1,4})$",  # Words.
    re.IGNORECASE,
)
_HOME = lazy(r"(?:/Users/|/home/|C:(?:\\\\?|/)Users(?:\\\\?|/))([^\W\d][\w.-]*)(?=[/\\])")
_NOT_A_ROOT = lazy(r"(?:[\w./}~)>-]|(?:GET|POST|PUT|PATCH|DELETE) )\Z")
_GENERIC_USER = lazy(
    r"(?:your|my|some|test|example|user|x{2}).*|.|me|you|name|foo|dev|developer|admin|app|appuser"
    r"|alice|bob|(?:john|jane)(?:[._-]?(?:doe|smith))?|jdoe|shared|public|default|runner|ubuntu"
    r"|node|claude|agent|sandbox|vscode|linuxbrew|ec2-user|jovyan|deploy|pi|vagrant|coder|oai|site"
    r"|administrator|root|nonroot|azureuser|opc|kali|git|gitpod|codespace|daytona|circleci|jenkins"
    r"|gradle|airflow|frappe|postgres|www-data|work(?:dir|space)?|project|index|dashboard",
    re.IGNORECASE,
)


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
    `/Users/you/` and the homes of common containers are not reported.
    """
    text = file.text
    for match in _HOME.finditer(text):
        before = text[max(match.start() - 7, 0) : match.start()]
        is_url = before == "file://"
        if _GENERIC_USER.fullmatch(match[1]) or (not is_url and _NOT_A_ROOT.search(before)):
            continue
        # Unsafe, because only a shell expands `~`, and not inside quotes.
        fix = None if is_url else replace("Write `~`", *match.span(), "~", safe=False)
        message = "This home folder is on one machine only; use `~` or a path inside the skill"
        yield Hit(Span(*match.span()), message, fix)


def quotable(text: str, limit: int = 60, tail: bool = False) -> str:
    """The author's text, fit for a message: short, printable, and with no credential in it."""
    for pattern in _SECRETS.values():
        text = pattern.sub("…", text)
    if len(text) > limit:
        text = f"…{text[1 - limit :]}" if tail else f"{text[: limit - 1]}…"
    return escaped(text)
