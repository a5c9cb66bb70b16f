"""Rules for the Markdown files that a skill leads to. They are those of SKILL.md's own text."""

from skilldesk_server.lint.rules.skill.links import dead_link, dead_path
from skilldesk_server.lint.rules.skill.safety import home_path, invisible_character, secret

__all__ = ["dead_link", "dead_path", "home_path", "invisible_character", "secret"]
