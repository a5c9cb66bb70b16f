"""Runs planned trials and stores their results."""
