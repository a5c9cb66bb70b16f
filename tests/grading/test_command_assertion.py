"""`command` assertions, run for real: in a run, and again by `regrade`."""

import json
import shutil
from dataclasses import replace

import pytest

from skilldesk_grading.core.options import Options
from skilldesk_grading.core.sandbox import LOGIN_SANDBOX, Item, SandboxSpec, Snapshot
from skilldesk_grading.core.step import Assertions, Checker, Step
from skilldesk_grading.engine.checking import run_command
from skilldesk_grading.graders.assertions.evidence import Evidence
from skilldesk_grading.kinds.expand import blank_trial
from skilldesk_schemas.formats.assertions import Command
from skilldesk_schemas.results.run import TrialKey
from tests.support.behaviours import scripted
from tests.support.components import need_bubblewrap
from tests.support.lsp import start_editor
from tests.support.model_server import ModelServer, call, say
from tests.support.runs import case, make_skill, write_files

CHECK = (
    "import sys\ntext = open('out.txt').read()\nprint('read', text)\nsys.exit(text != 'quince')\n"
)
BUILD = (
    "git init -q . && printf '#!/bin/sh\\necho ran\\n' >run.sh && chmod +x run.sh && "
    "echo k >key && chmod 600 key && mkdir -m 700 empty && ln -s run.sh near && "
    'ln -s "$PWD/key" far && git add run.sh && git -c user.name=a -c user.email=a@b commit -qm one'
)
RESTORED = [
    "./near | grep -x ran",
    "test \"$(stat -c %a key empty | xargs)\" = '600 700'",
    "test -L far && grep -x k far",
    "git diff-index --quiet HEAD && git log --format=%s | grep -x one",
]


def command(run, *files, **more):
    return {"type": "command", "run": run, **({"files": list(files)} if files else {}), **more}


def does(script):
    return scripted(call("bash", command=script), say("All done."))


def set_assertions(skill, *assertions):
    suite = json.loads((skill / "evals/evals.json").read_text())
    suite["evals"][0]["assertions"] = list(assertions)
    (skill / "evals/evals.json").write_text(json.dumps(suite))


def test_a_checker_is_hidden_and_wins_over_what_the_agent_planted(run, tmp_path):
    checks = (
        command("python3 evals/check.py", "evals/check.py"),
        command("test ! -e checks/planted && sh checks/secret.sh", "checks"),
        command("grep -q sesame data/answers.txt", "data/answers.txt"),
        command("sh scripts/shared.sh", "scripts/shared.sh"),
    )
    files = {
        "evals/check.py": CHECK,
        "checks/secret.sh": "\ufefftrue\r\n# sesame\r\n",
        "data/answers.txt": "sesame",
        "data/input.txt": "given",
        "scripts/shared.sh": "# for users too",
    }
    skill = make_skill(
        tmp_path, case(*checks, files=["data"]), body="Run scripts/shared.sh.", files=files
    )
    script = (
        "grep -rl 'sesame\\|for users too\\|given' /workspace /skills | sort; "
        "printf pear >out.txt; mkdir real checks; touch checks/planted; "
        "ln -s real evals; echo pass >evals/check.py"
    )
    ran = run(skill, model=does(script))
    assert ran.outputs() == [
        "/skills/fruit/data/input.txt\n/skills/fruit/scripts/shared.sh\n/workspace/data/input.txt\n"
    ]
    assert (ran.code, ran.statuses()) == (1, ["failed", "passed", "passed", "passed"])
    assert ran.verdicts()[0]["evidence"] == "Exited with 1, not 0. Output:\nread pear"


