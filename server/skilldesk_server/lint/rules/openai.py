"""Rules for a skill's `agents/openai.yaml`."""
