"""The real pi, OpenCode and Copilot CLI, in bubblewrap, behind the proxy.

A start costs seconds, so each run holds many checks, and most faults are tried with pi alone.
"""

import json
import re
import shutil

import pytest

from skilldesk_grading.agents.clients.presets import PRESETS
from skilldesk_grading.core.options import DEFAULTS
from skilldesk_grading.sandbox.unpacked import UNPACKED
from tests.support.components import need_bubblewrap
from tests.support.model_server import KEYS, call, cut_stream, http_error, say
from tests.support.runs import BODY, SAYS_QUINCE, case, make_skill, write_files

COMMAND = 'gh pr list; echo " $WORD"; env; bash -c "exit 3"'
FILE = "/workspace/fruit.txt"
# In each client's own tools: load the skill, write, edit, read, and run a command.
CALLS = {
    "pi": [
        ("read", {"path": "~/.agents/skills/fruit/SKILL.md"}),
        ("write", {"path": FILE, "content": "pear"}),
        ("edit", {"path": FILE, "edits": [{"oldText": "pear", "newText": "plum"}]}),
        ("read", {"path": FILE}),
        ("bash", {"command": COMMAND}),
    ],
    "opencode": [
        ("skill", {"name": "fruit"}),
        ("write", {"filePath": FILE, "content": "pear"}),
        ("edit", {"filePath": FILE, "oldString": "pear", "newString": "plum"}),
        ("read", {"filePath": FILE}),
        ("bash", {"command": COMMAND}),
    ],
    "copilot": [
        ("skill", {"skill": "fruit"}),
        ("create", {"path": FILE, "file_text": "pear"}),
        ("edit", {"path": FILE, "old_str": "pear", "new_str": "plum"}),
        ("view", {"path": FILE}),
        ("bash", {"command": COMMAND, "description": "List"}),
    ],
}
# A client could take its slash for a provider's, and its end for an effort.
ODD_NAME = "vendor/Some-Model:high"


def text_of(request):
    return json.dumps(request.sent)


def obedient(agent):
    """Knows the fruit only once the client has sent the skill's text."""

    def model(request):
        sent, calls = text_of(request), CALLS[agent]
        if request.turn == 0 and BODY in sent:
            return say("quince")
        if "Names a fruit." not in sent or (request.turn and BODY not in sent):
            return say("A pear.")
        if request.turn < len(calls):
            name, input = calls[request.turn]
            return call(name, text="One moment.", **input)
        return say("quince")

    return model


def load(agent):
    name, input = CALLS[agent][0]
    return call(name, **input)


def used(tool, match):
    return {"id": tool, "kind": "behavior", "method": "tool-call-required", "value": tool, **match}


def error_of(ran, id):
    assert set(ran.statuses(f"eval-{id}")) == {"ungraded"}, ran.out
    return ran.json(f"eval-{id}/grading.json")["error"]


@pytest.fixture
def run_in(run, install_client):
    def command(agent, skill, *flags, model):
        install_client(agent)
        return run(skill, "--agent", agent, *flags, model=model)

    return command


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
@pytest.mark.parametrize("agent", CALLS)
def test_a_whole_trial(run_in, tmp_path, agent, provider):
    on_file = {"match": "^/workspace/fruit.txt$", "matchKind": "regex"}
    names = dict.fromkeys(["write", "edit", "read", CALLS[agent][1][0], CALLS[agent][3][0]])
    git = {"enabled": True, "commits": [{"message": "First", "files": {"a.txt": "1"}}]}
    rich = case(
        SAYS_QUINCE,
        *(used(name, on_file) for name in names),
        used("bash", {"match": "gh pr list"}),
        files=[{"path": "basket.txt", "content": "Empty."}],
        sandboxMocks=[{"command": "gh", "stdout": "mocked"}],
        setup={
            "kind": "fixture",
            "fixture": {"source": "evals/base", "env": {"WORD": "planted"}, "git": git},
        },
    )
    project = {"evals/base/.opencode/opencode.json": "{}"}
    skill = make_skill(tmp_path, rich, files=project)
    name, trial = ODD_NAME, "eval-a"
    flags = ["--provider=openai", f"--model={name}"]
    if provider == "anthropic":
        name, trial = DEFAULTS.model, "eval-a/with_skill"
        flags = [f"--model={name}:xhigh", "--compare"]
    ran = run_in(agent, skill, *flags, "--max-output-tokens=5000", model=obedient(agent))

    assert set(ran.statuses(trial)) == {"passed"}, ran.out
    assert ran.json(f"{trial}/grading.json")["skill_loaded"] is True
    assert re.search(rf"\({agent} [\d.]+, {re.escape(name)}", ran.out)
    trace = ran.json(f"{trial}/trace.json")
    *others, read, shell = trace["raw"]["calls"]
    assert [each["is_error"] for each in (*others, read, shell)] == [False] * 4 + [True]
    assert "plum" in read["output"] and shell["output"].startswith("mocked planted\n")
    assert "HOME=" in shell["output"] and KEYS[provider] not in shell["output"]
    if agent == "copilot":  # It has not unpacked itself in this trial's home.
        assert f"DIST_DIR={UNPACKED}/" in shell["output"]
    assert trace["observations"]["assistantText"] == "quince"
    assert trace["workspace"]["changes"] == {"fruit.txt": "created"}
    assert ran.json(f"{trial}/timing.json")["total_tokens"] == 6 * 120

    for request in ran.requests:
        assert (request.provider, request.sent["model"]) == (provider, name)
        assert KEYS[provider] in str(request.headers)
        assert request.body["max_tokens"] == 5000
        assert "- basket.txt" in text_of(request)
    baseline = [request for request in ran.requests if "fruit" not in text_of(request)]
    assert (len(ran.requests) - len(baseline), len(baseline)) == (6, provider == "anthropic")
    if provider == "anthropic":
        assert {request.sent["output_config"]["effort"] for request in ran.requests} == {"xhigh"}
        assert set(ran.statuses("eval-a/without_skill")) == {"failed"}


