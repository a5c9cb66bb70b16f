"""Grades the assertions of an eval case."""
