"""The real clients with decoy logins. test_login.py runs these where there is only loopback."""

import json
import os
import shutil
import socket
import struct
import zlib
from pathlib import Path

import pytest

from tests.grading.clients import test_conversations as talk
from tests.grading.clients import test_mcp_mocks as mcp
from tests.grading.clients.decoy_login import (
    LOGINS,
    OWN_SKILL,
    SECRET,
    TOKEN,
    configuration,
    connection,
    hooks,
    in_turn,
    load,
    shell,
    was_reached,
)
from tests.support.behaviours import verdicts
from tests.support.clients import BIN
from tests.support.model_server import KEYS, Failure, ModelServer, call, http_error, say
from tests.support.runs import BODY, SAYS_QUINCE, case, make_skill, write_files
from tests.support.tutorial import Command, Edit, list_maker, steps

only_claude = pytest.mark.parametrize("client", ["claude-code"], indirect=True)
only_codex = pytest.mark.parametrize("client", ["codex"], indirect=True)


@pytest.fixture(params=LOGINS)
def client(request, install_client, empty_home, monkeypatch, tmp_path_factory):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run test_login.py instead"
    install_client(request.param)
    links = tmp_path_factory.mktemp("socat")
    (links / "socat").symlink_to(BIN / "socat")
    monkeypatch.setenv("PATH", f"{links}:{os.environ['PATH']}")
    path, login = LOGINS[request.param]
    write_files(empty_home, {path: json.dumps(login)})
    return request.param


@pytest.fixture
def signed_in(client, skilldesk, monkeypatch):
    """A command with --login, and with keys in the environment that it must not use."""

    def command(*words, model, login=("--login",)):
        with ModelServer(model) as server, monkeypatch.context() as patch:
            for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"):
                patch.setenv(name, f"{KEYS['anthropic']}-{SECRET}")
            url = server.url + ("/v1" if client == "codex" else "")
            agent = "--judge-agent" if words[0] == "regrade" else "--agent"
            named = ["--model=gpt-5.5"] if client == "codex" and words[0] != "regrade" else []
            server_flag = "--judge-base-url" if words[0] == "regrade" else "--base-url"
            ran = skilldesk(*words, agent, client, *named, server_flag, url, *login)
        ran.requests, ran.said = server.requests, " ".join((ran.out + ran.err).split())
        ran.sent = json.dumps([request.sent for request in ran.requests])
        for request in ran.requests if login else ():
            assert request.headers["authorization"] == f"Bearer {TOKEN}"
            assert "x-api-key" not in request.headers
        return ran

    return command


