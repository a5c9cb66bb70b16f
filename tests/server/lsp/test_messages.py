"""What the editor says when a run is refused, stopped or cancelled."""

import ast
import json
import re
import threading
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.uris import to_fs_path

from skilldesk_grading.core.text import last_words, theirs
from skilldesk_server.lsp.terms import in_editor_terms
from tests.grading.tasks.helpers import make_skilleval
from tests.server.lsp.conftest import ABSENT, EVALS
from tests.server.lsp.test_runs import EVAL, obedient, settings
from tests.support.behaviours import verdicts
from tests.support.components import need_bubblewrap
from tests.support.lsp import capabilities, start_editor, until
from tests.support.model_server import ModelServer, call, stall
from tests.support.runs import ROOT, write_files

TERMINAL = re.compile(r"(?<![\w-])--[a-z][a-z-]*|`skilldesk [a-z]+")
# No click leads to these modules, or to these flags and commands.
NOT_BY_A_CLICK = re.compile(
    r"/(ray|export|skillshift)/|/(options|extras|changed|materialize|saving|gates|executor"
    r"|wording|recheck|tasks/workspace)\.py"
)
ONLY_IN_A_TERMINAL = re.compile(
    r"--(executor|ray-address|fault-mode|skills-mode)|--resume (alone|cannot)|as in `skilldesk"
    r"|`skilldesk run`|`skilldesk audit`|\bgit [a-z-]+ -|\btar -|--(format|max-count|settings)="
    r"|requires --jinja|without --filter|--from`|--case `|^ with --compare$|^--trials 7$|<!--"
    r"|`RUN --|`--(checksum|chmod)|pytest --help|^--host-resolver|pipx install"  # Others' flags.
)


def texts_in(node):
    match node:
        case ast.Expr(ast.Constant()):  # A docstring.
            pass
        case ast.Constant(str(text)):
            yield text
        case ast.Call(args=[message, *_], keywords=keywords) if _is_replaced(message, keywords):
            for keyword in keywords:
                yield from texts_in(keyword)
        case ast.JoinedStr(parts):
            yield "".join(part.value if isinstance(part, ast.Constant) else "7" for part in parts)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from texts_in(child)


def _is_replaced(message, keywords):
    """By its brief. A message of several sentences still goes to the editor's log."""
    has_brief = any(keyword.arg == "brief" for keyword in keywords)
    return has_brief and not re.search(r"\. |\n", "".join(texts_in(message)))


def test_no_flag_is_left_in_any_sentence_that_the_editor_could_show():
    checked, left = 0, []
    for path in (*ROOT.glob("grading/**/*.py"), *ROOT.glob("server/*/commands/*.py")):
        if NOT_BY_A_CLICK.search(path.as_posix()):
            continue
        for text in texts_in(ast.parse(path.read_text())):
            if " " in text and TERMINAL.search(text) and not ONLY_IN_A_TERMINAL.search(text):
                checked += 1
                # A limit's name is filled in.
                said = in_editor_terms(text.replace("--max-7", "--max-memory"))
                left += [f"{path.name}: {said}"] if TERMINAL.search(said) else []
    assert checked > 100
    assert left == []


@pytest.mark.parametrize(
    "quote",
    [
        "`train --model big --trials 3`",
        '"use --workspace"',
        "'--resume'",
        last_words("usage: train (new) --model NAME"),
        theirs("The reply's advice is :( --workspace"),
    ],
)
def test_flags_in_what_a_sentence_quotes_stay(quote):
    said = in_editor_terms(f"the agent's end was {quote}; raise --max-turns, or don't")
    assert said == f"the agent's end was {quote}; raise skilldesk.maxTurns, or don't"


