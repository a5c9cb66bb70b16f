import pytest

from skilldesk_grading.documents import reader
from skilldesk_grading.reports import previews
from tests.support.behaviours import in_order, scripted, verdicts
from tests.support.model_server import call, say
from tests.support.runs import SAYS_QUINCE, case, make_skill

HOSTILE = (
    "</pre></details><script>document.title='ran'</script>"
    "<img src=missing.png onerror=\"document.title='ran'\"> ]]> <!-- \x1b[31m\x00\u202e\uffff"
    "\n\n# Heading | cell ``` [link](page.html) ![image](missing.png) @someone"
)


@pytest.fixture(autouse=True)
def no_hurry(monkeypatch):
    """What a page holds must not depend on how busy the machine is."""
    monkeypatch.setattr(reader, "PREVIEW_LIMIT_S", 600)
    monkeypatch.setattr(previews, "MAX_SECONDS", 600)


def fruit_model(request):
    """Says quince only after reading the skill."""
    if request.is_judge:
        return verdicts(True)
    if not request.skill_locations:
        return say("An apple.")
    return scripted(
        call("read", path=request.skill_locations[0]),
        call("write", path="fruit.txt", content="A yellow fruit"),
        say("quince"),
    )(request)


@pytest.fixture
def evaluate(run, tmp_path):
    """Runs a skill with `count` cases, and gives the run's folder."""

    def command(*flags, count=1, model=fruit_model, checks=(SAYS_QUINCE, "Is polite")):
        skill = make_skill(tmp_path, *(case(*checks, id=f"c{n}") for n in range(count)))
        ran = run(skill, "--sandbox", "files", *flags, model=model)
        assert ran.folder, ran.err
        return ran.folder

    return command


@pytest.fixture
def hostile_run(run, tmp_path):
    """The text is in the reply, a file, its name, a tool call, the evidence and the case."""
    model = scripted(
        call("write", path="<img src=missing.png>.html", content=HOSTILE.replace("\0", "")),
        call("read", path=HOSTILE),
        say(HOSTILE),
        judge=in_order(verdicts({"passed": False, "evidence": HOSTILE})),
    )
    skill = make_skill(tmp_path, case("<b>Is</b> | `polite`", id="<i>a</i>"))
    return run(skill, "--sandbox", "files", "--compare", model=model).folder
