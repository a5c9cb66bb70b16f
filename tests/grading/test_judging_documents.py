"""Documents and pictures on their way to the judge and the agent, over each protocol."""

import pytest

from skilldesk_grading.core.messages import Image, Message, Request, ToolResult
from skilldesk_grading.core.sandbox import Item, Snapshot
from skilldesk_grading.graders.assertions.evidence import Evidence
from skilldesk_grading.graders.assertions.judge_input import judge_input_of
from skilldesk_grading.graders.assertions.unseen import doubt
from skilldesk_grading.models.images import images_in, with_newest_images
from tests.support import documents
from tests.support.behaviours import claims_in, scripted, shown, verdicts
from tests.support.documents import colours_in
from tests.support.model_server import call, http_error, say
from tests.support.runs import case, make_skill

MESSAGES, CHAT = (
    ("--sandbox", "files"),
    ("--sandbox", "files", "--provider", "openai", "--model", "m"),
)
BOTH = pytest.mark.parametrize("flags", [MESSAGES, CHAT], ids=["messages", "chat"])


def skill_with(tmp_path, files, *claims):
    return make_skill(tmp_path, case(*claims, files=list(files)), files=files)


def evidence_of(files):
    items = {path: Item("file", content, len(content)) for path, content in files.items()}
    return Evidence("Do it.", "Done.", (), Snapshot(items), dict.fromkeys(files, "created"), "/w")


def test_the_judge_reads_each_kind(run, tmp_path):
    files = {
        "letter.docx": documents.letter(),
        "costs.xlsx": documents.workbook(),
        "talk.pptx": documents.deck(),
        "bill.pdf": documents.pdf(),
    }
    words = "Dear Ada", "Heat", "Third quarter", "Invoice 17", "Dear Bo"
    claims = [f"{name} says {w}" for name, w in zip([*files, "letter.docx"], words, strict=True)]

    def judge(request):
        pairs = (claim.split(" says ") for claim in claims_in(request))
        return verdicts(*(text in shown(request, f"input {name}") for name, text in pairs))

    ran = run(
        skill_with(tmp_path, files, *claims), *MESSAGES, model=scripted(say("."), judge=judge)
    )
    assert ran.statuses() == ["passed"] * 4 + ["failed"]


@BOTH
def test_the_agent_and_the_judge_see_pictures_and_the_trace_holds_none(run, tmp_path, flags):
    files = {"chart.png": documents.picture(), "scan.pdf": documents.picture("blue", format="PDF")}

    def model(request):
        colours = colours_in(request)
        if request.is_judge:
            results = ({"passed": c.split()[-1] in colours} for c in claims_in(request))
            return verdicts(*(result | {"quote": "read off the picture"} for result in results))
        return (
            call("read", path=list(files)[request.turn]) if request.turn < 2 else say(str(colours))
        )

    claims = "chart.png is red", "scan.pdf is blue", "chart.png is white"
    ran = run(skill_with(tmp_path, files, *claims), *flags, model=model)
    assert ran.statuses() == ["passed", "passed", "failed"]
    trace = ran.json("eval-a/trace.json")
    assert trace["observations"]["assistantText"] == "['red', 'blue']"
    source = trace["raw"]["messages"][2]["content"][0]["content"][1]["source"]
    assert source["type"] == "omitted" and "data" not in source


@pytest.mark.parametrize(
    ("flags", "status", "words", "refusals"),
    [
        (MESSAGES, 400, "This model does not support image input", 1),
        (CHAT, 500, "image input is not supported - hint: you may need to provide the mmproj", 1),
        (CHAT, 404, "No endpoints found that support image input", 1),
        (CHAT, 400, "messages[1].content must be a string", 3),
    ],
)
def test_a_model_that_refuses_images_fails_nothing(run, tmp_path, flags, status, words, refusals):
    def model(request):
        if colours_in(request):
            return http_error(status, message=words)
        if request.is_judge:
            return verdicts(False, True, True, False)
        return say(request.tool_results[0]) if request.turn else call("read", path="chart.png")

    claims = "chart.png is red", "The chart shows a line", "chart.png exists", "The reply is a poem"
    ran = run(
        skill_with(tmp_path, {"chart.png": documents.picture()}, *claims), *flags, model=model
    )
    assert ran.statuses() == ["ungraded", "ungraded", "passed", "failed"]
    assert words in ran.verdicts()[0]["evidence"]
    assert "You are not shown this picture" in (ran.folder / "eval-a/assistant.md").read_text()
    assert sum(bool(colours_in(request)) for request in ran.requests) == refusals
    assert "output_config" in ran.requests[-1].body


def test_a_client_that_judges_gets_the_text_and_no_picture(install_client, run, tmp_path):
    install_client("claude-code")
    files = {"chart.png": documents.picture(), "letter.docx": documents.letter()}
    skill = skill_with(tmp_path, files, "chart.png is red", "letter.docx greets Ada")
    model = scripted(say("."), judge=lambda r: verdicts(False, "Dear Ada" in str(r.sent)))
    ran = run(skill, "--judge-agent=claude-code", model=model)
    assert ran.statuses() == ["ungraded", "passed"]
    assert "a client that judges is given only text" in ran.verdicts()[0]["evidence"]


async def test_a_failure_stands_unless_it_rests_on_what_was_not_shown():
    files = {
        "costs.xlsx": documents.workbook(),
        "scan.pdf": documents.picture(format="PDF"),
        "bill.pdf": documents.pdf(),
        "locked.docx": b"\xd0\xcf\x11\xe0" + bytes(600),
        "fake.docx": b"Dear Ada",
        "old.odt": b"PK\0",
    }
    material = await judge_input_of(evidence_of(files), [], "it takes only text")
    set_aside = {
        "The total in costs.xlsx is 1,250": True,
        "B4 of the sheet is 1250": True,
        "costs.xlsx has a Tax column": False,
        "The rent in costs.xlsx is 1000": False,
        "costs.xlsx uses a serif font": True,
        "scan.pdf names Ada": True,
        "bill.pdf names Ada": False,
        "bill.pdf has a logo": True,
        "locked.docx greets Ada": True,
        "fake.docx is a Word file": False,
        "old.odt greets Ada": True,
        "other.pdf is a report": False,
        "The reply summarises the report": False,
    }
    assert not material.pictures
    assert "Dear Ada" not in dict(material.parts)["file fake.docx"]
    assert {c: bool(doubt(material.documents, c, False, "")) for c in set_aside} == set_aside


@pytest.mark.parametrize("claim", ["src/app/main.py prints a greeting", "It prints a greeting"])
async def test_a_build_folder_does_not_crowd_out_the_source(claim):
    files = {f"dist/{number}.js": b"x" * 900 for number in range(300)}
    source = "print('hello')\n" * (3000 if "main.py" in claim else 10)
    evidence = evidence_of(files | {"src/app/main.py": source.encode()})
    parts = dict((await judge_input_of(evidence, [claim], "")).parts)
    assert parts["file src/app/main.py"] == source
    assert parts["the files in the workspace"].endswith("more files cut ...]")


def test_a_long_conversation_keeps_its_newest_images():
    images = [Image("image/png", bytes([number])) for number in range(3)]
    messages = tuple(Message("user", (ToolResult("1", "A picture", False, (i,)),)) for i in images)
    fitted = with_newest_images(Request("", messages), 2, "too many")
    assert images_in(fitted) == images[1:]
    assert "not shown this picture: too many" in fitted.messages[0].parts[0].output
