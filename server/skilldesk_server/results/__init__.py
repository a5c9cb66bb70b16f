"""Matches stored runs with the files as they are now, and tells which results are stale."""
