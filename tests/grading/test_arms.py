"""The engine runs whatever arms a plan has."""

import asyncio
import signal
from dataclasses import replace

from skilldesk_grading.core.options import Options
from skilldesk_grading.engine.launch import launch
from skilldesk_grading.kinds.evals import plan_evals
from skilldesk_schemas.files import Files
from skilldesk_schemas.results.run import WITH_SKILL, RunArm
from skilldesk_schemas.results.stored import read_run
from skilldesk_server.commands.targets import find_targets
from tests.support.model_server import ModelServer, say
from tests.support.runs import KEY, SAYS_QUINCE, case, make_skill


def test_three_arms_are_run_stored_and_reused(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    skill = make_skill(tmp_path, case(SAYS_QUINCE), body="Say quince.")
    bodies = {
        RunArm(WITH_SKILL, "with the skill"): "Say quince.",
        RunArm("pear", "with pears", reference=True): "Say pear.",
        RunArm("both", "with both"): "Say pear and quince.",
    }
    with ModelServer(lambda request: say(request.system)) as server:
        options = Options(sandbox="files", attach="inline", base_url=server.url, compare=True)
        [target] = find_targets([skill], options, Files())
        plan = plan_evals(target.suite, target.layout, options, Files())
        first = plan.trials[0]
        trials = tuple(
            replace(
                first,
                key=first.key._replace(arm=arm.id),
                skills=(replace(first.skills[0], body=body),),
            )
            for arm, body in bodies.items()
        )
        plan = replace(plan, trials=trials, arms=tuple(bodies))
        for _ in range(2):
            ended = asyncio.run(launch([plan], options, lambda _: None, asyncio.Event()))
    stored = read_run(ended.runs[0].folder)
    passed = {key.arm: result.verdicts[0].passed for key, result in stored.results.items()}
    assert passed == {WITH_SKILL: True, "pear": False, "both": True}
    assert (stored.arms, ended.code, len(server.requests)) == (tuple(bodies), 0, 4)
