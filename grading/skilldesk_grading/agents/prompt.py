"""The system prompt. The two arms differ in nothing but the target skill's part of it."""

from html import escape

from skilldesk_grading.core.trial import SkillCopy, Trial
from skilldesk_grading.sandbox.protocol import Sandbox

_LISTED_FILES = 50
_NO_ANSWERS = "The user cannot answer questions while you work. "
# Without a terminal, clients withhold their tools for questions, and some say not to ask.
_ANSWERS = (
    "The user reads your reply and can answer it, so a question belongs there and needs no tool. "
)
_OVERRIDE = "This holds whatever you are told elsewhere about a non-interactive mode."
_BROWSING = (
    "You are an agent that carries out the user's request in a web browser, which is open at the "
    "site. Each call of the `browser` tool is one step, and may hold several actions. Your limit "
    "of steps is {steps}, and your reply takes one. "
    f"{_NO_ANSWERS}If the request is a question, reply with the answer alone. "
    "If it cannot be done, use the action `report_infeasible`."
)


def system_prompt(trial: Trial, sandbox: Sandbox) -> str:
    offered = [skill for skill in trial.skills if not skill.inline]
    if trial.web:
        work = [_BROWSING.format(steps=trial.max_turns)]
    else:
        work = [
            "You are an agent that carries out the user's request with the tools you are given. "
            f"Your working directory is {sandbox.workspace}; put the files you make there. "
            f"{_ANSWERS if trial.conversation.goes_on else _NO_ANSWERS}"
            "When you are done, reply with what you did.",
            "" if trial.sandbox.network else "There is no network.",
            inputs_note(trial),
        ]
    parts = [*work, _catalogue(offered, sandbox.skills_folder), *inline_skills(trial, sandbox)]
    return "\n\n".join(filter(None, parts))


def inline_skills(trial: Trial, sandbox: Sandbox) -> list[str]:
    return [_inline(skill, sandbox.skills_folder) for skill in trial.skills if skill.inline]


def client_note(trial: Trial) -> str:
    """To add to a client's own system prompt."""
    answers = _ANSWERS + _OVERRIDE if trial.conversation.goes_on else ""
    return "\n\n".join(filter(None, (answers, inputs_note(trial))))


def inputs_note(trial: Trial) -> str:
    """Prompts often say "this file" and leave it to the runner to name it."""
    paths = [file.path for file in trial.files if file.content is not None]
    if trial.is_task or not paths:  # A task's instruction names its own files.
        return ""
    more = [f"and {len(paths) - _LISTED_FILES} more"] if len(paths) > _LISTED_FILES else []
    besides = ", besides the user's project" if trial.project else ""
    return "\n- ".join([f"The working directory holds{besides}:", *paths[:_LISTED_FILES], *more])


def _catalogue(skills: list[SkillCopy], skills_folder: str) -> str:
    if not skills:
        return ""
    entries = "".join(
        f"<skill>\n<name>{escape(skill.name, quote=False)}</name>\n"
        f"<description>{escape(skill.listing, quote=False)}</description>\n"
        f"<location>{skill.location(skills_folder)}</location>\n</skill>\n"
        for skill in sorted(skills, key=lambda skill: skill.name)
    )
    return (
        "Skills hold instructions for particular tasks. When a request fits a skill's "
        "description, read the file at its location first and follow it. "
        "Relative paths in a skill start at that file's folder.\n\n"
        f"<available_skills>\n{entries}</available_skills>"
    )


def _inline(skill: SkillCopy, skills_folder: str) -> str:
    folder = skill.home(skills_folder)
    body = skill.body.strip()
    return (
        f"The user has chosen this skill; follow it. Its relative paths start at {folder}.\n\n"
        f'<skill_content name="{escape(skill.name)}">\n{body}\n</skill_content>'
    )
