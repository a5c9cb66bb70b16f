"""Stored runs: their types, and the reading and writing of their files."""
