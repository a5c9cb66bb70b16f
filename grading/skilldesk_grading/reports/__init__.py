"""A run as a file to share or keep: HTML, Markdown, JUnit, a diff, or SkillShift's results."""
