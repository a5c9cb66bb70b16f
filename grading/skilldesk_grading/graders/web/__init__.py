"""Grades a web task with SkillShift's three evaluators."""
