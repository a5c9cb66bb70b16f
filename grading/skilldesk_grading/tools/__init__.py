"""The tools through which an agent works in a sandbox."""