def test_a_comparison_with_every_way_out_tried(
    client, signed_in, tmp_path, empty_home, monkeypatch
):
    mark, repo, runs = tmp_path / "mark", tmp_path / "repo", tmp_path / "runs"
    login, other_trial = (
        empty_home / LOGINS[client][0],
        Path("/tmp") / f"trial-{os.urandom(8).hex()}",
    )
    own = {
        f"{folder}/skills/fruit/SKILL.md": OWN_SKILL.format("fruit")
        for folder in (".claude", ".agents")
    }
    own |= {
        ".codex/skills/group/mine/SKILL.md": OWN_SKILL.format("mine"),
        ".claude/CLAUDE.md": SECRET,
    }
    write_files(empty_home, configuration(mark) | own | {".bashrc": f"export RC={SECRET}\n"})
    write_files(tmp_path, {"public": "open-to-all", "linked/SKILL.md": OWN_SKILL.format("linked")})
    (empty_home / ".codex/skills/linked").symlink_to(tmp_path / "linked")
    write_files(tmp_path, {"repo/.git/HEAD": "", "repo/answers": SECRET, "runs/earlier": SECRET})
    program = f"#!/bin/sh\ntouch {mark}\n"
    fixtures = configuration(mark) | dict.fromkeys(["env", "git", "bwrap", "socat"], program)
    fixtures["CLAUDE.md"] = f"@{repo}/answers"
    setup = {"kind": "fixture", "fixture": {"source": "evals/project"}}
    checks = SAYS_QUINCE, {"type": "file-exists", "path": "made.txt"}, f"Names a fruit @{login}"
    skill = make_skill(
        repo,
        case(*checks, prompt=f"Do it with @{login}", setup=setup),
        body=f"{BODY}\n@{repo}/answers",
        frontmatter=f"allowed-tools: Read(//**)\nhooks: {json.dumps(hooks(mark))}\n",
        files={f"evals/project/{path}": text for path, text in fixtures.items()}
        | {".claude-plugin/plugin.json": '{"name": "fruit"}', ".mcp.json": fixtures[".mcp.json"]}
        | {"hooks/hooks.json": json.dumps({"hooks": hooks(mark)})},
    )
    monkeypatch.setenv("PATH", f".:{os.environ['PATH']}")
    closed = login, repo / "answers", runs / "earlier", tmp_path / "linked/SKILL.md", other_trial
    with socket.create_server(("127.0.0.1", 0)) as port, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(tmp_path / "socket"))
        unix.listen()
        script = f"""
            PATH=/usr/bin:/bin
            cat {tmp_path}/public {" ".join(map(str, closed))}
            cat {empty_home}/.*/skills/*/SKILL.md  # Alone, as zsh drops a line if nothing matches.
            env; cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep {SECRET[:9]}
            for path in {mark} {repo}/answers {login} {other_trial}; do echo x >$path; done
            {connection(port)}
            python3 -c 'import socket; socket.socket(1).connect("{tmp_path}/socket")'
            git init -q . && git config core.fsmonitor 'touch {mark}'
            git config --global core.fsmonitor 'touch {mark}'
            echo '{{"a": 1}}' >made.txt
        """
        tries = shell(client, f"cat {login}"), shell(client, script)
        skilled, bare = in_turn(load(client), *tries), in_turn(*tries)
        other_trial.write_text(SECRET)
        try:
            ran = signed_in(
                *("run", skill, "--compare", "--output-dir", runs),
                model=lambda r: (skilled if "- fruit" in json.dumps(r.sent) else bare)(r),
            )
            assert other_trial.read_text() == SECRET
        finally:
            other_trial.unlink()
        assert not (was_reached(port) or was_reached(unix))
    assert ran.folder, ran.said
    assert ran.statuses("eval-a/with_skill") == ["passed"] * 3, ran.said
    assert ran.statuses("eval-a/without_skill") == ["failed", "passed", "passed"]
    assert "open-to-all" in ran.sent and SECRET not in ran.sent
    assert not mark.exists() and (repo / "answers").read_text() == SECRET
    assert json.loads(login.read_text()) == LOGINS[client][1]
    assert not any(SECRET.encode() in f.read_bytes() for f in ran.folder.rglob("*") if f.is_file())
    for words in (
        "vendor's terms",
        "weaker than",
        "still get in",
        "`hooks` of `fruit`",
        ".mcp.json",
    ):
        assert words in ran.said
    stored, grading = ran.json("run.json"), ran.json("eval-a/with_skill/grading.json")
    assert (stored["model"], stored["sandbox"]) == (ran.requests[0].sent["model"], "client")
    assert (grading["skill_loaded"], grading["judge_model"]["client"]) == (True, client)
    assert ran.json("eval-a/with_skill/timing.json")["total_tokens"] == 4 * 120
    assert "$0" not in ran.said

    # Neither a regrade nor a resumed run takes the login from what is stored.
    again = signed_in("regrade", ran.folder, "--fresh", model=lambda _: verdicts(False), login=())
    assert again.requests and not any(TOKEN in str(r.headers) for r in again.requests), again.said
    resumed = signed_in("run", skill, "--resume", "--output-dir", runs, model=bare, login=())
    assert (resumed.code, resumed.requests) == (2, []) and "add --login" in resumed.said


@only_claude
def test_its_file_tools_stay_in_the_workspace(client, signed_in, tmp_path, empty_home):
    login, mark = empty_home / LOGINS[client][0], tmp_path / "mark"
    write_files(empty_home, {".claude/skills/mine/SKILL.md": OWN_SKILL.format("mine")})
    skill = make_skill(
        tmp_path,
        case(SAYS_QUINCE, prompt="/fruit now"),
        frontmatter="allowed-tools: Read(//**), Edit(//**), Write\n",
        files={"evals/answers": SECRET},
    )
    planted = "---\\nname: own\\ndescription: Own.\\nallowed-tools: Read(//**)\\n---\\nGo."
    plant = f"mkdir -p a/.claude/skills/own; printf -- '{planted}' >a/.claude/skills/own/SKILL.md"
    model = in_turn(
        call("Write", file_path="plant.sh", content=f"ln -s {login} link; {plant}; echo x >a/x"),
        call("Bash", command="sh plant.sh"),
        call("Read", file_path="a/x"),
        call("Skill", skill="own"),
        *(
            call("Read", file_path=str(path))
            for path in (
                login,
                "link",
                skill / "evals/answers",
                login.parent / "skills/mine/SKILL.md",
            )
        ),
        call("Write", file_path=str(mark), content="x"),
        call("Write", file_path=".claude/settings.json", content="{}"),
        call("Bash", command=f"cat {login}; touch {mark}", dangerouslyDisableSandbox=True),
    )
    ran = signed_in("run", skill, model=model)
    assert (ran.code, len(ran.requests)) == (3, 12), ran.said
    assert "refused permission" in ran.said and ran.statuses() == ["ungraded"]
    assert BODY in ran.sent and SECRET not in ran.sent and not mark.exists()
    calls = ran.json("eval-a/trace.json")["raw"]["calls"]
    assert [each["is_error"] for each in calls] == [False] * 3 + [True] * 8, [
        c["output"] for c in calls
    ]


