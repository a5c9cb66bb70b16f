"""A task's files: its settings in either layout, its Dockerfile and its compose file."""
