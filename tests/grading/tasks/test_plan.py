import pytest

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.kinds.tasks.folder import task_fingerprint
from skilldesk_grading.kinds.tasks.load import without_canary
from skilldesk_grading.kinds.tasks.plan import plan_tasks
from skilldesk_schemas.files import Files
from tests.grading.tasks.helpers import WITH_SKILL, make_task


def trial_of(task, **options):
    path = task / "task.toml"
    return plan_tasks(path, [path], Options(**options), Files(), {}).trials[0]


@pytest.mark.parametrize(
    ("toml", "files", "options", "words"),
    [
        ("environment.gpus = 1", {}, {}, "GPUs"),
        ('environment.os = "Windows"', {}, {}, "Windows"),
        ('environment.mcp_servers = [{name = "a", url = "u"}]', {}, {}, "no HTTP address"),
        ('agent.network_mode = "allowlist"', {}, {}, "allowlist"),
        ("verifier.environment.gpus = 1", {}, {}, "GPUs"),
        ('artifacts = [{source = "/a", service = "db"}]', {}, {}, "compose"),
        ('agent.network_mode = "no-network"\nverifier.network_mode = "public"', {}, {}, "phase"),
        ("environment.allow_internet = true", {}, {}, "--allow-network"),
        ('verifier.env.A = "${HOME}"', {}, {}, "HOME to --allow-env"),
        ('verifier.env.A = "${UNSET_}"', {}, {"host_variables": ("UNSET_",)}, "not set"),
        ("", {}, {"compare": True}, "no skills"),
        (
            'environment.docker_image = "x"',
            WITH_SKILL | {"environment/Dockerfile": None},
            {"compare": True},
            "prebuilt image `x`",
        ),
        ("agent.timeout_sec = -1", {}, {}, "above 0"),
        ("", {"tests/.harborignore": "*.sh"}, {}, "hides tests/test.sh"),
        ("", {"solution/solve.sh": None}, {"agent": "oracle"}, "solve.sh is missing"),
        ("", {"instruction.md": "# canary\n"}, {}, "is empty"),
        ("[agent", {}, {}, "skilldesk check"),
    ],
)
def test_refusals_name_their_cause(tmp_path, toml, files, options, words):
    with pytest.raises(InvalidInput, match=words):
        trial_of(make_task(tmp_path, toml, files=files), **options)


@pytest.mark.parametrize(
    ("toml", "allowed", "network"),
    [
        ("", False, False),
        ("", True, True),
        ('environment.network_mode = "public"', True, True),
        ("environment.allow_internet = false", True, False),
    ],
)
def test_network(tmp_path, toml, allowed, network):
    assert trial_of(make_task(tmp_path, toml), network=allowed).sandbox.network == network


@pytest.mark.parametrize(
    ("toml", "options", "seconds"),
    [
        ("", {}, 600),
        ("agent.timeout_sec = 900", {}, 900),
        ("agent.timeout_sec = 900", {"timeout_s": 5}, 5),
        ("agent.timeout_sec = 900", {"given": frozenset({"timeout_s"})}, 600),
        ("agent.timeout_sec = 900", {"timeout_s": 2000}, 900),
    ],
)
def test_the_agents_time(tmp_path, toml, options, seconds):
    assert trial_of(make_task(tmp_path, toml), **options).timeout_s == seconds


def test_resources_and_fallbacks(tmp_path):
    toml = '[environment]\nmemory = "4G"\ncpus = "2"\nenv.A = "${HOME:-none}"'
    trial = trial_of(make_task(tmp_path, toml))
    assert (trial.sandbox.memory_mb, trial.sandbox.task_image.cpus) == (4096, 2)
    assert trial.env == (("A", "none"),)


def test_only_the_oracle_carries_the_solution_and_ignored_files_stay_behind(tmp_path):
    files = {"tests/.harborignore": "*.txt\n!b.txt\n", "tests/a.txt": "", "tests/b.txt": ""}
    step = trial_of(make_task(tmp_path, files=files)).steps[0]
    assert step.solution is None
    assert {file.path for file in step.verifier.program.files} == {
        ".harborignore",
        "b.txt",
        "test.sh",
    }


