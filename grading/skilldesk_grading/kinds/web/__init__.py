"""Plans SkillShift's browser tasks."""
