"""Runs a verifier where its task wants it: beside the agent's work, or in a sandbox of its own."""

from collections.abc import Sequence
from dataclasses import replace
from shlex import quote

from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.step import Verifier, resolved
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.graders.verifier.artifacts import Gathered, hand_over
from skilldesk_grading.graders.verifier.verify import Verified, verify
from skilldesk_grading.sandbox.choose import open_sandbox
from skilldesk_grading.sandbox.dockerfile import recipe_of
from skilldesk_grading.sandbox.entrypoint import check_entrypoint, start_entrypoint
from skilldesk_grading.sandbox.protocol import TASK_WORKDIR, Sandbox, SandboxError
from skilldesk_grading.sandbox.task_folders import ROOT, acting_as, install

_TIMEOUT_S = 60


async def verify_work(
    sandbox: Sandbox, trial: Trial, verifier: Verifier, artifacts: Sequence[Gathered]
) -> Verified:
    """`sandbox` is the agent's, of which a separate verifier gets only the artifacts."""
    if (own := verifier.environment) is None:
        return await verify(sandbox, verifier, trial.env)
    image = own.task_image
    if not own.has_tests and (agents := trial.sandbox.task_image):
        bare = not (agents.image or agents.context)  # No image has a working directory to offer.
        image = replace(
            agents, workdir=image.workdir or (TASK_WORKDIR if bare else None), cpus=image.cpus
        )
    elif trial.sandbox.name == "bubblewrap" and image.context and not image.workdir:
        # As most images do. Many a test.sh gives 0 there, and would pass in /app.
        image = image if recipe_of(image).last.has_workdir else replace(image, workdir="/")
    spec = replace(
        trial.sandbox,
        task_image=image,
        memory_mb=own.memory_mb,
        network=own.network,
        programs=(),
    )
    try:
        async with open_sandbox(spec) as apart:
            apart.keeps_services = True
            if own.files:
                await apart.put(own.files)
            await start_entrypoint(apart, resolved(own.env))
            if apart.compose:
                await apart.compose.finish_starting()
            await hand_over(apart, artifacts)
            if own.has_tests:
                await _find_tests(apart, verifier, spec.name)
            verified = await verify(apart, verifier, own.env)
            await check_entrypoint(apart)
            return verified
    except SandboxError as error:
        raise SandboxError(f"the separate verifier: {error}", error.remedy) from None


async def _find_tests(sandbox: Sandbox, verifier: Verifier, kind: str) -> None:
    program, own = verifier.program, verifier.environment
    script = f"{program.folder}/{program.entry}"
    with acting_as(sandbox, ROOT):
        done = await sandbox.run(f"chmod +x {quote(script)}", timeout_s=_TIMEOUT_S)
    if done.exit_code == 0:
        return
    if kind != "docker" and own and own.task_image.image and program.files:
        await install(sandbox, program)  # They stand for the image's, as the host's tools do.
        return
    remedy = f"add `COPY . {program.folder}` to its Dockerfile"
    if kind != "docker":
        remedy += ", or set --sandbox to docker if the image gets it in another way"
    raise TrialError(f"the verifier's image has no {script}; {remedy}")
