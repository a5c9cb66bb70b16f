"""Task directories in the Harbor, BenchFlow and SkillEval layouts."""
