"""Task directories in the Harbor and SkillEval layouts."""