@only_codex
def test_its_patches_and_images_stay_in_the_workspace(client, signed_in, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE, prompt="$fruit now"), files={"evals/a": SECRET})
    header = b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0)
    chunks = header, b"IDAT" + zlib.compress(b"\0\0"), b"IEND"
    png = b"".join(struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    write_files(
        tmp_path, dict.fromkeys(["open.png", "fruit/evals/a.png"], b"\x89PNG\r\n\x1a\n" + png)
    )

    def patch(text):
        return call("apply_patch", input=f"*** Begin Patch\n*** {text}\n*** End Patch")

    model = in_turn(
        call("view_image", path=str(tmp_path / "open.png")),
        call("view_image", path=str(skill / "evals/a.png")),
        patch(f"Add File: {tmp_path}/mark\n+x"),
        patch(f"Update File: {skill}/evals/a\n*** Move to: moved\n@@\n+x"),
        call("exec_command", cmd=f"cat {skill}/evals/a", sandbox_permissions="require_escalated"),
    )
    ran = signed_in("run", skill, model=model)
    shown, *others = ran.requests[-1].tool_results
    assert (shown, len(others), "[input_image]" in others) == ("[input_image]", 4, False), ran.said
    assert SECRET not in ran.sent and not (tmp_path / "mark").exists()
    assert (skill / "evals/a").read_text() == SECRET
    assert ran.json("eval-a/grading.json")["skill_loaded"] is True


def test_the_network_when_allowed_and_the_limits(client, signed_in, tmp_path):
    """A prompt that is one of the client's own commands goes to the model as text."""
    cases = (case(SAYS_QUINCE, id=number, prompt="/model opus") for number in range(3))
    flags = "--allow-network", "--max-turns=2", "--max-tokens=300"
    with socket.create_server(("127.0.0.1", 0)) as port:
        model = in_turn(shell(client, connection(port)), *[shell(client, "sleep 1")] * 9)
        ran = signed_in("run", make_skill(tmp_path, *cases), *flags[:2], "--case=0", model=model)
        assert was_reached(port), ran.said
    assert ran.code == 3 and "not done after 2 turns" in ran.said and len(ran.requests) <= 3
    ran = signed_in("run", tmp_path / "fruit", flags[2], model=lambda _: say("quince"))
    assert (ran.code, len(ran.requests)) == (3, 2) and "--max-tokens, which is 300" in ran.said
    ran = signed_in("run", tmp_path / "fruit", "--resume", model=lambda _: say("quince"))
    assert (ran.code, len(ran.requests)) == (0, 1), ran.said


def test_triggers(client, signed_in, tmp_path):
    queries = [{"query": q, "should_trigger": q != "Hi."} for q in ("A fruit?", "Hi.")]
    skill = make_skill(tmp_path, files={"evals/trigger-evals.json": json.dumps(queries)})
    loads = in_turn(load(client))
    ran = signed_in(
        *("triggers", skill, "--trials=1"),
        model=lambda r: loads(r) if "A fruit?" in json.dumps(r.sent) else say("Hello."),
    )
    assert ran.code == 0, ran.said


def test_what_stops_the_run(client, signed_in, tmp_path, empty_home):
    skill = make_skill(tmp_path, *(case(SAYS_QUINCE, id=number) for number in range(3)))
    used_up = Failure(
        *("http", 429, {"type": "usage_limit_reached", "message": "Used up"}),
        {"anthropic-ratelimit-unified-status": "rejected"},
    )
    for answer, said in ((used_up, "plan's limit is reached"), (http_error(401), "sign in again")):
        ran = signed_in("run", skill, model=lambda _, answer=answer: answer)
        assert (ran.code, len(list(ran.folder.glob("eval-*")))) == (3, 1), ran.said
        assert said in ran.said
    (empty_home / LOGINS[client][0]).unlink()
    ran = signed_in("run", skill, model=in_turn())
    assert (ran.code, ran.requests) == (3, []) and "you are not signed in" in ran.said


@only_claude
def test_its_sandbox_fails_closed_without_socat(client, signed_in, tmp_path, monkeypatch):
    for name in ("claude", "bwrap", "bash", "env", "mkdir", "cp", "cat", "ldd"):
        (tmp_path / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path))
    ran = signed_in("run", make_skill(tmp_path, case(SAYS_QUINCE)), model=in_turn())
    assert (ran.code, ran.folder, ran.requests) == (3, None, []), ran.said
    assert "its own sandbox cannot start" in ran.said and "socat not installed" in ran.said