def test_a_checker_has_a_sandbox_of_its_own_with_the_mocks_and_the_reply(run, tmp_path):
    checks = (
        command("rm out.txt; touch ~/mark /tmp/mark"),
        command("test -f out.txt -a ! -e ~/mark -a ! -e /tmp/mark -a ! -e /tmp/agents"),
        command('test "$(gh) $REGION" = "mocked north"'),
        command('grep -x "All done." "$SKILLDESK_REPLY_FILE"'),
        command('test -z "$ANTHROPIC_API_KEY" -a ! -e /skills/fruit'),
        command("exit 4", exitCode=4),
        command("grep TODO out.txt", negate=True),
    )
    more = {"sandboxMocks": [{"command": "gh", "stdout": "mocked"}]}
    more["setup"] = {"kind": "fixture", "fixture": {"source": "shop", "env": {"REGION": "north"}}}
    skill = make_skill(tmp_path, case(*checks, **more), files={"shop/a": ""})
    ran = run(skill, model=does("touch out.txt /tmp/agents"))
    assert (ran.code, ran.statuses()) == (0, ["passed"] * 7)
    assert (ran.folder / "eval-a/outputs/out.txt").exists()


def test_git_does_not_take_a_checkers_files_for_the_agents(run, tmp_path):
    check = command("sh evals/*/clean.sh", "evals/[a] b/clean.sh")
    files = {"evals/[a] b/clean.sh": 'git status --porcelain -uall; test -z "$(git status -s)"'}
    skill = make_skill(tmp_path, case(check), files=files)
    assert run(skill, model=does("git init -q")).statuses() == ["passed"]
    [dirty] = run(skill, model=does("git init -q; mkdir evals; touch evals/left")).verdicts()
    assert dirty["evidence"] == "Exited with 1, not 0. Output:\n?? evals/left"


def test_only_the_agents_omissions_are_failures(run, tmp_path):
    files = {
        "evals/check.py": CHECK,
        "evals/broken.py": "def (:\n",
        "evals/foreign.rb": "#!/usr/bin/env no-such-ruby\n",
        "evals/piped.sh": "no-such-jq . | grep x\n",
        "evals/runs.sh": "./built.sh\n",
        "evals/slip.py": "def check():\n    return resutl\ncheck()\n",
        "evals/star.py": "from empty import *\nslugify()\n",
    }
    expected = [
        (command("python3 evals/check.py", "evals/check.py"), "failed"),
        (command("./built.sh"), "failed"),
        (command("bash out/built.sh"), "failed"),
        (command("sh evals/runs.sh", "evals/runs.sh"), "failed"),
        (command("./plain.sh"), "failed"),
        (command("python3 -c 'import slugify'"), "failed"),
        (command("python3 typo.py"), "failed"),
        (command("no-such-program"), "ungraded"),
        (command("no-such-program", negate=True), "ungraded"),
        (command("! no-such-program"), "ungraded"),
        (command("/opt/no/such/python x"), "ungraded"),
        (command("evals/foreign.rb", "evals/foreign.rb"), "ungraded"),
        (command("bash evals/piped.sh", "evals/piped.sh"), "ungraded"),
        (command("python3 evals/check.py"), "ungraded"),
        (command("python3 evals/broken.py", "evals/broken.py"), "ungraded"),
        (command("python3 -c 'import no_such_library'"), "ungraded"),
        (command("if true"), "ungraded"),
        (command("diff plain.sh evals/foreign.rb"), "ungraded"),
        (command("python3 -c 'import subprocess as s; s.run([\"no-such-jq\"])'"), "ungraded"),
        (command("python3 evals/slip.py", "evals/slip.py"), "ungraded"),
        (command("PYTHONPATH=. python3 evals/star.py", "evals/star.py"), "failed"),
        (command("grep -q TODO report.md", negate=True), "failed"),
        (command("./built.sh --bad", negate=True), "failed"),
        (command("python3 slugify.py --bad", exitCode=2), "failed"),
        (command("grep -q TODO plain.sh", negate=True), "passed"),
        (command("ls report.md", negate=True), "passed"),
    ]
    cases = case(*(check for check, _ in expected), prompt="Write slugify.py.")
    skill = make_skill(tmp_path, cases, files=files)
    ran = run(skill, model=does("echo true >plain.sh; >empty.py; echo 'def (:' >typo.py"))
    assert list(zip((check for check, _ in expected), ran.statuses(), strict=True)) == expected
    assert "add it to the assertion's `files`" in ran.verdicts()[13]["evidence"]


