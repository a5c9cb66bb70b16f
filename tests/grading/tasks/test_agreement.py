"""What a run would refuse once Compose or a model is involved, `check` and the lens say first."""

import pytest

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.tasks.compose import COMPOSE_FILE
from skilldesk_server.lint.engine import check_file
from tests.grading.tasks.helpers import make_task
from tests.grading.tasks.test_compose import IDLE, task_with, trials_of
from tests.support.components import need_program
from tests.support.lsp import start_editor

BASE = {"environment/b.yaml": "services: {b: {image: a, privileged: true}}"}


def said(task, rule="cannot-run"):
    found = check_file(task / "task.toml", Files()).findings
    assert "internal-error" not in [each.rule for each in found]
    return [each.message.removesuffix(".") for each in found if each.rule == rule]


@pytest.mark.parametrize(
    ("main", "top", "words"),
    [
        ({"network_mode": "${MODE:-host}"}, {}, "a namespace from outside"),
        ({"volumes": ["${HOME}/x:/x"]}, {}, "a path of the host's (`${HOME}`)"),
        ({"volumes": ["${KEYS:?}:/x"]}, {}, "a path of the host's (`${KEYS}`)"),
        ({"volumes": ["${CONTEXT_DIR}/../tests:/x"]}, {}, "`tests`, which the agent may not see"),
        ({"volumes": ["./answers:/x"]}, {}, "`environment/answers`, which the agent may not see"),
        ({"volumes": ["..:/x"]}, {}, "whole folder"),
        ({"volumes": ["./a:/tests/a"]}, {}, "which each trial empties"),
        ({"build": "../solution"}, {}, "may not see, for `services.main.build`"),
        ({"configs": ["c"]}, {"configs": {"c": {"file": "/example"}}}, "from outside the task"),
        ({"env_file": "../a.env"}, {}, "by a relative path without `..`"),
        ({"extends": {"file": "b.yaml", "service": "b"}}, {}, "`services.main.privileged`"),
        ({}, {"include": ["b.yaml"]}, "`services.b.privileged` (environment/b.yaml:1)"),
    ],
)
def test_a_refusal_that_is_not_written_out(tmp_path, main, top, words):
    task = task_with(tmp_path, main, top=top, files=BASE)
    (task / "environment/answers").symlink_to("../solution")
    with pytest.raises(InvalidInput) as refusal:
        trials_of(task)
    assert words in refusal.value.reason
    assert said(task) == [f"Cannot run here: {refusal.value.reason}"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("services: [\n", "docker-compose.yaml:2 is not valid YAML"),
        ("services: {main: {pid: host, ports: !reset [] }}", "services.main.pid"),
    ],
)
def test_broken_yaml_and_tags(tmp_path, text, words):
    (message,) = said(make_task(tmp_path, files={COMPOSE_FILE: text}))
    assert words in message


@pytest.mark.parametrize(
    ("name", "toml", "main", "refused"),
    [
        ("environment", "", {"build": {"context": "${CONTEXT_DIR}"}}, True),
        ("environment", "", {"build": {"target": "one"}}, False),
        ("tests", 'verifier.environment_mode = "separate"', {}, True),
        ("tests", 'verifier.environment.docker_image = "a"', {}, False),
        ("tests", "", {}, False),
    ],
)
def test_each_dockerfile_that_is_built_is_judged(tmp_path, name, toml, main, refused):
    files = {f"{name}/Dockerfile": "FROM a AS one\nFROM a\nRUN --mount=type=ssh true\n"}
    found = said(task_with(tmp_path, main, files=files, toml=toml))
    assert [f"({name}/Dockerfile:3)" in each for each in found] == [True] * refused


def test_a_link_out_of_a_task_speaks_of_the_task(tmp_path):
    task = make_task(tmp_path, files={"environment/a": ""})
    (task / "environment/out").symlink_to(tmp_path)
    with pytest.raises(InvalidInput, match="outside the task's folder"):
        trials_of(task)


def test_what_resolves_to_something_harmless_is_not_refused(tmp_path):
    need_program("docker-compose")
    main = {
        "extends": {"file": "b.yaml", "service": "b"},
        "privileged": "${NO:-false}",
        "network_mode": "${MODE:-host}",
        "build": {"context": "..", "dockerfile": "environment/Dockerfile"},
        "volumes": ["${DATA}/a:/a", "${HOST_AGENT_LOGS_PATH}:/logs/agent", "${NO:-./b}:/b"],
    }
    files = BASE | {"environment/.env": "DATA=./data"}
    task = task_with(tmp_path, main, files=files, toml='environment.env.MODE = "bridge"')
    assert said(task) == [] and trials_of(task)


@pytest.mark.parametrize(
    ("url", "toml", "words"),
    [
        ("localhost:8000", "", "is no HTTP address"),
        ("https://example.invalid/mcp", "", "; turn on --allow-network"),
        ("https://example.invalid/mcp", 'environment.network_mode = "no-network"', "remove `no-"),
    ],
)
def test_an_mcp_server_that_a_model_cannot_have(tmp_path, url, toml, words):
    task = make_task(tmp_path, f'{toml}\n[[environment.mcp_servers]]\nname = "a"\nurl = "{url}"')
    with pytest.raises(InvalidInput, match=words) as refusal:
        trials_of(task)
    assert said(task, "run-requirement") == [f"Some runs will be refused: {refusal.value.reason}"]
    assert trials_of(task, agent="oracle")


async def test_the_lens_keeps_its_buttons_and_says_that_services_need_docker(tmp_path):
    task = task_with(tmp_path, others={"db": IDLE, "a": IDLE | {"profiles": ["off"]}})
    async with start_editor() as editor:
        buffer = editor.open(task / "task.toml")
        first, *_, last = [each.command for each in await buffer.lenses()]
        assert (first.title, last.title) == ("Run", "Needs the docker sandbox")
        assert "`db`" in last.tooltip and last.tooltip in said(task, "run-requirement")[0]
