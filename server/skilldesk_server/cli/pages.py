"""What `--help` and docs/cli.md say of each command. No command imports this to do its work."""

from typing import NamedTuple


class Page(NamedTuple):
    summary: str  # One line in the list of commands.
    description: str
    examples: dict[str, str]  # Each command line, under what it does.
    exit_codes: str = ""


ABOUT = "Check Agent Skills for mistakes, and test whether they help an agent."
EXAMPLES = {
    "Start a skill": "skilldesk init my-skill",
    "Find its mistakes": "skilldesk check my-skill",
    "Run its test cases with the skill and without it": "skilldesk run my-skill --compare",
}

_EVERYDAY = {
    "init": Page(
        "start a new skill or task",
        "Make a folder with a small skill and its tests, for you to edit. It can make a task "
        "instead, which is a job for an agent with a script that scores the work. It never "
        "overwrites a file.",
        {
            "Start a skill": "skilldesk init my-skill",
            "Start a task": "skilldesk init task my-task",
        },
    ),
    "check": Page(
        "find mistakes in a skill's files, with no model",
        "Find mistakes in skills (SKILL.md and the files that it uses), in their test cases "
        "(evals.json) and in tasks (task.toml). It only reads files, so it needs no model and "
        "costs nothing.",
        {
            "Check everything under this folder": "skilldesk check",
            "Check one skill, and apply the safe fixes": "skilldesk check my-skill --fix",
            "Check that two clients would load it": "skilldesk check my-skill --target codex,pi",
        },
        "It exits with 1 if it finds an error, and with 2 if it finds no file to check. It exits "
        "with 3 if a folder could not be listed, a fix could not be written or a rule crashed.",
    ),
    "run": Page(
        "run a skill's test cases, and grade the results",
        "Run a skill's test cases, which are in its evals/evals.json. An agent (a model with "
        "tools) attempts each case's prompt in a sandbox, apart from your files. The case's "
        "assertions, which say what must be true, then grade the work. One attempt is a trial, "
        "and trials cost what the model charges. The run is stored in evals-runs/.",
        {
            "Run every case of a skill": "skilldesk run my-skill",
            "See what would run, and spend nothing": "skilldesk run my-skill --dry-run",
            "Find out whether the skill helps": "skilldesk run my-skill --compare --trials 3",
            "Find out whether your uncommitted edit helps": (
                "skilldesk run my-skill --baseline HEAD --until-decided"
            ),
            "Use the Claude Code that you are signed in to, in place of an API key": (
                "skilldesk run my-skill --agent claude-code --login"
            ),
            "In CI, fail if a branch made a skill worse": (
                "skilldesk run . --baseline origin/main --fail-if-worse --trials 4"
            ),
        },
        "It exits with 1 if an assertion failed with the skill, and with 3 if a trial broke or "
        "something could not be graded. With --min-pass-rate or --fail-if-worse, that test "
        "decides on 1 instead. If one skill of several has a mistake, the others still run, and "
        "the code is at least 2.",
    ),
    "explain": Page(
        "explain a rule that `check` reported",
        "Each finding of `skilldesk check` names a rule. This says what the rule looks for, why "
        "it matters and how to mend the mistake.",
        {
            "Read about one rule": "skilldesk explain name-mismatch",
            "List the rules": "skilldesk explain",
        },
    ),
    "doctor": Page(
        "say what this machine can run, and how to set up the rest",
        "Try each sandbox, look for agent programs such as Claude Code, and say which model "
        "providers have credentials. It asks no model and downloads nothing.",
        {"See what is ready": "skilldesk doctor"},
        "It exits with 0 whatever it finds.",
    ),
}