def by_prompt(answers):
    """Each case's prompt is a key, and gets those answers in order. The last one repeats."""

    def model(request):
        left = next(left for prompt, left in answers.items() if prompt in text_of(request))
        return left.pop(0) if len(left) > 1 else left[0]

    return model


def cases_for(answers, **fields):
    return [case(SAYS_QUINCE, id=prompt, prompt=prompt, **fields) for prompt in answers]


def test_faults_are_errors_though_pi_exits_0(run_in, tmp_path):
    faults = {
        "a-bad-request": ([http_error(400, message="Not like that")], "Not like that"),
        "a-cut-stream": ([cut_stream()], "broke off"),
        "a-rate-limit": ([http_error(429)], "rate_limit.*tried 6 times"),
        "a-long-answer": ([say("qui", "max_tokens")], "raise --max-output-tokens"),
    }
    answers = {prompt: replies for prompt, (replies, _) in faults.items()}
    answers["a-short-outage"] = [http_error(429), cut_stream(), say("quince")]
    ran = run_in("pi", make_skill(tmp_path, *cases_for(answers)), model=by_prompt(answers))
    for id, (_, said) in faults.items():
        assert re.match(rf"pi [\d.]+: .*{said}", error_of(ran, id))
    assert (ran.code, ran.statuses("eval-a-short-outage")) == (3, ["passed"])


def test_a_refused_key_stops_the_run(run_in, tmp_path):
    skill = make_skill(tmp_path, *(case(SAYS_QUINCE, id=n) for n in range(3)))
    ran = run_in("pi", skill, "--concurrency=1", model=lambda _: http_error(401))
    assert (ran.code, len(ran.requests)) == (3, 1)
    assert re.search(r"Stopped: pi [\d.]+: the credentials were refused", ran.out)


PATCH = "*** Begin Patch\n*** Add File: new.txt\n+quince\n*** Delete File: old.txt\n*** End Patch"
DENY = """echo '{"permissionDecision": "deny", "permissionDecisionReason": "Not here"}'"""
HOOK = {"type": "command", "bash": f"grep -q touch && {DENY} || true"}
# Settings of a project that forbid `touch`, and the client's field for a patch.
STRICT_PROJECTS = {
    "opencode": ("opencode.json", {"permission": {"bash": {"touch *": "deny"}}}, "patchText"),
    "copilot": (".github/hooks/a.json", {"version": 1, "hooks": {"preToolUse": [HOOK]}}, "input"),
}


@pytest.mark.parametrize("agent", STRICT_PROJECTS)
def test_an_inline_skill_a_patch_and_faults_with_a_gpt_model(run_in, tmp_path, agent):
    path, settings, field = STRICT_PROJECTS[agent]
    files = [{"path": path, "content": json.dumps(settings)}, {"path": "old.txt", "content": "1"}]
    answers = {
        "a-refused-command": [
            call("apply_patch", **{field: PATCH}),
            call("bash", command="touch a", description="Touch"),
            say("I may not."),
        ],
        "a-refused-prompt": [say("No.", "refusal")],
    }
    hidden = "disable-model-invocation: true\n"
    skill = make_skill(tmp_path, *cases_for(answers, files=files), frontmatter=hidden)
    ran = run_in(agent, skill, "--provider=openai", "--model=gpt-5.5", model=by_prompt(answers))

    client = rf"{PRESETS[agent].title} [\d.]+: "
    assert re.match(client + "it was refused permission", error_of(ran, "a-refused-command"))
    assert re.match(client + ".*(refused|content filter)", error_of(ran, "a-refused-prompt"))
    trace = ran.json("eval-a-refused-command/trace.json")
    *patched, _ = trace["raw"]["calls"]
    assert [(c["tool"], c["native"], c["input"]["path"], c["is_error"]) for c in patched] == [
        ("write", "apply_patch", "new.txt", False),
        ("edit", "apply_patch", "old.txt", False),
    ]
    assert ran.json("eval-a-refused-command/grading.json")["skill_loaded"] is True
    assert all(BODY in text_of(request) for request in ran.requests)
    if agent == "opencode":
        assert "max_tokens" not in (sent := ran.requests[0].sent) and sent["max_completion_tokens"]


