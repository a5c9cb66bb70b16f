"""Rules for a plugin's `hooks/hooks.json` and `.mcp.json`."""
