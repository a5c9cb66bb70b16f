"""`skilldesk triggers` against a loopback model that chooses by the descriptions it is sent."""

import itertools
import json
import re

import pytest

from skilldesk_grading.summary.triggers import QueryRate, fingerprint
from skilldesk_schemas.formats.skill import read_skill
from skilldesk_schemas.formats.triggers import read_triggers
from skilldesk_schemas.results.stored import read_run
from tests.support.behaviours import scripted
from tests.support.components import need_bubblewrap
from tests.support.model_server import call, garbage, http_error, say, stall
from tests.support.runs import case, make_skill, write_files

FILE = "evals/trigger-evals.json"
YES = {"id": "yes", "query": "Name a fruit", "should_trigger": True}
NO = {"id": "no", "query": "Draw the map", "should_trigger": False}
READ = call("read", path="/skills/fruit/SKILL.md")
CLOSED = "disable-model-invocation: true\n"


def chooser(request):
    """Reads the skill whose description shares most long words with the query."""
    words = set(re.findall(r"\w{5,}", request.prompt.lower()))
    listed = re.findall(r"<description>(.*?)</description>\s*<location>(.*?)<", request.system)
    shared, location = max((sum(w in text.lower() for w in words), at) for text, at in listed)
    return call("read", path=location) if shared and request.turn == 0 else say("Done.")


def skill_with(parent, *queries, **options):
    return make_skill(parent, files={FILE: json.dumps(queries, indent=2)}, **options)


def sibling(parent, name, description="Other things.", more=""):
    text = f"---\nname: {name}\ndescription: {description}\n{more}---\nBody.\n"
    write_files(parent, {f"{name}/SKILL.md": text})


def counts(ran):
    rows = ran.json("triggers.json")["results"]
    return {r["id"]: (r["triggers"], r["runs"], r["errors"], r["pass"]) for r in rows}


@pytest.fixture
def triggers(skilldesk):
    def command(*words, model=chooser, sandbox="files"):
        return skilldesk("triggers", *words, "--sandbox", sandbox, model=model)

    return command


def test_rates_precision_and_recall_for_each_split(triggers, tmp_path):
    missed = {"query": "Name a berry", "should_trigger": True, "split": "test"}
    wrong = {"query": "Draw a fruit", "expect": "no-trigger", "split": "train"}
    skill = skill_with(tmp_path, YES | {"split": "train"}, NO, missed, wrong)
    ran = triggers(skill)
    assert ran.code == 1
    assert ran.out.index("fruit: 4 queries, 3 times: 12 trials") < ran.out.index("PASS")
    assert re.search(r"FAIL +4: Draw a fruit +triggered 3/3 \(should not\)", ran.out)
    assert "precision 50% (3/6), recall 50% (3/6)" in ran.out
    assert "test: 0/1 passed, precision undefined, recall 0% (0/3)" in ran.out
    assert ran.folder.parent == skill / "evals-runs/triggers/trigger-evals"
    data = ran.json("triggers.json")
    assert (data["skill_name"], data["description"]) == ("fruit", "Names a fruit. Use when asked.")
    assert [r["trigger_rate"] for r in data["results"]] == [1, 0, 0, 1]
    assert [r["pass"] for r in data["results"]] == [True, True, False, False]
    splits = data["summary"].pop("splits")
    assert list(data["summary"].values()) == [4, 2, 2, 0, 0.5, 0.5]
    assert [(s["precision"], s["recall"]) for s in splits.values()] == [(0.5, 1), (None, 0)]
    assert len(ran.requests) == 12  # Nothing is asked once the skill is read.


@pytest.mark.parametrize(("reads", "code"), [(2, 0), (1, 1)])
def test_a_query_passes_by_its_rate(triggers, tmp_path, reads, code):
    left = [True] * reads + [False] * (3 - reads)

    def wavering(request):
        return chooser(request) if left.pop() else say("No.")

    ran = triggers(skill_with(tmp_path, YES), model=wavering)
    assert (ran.code, counts(ran)) == (code, {"yes": (reads, 3, 0, code == 0)})


