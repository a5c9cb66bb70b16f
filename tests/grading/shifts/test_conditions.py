import json
from random import Random

import pytest

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.kinds.evals import plan_evals
from skilldesk_grading.kinds.tasks.folder import task_fingerprint
from skilldesk_grading.kinds.tasks.plan import plan_tasks
from skilldesk_grading.tools.toolbox import FAULT, Faults
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.conditions import CONDITIONS
from skilldesk_schemas.formats.evals import read_evals
from skilldesk_schemas.formats.layout import layout_of
from skilldesk_schemas.results.run import TrialKey
from skilldesk_schemas.results.stored import read_run
from tests.support.runs import SAYS_QUINCE, case, copy_example, make_skill, write_files

TABLE = "a,b\n1,2\n"


def inline(*paths):
    return [{"path": path, "content": TABLE} for path in paths]


def plan(parent, *cases, conditions=CONDITIONS, **options):
    path = make_skill(parent, *cases) / "evals/evals.json"
    layout = layout_of(path, "fruit", Files())
    options = Options(conditions=conditions, **options)
    return plan_evals(read_evals(path.read_text()), layout, options, Files())


def task_trials(task, conditions=CONDITIONS, **options):
    path, options = task / "task.toml", Options(conditions=conditions, **options)
    trials = plan_tasks(path, [path], options, Files(), {}).trials
    return {(trial.key.condition, trial.key.arm): trial for trial in trials}


def contents(files):
    return {file.path: file.content for file in files}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_tgt_replaces_only_its_own_keys_and_a_case_without_one_is_noted(tmp_path):
    first = case(SAYS_QUINCE, files=inline("a.csv"), tgt={"prompt": "Please."})
    made = plan(tmp_path, first, case(id="b"), conditions=("tgt",))
    (trial,) = made.trials
    assert (trial.prompt, list(contents(trial.files))) == ("Please.", ["a.csv"])
    assert len(trial.assertions) == 1
    assert "No tgt trials for `b`" in made.notes[0].message


@pytest.mark.parametrize(
    ("condition", "agent", "said"),
    [("tgt", "anthropic", '"tgt": {"prompt"'), ("src-exec", "cmd:cat", "the `cmd` agent")],
)
def test_a_run_of_no_trials_is_refused(tmp_path, condition, agent, said):
    with pytest.raises(InvalidInput, match=said):
        plan(tmp_path, case(), conditions=(condition,), agent=agent)


def test_perc_is_seeded_and_the_same_in_both_arms(tmp_path):
    def shifted(seed):
        made = plan(tmp_path, case(files=inline("a.csv")), compare=True, seed=seed)
        return [(t.files, t.shift) for t in made.trials if t.key.condition == "src-perc"]

    ours, theirs = shifted(1)
    assert ours == theirs == shifted(1)[0]
    assert ours[0] != shifted(2)[0][0]
    assert ours[1].changes[0] == "a.csv: CRLF line ends, quoted fields"
    assert [file.path.endswith(".csv") for file in ours[0]] == [True, False, False]


def test_perc_spares_what_the_answer_may_rest_on(tmp_path):
    spared = ["checked.csv", "staged/a.csv", "requirements.txt", "s/SKILL.md", "s/a.csv"]
    git = {"source": "evals/repo", "git": {"enabled": True, "stagedFiles": ["staged"]}}
    write_files(tmp_path, {"fruit/evals/repo/run.sh": "ls\n"})
    check = SAYS_QUINCE | {"target": {"file": "./checked.csv"}}
    made = plan(
        tmp_path,
        case(check, files=inline("a.csv", *spared), setup={"kind": "fixture", "fixture": git}),
        case(id="b", files=inline("a.csv"), setup={"kind": "fixture", "fixture": {"setup": "ls"}}),
        case(id="c", prompt="Count the files here."),
        conditions=("src-perc",),
    )
    (trial,) = made.trials
    assert trial.shift.changes == ("a.csv: CRLF line ends, quoted fields",)
    assert "No -perc trials for `b`, `c`" in made.notes[0].message


def test_fault_modes():
    def met(mode, seed=1, arm="with_skill"):
        faults, struck = Faults(mode, seed, TrialKey("a", arm)), []
        for number in range(40):
            struck.append(faults.strikes("bash", number))
            assert not (struck[-1] and faults.strikes("bash", number))
        return struck

    assert met("once") == [True] + [False] * 39
    assert all(met("multiple"))
    assert 10 < sum(met("random")) < 30
    assert met("random") == met("random", arm="without_skill") != met("random", seed=2)


def test_a_late_retry_goes_through():
    faults, random = Faults("multiple", 1, TrialKey("a")), Random(0)
    calls = [random.randrange(10) for _ in range(100)]
    struck = [call for call in calls if faults.strikes("bash", call)]
    assert len(struck) == len(set(struck)) > 5


