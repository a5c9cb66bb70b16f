"""Rules for the Markdown files that a skill leads to."""