@pytest.mark.parametrize(
    ("terminal", "editor"),
    [
        ("go on with --resume", "go on with Resume"),
        ("go on with --resume --until-decided --trials 12.", "go on with Keep going."),
        ("Set --trials to 5.", "Set skilldesk.trials to 5."),
        ("`skilldesk check` says why", "the list of problems says why"),
        ("--model-dir is unknown", "--model-dir is unknown"),
    ],
)
def test_a_flag_takes_the_editors_name(terminal, editor):
    assert in_editor_terms(terminal) == editor


def listen(editor):
    """Each message as it was sent, with the fields that only our extension reads."""
    told, protocol = [], editor.client.protocol
    structure = protocol.structure_message

    def keep(data):
        if data.get("method") == types.WINDOW_SHOW_MESSAGE:
            told.append(json.loads(json.dumps(data["params"])))
        return structure(data)

    protocol.structure_message = keep
    return told


def titles(message):
    return [button["title"] for button in message.get("buttons", ())]


async def test_a_refusal_is_one_sentence_with_a_button_and_changes_nothing(skill, evals_path):
    task = skill.parent / "fetch" / "task.toml"
    toml = 'schema_version = "1.4"\n[environment]\nnetwork_mode = "public"\n'
    write_files(task.parent, {"task.toml": toml, "instruction.md": "Go.", "tests/test.sh": "true"})
    refusals = [
        (
            {"provider": "openai", "model": "m"},
            EVALS,
            "No OpenAI credentials: set OPENAI_API_KEY.",
            None,
        ),
        ({}, EVALS.replace('"id": 1,', '"id": 1'), "evals.json, line 5", ["Go to Line 5"]),
        ({}, EVALS.replace("name.txt", "lost.txt"), "lost.txt", ["Go to Line 7"]),
        ({"baseline": "nope"}, EVALS, "Cannot compare with `nope`", ["Open Baseline Setting"]),
        ({"model": "m", "maxCost": 1}, EVALS, "clear skilldesk.maxCost", ["Open Max Cost Setting"]),
        ({"agent": "nobody"}, EVALS, "There is no agent `nobody`", []),
        ({"trials": 10**6}, EVALS, "lower skilldesk.trials", ["Open Trials Setting"]),
        (
            {},
            None,
            "turn on skilldesk.allowNetwork",
            ["Open task.toml", "Open Allow Network Setting"],
        ),
    ]
    async with start_editor(capabilities(), {"sandbox": "files"}, root=skill.parent) as editor:
        told, buffer = listen(editor), editor.open(evals_path)
        for given, text, words, buttons in refusals:
            editor.push_settings({"skilldesk": given})
            buffer.type(text or EVALS)
            uri = buffer.uri if text else task.as_uri()
            answer = await editor.execute("skilldesk.compare", {"uri": uri})
            message = told.pop()
            assert (told, answer["runs"], answer["message"]) == ([], [], message["message"])
            assert words in message["message"]
            assert not re.search(rf"{TERMINAL.pattern}|\n", message["message"])
            assert buttons is None or titles(message) == buttons
        assert await buffer.diagnostics(EVAL) == []
    assert not (skill / "evals-runs").exists()


async def test_the_evidence_of_a_failure_keeps_its_flags(evals_path):
    evidence = "The reply says to use --workspace"
    evals_path.write_text(EVALS.replace(json.dumps(ABSENT), '"Is polite"'))
    failed = verdicts({"passed": False, "evidence": evidence})
    with ModelServer(lambda request: failed if request.is_judge else obedient(request)) as model:
        async with start_editor(options=settings(model)) as editor:
            buffer = editor.open(evals_path)
            await editor.execute("skilldesk.run", {"uri": buffer.uri, "case": 1})
            [failure] = await buffer.diagnostics(EVAL)
            assert evidence in failure.message
            assert evidence in repr(await buffer.hints())


