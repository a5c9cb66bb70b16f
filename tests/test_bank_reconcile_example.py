"""The realistic example, in each sandbox that has a shell."""

import re

import pytest

from skilldesk_schemas.results.stored import read_run
from tests.support.behaviours import claims_in, shown, verdicts
from tests.support.components import need_bubblewrap
from tests.support.model_server import call, say
from tests.support.runs import copy_example


def judge(request):
    """Content with a reply that names an entry which only the ledger has."""
    entry = re.search(r"Ledger only: .*", shown(request, "the agent's reply"))
    results = [
        {"passed": bool(entry), "quote": entry[0] if entry else "", "score": 5 if entry else 1}
        for _ in claims_in(request)
    ]
    return verdicts(*results)


def bookkeeper(request):
    """Learns both commands only from the skill's text, and the answer only from the script."""
    if request.is_judge:
        return judge(request)
    if not request.skill_locations:
        return say("They look about right.")
    if request.turn == 0:
        return call("read", path=request.skill_locations[0])
    if request.turn > 1:
        return say(request.tool_results[-1])
    skill = request.tool_results[0]
    command = re.search(r"python3 .*", skill)[0]
    named = {name: re.search(rf"[\w/]*{name}\.csv", request.prompt) for name in ("bank", "ledger")}
    for name, path in named.items():
        command = command.replace(name.upper(), path[0] if path else f"{name}.csv")
    fetch = "" if named["bank"] else re.search(r"`(bankctl .*?)`", skill)[1] + " && "
    return call("bash", command=fetch + command)


@pytest.fixture
def example(tmp_path):
    return copy_example("bank-reconcile", tmp_path)


@pytest.fixture(params=["bubblewrap", "docker"])
def sandbox(request):
    if request.param == "docker":
        return "--sandbox", "docker", "--image", request.getfixturevalue("engine")
    need_bubblewrap()
    return "--sandbox", "bubblewrap"


def test_it_has_no_findings(skilldesk, example):
    ran = skilldesk("check", "--strict", example)
    assert (ran.code, "no findings" in ran.out) == (0, True)


def test_every_case_passes_with_the_skill_and_none_without(run, example, sandbox):
    ran = run(example, "--compare", "--strict", *sandbox, model=bookkeeper)
    assert ran.code == 0, ran.out + ran.err
    cases = read_run(ran.folder).cases().values()
    assert len(cases) == 6
    for case in cases:
        assert {verdict.status for verdict in case.main[0].verdicts} == {"passed"}
        assert "failed" in {verdict.status for verdict in case.arms["without_skill"][0].verdicts}


def test_offline_catches_a_broken_script(run, example):
    assert run(example, "--offline", "--compare", "--strict").code == 0
    script = example / "scripts/reconcile.py"
    script.write_text(script.read_text().replace(") - sum(", ") + sum("))
    assert run(example, "--offline", "--case", "month-end").code == 1


def test_its_near_misses_catch_a_model_that_goes_by_keywords(skilldesk, example, sandbox):
    def hasty(request):
        fits = "reconcile" in request.prompt.lower()
        return call("read", path=request.skill_locations[0]) if fits else say("Done.")

    chosen = [w for id in ("month-end", "merge-conflict", "convert-pdf") for w in ("--case", id)]
    ran = skilldesk("triggers", example, "--trials", 1, *chosen, *sandbox, model=hasty)
    assert [row["pass"] for row in ran.json("triggers.json")["results"]] == [True, False, True]
