"""Parsers for JSON, YAML, TOML, Markdown, Bash and regexes, all of which accept broken text."""
