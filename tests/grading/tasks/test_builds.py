"""What a run says of a Dockerfile that cannot be built, or was not."""

from tests.grading.tasks.helpers import DOCKERFILE, GRADING, WITH_SKILL, make_task
from tests.support.components import need_bubblewrap


def with_lines(parent, lines, **more):
    files = WITH_SKILL | {"environment/Dockerfile": DOCKERFILE + lines}
    return make_task(parent, files=files, **more)


def test_a_secret_mount_is_refused_with_its_line(skilldesk, tmp_path):
    task = with_lines(tmp_path, "RUN --mount=type=cache,dst=/c --mount=id=a,type=secret true\n")
    said = "`RUN --mount=type=secret` (environment/Dockerfile:3)"
    ran = skilldesk("run", task, "--agent", "oracle", "--dry-run")
    assert ran.code == 2 and said in " ".join(ran.err.split())
    assert said in " ".join(skilldesk("check", task).out.split())


def test_what_this_engine_lacks_is_refused_in_a_dry_run(engine, skilldesk, tmp_path):
    task = with_lines(tmp_path, "COPY --from=localhost/base:1 --parents /etc/hosts /a/\n")
    ran = skilldesk("run", task, "--agent", "oracle", "--sandbox", "docker", "--dry-run")
    assert ran.code == 2 and "on line 3 of the Dockerfile needs BuildKit" in ran.err


def test_a_baseline_that_cannot_build_is_refused_before_any_trial(engine, skilldesk, tmp_path):
    task = with_lines(tmp_path, "COPY skills /s\nRUN cat /s/fruit/SKILL.md\n")
    ran = skilldesk("run", task, "--agent", "oracle", "--sandbox", "docker", "--compare")
    assert ran.code == 2 and "builds only with the skills" in ran.err and "line 4" in ran.err
    assert not list(task.rglob("grading.json"))


def test_bubblewrap_owns_up_to_skipped_lines(run, skilldesk, tmp_path):
    need_bubblewrap()
    lines = "COPY <<EOF /app/fruit\nquince\nEOF\nRUN touch /made\n"
    said, flags = "bubblewrap skipped 1 `RUN` line", ("--sandbox", "bubblewrap")
    task = with_lines(tmp_path / "a", lines, solve="cp fruit answer.txt")
    grading = run(task, "--agent", "oracle", *flags).json(GRADING)
    assert grading["reward"] == 1 and said not in str(grading)
    task = with_lines(tmp_path / "b", lines, solve="test -e /made && cp fruit answer.txt")
    assert said in skilldesk("run", task, "--agent", "oracle", *flags).out
    audit = " ".join(skilldesk("audit", task, *flags).out.split())
    assert said in audit and "Not graded" in audit
