"""Rules for a skill's scripts."""