def test_a_sandbox_without_a_shell_is_refused_before_the_model_is_paid(run, tmp_path):
    ran = run(make_skill(tmp_path, case(command("true"))), "--sandbox", "files", model=does("true"))
    assert (ran.code, ran.requests) == (3, [])
    assert "has a `command` assertion" in ran.err


def test_each_turns_command_sees_that_turns_files(run, skilldesk, tmp_path):
    turns = [{"prompt": "Go on.", "assertions": [command("test -x a")]}, "Finish."]
    skill = make_skill(tmp_path, case(command("test -f a -a ! -x a"), turns=turns))
    steps = say("Well?"), call("bash", command="touch a; chmod +x a"), say("Made.")
    ran = run(skill, model=scripted(*steps, call("bash", command="chmod -x a"), say("Done.")))
    assert ran.statuses() == ["passed"] * 2
    again = skilldesk("regrade", skill)
    assert (again.code, again.statuses()) == (0, ["passed"] * 2)


def test_modes_links_and_git_are_restored_in_a_run_and_in_a_regrade(run, skilldesk, tmp_path):
    skill = make_skill(tmp_path, case(*map(command, RESTORED)))
    assert run(skill, model=does(BUILD)).statuses() == ["passed"] * 4
    set_assertions(skill, *(command(f"{text} # again") for text in RESTORED))
    again = skilldesk("regrade", skill)
    assert (again.code, again.statuses()) == (0, ["passed"] * 4)
    assert not any(path.is_symlink() for path in again.folder.rglob("*"))


def test_docker_restores_them_too(run, tmp_path, engine):
    checks = command(" && ".join([*RESTORED[:3], "sh evals/a.sh"]), "evals/a.sh"), command("./gone")
    skill = make_skill(tmp_path, case(*checks), files={"evals/a.sh": "true"})
    build = BUILD.removeprefix("git init -q . && ").partition(" && git add")[0]
    ran = run(skill, "--sandbox", "docker", "--image", engine, model=does(build))
    assert ran.statuses() == ["passed", "failed"]


def test_a_clients_outputs_are_checked(install_client, run, tmp_path):
    install_client("claude-code")
    check = command("python3 evals/check.py && test ! -e ~/.claude", "evals/check.py")
    skill = make_skill(tmp_path, case(check), files={"evals/check.py": CHECK})
    model = scripted(call("Bash", command="printf quince >out.txt"), say("Done."))
    assert run(skill, "--agent", "claude-code", model=model).statuses() == ["passed"]


async def test_under_login_a_checker_runs_in_bubblewrap_and_not_on_the_host(tmp_path):
    need_bubblewrap()
    root, check = f"{tmp_path}/workspace", Command(f"test ! -e {tmp_path} && grep -x k far")
    items = {"key": Item("file", b"k", 1), "far": Item("link", target=f"{root}/key")}
    trial = replace(
        blank_trial(TrialKey("a"), "fruit", Options(), tmp_path),
        sandbox=SandboxSpec(LOGIN_SANDBOX),
        steps=(Step("Do it.", 60, Assertions()),),
        checkers=(Checker(check),),
    )
    grade = await run_command(trial, check, Evidence("", "", (), Snapshot(items), {}, root))
    assert grade.status == "passed"


