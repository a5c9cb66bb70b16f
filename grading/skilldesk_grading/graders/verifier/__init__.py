"""Grades a task by running its test.sh."""
