"""Cases that a model wrote. The rule is shared with trigger files."""

from skilldesk_server.lint.rules import drafts

unreviewed_draft = drafts.unreviewed_draft
