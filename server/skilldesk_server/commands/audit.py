"""`skilldesk audit`, without its output."""

import asyncio

from skilldesk_grading.core.events import Ended, Listener
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.launch import launch
from skilldesk_grading.kinds.tasks.audit.checks import Audit
from skilldesk_grading.kinds.tasks.audit.gold import gold_files
from skilldesk_grading.kinds.tasks.folder import TaskFolder
from skilldesk_grading.kinds.tasks.plan import TaskRefused
from skilldesk_schemas.files import Files
from skilldesk_server.commands.task_targets import plan_one


async def start(
    request: RunRequest, files: Files, listener: Listener, cancel: asyncio.Event
) -> Ended:
    request = request.adding(concurrency=1)  # The later checks use what the first two found.
    idle = plan_one(request, files, "nop")
    gold = gold_files(TaskFolder(idle.source.parent, files))
    oracle: Trial | str
    try:
        oracle = plan_one(request, files, "oracle").trials[0]
    except TaskRefused as refusal:  # The other checks need no solution.
        oracle = refusal.reason
    audit = Audit(idle, oracle, gold)
    return await launch([audit.plan], idle.options, listener, cancel, audit.execute)