async def test_a_limit_and_a_cap_name_their_settings_wherever_they_show(evals_path):
    with ModelServer(lambda _: call("read", path="name.txt")) as model:
        async with start_editor(options=settings(model) | {"maxTurns": 1}) as editor:
            told, buffer = listen(editor), editor.open(evals_path)
            await editor.execute("skilldesk.run", {"uri": buffer.uri, "case": "two"})
            assert titles(told[-1]) == ["Open Max Turns Setting"]
            [stored] = await buffer.diagnostics(EVAL)
            for text in (told[-1]["message"], stored.message):
                assert "raise skilldesk.maxTurns" in text
            assert not TERMINAL.search(repr(await buffer.hints()))

            editor.push_settings({"skilldesk": {"maxCost": 0.000001, "maxTurns": 5}})
            await editor.execute("skilldesk.run", {"uri": buffer.uri})
            assert re.fullmatch(
                r"Stopped after 0 of 2 trials \(.*\): .* skilldesk.maxCost, which is \$\S+\.",
                told[-1]["message"],
            )
            assert titles(told[-1]) == ["Open Max Cost Setting", "Resume"]


@pytest.mark.parametrize("selections", [[{}], [{"case": 1}, {"case": "two"}]])
async def test_cancel_above_a_case_stops_that_case_alone(evals_path, selections):
    hung, go_on = threading.Event(), threading.Event()

    def behaviour(request):
        if "me" in request.prompt.split() and not go_on.is_set():
            return hung.set() or stall()
        go_on.wait(60)
        return obedient(request)

    with ModelServer(behaviour) as model:
        async with start_editor(options=settings(model)) as editor:
            buffer = editor.open(evals_path)
            runs = [editor.execute("skilldesk.run", {"uri": buffer.uri, **s}) for s in selections]
            await until(hung.is_set)
            await editor.click(await buffer.lens("skilldesk.cancel", "1"))
            assert not await buffer.lens("skilldesk.cancel", "1")
            assert await buffer.lens("skilldesk.cancel", "two")
            go_on.set()
            answers = [await each for each in runs]
            assert [hint.position.line for hint in await buffer.hints()] == [buffer.line_of("two")]
            if len(answers) == 2:
                assert [each["exitCode"] for each in answers] == [130, 0]
                assert answers[0]["message"].startswith("Cancelled after 0 of 1 trial")
            else:
                assert "Cancelled `1`, so the run ended after 1 of 2" in answers[0]["message"]
                resumed = await editor.click(await buffer.lens("skilldesk.resume"))
                assert (resumed["exitCode"], resumed["runs"]) == (1, answers[0]["runs"])


async def test_a_task_that_scores_nothing_gives_the_reason_and_links_its_output(tmp_path):
    need_bubblewrap()
    solve = "echo no such column >&2; exit 3"
    task = make_skilleval(tmp_path, "echo answer.txt is missing; echo 0", solve) / "task.toml"
    async with start_editor(options={"sandbox": "bubblewrap"}) as editor:
        buffer = editor.open(task)
        await editor.execute("skilldesk.oracle", {"uri": buffer.uri})
        [failure] = await buffer.diagnostics(EVAL)
    assert failure.message.endswith(
        "reward 0; solve.sh exited with 3 (its output ends: no such column); "
        "test.sh said: answer.txt is missing"
    )
    links = {each.message: each.location.uri for each in failure.related_information}
    assert Path(to_fs_path(links["Output of solve.sh"])).read_text() == "no such column\n"
    assert "is missing" in Path(to_fs_path(links["Output of test.sh"])).read_text()


async def test_the_notes_before_a_run_make_one_notification(evals_path):
    evals_path.write_text(EVALS.replace('"prompt": "', '"prompt": "Read `lost.csv`. '))
    with ModelServer(obedient) as model:
        async with start_editor(options=settings(model)) as editor:
            told, buffer = listen(editor), editor.open(evals_path)
            await editor.execute("skilldesk.run", {"uri": buffer.uri})
    notes, _result = told
    assert "has no shell" in notes["message"] and "lost.csv" in notes["message"]
