"""A task's compose file, resolved into plain data for its trials."""
