"""Computes the edits and new files of code actions and renames. No LSP types."""
