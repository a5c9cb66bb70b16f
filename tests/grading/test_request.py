"""From flags and a repository's settings to the models that are asked."""

import ast
import re
from pathlib import Path

import pytest

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.options import DEFAULT_MODEL, OPTIONS
from skilldesk_grading.core.request import RunRequest
from skilldesk_server.lsp.jobs.commands import COMMANDS, Click
from skilldesk_server.lsp.settings import read_settings
from tests.support.behaviours import in_order, scripted, verdicts
from tests.support.model_server import ModelServer, http_error, say
from tests.support.runs import ROOT, SAYS_QUINCE, case, make_skill

URL = "http://127.0.0.1:1"
FILES = "--sandbox", "files"
QUINCE = scripted(say("quince"), judge=lambda _: verdicts(True))


def options(repository=None, **given):
    return RunRequest("run", (), given).options(repository)


@pytest.mark.parametrize(
    ("text", "given", "wanted"),
    [
        ("anthropic/claude-x:high", {}, ("anthropic", "claude-x", "high")),
        ("openai/gpt-5:low", {}, ("openai", "gpt-5", "low")),
        ("claude-x:off", {}, ("anthropic", "claude-x", "off")),
        ("openai/gpt-5", {"base_url": URL}, ("anthropic", "openai/gpt-5", None)),
        ("openai/gpt-5", {"provider": "anthropic"}, ("anthropic", "openai/gpt-5", None)),
        ("anthropic/x", {"base_url": URL}, ("anthropic", "anthropic/x", None)),
        ("anthropic/claude-x:low", {"base_url": URL}, ("anthropic", "anthropic/claude-x", "low")),
        ("alias:high", {"base_url": URL}, ("anthropic", "alias", "high")),
        (
            "alias:high",
            {"base_url": URL, "provider": "anthropic"},
            ("anthropic", "alias:high", None),
        ),
        ("phi3:medium", {"base_url": URL}, ("anthropic", "phi3:medium", None)),
        ("openai/claude-x:low", {"provider": "openai"}, ("openai", "openai/claude-x:low", None)),
        (
            "us.anthropic.claude-v1:0:low",
            {"provider": "bedrock"},
            ("bedrock", "us.anthropic.claude-v1:0", "low"),
        ),
    ],
)
def test_a_models_spelling_means_the_same_for_the_agent_and_the_judge(text, given, wanted):
    provider, name, effort = wanted
    assert options(model=text, **given).agent_model == ModelChoice(name, provider, effort)
    assert options(judge_model=text, **given).judge == ModelChoice(name, provider, effort)
    assert options(model=text, **given).judge == ModelChoice(name, provider)


def test_a_clients_model_is_spelled_the_same_way_within_its_provider():
    chosen = options(agent="codex", model="openai/gpt-5:low")
    assert (chosen.provider, chosen.model, chosen.effort) == ("openai", "gpt-5", "low")
    assert options(agent="codex", model="x:low", provider="openai").model == "x:low"
    with pytest.raises(InvalidInput, match="codex cannot use a model of anthropic"):
        options(agent="codex", model="anthropic/claude-x")


@pytest.mark.parametrize("variable", ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"])
def test_a_base_url_in_a_variable_keeps_a_prefix_from_choosing(monkeypatch, variable):
    monkeypatch.setenv(variable, URL)
    assert options(model="openai/gpt-5").agent_model == ModelChoice("openai/gpt-5")


def test_a_repository_chooses_no_provider():
    settings = {"model": "openai/a", "judge-model": "openai/b", "provider": "openai"}
    chosen = options(settings)
    assert (chosen.agent_model, chosen.judge) == (ModelChoice("openai/a"), ModelChoice("openai/b"))
    assert options({"model": "anthropic/claude-x:low"}).agent_model == ModelChoice(
        "claude-x", effort="low"
    )


def test_a_workspace_setting_chooses_no_provider():
    settings, _ = read_settings(
        {"model": "openai/a", "judgeModel": "openai/b", "fromWorkspace": ["model"]}
    )
    click = Click(Path("evals.json"), (), settings, None)
    chosen = COMMANDS["skilldesk.run"].request(click).options()
    assert (chosen.agent_model, chosen.judge) == (
        ModelChoice("openai/a"),
        ModelChoice("b", "openai"),
    )


def test_a_base_url_is_inherited_only_within_one_provider():
    given = {"provider": "openai", "model": "a", "base_url": URL}
    assert options(**given).judge.base_url == URL
    other = options(**given, judge_provider="anthropic").judge
    assert (other, other.base_url) == (ModelChoice(DEFAULT_MODEL), None)


@pytest.mark.parametrize(
    ("flags", "flag"),
    [(["--provider=openai"], "--model"), (["--judge-provider=openai"], "--judge-model")],
)
def test_a_provider_without_a_default_model_asks_for_one(run, tmp_path, flags, flag):
    skill = make_skill(tmp_path, case("Is ripe"))
    ran = run(skill, *FILES, *flags, model=QUINCE)
    assert (ran.code, ran.requests) == (2, []) and f"name one with {flag}" in ran.err


def test_a_stored_run_chooses_no_provider(run, skilldesk, tmp_path):
    skill, openai = make_skill(tmp_path, case(SAYS_QUINCE)), ("--provider", "openai")
    assert run(skill, *FILES, *openai, "--model=m", model=in_order(http_error(402))).code == 3
    refused = run(skill, *FILES, "--resume", model=QUINCE)
    assert (refused.code, refused.requests) == (2, []) and "add --provider openai" in refused.err
    resumed = run(skill, *FILES, *openai, "--resume", model=QUINCE)
    assert (resumed.code, [each.body["model"] for each in resumed.requests]) == (0, ["m"])

    make_skill(tmp_path, case("Is ripe"))
    refused = skilldesk("regrade", skill, model=QUINCE)
    assert (refused.code, refused.requests) == (2, []) and "add --provider openai" in refused.err
    with ModelServer(QUINCE) as judge:
        words = "regrade", skill, "--judge-provider=openai"
        assert "--judge-base-url" in skilldesk(*words, f"--base-url={URL}", model=QUINCE).err
        assert skilldesk(*words, f"--judge-base-url={judge.url}/v1", model=QUINCE).code == 0
    assert [each.body["model"] for each in judge.requests] == ["m"]


def test_every_error_that_names_a_flag_with_a_setting_has_it_as_its_remedy():
    """Or an editor's user would be told of a flag that they cannot pass."""
    with_setting = {o.flag: name for name, o in OPTIONS.items() if o.in_editor}
    errors, checked, lacking = r"InvalidInput|Unavailable|(Trial|Fatal)Error|Note", 0, []
    for path in (*ROOT.glob("grading/**/*.py"), *ROOT.glob("server/*/commands/*.py")):
        for node in ast.walk(ast.parse(Path(path).read_text())):
            if isinstance(node, ast.Call) and re.fullmatch(errors, getattr(node.func, "id", "")):
                message, *rest = map(ast.unparse, [*node.args, *node.keywords])
                for flag in with_setting.keys() & re.findall(r"--[a-z-]+", message):
                    checked += 1
                    if repr(with_setting[flag]) not in "".join(rest):
                        lacking.append(f"{path.name}:{node.lineno} {flag}")
    assert checked > 20 and lacking == []