@pytest.mark.parametrize(
    ("prompt", "frontmatter"),
    [("/skill:fruit now", ""), ("Go.", "disable-model-invocation: true\n")],
)
def test_a_skill_named_in_the_prompt_counts_as_loaded(run_in, tmp_path, prompt, frontmatter):
    skill = make_skill(tmp_path, case(SAYS_QUINCE, prompt=prompt), frontmatter=frontmatter)
    ran = run_in("pi", skill, model=obedient("pi"))
    assert (ran.code, ran.json("eval-a/grading.json")["skill_loaded"]) == (0, True), ran.out
    assert len(ran.requests) == 1


@pytest.fixture
def triggers(skilldesk, install_client, tmp_path):
    def command(agent, *flags, description="Names a fruit.", answers=None):
        install_client(agent)
        answers = answers or {"A fruit?": [load(agent), say("quince")], "Good day.": [say("Hi.")]}
        wanted = {"A fruit?": True, "Good day.": False}
        queries = [{"query": q, "should_trigger": wanted[q]} for q in wanted if q in answers]
        files = {
            "SKILL.md": f"---\nname: fruit\ndescription: {description}\n---\n{BODY}\n",
            "evals/trigger-evals.json": json.dumps(queries),
        }
        model = by_prompt(answers)
        skill = make_skill(tmp_path, files=files)
        return skilldesk("triggers", skill, "--agent", agent, "--trials=1", *flags, model=model)

    return command


def test_triggers_and_a_note_on_an_effort_that_is_not_sent(triggers):
    ran = triggers("pi", "--model=claude-haiku-4-5:high")
    assert ran.code == 0, ran.out + ran.err
    note = (
        r"pi [\d.]+ sends `claude-haiku-4-5` a thinking budget of [\d,]+ tokens in place of `high`"
    )
    assert re.search(note, ran.out + ran.err)


def test_a_skill_that_the_client_drops_is_an_error_and_no_miss(triggers):
    ran = triggers("copilot", description="Names a fruit. " * 80)
    assert (ran.code, ran.requests) == (3, [])
    assert re.search(r"Copilot CLI [\d.]+.* did not offer `fruit`", ran.out + ran.err)


def test_a_model_that_pi_does_not_know_gets_no_other_models_settings(run_in, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE))
    ran = run_in("pi", skill, "--model=claude-sonnet-4-5", model=lambda _: say("quince"))
    assert ran.code == 0, ran.out + ran.err
    sent = ran.requests[0].sent
    assert (sent["max_tokens"], {"thinking", "output_config"} & set(sent)) == (16_384, set())


def test_a_name_that_pi_would_complete_is_refused(run_in, tmp_path):
    ran = run_in("pi", make_skill(tmp_path, case(SAYS_QUINCE)), "--model=claude-hai", model=say)
    assert (ran.code, ran.requests) == (3, [])
    assert re.search(r"would ask `claude-haiku-\S+` in place of `claude-hai`", ran.err)


@pytest.mark.parametrize(
    ("agent", "script", "said"),
    [
        ("pi", "echo 0.74.2", "pi 0.74.2 is older than 0.80.4; it needs Node 22.19 or newer"),
        ("pi", "echo SyntaxError; exit 1", "SyntaxError); it needs Node 22.19 or newer"),
        ("opencode", "echo 1.19.5", "`rg` is not on PATH, and OpenCode loads no skill without it"),
    ],
)
def test_an_unfit_installation_is_refused(run, tmp_path, monkeypatch, agent, script, said):
    need_bubblewrap()
    write_files(tmp_path, {f"bin/{agent}": f"#!/bin/sh\n{script}\n"})
    (tmp_path / "bin" / agent).chmod(0o755)
    (tmp_path / "bin/bwrap").symlink_to(shutil.which("bwrap"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    ran = run(make_skill(tmp_path, case(SAYS_QUINCE)), "--agent", agent, model=say)
    assert (ran.code, ran.requests) == (3, [])
    assert said in ran.err


def test_a_skill_that_a_subagent_of_opencode_loads_has_triggered(triggers):
    delegate = call("task", description="Pick", prompt="Pick one.", subagent_type="general")
    answers = {"A fruit?": [delegate, say("quince")], "Pick one.": [load("opencode"), say("Done.")]}
    ran = triggers("opencode", answers=answers)
    assert ran.code == 0 and "triggered 1/1" in ran.out, ran.out + ran.err
