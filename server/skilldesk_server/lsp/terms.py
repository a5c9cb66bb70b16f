"""The editor's words for what the engine words for a terminal: settings and lenses, not flags.

A stored run holds its errors as text, so this is a phrase book. It only words. Buttons come from
an error's `remedy`.
"""

import re
from collections.abc import Iterable
from functools import partial

from skilldesk_grading.core.options import OPTIONS

SETTINGS = {name: f"skilldesk.{o.setting}" for name, o in OPTIONS.items() if o.in_editor}
_BY_FLAG = {OPTIONS[name].flag: setting for name, setting in SETTINGS.items()}
_FLAG = rf"(?:{'|'.join(_BY_FLAG)})(?![\w-])"

# Each has enough of our own words that an agent's text, which a result quotes, is left alone.
# In order. A flag that is left in a replacement becomes its setting.
_PHRASES = {
    # Running again.
    r"go on with --resume --until-decided(?: --trials \d+)?": "click Keep going",
    r"start anew with --trials (\d+)": r"set --trials to \1 and start anew",
    r"(go on(?: from its new place)?|try again) with --resume": r"\1 with Resume",
    r"[Ll]eave out --resume(?: to start (?:anew|one))?": "start a new run",
    r"`skilldesk regrade` (can judge|judges|used)": r"Regrade \1",
    r"to regrade; use `skilldesk \w+`": "to regrade; run it again",
    r"once with a model with --compare": "once with a model, by Compare",
    r"--compare has no skills": "Compare has no skills",
    r"use --compare to test": "clear --baseline to test",
    r"choose other cases with --case": "run other cases",
    r"run by itself, or name with --case,": "run by itself",
    r"Not judged: --no-judge": "Not judged: the run had no judge",
    r"; see `skilldesk diff`": "; see Diff",
    # What the editor shows by itself.
    r"`skilldesk check --target ([\w-]+)` may say why": r"with `\1` in skilldesk.target, "
    "the skill's warnings may say why",
    r"`skilldesk check` (says why|shows where)": r"the list of problems \1",
    r"`skilldesk check` lists": "the list of problems has",
    # What only a terminal offers.
    r"(?:, or )?add --(?:offline to replay stored tool calls with no model|no-judge to skip the "
    r"new claims)": "",
    r", or choose another place with --output-dir": "",
    r"; offer it with --extra-skill": "",
    r"drop it, or use --max-tokens": "clear --max-cost",
    r"raise --max-(memory|processes)": r"only a run in a terminal can raise the limit on \1",
    r"--baseline and --extra-skill are": "--baseline is",
    # Limits and servers.
    r"another call could pass --max-cost (\S+?)(?=\.?(?:\s|$))": r"another call could pass the "
    r"cap of $\1 in --max-cost",
    r"another call could pass --max-tokens": "another call could pass the cap on tokens of",
    r"so --max-cost cannot hold": "so the cap on cost cannot hold",
    r"raise (--case-timeout|--max-turns|--max-output-tokens)": r"raise \1",
    r"(check(?: the network and| the model and)?) --base-url": r"\1 --base-url",
    r"give --model the full name": "give --model the full name",
    r"; add (--(?:judge-)?model) NAME": r"; name one in \1",
    r"(?<=; )add --judge-provider (\w+)": r"set --judge-provider to \1",
    r"Use --trials (\d+)(?=[.,]|$)": r"Set --trials to \1",
    r"or --trials (\d+) to catch": r"or to \1 to catch",
    r"would need --trials (\d+) to show": r"would need \1 trials to show",
    # Agents.
    r"(choose|or) another --agent": r"\1 another agent",
    r"leave out --login(,? and use)": r"turn off --login\1",
    r"add --login to use": "turn on --login to use",
    r"use --agent claude-code,": "use Claude Code,",
    r"write --agent '(cmd:[^']*?) --print'": r"write `\1`",
    # Sandboxes.
    r"([Uu])se `?--sandbox (bubblewrap or docker|bubblewrap|docker)`?": r"\1se the \2 sandbox",
    r"--sandbox docker applies": "The docker sandbox applies",
    r"`--sandbox (none|files)` (runs|needs)": r"The sandbox `\1` \2",
    r"and --sandbox none would": "and with no sandbox a checker would",
    r"name an --image that has it": "name an image that has it in --image",
    r"put the tools in an --image": "put the tools in an image",
    r"(its network and|Give) `--image`": r"\1 --image",
    r"(lend it|lend installed packages|a project|run it in one) with (--mount|--workspace)": (
        r"\1 with \2"
    ),
    r"copy --mount into": "copy the folders of --mount into",
    r"([Pp])ass --allow-network": r"turn on --allow-network",
    r"(which needs|no network without) `--allow-network`": r"\1 --allow-network",
    r"pass --allow-env (\S+)": r"add \1 to --allow-env",
}
_BOOK = [(re.compile(phrase), words) for phrase, words in _PHRASES.items()]


def in_editor_terms(text: str, remedy: Iterable[str] = ()) -> str:
    """Outside of a known phrase, only a flag that the `remedy` names is taken for ours."""
    if "--" not in text and "`skilldesk " not in text:
        return text
    for phrase, words in _BOOK:
        text = phrase.sub(partial(_reworded, words), text)
    flags = {OPTIONS[name].flag for name in remedy if name in SETTINGS}
    return re.sub(_FLAG, lambda found: _BY_FLAG[found[0]] if found[0] in flags else found[0], text)


def _reworded(words: str, phrase: re.Match[str]) -> str:
    return re.sub(_FLAG, lambda flag: _BY_FLAG[flag[0]], phrase.expand(words))
