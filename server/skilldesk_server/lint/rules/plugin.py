"""Rules for a plugin's manifest."""
