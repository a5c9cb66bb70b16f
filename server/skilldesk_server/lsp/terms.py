"""The editor's names for the terminal's flags and commands.

The engine words each sentence so that it reads right with either name.
"""

import re

from skilldesk_grading.core.options import OPTIONS

SETTINGS = {name: f"skilldesk.{o.setting}" for name, o in OPTIONS.items() if o.in_editor}
_NAMES = {
    **{OPTIONS[name].flag: setting for name, setting in SETTINGS.items()},
    **{option.flag: option.called for option in OPTIONS.values() if option.called},
    # These are no options of a run.
    "--target": "skilldesk.target",
    "`skilldesk check`": "the list of problems",
    "`skilldesk diff`": "Diff",
    "`skilldesk improve`": "Improve",
    "`skilldesk regrade`": "Regrade",
}
_KEEP_GOING = r"--resume --until-decided(?: --trials \d+)?"  # One lens does all of it.
_QUOTED = r"""`[^`]*`|“[^”]*”?|"[^"\n]*"|(?<!\w)'[^'\n]*'(?!\w)|\((?:[^()]|\([^()]*\))*\)"""
_SIGNED_IN = r"--agent [a-z-]+ --login"  # Choose Agent sets both.
_DRAFT = r"`skilldesk draft\b[^`]*`"
_PHRASES = {"lens": "Keep going", "login": "your signed-in client", "draft": "Draft"}
_TOKEN = re.compile(
    rf"(?P<lens>{_KEEP_GOING})|(?P<login>{_SIGNED_IN})|(?P<draft>{_DRAFT})|{_QUOTED}"
    r"|(?<![\w-])--[a-z-]+"
)


def in_editor_terms(text: str) -> str:
    """For the engine's own sentences, never for evidence. What they quote stays as it is."""
    return _TOKEN.sub(lambda at: _PHRASES.get(at.lastgroup or "") or _NAMES.get(at[0], at[0]), text)