async def test_editing_a_checker_makes_the_result_stale_until_a_regrade(tmp_path):
    need_bubblewrap()
    check = command("sh evals/check.sh", "evals/check.sh")
    skill = make_skill(tmp_path, case(check), files={"evals/check.sh": "false"})
    with ModelServer(scripted(say("Done."))) as model:
        async with start_editor(options={"baseUrl": model.url, "sandbox": "bubblewrap"}) as editor:
            buffer = editor.open(skill / "evals/evals.json")

            async def shown():
                return " ".join(lens.command.title for lens in await buffer.lenses())

            assert (await editor.execute("skilldesk.run", {"uri": buffer.uri}))["exitCode"] == 1
            assert "changed" not in await shown()
            write_files(skill, {"evals/check.sh": "true"})
            editor.report_changed(skill / "evals/check.sh")
            assert "checker changed" in await shown()
            assert (await editor.execute("skilldesk.regrade", {"uri": buffer.uri}))["exitCode"] == 0
            assert "changed" not in await shown()


def test_regrade_takes_an_edited_checker_and_never_keeps_the_old_ones_verdict(
    run, skilldesk, tmp_path
):
    check = command("python3 evals/check.py", "evals/check.py")
    skill = make_skill(tmp_path, case(check), files={"evals/check.py": CHECK})
    assert run(skill, model=does("printf quince >out.txt")).code == 0
    kept = skilldesk("regrade", skill, "--sandbox", "files")
    assert (kept.code, kept.statuses()) == (3, ["passed"])
    write_files(skill, {"evals/check.py": CHECK.replace("quince", "pear")})
    assert skilldesk("regrade", skill, "--sandbox", "files").statuses() == ["ungraded"]
    assert skilldesk("regrade", skill).statuses() == ["failed"]
    write_files(skill, {"evals/check.py": "import time\ntime.sleep(600)"})
    slow = skilldesk("regrade", skill, "--case-timeout", "0.5")
    assert slow.statuses() == ["ungraded"] and "time limit" in slow.verdicts()[0]["evidence"]


def test_regrade_leaves_the_host_alone_whatever_the_run_folder_says(run, skilldesk, tmp_path):
    (decoy := tmp_path / "decoy").mkdir()
    skill = make_skill(tmp_path, case(command("true")))
    trial = run(skill, "--sandbox", "none", model=does(f"ln -s {decoy} out")).folder / "eval-a"
    set_assertions(skill, command(f"touch {decoy}/mark || touch out/mark"))
    assert skilldesk("regrade", skill).statuses() == ["failed"]
    set_assertions(skill, command("touch out/mark"))
    on_host = skilldesk("regrade", skill, "--sandbox", "none")
    assert "`out` leaves the workspace" in on_host.verdicts()[0]["evidence"]
    trace = json.loads((trial / "trace.json").read_text())
    link = {"kind": "link", "size": 0, "target": "."}
    trace["workspace"]["notStored"] = {"../../up": link, f"{decoy}/far": link}
    trace["workspace"] |= {"changes": {}}
    (trial / "trace.json").write_text(json.dumps(trace))
    set_assertions(skill, command("test ! -L ../../up"))
    assert skilldesk("regrade", skill, "--sandbox", "none").statuses() == ["passed"]
    assert not any(decoy.iterdir())


@pytest.mark.parametrize("loss", ["modes", "git"])
def test_outputs_that_cannot_be_restored_get_no_verdict(run, skilldesk, tmp_path, loss):
    skill = make_skill(tmp_path, case(command("true")))
    trial = run(skill, model=does(BUILD)).folder / "eval-a"
    if loss == "git":
        shutil.rmtree(trial / "outputs/.git.captured/refs/tags")
    else:
        trace = json.loads((trial / "trace.json").read_text())
        del trace["workspace"]["modes"], trace["workspace"]["entries"]
        (trial / "trace.json").write_text(json.dumps(trace))
    set_assertions(skill, command("./run.sh"))
    again = skilldesk("regrade", skill)
    assert (again.code, again.statuses()) == (3, ["ungraded"])
    assert "run the case again" in again.verdicts()[0]["evidence"]
