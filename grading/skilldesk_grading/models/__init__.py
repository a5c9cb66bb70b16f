"""Asks language models, through each provider's own SDK."""
