"""The files of a submission to the SkillShift leaderboard, and the checks on them."""
