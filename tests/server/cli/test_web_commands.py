"""SkillShift's commands: `run` on its task files, `env status`, `report` and `validate`."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.kinds.web.plan import SiteTasks, plan_web, web_options
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.web_sites import WEB_SITES, task_files
from skilldesk_schemas.formats.web_task import read_web_tasks
from tests.support.runs import SAYS_QUINCE, case, make_skill, write_files

AGENT = """
class Agent:
    def reset(self, task, recorder):
        pass

    def act(self, obs):
        return f"goto({obs.url.rstrip('/') + '/goal'!r})"
"""


def task(number, stem="WORDPRESS", **more):
    checks = {"eval_types": ["url_match"], "reference_url": f"__{stem}__/goal"}
    start = {"sites": [stem.lower()], "start_url": f"__{stem}__"}
    return {"task_id": number, "intent": "Go.", **start, "eval": checks, **more}


@pytest.fixture(autouse=True)
def no_sites(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EXECUTION_SHIFT_POPUP_MODE", raising=False)
    for stem in ("MAGENTO", *(site.stem for site in WEB_SITES.values())):
        for end in ("V1", "V2", "USER", "PASSWORD"):
            monkeypatch.delenv(f"{stem}_{end}", raising=False)


@pytest.fixture
def tasks(tmp_path):
    lists = {
        "wordpress/tasks.json": [task(0), task(1, require_login=True, require_reset=True)],
        "gitlab/v1.json": [task(0, "GITLAB")],
        "gitlab/v2.json": [task(0, "GITLAB"), task(7, "GITLAB")],
    }
    write_files(tmp_path / "tasks", {name: json.dumps(each) for name, each in lists.items()})
    return tmp_path / "tasks"


@pytest.fixture
def site():
    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(server.status)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<title>Page</title><h1>Page</h1>")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        server.status, server.url = 200, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def listed(ran):
    assert ran.code == 0, ran.err
    rows = (line for line in ran.out.splitlines() if line.startswith("  "))
    return [" ".join(row.partition("  trial ")[0].split()) for row in rows]


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("", ["gitlab 0", "wordpress 0", "wordpress 1"]),
        ("--site gitlab --condition tgt-exec", ["gitlab 0 tgt-exec", "gitlab 7 tgt-exec"]),
        ("--site wp --tasks myBenchmark.1 --agent reference", ["wordpress 1"]),
        ("--tasks 1 skillshift.gitlab.v1.0", ["gitlab 0", "wordpress 1"]),
        ("--all --tasks skillshift.gitlab.7", [f"gitlab 7 tgt{s}" for s in ("", "-perc", "-exec")]),
        ("--tasks 1 --workers 2 --max-steps 3 --task-timeout 0", ["wordpress 1"]),
    ],
)
def test_the_benchmarks_flags_choose_the_trials(skilldesk, tasks, flags, wanted):
    assert listed(skilldesk("run", tasks, "--dry-run", *flags.split())) == wanted


@pytest.mark.parametrize(
    ("flags", "variables", "code", "said"),
    [
        ("--site gitlab", "", 3, "set GITLAB_V1"),
        ("--site wp", "V1={}", 3, "set WORDPRESS_USER and WORDPRESS_PASSWORD"),
        ("--site wp --condition tgt", "V1={} V2={}/", 2, "give --site-command"),
        ("--site wp", "V1=file:///site", 2, "WORDPRESS_V1 is not a site's address"),
        ("--site wp", "V1=http://me:hush@127.0.0.1", 2, "holds a login"),
        ("--site magento", "", 2, "try: gitlab, wordpress"),
        ("--tasks 0 99 --dry-run", "", 2, "no task `99`"),
        ("--all --condition src", "", 2, "leave out --site and --condition"),
        ("--compare", "", 2, "no skill to compare"),
        ("--agent cmd:true", "", 2, "cannot use skilldesk's browser"),
        ("--offline", "", 2, "not for web tasks"),
        ("--site-command '", "", 2, "is no command"),
        ("--out tasks/gitlab/v1.json", "", 2, "name another --out"),
    ],
)
def test_a_refusal_comes_before_any_work(
    skilldesk, tasks, site, monkeypatch, flags, variables, code, said
):
    for pair in variables.split():
        name, value = pair.format(site.url).split("=")
        monkeypatch.setenv(f"WORDPRESS_{name}", value)
    ran = skilldesk("run", tasks, *flags.split())
    assert (ran.code, ran.folder) == (code, None) and said in ran.err and "hush" not in ran.err


def test_a_mistake_in_a_task_file_is_refused_at_its_place(skilldesk, tasks):
    (tasks / "gitlab/v1.json").write_text(json.dumps([task(0, "GITLAB")] * 2, indent=1))
    ran = skilldesk("run", tasks, "--dry-run")
    assert ran.code == 2 and "v1.json:17:14: An earlier task has the id 0" in ran.err


def test_a_skill_with_web_tasks_in_its_folder_still_runs_its_evals(skilldesk, tmp_path):
    inside = {"wordpress/tasks.json": json.dumps([task(0)])}
    words = "run", make_skill(tmp_path, case(SAYS_QUINCE), files=inside), "--dry-run"
    assert listed(skilldesk(*words, "--sandbox", "files")) == ["fruit a"]
    assert listed(skilldesk(*words, "--site", "wp")) == ["wordpress 0"]


def planned(tasks, repository=None, **given):
    [file] = task_files(tasks / "wordpress", Files())
    own = read_web_tasks(file.path.read_text()).tasks
    options = RunRequest("run", (), {"dry_run": True, **given}).options(repository)
    return plan_web(SiteTasks(file, {"v1": own, "v2": own}), web_options(options), Files())


def test_each_condition_has_its_version_and_shift(tasks, monkeypatch):
    monkeypatch.setenv("EXECUTION_SHIFT_POPUP_MODE", "multiple")
    trials = planned(tasks, all_conditions=True, seed=5).trials[::2]
    assert [(t.web.version, t.web.drift_seed, t.web.overlay) for t in trials] == [
        (version, *shift)
        for version in ("v1", "v2")
        for shift in ((None, None), (5, None), (None, "multiple"))
    ]
    assert (
        planned(tasks, conditions=["src-exec"], fault_mode="once").trials[0].web.overlay == "once"
    )
    monkeypatch.setenv("EXECUTION_SHIFT_POPUP_MODE", "often")
    with pytest.raises(InvalidInput, match="one of once, multiple, random"):
        planned(tasks)


def test_ten_steps_are_the_default_and_a_repository_names_no_command(tasks):
    plan = planned(tasks, {"max-turns": 40, "site-command": "theirs", "browser": "theirs"})
    assert (plan.trials[0].max_turns, plan.options.site_command) == (10, None)
    assert plan.trials[0].web.browser is None
    assert planned(tasks, max_turns=25).trials[0].max_turns == 25
    assert any("Nothing resets wordpress after task" in text for text in plan.caveats)


def test_a_comparison_takes_the_skill_from_beside_the_tasks_and_reuses_nothing(tasks):
    make_skill(tasks / "skills")
    plan = planned(tasks, compare=True)
    skills = {t.key.arm: [(s.name, s.role) for s in t.skills] for t in plan.trials}
    assert skills == {"with_skill": [("fruit", "target")], "without_skill": []}
    assert plan.options.fresh


def test_env_status_asks_the_sites_that_have_an_address(skilldesk, site, monkeypatch):
    assert skilldesk("env", "status").code == 3
    monkeypatch.setenv("WORDPRESS_V1", site.url)
    ran = skilldesk("env", "status")
    assert ran.code == 0 and "up (HTTP 200)" in ran.out and "WORDPRESS_PASSWORD" in ran.out
    site.status = 502
    ran = skilldesk("env", "status")
    assert ran.code == 3 and "down (HTTP 502)" in ran.out
    assert skilldesk("env", "status", "--no-probe").code == 0
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("WORDPRESS_V1", f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert "no answer in 0.05 s" in skilldesk("env", "status", "--timeout", "0.05").out


def test_an_outage_is_no_record_and_a_resumed_run_is_reported_as_our_own(
    skilldesk, browser_skilldesk, tasks, site, tmp_path
):
    (tmp_path / "walker.py").write_text(AGENT)
    words = "run", tasks, "--site", "gitlab", "--agent", "walker:Agent"
    records, env = tmp_path / "runs/latest/per_task.jsonl", {"GITLAB_V1": site.url}
    site.status = 503
    ran = browser_skilldesk(*words, env=env)
    assert (ran.returncode, records.read_text()) == (3, ""), ran.stderr
    site.status = 200
    bare = skilldesk("run", tasks, "--resume")
    assert (bare.code, bare.requests) == (2, []) and "give the same --agent" in bare.err
    ran = browser_skilldesk(*words, "--resume", "--save-trajectories", env=env)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert json.loads(records.read_text()) == {
        "uid": "skillshift.gitlab.v1.0",
        "site": "gitlab",
        "condition": "src",
        "success": True,
        "steps": 1,
        "skill_calls": 0,
        "skill_failures": 0,
        "error": None,
    }
    assert any(records.parent.glob("trajectories/gitlab-*/eval-0/trace.json"))
    for source in ("runs/latest", records, tasks):
        assert skilldesk("report", source, "--name", "walker", "--model", "none").code == 0
        results = json.loads((tmp_path / "submission/results.json").read_text())
        assert results["schema_version"] == "1.0+skilldesk"
        assert results["metrics"]["SR"]["websites"] == {"gitlab": 100}
    assert skilldesk("validate", "submission/results.json").code == 0
    assert "not leaderboard scores" in skilldesk("report", "runs/latest", "--format=markdown").out
    # Away from their folder, they would pass for the benchmark's, and are too few for that.
    alone = records.rename(tmp_path / "alone.jsonl")
    assert "partial" in skilldesk("report", alone, "--name", "walker", "--model", "none").err