@pytest.mark.parametrize(
    ("should", "loads", "runs", "errors", "passed"),
    [
        (True, 1, 2, 0, True),
        (False, 1, 2, 0, False),
        (True, 2, 2, 1, True),
        (True, 1, 2, 1, None),
        (False, 0, 1, 2, None),
        (False, 0, 2, 1, True),
    ],
)
def test_lost_trials_leave_open_only_what_they_could_change(should, loads, runs, errors, passed):
    assert QueryRate("a", "q", should, None, loads, runs, errors).passed is passed


@pytest.mark.parametrize("read", [READ, call("bash", command="cat /skills/fruit/SKILL.md")])
def test_looking_around_first_still_triggers(triggers, tmp_path, read):
    need_bubblewrap()
    skill = make_skill(tmp_path, files={"mine.json": json.dumps([YES]), "notes.md": ""})
    model = scripted(call("bash", command="ls -A . /skills/fruit"), read)
    ran = triggers(skill / "mine.json", "--trials", 1, model=model, sandbox="bubblewrap")
    assert (ran.code, counts(ran), len(ran.requests)) == (0, {"yes": (1, 1, 0, True)}, 2)
    listing = set(ran.requests[1].tool_results[0].split())
    assert listing == {".:", "/skills/fruit:", "SKILL.md", "notes.md"}


@pytest.mark.parametrize(
    ("answer", "flags"),
    [(http_error(500), ()), (garbage(), ()), (stall(), ("--case-timeout", 0.2))],
)
def test_a_crash_or_a_timeout_is_an_error(triggers, tmp_path, answer, flags):
    ran = triggers(skill_with(tmp_path, YES, NO), "--trials", 1, *flags, model=scripted(answer))
    assert (ran.code, counts(ran)) == (3, {"yes": (0, 0, 1, None), "no": (0, 0, 1, None)})
    data = ran.json("triggers.json")
    assert {r["trigger_rate"] for r in data["results"]} == {data["summary"]["recall"]} == {None}
    assert ran.out.count("ERROR") == 2


def test_working_on_without_the_skill_is_not_triggered(triggers, tmp_path):
    busy = scripted(call("write", path="a", content="a"))
    ran = triggers(skill_with(tmp_path, NO), "--trials", 1, model=busy)
    assert (ran.code, counts(ran), len(ran.requests)) == (0, {"no": (0, 1, 0, True)}, 5)


def test_siblings_are_rivals(triggers, tmp_path):
    skill = skill_with(tmp_path, {"id": "a", "query": "Paint a fruit", "should_trigger": False})
    assert triggers(skill, "--trials", 1).code == 1
    sibling(tmp_path, "painter", "Paints fruit.")
    sibling(tmp_path, "closed", more=CLOSED)
    write_files(tmp_path, {"broken/SKILL.md": "no frontmatter", "binary/SKILL.md": b"\xff\xfe\0"})
    write_files(tmp_path, {"copy/SKILL.md": (skill / "SKILL.md").read_text()})
    ran = triggers(skill, "--trials", 1)
    assert ran.code == 0
    assert [path.split("/")[-2] for path in ran.requests[0].skill_locations] == ["fruit", "painter"]
    assert re.findall(r"`(\w+)` is left out", ran.out) == ["binary", "broken", "copy"]


def test_rivals_come_from_inside_the_repository(triggers, tmp_path):
    sibling(tmp_path, "neighbour")
    own, nested = skill_with(tmp_path, YES), skill_with(tmp_path / "repo", YES)
    (own / ".git").mkdir()
    (nested.parent / ".git").mkdir()
    (nested.parent / "linked").symlink_to(tmp_path / "neighbour")
    ran = triggers(own, nested, "--trials", 1)
    assert [len(request.skill_locations) for request in ran.requests] == [1, 1]
    ran = triggers(own, "--trials", 1, "--extra-skill", tmp_path / "neighbour")
    assert len(ran.requests[0].skill_locations) == 2


