from skilldesk_grading.core.request import RunRequest
from skilldesk_server.lsp.settings import Settings, read_settings


def test_the_section_overlays_the_options_and_blank_means_unset():
    options = {"model": "a", "judgeModel": "-j", "baseUrl": "http://127.0.0.1:1"}
    section = {"model": "b", "judgeModel": "", "agent": None, "somethingOfTheEditors": 1}
    settings, complaints = read_settings(options, section)
    assert settings.given("model", "judge_model", "base_url", "agent") == {
        "model": "b",
        "judge_model": "-j",
        "base_url": "http://127.0.0.1:1",
    }
    assert complaints == []


def test_a_bad_value_costs_only_itself():
    settings, complaints = read_settings({"model": "a", "sandbox": [], "baseUrl": "me:secret@host"})
    assert settings == Settings({"model": "a"})
    assert len(complaints) == 2
    assert "secret" not in "".join(complaints)


def test_numbers_and_switches():
    given = {"trials": 3.0, "maxCost": 0.5, "image": "python:3", "allowNetwork": True}
    wanted = {"trials": 3, "max_cost": 0.5, "image": "python:3", "network": True}
    options = RunRequest("run", (), read_settings(given)[0].given(*wanted)).options()
    assert repr({name: getattr(options, name) for name in wanted}) == repr(wanted)
    assert "network" not in read_settings(given, {"allowNetwork": False})[0].given(*wanted)
    for bad in ({"trials": 1.5}, {"trials": True}, {"maxCost": 0}, {"allowNetwork": "false"}):
        settings, [complaint] = read_settings(bad)
        assert settings == Settings()
        assert next(iter(bad)) in complaint


def test_settings_that_are_no_object():
    assert read_settings(None, []) == (Settings(), [])
    assert "must be an object" in read_settings("fast")[1][0]
