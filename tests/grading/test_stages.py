"""The engine's stages, through `ablate`'s command line with a script of the test's own."""

import asyncio
import json
import os
import shutil
import signal
from dataclasses import replace
from itertools import count

import pytest

from skilldesk_grading.agents.asking import ask_until_usable
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.threads import beside_loop, unless_cancelled
from skilldesk_grading.engine.launch import launch
from skilldesk_grading.engine.login import harmless_variant
from skilldesk_grading.engine.stages import AS_WRITTEN, Variant
from skilldesk_grading.engine.variants import rewritten, target_of, text_of, with_target
from skilldesk_grading.kinds.variants import cases_plan, skill_text, with_stages
from skilldesk_grading.summary import kinds
from skilldesk_grading.summary.staged import StagedSummary
from skilldesk_schemas.files import Files
from skilldesk_schemas.results.staged import variant_text
from skilldesk_schemas.results.stored import read_run
from skilldesk_server.cli import run as cli
from skilldesk_server.cli.report import find_runs
from skilldesk_server.commands.request import start, with_targets
from skilldesk_server.commands.targets import find_targets
from tests.grading.test_comparisons import THREE, reader
from tests.support.behaviours import claims_in, verdicts
from tests.support.model_server import http_error, say, stall
from tests.support.runs import BODY, SAYS_QUINCE, case, make_skill, write_files

WRITE = "Rewrite."


def plan_of(skill, options):
    [(suite, layout, _)] = find_targets([skill], options, Files())
    return cases_plan("ablation", suite, layout, options, Files())


async def two_stages(stages, text):
    """Case `a`, then a model's rewrite, then all cases in both arms: 1 + 2n trials."""
    await stages.run("first", [(AS_WRITTEN, "a")])
    body = await stages.once(
        "proposals/1",
        lambda: ask_until_usable(
            stages.models, stages.writer, WRITE, WRITE, str, timeout_s=60, on_usage=stages.count
        ),
    )
    arms = AS_WRITTEN, Variant("new", "with the rewrite", text.replace(BODY, body))
    await stages.run("second", [(arm, name) for name in stages.cases for arm in arms])


def model(request):
    if request.system == WRITE:
        return say("Say pear.")
    return verdicts(*(True for _ in claims_in(request))) if request.is_judge else reader(request)


def started(ran):
    return sum(not (r.turn or r.is_judge or r.system == WRITE) for r in ran.requests)


def rewrites(ran):
    return sum(request.system == WRITE for request in ran.requests)


@pytest.fixture
def skill(tmp_path):
    return make_skill(tmp_path, *THREE)


@pytest.fixture
def staged(skilldesk, monkeypatch):
    kind = kinds.RUN_KINDS["ablation"]._replace(summary=StagedSummary, files=lambda _: {})
    monkeypatch.setitem(kinds.RUN_KINDS, "ablation", kind)

    def command(path, *flags, model=model, script=two_stages):
        async def own_start(request, files, listener, cancel):
            request = with_targets(request, "a skill")
            plan = plan_of(request.targets[0], request.options())
            plan = with_stages(
                plan,
                lambda stages: script(stages, skill_text(plan)),
                plan.options.max_trials or 50,
                writer=plan.options.judge,
            )
            return await launch([plan], request.options(), listener, cancel)

        monkeypatch.setattr(cli, "start", own_start)
        ran = skilldesk("ablate", path, "--sandbox=files", "--concurrency=1", *flags, model=model)
        monkeypatch.setattr(cli, "start", start)
        return ran

    return command


def test_variants_fail_and_the_run_still_finds_out(staged, skill):
    ran = staged(skill)
    run = read_run(ran.folder)
    assert (ran.code, run.is_complete, ran.folder.parent.name) == (0, True, "ablations")
    second = [(t.key.arm, t.verdicts[0].passed) for t in run.in_stage("second")]
    assert second == [("with_skill", True), ("new", False)] * 3
    assert [key.number for key in run.planned][:2] == [1, 2]
    assert variant_text(run, "new").endswith("---\nSay pear.\n")
    assert variant_text(run, "with_skill") == (skill / "SKILL.md").read_text()
    assert ran.json("run.json")["format_version"] == 2
    assert "3 cases, up to 50 trials" in ran.out and "writing variants: " in ran.out
    again = staged(skill, "--resume")
    assert (again.code, again.requests) == (0, [])
    assert again.out.splitlines()[-2:] == ran.out.splitlines()[-2:]


def interrupt():
    os.kill(os.getpid(), signal.SIGINT)
    return stall()