@pytest.mark.parametrize(
    ("lines", "stand_ins"),
    [
        ("COPY skills /a", {}),
        ("ARG S=skills/fruit\nCOPY ${S}/SKILL.md /a", {"skills/fruit/SKILL.md": b""}),
        ("COPY --parents 'skills/*' /a\nFROM b\nCOPY --from=0 /a /a", {"skills/fruit": None}),
        ("RUN <<END\nCOPY skills/fruit /a\nEND", {}),
    ],
)
def test_the_baseline_builds_from_empty_stand_ins(tmp_path, lines, stand_ins):
    task = make_task(tmp_path, files=WITH_SKILL | {"environment/Dockerfile": f"FROM a\n{lines}"})
    context = trial_of(task, skills_mode="without").sandbox.task_image.context
    assert {file.path: file.content for file in context[1:]} == {"skills": None} | stand_ins


@pytest.mark.parametrize(
    ("line", "toml", "allowed", "noted"),
    [
        ("apt-get -qq update && apt-get install -y jq", "", False, True),
        ("python3 -m pip install pytest", "", False, True),
        ("uvx \\\n  --with pytest pytest", "", False, True),
        ("curl -LsSf https://example.org/install.sh | sh", "", False, True),
        ("pip install pytest", "", True, False),
        ("pip install ./wheel", "environment.allow_internet = false", False, False),
        ("# No pip install here.\ncurl -k https://localhost:8443/", "", False, False),
    ],
)
def test_a_verifier_that_needs_the_network_is_named(tmp_path, line, toml, allowed, noted):
    path = make_task(tmp_path, toml, line) / "task.toml"
    plan = plan_tasks(path, [path], Options(network=allowed), Files(), {})
    assert any("--allow-network" in note.message for note in plan.notes) == noted


@pytest.mark.parametrize(("compare", "images"), [(False, ["x"]), (True, [None, None])])
def test_a_comparison_builds_the_dockerfile_of_a_prebuilt_image(tmp_path, compare, images):
    path = make_task(tmp_path, 'environment.docker_image = "x"', files=WITH_SKILL) / "task.toml"
    plan = plan_tasks(path, [path], Options(compare=compare, trials=1), Files(), {})
    assert [trial.sandbox.task_image.image for trial in plan.trials] == images
    assert any("in place of `docker_image`" in note.message for note in plan.notes) == compare


def test_canary_lines_go_only_from_the_top():
    text = "<!-- CANARY 1 -->\n# harbor-canary\n\nDo it.\n# canary\n"
    assert without_canary(text) == "Do it.\n# canary\n"


def test_in_a_folder_a_bad_task_is_still_a_trial(tmp_path):
    tomls = {"x/good": "", "gpu": "environment.gpus = 1", "linted": ""}
    paths = [make_task(tmp_path, toml, name=name) / "task.toml" for name, toml in tomls.items()]
    trials = plan_tasks(tmp_path, paths, Options(), Files(), {paths[2]: "Bad."}).trials
    assert [trial.key.case_id for trial in trials] == list(tomls)
    good, gpu, linted = (trial.refusal for trial in trials)
    assert (good, "GPUs" in gpu, linted) == (None, True, "Bad.")


@pytest.mark.parametrize(
    ("name", "added", "changed"),
    [
        ("task.toml", "[metadata]\na = 1", []),
        ("task.toml", "agent.timeout_sec = 1", ["case"]),
        ("tests/test.sh", "x", ["fixtures"]),
        ("environment/skills/fruit/SKILL.md", "x", ["skill"]),
        ("evals-runs/a", "x", []),
    ],
)
def test_fingerprint(tmp_path, name, added, changed):
    task = make_task(tmp_path, files=WITH_SKILL | {"evals-runs/a": ""})
    before = task_fingerprint(task / "task.toml", Files())._asdict()
    (task / name).write_text((task / name).read_text() + added)
    after = task_fingerprint(task / "task.toml", Files())._asdict()
    assert [part for part in before if before[part] != after[part]] == changed