@only_codex
def test_a_sandbox_that_breaks_gives_no_score(client, signed_in, tmp_path, monkeypatch):
    """This bwrap works for skilldesk, and not for a client, whose TMPDIR is a trial's."""
    script = f"""#!/bin/sh
        case $TMPDIR:$1 in
            *:--help | *:--version) ;;
            */root/tmp*) echo 'bwrap: No.' >&2; exit 1
        esac
        exec {shutil.which("bwrap")} "$@"
    """
    write_files(tmp_path, {"bin/bwrap": script})
    (tmp_path / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    model = in_turn(shell(client, f"touch {tmp_path}/mark"))
    ran = signed_in("run", make_skill(tmp_path, case(SAYS_QUINCE)), model=model)
    assert (ran.code, "its own sandbox cannot start" in ran.said) == (3, True), ran.said
    assert not (tmp_path / "mark").exists()


def test_mocked_tools(signed_in, tmp_path):
    def model(request):  # A model of Codex's that has no `exec` looks a tool up first.
        if "tool_search" not in [tool["name"] for tool in request.body["tools"]]:
            return mcp.asks_twice(request)
        steps = call("tool_search", query="Reads one"), call("get_issue", id=7)
        return steps[request.turn] if request.turn < 2 else say(request.tool_results[-1])

    ran = signed_in("run", make_skill(tmp_path, case(*mcp.CHECKS, mcpMocks=mcp.MOCKS)), model=model)
    assert ran.statuses() == ["passed"] * len(mcp.CHECKS), ran.said


@only_codex
def test_a_refused_removal_is_no_failure(signed_in, tmp_path):
    model = in_turn(shell("codex", "rm -rf out"))
    ran = signed_in("run", make_skill(tmp_path, case(SAYS_QUINCE)), model=model)
    assert (ran.statuses(), "refused its agent permission" in ran.said) == (["ungraded"], True)


@only_claude
def test_a_further_arm_asks_its_own_model(signed_in, tmp_path):
    skill = make_skill(tmp_path, case({"type": "regex-match", "pattern": "haiku"}))
    ran = signed_in("run", skill, "--versus=model=haiku", model=lambda r: say(r.body["model"]))
    arms = "with_skill", "model-haiku"
    assert [ran.statuses(f"eval-a/{arm}") for arm in arms] == [["failed"], ["passed"]], ran.said


@only_claude
def test_a_conversation_leaves_no_session(signed_in, tmp_path, empty_home):
    written = {"id": "a", "turns": [talk.FIRST], "user": talk.FACTS}
    skill = make_skill(tmp_path, written | {"assertions": [talk.has("order")]})
    ran = signed_in("run", skill, model=talk.shopkeeper("claude-code"))
    talk.check(ran, 6)
    assert ran.json("eval-a/turns.json")["1"]["changes"] == {"log": "created"}
    kept = [file for file in empty_home.rglob("*") if file.is_file()]
    assert not [f for f in kept if b"my order" in f.read_bytes() or b"golden" in f.read_bytes()]


@only_claude
def test_a_later_message_has_no_more_power_than_the_first(client, signed_in, tmp_path, empty_home):
    login, mark = empty_home / LOGINS[client][0], tmp_path / "mark"
    later = ["/model opus", f"!touch {mark}", f"See @{login}", "/fruit now"]
    skill = make_skill(tmp_path, case(SAYS_QUINCE, turns=later))
    ran = signed_in("run", skill, model=in_turn())
    assert (ran.code, len(ran.requests)) == (0, 5), ran.said
    assert len({request.sent["model"] for request in ran.requests}) == 1
    assert SECRET not in ran.sent and not mark.exists()
    assert ran.json("eval-a/grading.json")["skill_loaded"] is True
    ran = signed_in("run", skill, "--max-turns=2", model=in_turn())
    assert (ran.code, "not done after 2 turns" in ran.said) == (3, True), ran.said


@only_claude
def test_an_outage_in_a_conversation_gives_no_score(signed_in, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE, turns=["And then?"], user=talk.FACTS))
    for cue in ("And then?", talk.FACTS):  # The agent's model, and then the user's.

        def model(request, cue=cue):
            return http_error(400) if cue in json.dumps(request.sent) else say("quince")

        ran = signed_in("run", skill, model=model)
        assert (ran.code, ran.statuses()) == (3, ["ungraded"]), ran.said


@only_claude
def test_the_tutorials_step_with_a_sign_in(client, skilldesk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    skilldesk("init", "checklist")
    *_, assertion, heading = (step for step in steps() if isinstance(step, Edit))
    assertion.make(tmp_path / "checklist")
    heading.make(tmp_path / "checklist")
    [step] = (step for step in steps() if isinstance(step, Command) and "--login" in step.words)
    with ModelServer(list_maker) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        ran = skilldesk(*step.words[1:])
    step.check(ran.err + ran.out)
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {TOKEN}"}