def test_a_skill_closed_to_models_is_refused_but_stops_no_other(triggers, tmp_path):
    closed = skill_with(tmp_path, YES, name="closed", frontmatter=CLOSED)
    ran = triggers(closed)
    assert (ran.code, ran.requests) == (2, [])
    assert "`disable-model-invocation`" in ran.err
    skill_with(tmp_path, YES)
    ran = triggers(tmp_path, "--trials", 1)
    assert (ran.code, len(ran.requests)) == (0, 1)
    assert "Skipped: " in ran.out


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("fruit/evals/evals.json", {"evals": [case()], "trigger_evals": [YES, NO]}, "fruit"),
        ("fruit/evals/any.json", {"queries": [YES, NO]}, "fruit/evals/any.json"),
        (f"fruit/{FILE}", {"should_trigger": ["fruit"], "should_not_trigger": ["map"]}, "."),
        ("evals/fruit/trigger-evals.json", [YES, NO], "fruit/SKILL.md"),
    ],
)
def test_where_queries_are_found(triggers, tmp_path, name, content, named):
    make_skill(tmp_path, case(), files={"scripts/needs_a_shell.py": ""})
    write_files(tmp_path, {name: json.dumps(content)})
    ran = triggers(tmp_path / named, "--trials", 1)
    assert (ran.code, list(counts(ran).values())) == (0, [(1, 1, 0, True), (0, 1, 0, True)])


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ('[{"query": "a", "should_trigger": true}', (), "trigger-evals.json:1:"),
        ('[\n{"query": "a", "should_trigger": "no"}]', (), ":2:1: This query needs `should_"),
        ('[{"query": " ", "should_trigger": true}]', (), "needs its text"),
        ("", (), "There is no query"),
        ("[]", (), "There is no query"),
        (json.dumps([YES, YES]), (), "has the id `yes`"),
        (json.dumps([YES]), ("--case", "yse"), "matches no query; try: yes"),
        (json.dumps([YES]), ("--resume",), "has no run to resume"),
    ],
)
def test_mistakes_are_refused_before_any_request(triggers, tmp_path, text, flags, message):
    ran = triggers(make_skill(tmp_path, files={FILE: text}), *flags)
    assert (ran.code, ran.requests, ran.folder) == (2, [], None)
    assert message in ran.err


def test_a_dry_run_of_one_query_beside_a_half_written_one(triggers, tmp_path):
    ran = triggers(skill_with(tmp_path, YES, NO, {}), "--case", "no", "--dry-run", model=None)
    assert (ran.code, ran.folder) == (0, None)
    assert ran.out.startswith("3 trials")


def test_a_budget_stops_the_run_and_resume_does_the_rest(triggers, tmp_path):
    skill = skill_with(tmp_path, YES, NO)
    first = triggers(skill, "--trials", 4, "--max-tokens", 400, "--concurrency", 1)
    assert first.code == 3
    assert 0 < len(first.requests) < 8
    rest = triggers("--resume", first.folder)
    assert (rest.code, rest.folder) == (0, first.folder)
    assert len(first.requests) + len(rest.requests) == 8
    assert counts(rest) == {"yes": (4, 4, 0, True), "no": (0, 4, 0, True)}


def test_only_the_query_and_the_listing_make_a_result_stale(triggers, tmp_path):
    skill = skill_with(tmp_path, YES)
    (stored,) = read_run(triggers(skill, "--trials", 1).folder).results.values()

    def fresh(old, new):
        query = read_triggers((skill / FILE).read_text().replace(old, new)).queries[0]
        text = (skill / "SKILL.md").read_text().replace(old, new)
        return fingerprint(query, read_skill(text)) == stored.fingerprint

    assert fresh("quince", "pear")
    edits = [("Names", "Picks"), (": fruit", ": food"), ("Name a", "Say a"), ("true", "false")]
    assert not any(itertools.starmap(fresh, edits))
