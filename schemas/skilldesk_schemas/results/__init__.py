"""Stored runs: their types, and the reading and writing of their files.

docs/artifacts.md shows the folders. The keys that we add to arc-skill-eval's shapes stand here:

    run.json                   `Run` and `RunArm`, in run.py
    grading.json, timing.json  `TrialResult`, `Reward` and `Usage`, in run.py, and verdicts.py
    trace.json                 `Trace`, in trace.py
    fingerprints.json          planned.py
    ablations, improvements    staged.py

The other files are written and read by `skilldesk_grading`:

benchmark.json
    `summary` and `cases`, like the delta in trials.json, cover `with_skill` and the baseline over
    all trials, and are absent without a baseline. In `summary`:
    - `on_these_cases` is the headline: its `verdict`, `p_value`, `low` and `high`.
    - `verdict` is about new cases, and `delta_interval` belongs to it. That, `with_skill_interval`
      and `without_skill_interval` each have `value`, `low`, `high`, `cases` and `trials`.
    - `baseline` is the Git ref that `without_skill` ran, or null.
    - `reused_trials` is a count, and `skill_loaded` has the counts `loaded` and `of`.
    With --versus it also has `arms`, as each of `skills` in --json has for any run of format 2.
    There, an arm has its `rate`, the arm that it is measured `against`, its `delta`, `verdict` and
    `p_value`, and `per_trial`: the agent's `tokens`, `cost_usd` and `seconds`, null if unknown.

tested-skill.json
    Each of `skills` has a `folder`, the `task` that it belongs to, if any, and its `files` and
    `shared` files by path. A file has `executable`, and `text` or `base64`; an empty folder is
    null. Past 400 MB nothing is kept. A link, or a path that leads out of the skill, is refused.

suite.json
    For tasks: the mean reward, and how many trials ended in each way.

per_task.jsonl
    SkillShift's record of each trial with the skill whose outcome is known: `uid`, `site`,
    `condition`, `success`, `steps`, `skill_calls`, `skill_failures` and `error`. On a web task, a
    repeat adds `#2`, `#3` and so on to the `uid`.

context-manifest.json, in a trial's folder
    Its `shift` has a condition's seed, its fault mode and each change to a file.

turns.json and turn-N/, in a trial's folder
    How the workspace after each scripted turn differed from outputs/.

report.html, case-*.html, case-*.txt, changes.diff
    Views that `skilldesk report` or the editor wrote into the run's folder.
"""
