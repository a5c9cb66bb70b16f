"""Looks for a better text of a skill, and confirms it."""