_RESULTS = {
    "report": Page(
        "write a run as a web page, Markdown or JUnit XML",
        "Write a stored run as one file that you can read or share. It also writes a submission "
        "for SkillShift, a benchmark of web agents.",
        {
            "Write a skill's newest run as a web page": "skilldesk report my-skill",
            "Print it for a pull request": "skilldesk report my-skill --format markdown",
        },
        "It exits with 0 whatever the run found, with 2 if there is no readable run, and with 3 "
        "if the file cannot be written.",
    ),
    "diff": Page(
        "say what was fixed and what broke between two runs",
        "Compare two stored runs. It shows how the skill was edited between them, and which "
        "assertions were fixed or broke. Name a run by its folder or, from the skill's folder, "
        "by its id.",
        {"Compare a skill's newest two runs": "skilldesk diff my-skill"},
        "It exits with 0 whatever changed, and with 2 if a run cannot be read.",
    ),
    "regrade": Page(
        "grade a run again after you edit its assertions",
        "Grade the stored work of an earlier run against the assertions as they are now. The "
        "agent does not run again. Only the judge, the model that grades assertions written as "
        "sentences, may cost money. A stored run cannot choose a provider, a server, a client or "
        "a sandbox, so give those flags again.",
        {"Grade each case's newest result again": "skilldesk regrade my-skill"},
        "It exits as `run` does, and with 2 if nothing is left to grade. With --labels, it exits "
        "with 1 if the judge disagrees with a label.",
    ),
    "label": Page(
        "record that the grading model was wrong, or right",
        "The judge is the model that grades assertions written as sentences, which are called "
        "claims. A label records that one of its verdicts was wrong or right. Without --wrong, "
        "--right or --remove, this lists the verdicts and your labels.",
        {
            "List the judge's verdicts": "skilldesk label my-skill",
            "Correct one": "skilldesk label my-skill --case totals --claim 2 --wrong",
        },
    ),
}

_IMPROVING = {
    "draft": Page(
        "let a model propose test cases",
        "Ask a model to propose test cases for a skill, and trigger queries, which are requests "
        "that should or should not make an agent load it. They are added after your own, for "
        "you to review. It then suggests a `skilldesk run` command. The flags for trials "
        "(attempts at a case) and for the judge (the model that grades) are only copied there.",
        {
            "Draft cases and queries": "skilldesk draft my-skill",
            "Draft cases for one section": "skilldesk draft my-skill --section 'Output format'",
        },
        "It exits with 3 if it was cut short, or if no answer of the model was usable.",
    ),
    "triggers": Page(
        "test which requests make an agent load a skill",
        "An agent chooses a skill by its description. This sends an agent each query (a user's "
        "request) in the skill's evals/triggers.json, and checks that it loads the skill for the "
        "right ones only. One attempt at a query is a trial.",
        {
            "Test every query": "skilldesk triggers my-skill",
            "Let the skills that you have installed compete with it": (
                "skilldesk triggers my-skill --extra-skill ~/.claude/skills"
            ),
        },
        "It exits with 1 if a query fails, and with 3 if a trial broke.",
    ),
    "ablate": Page(
        "measure what each section of a skill is worth",
        "Run the skill's test cases with sections of SKILL.md left out, and estimate how much "
        "each section adds to the pass rate. This takes about a hundred trials (attempts at a "
        "case) or more, so try --dry-run first.",
        {
            "See how many trials it would take": "skilldesk ablate my-skill --dry-run",
            "Test whether one section can go": "skilldesk ablate my-skill --without 'Old examples'",
        },
        "It exits with 0 whatever it finds, and with 3 if it had to stop early.",
    ),
    "improve": Page(
        "search for a better wording of a skill, and confirm the gain",
        "Let a model rewrite SKILL.md, test the rewrites, and confirm the best one on fresh trials "
        "(attempts at a case). It prints a diff, and changes your file only with --apply. It may "
        "take 150 trials, so try --dry-run first.",
        {
            "Improve the instructions": "skilldesk improve my-skill --max-cost 5",
            "Improve the description": "skilldesk improve my-skill --part description",
        },
        "It exits with 0 whether or not it found a gain, and with 3 if it could not find out.",
    ),
}

