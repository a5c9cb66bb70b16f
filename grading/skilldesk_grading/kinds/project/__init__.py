"""`--workspace`: a copy of a real project, without the skill under test or any evals."""
