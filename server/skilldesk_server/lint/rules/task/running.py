"""What stands in the way of running a task here, although Harbor accepts it."""

from collections.abc import Iterator

from skilldesk_schemas.formats.tasks.obstacles import obstacles
from skilldesk_schemas.formats.tasks.requirements import requirements
from skilldesk_schemas.formats.tasks.task import Task
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule


@rule("cannot-run", Severity.INFO)
def cannot_run(file: LintFile[Task]) -> Iterator[Hit]:
    """The task needs something that skilldesk does not run, such as a GPU or Windows.

    It is no mistake, since Harbor accepts the task. `skilldesk run` and `audit` refuse it for the
    same reason, and in a suite it counts as unloadable.
    """
    for each in obstacles(file.path.parent, file.root, file.files):
        yield Hit(each.span, f"Cannot run here: {each.reason}")


@rule("run-requirement", Severity.INFO)
def run_requirement(file: LintFile[Task]) -> Iterator[Hit]:
    """Some runs of the task will be refused.

    Compose services beside `main` need the docker sandbox. A model needs an HTTP address for each
    MCP server that has a `url`, and `--allow-network` for one outside the sandbox. The oracle and
    `nop` connect to no MCP server.
    """
    for each in requirements(file.path.parent, file.root, file.files):
        yield Hit(each.span, f"Some runs will be refused: {each.reason}")
