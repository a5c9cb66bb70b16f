"""Turns each kind of input (evals, trigger queries, tasks) into a plan of trials."""