@pytest.mark.parametrize("answered", [0, 2, 3, 8])  # The third call is the rewrite.
@pytest.mark.parametrize(("mishap", "code"), [(interrupt, 130), (lambda: http_error(503), 3)])
def test_a_run_that_is_cut_anywhere_resumes_and_repeats_nothing(
    staged, skill, answered, mishap, code
):
    calls = count()
    cut = staged(skill, model=lambda r: model(r) if next(calls) < answered else mishap())
    before = read_run(cut.folder)
    assert (cut.code, before.is_complete) == (code, False)
    assert "To finish the run: " in cut.out and "regrade" not in cut.out
    ran = staged(cut.folder, "--resume")
    assert (ran.code, ran.folder) == (0, cut.folder)
    assert (started(ran), rewrites(ran)) == (7 - len(before.finished()), answered < 3)
    assert len(read_run(ran.folder).finished()) == 7


def test_a_cap_covers_every_call_and_an_unjudged_trial_is_judged_again(staged, tmp_path):
    skill = make_skill(tmp_path, case("It names a fruit"))

    def costly(request):
        """The rewrite and the first agent's answer after it leave no room for the judge."""
        is_late = len(seen) >= 3
        seen.append(request)
        reply = model(request)
        is_large = is_late and (request.system == WRITE or request.turn)
        return replace(reply, usage={"input_tokens": 10_000}) if is_large else reply

    seen = []
    cut = staged(skill, "--max-tokens=25000", model=costly)
    assert (cut.code, len(cut.requests), rewrites(cut)) == (3, 6, 1)
    assert read_run(cut.folder).in_stage("second")[0].verdicts[0].status == "ungraded"
    assert read_run(cut.folder).writer_usage.input_tokens == 10_000
    ran = staged(skill, "--resume", "--json")
    assert (json.loads(ran.out)["trials"], started(ran), rewrites(ran)) == (3, 1, 0)
    assert all(t.verdicts[0].passed for t in read_run(ran.folder).results.values())


async def forty_arms(stages, text):
    for number in range(40):
        variant = Variant(f"v{number}", f"as variant {number}", f"{text}{number}")
        await stages.run("screen", [(variant, "a")])


async def one_large_stage(stages, text):
    await stages.run("screen", [(AS_WRITTEN, name) for name in stages.cases] * 10)


def test_forty_arms_take_a_few_lines(staged, skill):
    ran = staged(skill, script=forty_arms, model=lambda _: say("quince"))
    assert (ran.code, len(read_run(ran.folder).arms)) == (0, 41)
    assert len(ran.out.splitlines()) < 10


def test_a_report_finds_it_under_an_output_dir(staged, skill, tmp_path):
    folder = staged(skill, "--output-dir", tmp_path / "out").folder
    assert find_runs(tmp_path / "out") == find_runs(tmp_path / "out/fruit") == [folder]


def test_a_judge_that_never_answers_stops_the_run_early(staged, tmp_path):
    skill = make_skill(tmp_path, *(case("It names a fruit", id=name) for name in "ab"))
    flags = "--judge-provider=openai", "--judge-model=other"

    def without_judge(request):
        return http_error(503) if request.is_judge else model(request)

    cut = staged(skill, *flags, script=one_large_stage, model=without_judge)
    assert cut.code == 3 and started(cut) == 3
    assert not read_run(cut.folder).stages[0].ended


def test_an_error_that_later_stages_were_chosen_from_stays(staged, skill):
    async def script(stages, text):
        first = await stages.run("first", [(AS_WRITTEN, name) for name in "ab"])
        await stages.run("second", [(AS_WRITTEN, t.key.case_id) for t in first if not t.error])

    calls = count()
    ran = staged(skill, script=script, model=lambda r: model(r) if next(calls) else http_error(400))
    assert (ran.code, started(ran)) == (0, 3)
    assert not staged(skill, "--resume", script=script).requests
    shutil.rmtree(ran.folder / "eval-b")
    again = staged(skill, "--resume", script=script)
    assert again.code == 3 and "start anew" in again.out and "To finish" not in again.out


def test_a_case_on_which_the_server_always_fails_does_not_block_the_run(staged, tmp_path):
    skill = make_skill(tmp_path, THREE[0], case(SAYS_QUINCE, id="b", prompt="Choke."))
    ran = staged(skill, model=lambda r: http_error(500) if "Choke." in r.prompt else model(r))
    assert (ran.code, len(read_run(ran.folder).finished())) == (0, 3)


def test_nothing_is_chosen_from_errors_alone(staged, skill):
    cut = staged(skill, model=lambda _: http_error(400))
    assert (cut.code, rewrites(cut)) == (3, 0)
    assert started(staged(skill, "--resume")) == 7


