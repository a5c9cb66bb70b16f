"""Checking a skill for named clients: the facts about each, and what they make of a finding."""
