import sys

from tests.support.components import need_bubblewrap
from tests.support.runs import KEY


def states(ran):
    rows = [line.split() for line in ran.out.partition("\n\n")[0].splitlines()]
    return {row[1]: row[0] for row in rows}


def test_everything_works_and_the_key_stays_put(skilldesk, engine):
    need_bubblewrap()
    ran = skilldesk("doctor", "--image", engine, model=lambda request: None)
    names = ["bubblewrap", "docker", "files", "none", "git", "credentials", "anthropic", "openai"]
    clouds = dict.fromkeys(["bedrock", "vertex"], "untried")
    assert states(ran) == dict.fromkeys(names, "ok") | clouds
    assert (ran.code, ran.requests) == (0, [])
    assert KEY not in ran.out + ran.err


def test_an_image_is_not_pulled(skilldesk, engine):
    ran = skilldesk("doctor", "--image", "localhost/absent:1")
    assert states(ran)["docker"] == "untried"
    assert "docker pull localhost/absent:1" in ran.out


def test_a_bare_machine_gets_remedies(skilldesk, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    ran = skilldesk("doctor")
    assert [name for name, state in states(ran).items() if state == "ok"] == ["files"]
    for remedy in (
        "Start Docker",
        "needs git",
        "ANTHROPIC_API_KEY",
        "OPENAI_API_KEY",
        "auto` takes files",
    ):
        assert remedy in ran.out


def test_each_provider_has_a_row_and_one_is_enough(skilldesk, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    monkeypatch.setitem(sys.modules, "google.auth", None)
    ran = skilldesk("doctor")
    assert list(states(ran).items())[-5:] == [
        ("credentials", "ok"),
        ("anthropic", "missing"),
        ("openai", "ok"),
        ("bedrock", "missing"),
        ("vertex", "missing"),
    ]
    assert "AWS_REGION" in ran.out and "skilldesk[vertex]" in ran.out and KEY not in ran.out
