"""Vendors' own agent programs, run in the sandbox and read through their event streams."""
