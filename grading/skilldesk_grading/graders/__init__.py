"""Turns an agent's work into verdicts."""