_TASK = "A task is a job for an agent, with a verifier: a script that scores the work."
_TASKS = {
    "audit": Page(
        "test whether a task scores work correctly",
        f"{_TASK} This checks that the task's own solution gets full marks, that doing nothing "
        "does not, that the scores repeat, and that the agent cannot find the answer. It asks no "
        "model.",
        {"Audit a task": "skilldesk audit my-task"},
        "It exits with 1 if a check fails, and with 3 if one could not be made.",
    ),
    "materialize": Page(
        "put a task's starting files in a folder, for any agent",
        f"{_TASK} This writes the task's starting files to a folder, so that an agent outside "
        "skilldesk can attempt it. Score the result with `skilldesk grade`.",
        {
            "Prepare a folder, with the task's skills": (
                "skilldesk materialize --task-dir my-task --workspace work --skills-mode with"
            )
        },
    ),
    "grade": Page(
        "score the work that an agent left in that folder",
        f"{_TASK} This runs the verifier in a sandbox, on a copy of a folder that `skilldesk "
        "materialize` prepared, and prints the score, which is called the reward.",
        {"Score an agent's work": "skilldesk grade --task-dir my-task --workspace work"},
        "It exits with 1 if the reward is below 1, and with 3 if there is none.",
    ),
    "export": Page(
        "write test cases as tasks for Harbor, another test runner",
        "Harbor is a program that runs agents on tasks in containers. This writes each of a "
        "skill's test cases as a task in its format.",
        {"Export every case": "skilldesk export harbor my-skill --out tasks"},
        "It exits with 3 if no case could be exported.",
    ),
}

_SKILLSHIFT = {
    "env": Page(
        "say whether the benchmark's web sites answer",
        "SkillShift is a benchmark of web agents, on sites that you host. This reads the sites' "
        "addresses from your environment variables, and says whether each one answers.",
        {"Ask every site": "skilldesk env status"},
        "It exits with 3 if a site is down, or if none has an address.",
    ),
    "validate": Page(
        "check a submission to the benchmark",
        "Check a results.json for SkillShift, a benchmark of web agents, before you submit it. "
        "To check a skill, its test cases or a task, use `skilldesk check` instead.",
        {"Check a submission": "skilldesk validate submission/results.json"},
        "It exits with 1 if it finds an error.",
    ),
}

_SETUP = {
    "completion": Page(
        "print a script that lets Tab complete these commands",
        "Print a script with which your shell completes skilldesk's commands, flags, choices and "
        "paths when you press Tab. Run the lines for your shell, and open a new terminal. After "
        "you upgrade skilldesk, save the script again.",
        {
            "For zsh, the default on a Mac": (
                "skilldesk completion zsh > ~/.skilldesk.zsh\n"
                # If it is sourced, shtab's script takes that for a press of Tab.
                "echo 'eval \"$(cat ~/.skilldesk.zsh)\"' >> ~/.zshrc"
            ),
            "For bash, which on a Mac reads ~/.bash_profile in place of ~/.bashrc": (
                "skilldesk completion bash > ~/.skilldesk.bash\n"
                "echo 'source ~/.skilldesk.bash' >> ~/.bashrc"
            ),
            "For fish": (
                "mkdir -p ~/.config/fish/completions\n"
                "skilldesk completion fish > ~/.config/fish/completions/skilldesk.fish"
            ),
        },
    ),
    "lsp": Page(
        "start the language server, which an editor does for you",
        "Start the language server, which shows findings and test results in your editor. It "
        "speaks the Language Server Protocol on standard input and output.",
        {"The command to give your editor": "skilldesk lsp"},
    ),
}

GROUPS = {
    "everyday commands": _EVERYDAY,
    "after a run": _RESULTS,
    "making a skill better": _IMPROVING,
    "tasks (jobs for an agent, scored by a script)": _TASKS,
    "SkillShift (a benchmark of web agents)": _SKILLSHIFT,
    "shell and editor": _SETUP,
}
PAGES = {name: page for pages in GROUPS.values() for name, page in pages.items()}
