- id: skilldesk
  name: skilldesk check
  description: Find mistakes in skills, their evals and tasks.
  entry: skilldesk check --ignore-unknown
  language: python
  require_serial: true
  files: |
    (?x)(^|/)(
      [^/]+\.(md|markdown|py|sh|bash) | (scripts|bin)/.+ | agents/openai\.yaml
      | \.(claude|codex)-plugin/plugin\.json | hooks/hooks\.json | \.mcp\.json
      | evals\.json | task\.toml | skilldesk\.toml
      | trigger-(evals|eval|queries|cases|eval-set)\.json | description-evals\.json
      | (eval|train|validation)_queries\.json
    )$
