"""Runs in child processes. No LSP types."""