@pytest.mark.parametrize("name", ["SKILL.md", "evals/evals.json"])
def test_an_edit_ends_the_right_to_resume(staged, skill, name):
    staged(skill, "--max-tokens=1")
    text = (skill / name).read_text()
    # In a case that the run has not come to.
    (skill / name).write_text("plum".join(text.rsplit("quince", 1)))
    ran = staged(skill, "--resume")
    assert (ran.code, ran.requests) == (2, []) and "has changed" in ran.err
    (skill / name).write_text(text)
    assert staged(skill, "--resume").code == 0


def test_the_most_trials_hold_whatever_the_script_asks(staged, skill):
    ran = staged(skill, "--max-trials=6")
    assert (ran.code, started(ran)) == (3, 1) and "--max-trials" in ran.out


def test_the_cost_is_stated_first_from_runs_of_the_evals(staged, run, skill):
    run(skill, "--sandbox", "files", model=model)
    dry = staged(skill, "--dry-run", "--max-trials=30")
    assert "up to 30 trials" in dry.out and "30 trials would cost" in dry.out
    assert not dry.requests and len(dry.out.splitlines()) < 6
    assert json.loads(staged(skill, "--dry-run", "--json").out)["maxTrials"] == 50
    assert staged(skill).out.splitlines()[1].startswith("Going by earlier runs, 50 trials would")


def test_other_commands_pass_over_it_or_say_what_it_is(staged, skilldesk, run, skill):
    first = run(skill, "--sandbox", "files", model=model).folder
    folder = staged(skill).folder
    assert str(first) in skilldesk("report", skill).out
    last = run(skill, "--sandbox", "files", "--versus=run=last", model=model)
    assert first.name in last.out and folder.name not in last.out
    assert first.name in skilldesk("diff", skill).out
    for words in (["diff"], ["regrade"], ["run", "--resume"]):
        refused = skilldesk(*words, folder)
        assert refused.code == 2 and "`skilldesk ablate`" in refused.err
    assert "`skilldesk run`" in staged(first, "--resume").err


@pytest.mark.parametrize("agent", ["anthropic", "claude-code"])
def test_no_copy_of_the_old_text_reaches_a_variant(tmp_path, agent):
    body = f"{BODY} See ${{CLAUDE_PLUGIN_ROOT}}/notes.md."
    skill = make_skill(tmp_path / "skills", case(SAYS_QUINCE), body=body)
    write_files(tmp_path, {".claude-plugin/plugin.json": '{"name": "p"}', "notes.md": "Notes"})
    (tmp_path / ".git").mkdir()
    plan = plan_of(skill, Options(agent=agent, attach="inline"))
    [trial] = plan.trials
    text = skill_text(plan).replace(BODY, "Say pear.").replace("Names a", "Picks a")
    varied = with_target(trial, rewritten(target_of(trial), text))
    own = target_of(varied)
    assert bool(own.plugin) == (agent == "claude-code") and varied.shared == trial.shared != ()
    assert BODY in repr(trial) and BODY not in repr(varied) and "Names a" not in repr(varied)
    assert own.inline and varied.steps is trial.steps


def test_a_client_is_given_the_variant(staged, install_client, skill):
    async def script(stages, text):
        await stages.run("only", [(Variant("new", "anew", text.replace(BODY, "Say pear.")), "a")])

    install_client("claude-code")
    flags = "--agent=claude-code", "--attach=inline", "--sandbox=bubblewrap"
    ran = staged(skill, *flags, script=script, model=lambda _: say("pear"))
    sent = repr(ran.requests)
    assert ran.code == 0 and "Say pear." in sent and BODY not in sent


def test_under_login_a_variant_grants_nothing(skill):
    trial = plan_of(skill, Options()).trials[0]
    text = "---\nname: fruit\ndescription: New\nallowed-tools: Bash\n---\nSay pear.\n"
    kept = text_of(harmless_variant(rewritten(target_of(trial), text)))
    assert "Say pear." in kept and "allowed-tools" not in kept


@pytest.mark.parametrize("ending", ["answer", "error", "cancel"])
def test_blocking_work_awaits_and_always_ends(ending):
    cancel, ended = asyncio.Event(), []

    async def ask():
        if ending == "error":
            raise KeyError
        if ending == "cancel":
            cancel.set()
            await asyncio.Event().wait()
        return 1

    def work(wait):
        try:
            return wait(ask()) + wait(ask())
        except Exception:  # As gepa does.
            return "swallowed"
        finally:
            ended.append(True)

    if ending == "error":
        with pytest.raises(KeyError):
            asyncio.run(beside_loop(work))
    else:
        found = asyncio.run(unless_cancelled(beside_loop(work), cancel))
        assert found == (2 if ending == "answer" else None)
    assert ended
