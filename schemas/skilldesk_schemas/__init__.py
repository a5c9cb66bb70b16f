"""Parsers and schemas for the files that skilldesk reads. Each value keeps its text offsets."""

__all__: list[str] = []