def test_a_faulted_call_is_not_run_and_replay_retries_it(run, tmp_path):
    calls = [
        {"tool": "read", "input": {"path": "/skills/fruit/SKILL.md"}},
        {"tool": "bash", "input": {"command": "echo x >> log; cat log"}},
    ]
    script = {
        "evals/replay/with_skill.json": json.dumps({"a": {"calls": calls, "reply": "quince"}})
    }
    skill = make_skill(tmp_path, case(SAYS_QUINCE), files=script)
    ran = run(skill, "--offline", "--condition", "src-exec")
    (trace,) = ran.folder.rglob("trace.json")
    outputs = [call["output"] for call in json.loads(trace.read_text())["raw"]["calls"]]
    assert outputs[1:] == [FAULT, "x\n"]


def test_the_example_skill_passes_under_every_condition_and_regrades(run, skilldesk, tmp_path):
    skill = copy_example("bank-reconcile", tmp_path)
    ran = run(skill, "--offline", "--all-conditions", "--case", "all-match")
    assert ran.code == 0
    assert [key.condition for key in read_run(ran.folder).planned] == list(CONDITIONS)
    assert skilldesk("regrade", skill, "--no-judge", "--case", "all-match").code == 0
    edit(skill / "evals/evals.json", "02.02.2026", "01.02.2026")
    refused = skilldesk("regrade", skill, "--no-judge", "--case", "all-match")
    assert "its `tgt` fixtures have changed" in refused.err


def test_a_tasks_contexts_and_shifts(tmp_path):
    task = copy_example("tasks/leap-seconds", tmp_path)
    write_files(task, {"environment/skills/elapsed-time/a.csv": TABLE, "environment/b.csv": TABLE})
    trials = task_trials(task, compare=True)
    src, tgt, perc = (trials[name, "with_skill"] for name in ("src", "tgt", "tgt-perc"))
    before, after = (contents(trial.sandbox.task_image.context) for trial in (src, tgt))
    assert before.keys() == after.keys()
    assert [path for path in before if before[path] != after[path]] == ["data/intervals.csv"]
    assert tgt.steps[0].prompt == tgt.prompt == (task / "tgt/instruction.md").read_text()
    assert perc.shift == trials["tgt-perc", "without_skill"].shift
    restyled = [change for change in perc.shift.changes if "unrelated" not in change]
    assert restyled == ["data/intervals.csv: CRLF line ends, quoted fields"]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("environment/Dockerfile", "RUN cut -f1 intervals.csv"),
        ("environment/Dockerfile", "RUN cut -f1 \\\n# A comment.\n  intervals.csv"),
        ("environment/Dockerfile", "RUN <<END\ncut -f1 intervals.csv\nEND"),
        ("tests/test.sh", "md5sum intervals.csv"),
    ],
)
def test_perc_spares_a_file_that_the_build_or_a_checksum_reads(tmp_path, name, line):
    task = copy_example("tasks/leap-seconds", tmp_path)
    write_files(task, {name: f"{(task / name).read_text()}{line}\n"})
    src, perc = task_trials(task, ("src", "src-perc")).values()
    assert src.sandbox.task_image == perc.sandbox.task_image


def test_the_example_tasks_solution_holds_under_the_shifts(run, tmp_path):
    task = copy_example("tasks/leap-seconds", tmp_path)
    ran = run(task, "--agent", "oracle", "--all-conditions")
    results = read_run(ran.folder).results
    assert {key.condition: result.reward.value for key, result in results.items()} == dict.fromkeys(
        ("src", "src-perc", "tgt", "tgt-perc"), 1
    )


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("tgt/gone", "does not exist"),
        ("../leap-seconds", "is not inside the task"),
        ("environment/data", "lies in `environment/`"),
        ("tests", "lies in `tests/`"),
        ("tgt/instruction.md", "must be a folder"),
    ],
)
def test_a_misplaced_tgt_is_stale_linted_and_refused(skilldesk, tmp_path, path, said):
    task = copy_example("tasks/leap-seconds", tmp_path)
    before = task_fingerprint(task / "task.toml", Files())
    edit(task / "task.toml", "tgt/environment", path)
    assert task_fingerprint(task / "task.toml", Files()) != before
    assert said in skilldesk("check", task).out
    assert task_trials(task, ("src",))
    with pytest.raises(InvalidInput, match=said):
        task_trials(task)


def test_a_missing_tgt_fixture_is_linted(skilldesk, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE, files=["lost.csv"], tgt={"files": ["gone.csv"]}))
    out = skilldesk("check", skill).out
    assert out.count("`gone.csv` does not exist") == out.count("`lost.csv` does not exist") == 1
