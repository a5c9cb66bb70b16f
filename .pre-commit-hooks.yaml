- id: skilldesk
  name: skilldesk check
  description: Find mistakes in skills, their evals and tasks.
  entry: skilldesk check --ignore-unknown
  language: python
  require_serial: true
  files: |
    (?x)(^|/)(
      [^/]+\.(md|markdown|py|(ba|z|k|fi)?sh|psm?1|bat|cmd|[cm]?[jt]s|rb|pl|php|lua|[rR])
      | [^/]+\.(go|rs|swift|java|kts|cs) | (scripts|bin)/.+ | agents/openai\.yaml
      | \.(claude|codex)-plugin/plugin\.json | hooks/hooks\.json | \.mcp\.json
      | evals\.json | task\.toml | skilldesk\.toml
      | trigger-(evals|eval|queries|cases|eval-set)\.json | description-evals\.json | triggers\.json
      | (eval|train|validation)_queries\.json
    )$
