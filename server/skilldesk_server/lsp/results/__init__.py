"""Keeps the results of open files up to date, and words them for the editor. No LSP types."""
