"""One start of a signed-in client. No proxy stands behind it, so its events must tell all."""

import asyncio
import re
from dataclasses import astuple
from pathlib import Path
from shlex import join
from typing import Any

from skilldesk_grading.agents.clients.login.claude_code import ClaudeCodeLogin
from skilldesk_grading.agents.clients.login.codex import CodexLogin
from skilldesk_grading.agents.clients.login.host import Confinement, hidden_folders
from skilldesk_grading.agents.clients.login.pipe import NamedPipe, named_pipe, reading_from
from skilldesk_grading.agents.clients.login.protocol import Login, no_sandbox
from skilldesk_grading.agents.clients.preset import Invocation, Launch, McpServer
from skilldesk_grading.agents.clients.session import TIMEOUT_S, Enough, Session
from skilldesk_grading.agents.prompt import inputs_note
from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.core.errors import FatalError, TrialError
from skilldesk_grading.core.sandbox import LOGIN_SANDBOX
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.trial import SkillCopy
from skilldesk_grading.sandbox.programs import find_program
from skilldesk_grading.sandbox.protocol import Completed
from skilldesk_schemas.results.run import Usage

LOGINS: dict[str, type[Login]] = {"claude-code": ClaudeCodeLogin, "codex": CodexLogin}


def is_named_in(prompt: str, skill: SkillCopy, client: str) -> bool:
    """The client then loads the skill, and no event shows it."""
    names = "|".join(map(re.escape, (skill.name, skill.folder)))
    return re.search(LOGINS[client].named.format(f"(?:{names})"), prompt) is not None


class LoginSession(Session):
    """With `only_looking`, it checks the login and the client's sandbox, and asks no model."""

    def __init__(self, attempt: Attempt, *, only_looking: bool = False, system: str = "") -> None:
        super().__init__(attempt, only_looking=only_looking, system=system)
        assert self._trial.sandbox.name == LOGIN_SANDBOX
        self._login, self._budget = LOGINS[self._trial.agent](), attempt.models.budget
        self._replied = asyncio.Event()
        self._user_error: TrialError | None = None  # No fault of the client's.

    @property
    def model_name(self) -> str:
        """Empty if its events do not say."""
        return self._login.model

    async def run(self) -> None:
        await super().run()
        if self._user_error:
            raise self._user_error

    async def _start(self, command: list[str], home: str) -> Completed | None:
        async with self._mcp.listening(self._sandbox) as servers:
            return await self._start_with(command, home, servers)

    async def _start_with(
        self, command: list[str], home: str, servers: tuple[McpServer, ...]
    ) -> Completed | None:
        trial, login, workspace = self._trial, self._login, self._sandbox.workspace
        url, network = self._model.base_url or "", trial.sandbox.network
        launch = Launch(self._model, url, "", home, workspace, network, inputs_note(trial))
        launch = self._client.connected(launch._replace(system=self._system), servers)
        limits = Confinement(
            str(Path(workspace).with_name("tmp")),
            hidden_folders(login.config, trial.sandbox.hidden),
            list(map(str, find_program(self._client.program).files)),
            trial.max_turns,
        )
        invocation = login.invocation(self._client.invocation(launch), launch, limits)
        if self._only_looking:
            await self._check(command, dict(invocation.env), login.probe(launch, limits))
            if not login.free_prompt:
                raise Enough("it is ready")
            self._prompt = login.free_prompt
            return await self._execute(command, home, invocation)
        self._record.skills_in_prompt += [skill.folder for skill in trial.skills if skill.inline]
        self._prompt = self._as_sent(self._prompt)
        self._recorder.offer(self._client.offered(list(self._client.tools)))
        self._budget.require_room()
        try:
            if trial.conversation.goes_on:
                return await self._converse(command, home, invocation)
            return await self._execute(command, home, invocation)
        finally:
            if not self._recorder.finished or not self._record.usage.total_tokens:
                self._charge(Usage(cost_usd=None, complete=False))

    def _as_sent(self, message: str) -> str:
        """Also notes the skills that it loads."""
        trial, loaded = self._trial, self._record.skills_in_prompt
        message = self._login.prompt(message, [skill.folder for skill in trial.skills])
        named = (s.folder for s in trial.skills if is_named_in(message, s, trial.agent))
        loaded += [folder for folder in named if folder not in loaded]
        return message

    async def _converse(self, command: list[str], home: str, usual: Invocation) -> Completed | None:
        """In one start, since a session to resume would be stored in the user's own history."""
        more, path = self._login.listening, Path(self._sandbox.workspace).with_name("messages")
        assert more is not None
        whole = Invocation(
            [*usual.arguments, *more.arguments], {**usual.env, **more.env}, usual.files
        )
        with named_pipe(path) as pipe:
            client = asyncio.create_task(self._execute(reading_from(path, command), home, whole))
            client.add_done_callback(lambda _: self._replied.set())
            try:
                await self._send_messages(pipe, client)
                pipe.close()
                return await client
            finally:
                client.cancel()
                await asyncio.gather(client, return_exceptions=True)

    async def _send_messages(self, pipe: NamedPipe, client: asyncio.Task[Any]) -> None:
        recorder, message = self._recorder, self._prompt
        while not client.done():
            asked_before = self._record.turns
            self._replied.clear()
            pipe.write(self._login.message(message))
            await self._replied.wait()
            if self._reason or recorder.error or not recorder.finished:
                return
            if self._record.turns == asked_before:
                recorder.fail("it ended a turn without asking the model")
                return
            try:
                if (answer := await self._attempt.next_message()) is None:
                    return
            except TrialError as error:
                self._user_error = error
                return
            self._budget.require_room()
            recorder.next_turn(answer)
            message = self._as_sent(answer)

    async def _check(
        self, command: list[str], env: dict[str, str], probe: list[str] | None
    ) -> None:
        """What the status prints is never shown, since it may quote a credential."""
        run, login = self._sandbox.run, self._login
        if (await run(join([*command, *login.status()]), timeout_s=TIMEOUT_S, env=env)).exit_code:
            raise FatalError(
                f"you are not signed in; run `{login.sign_in}`, or turn off --login and use a key",
                ("login",),
            )
        if probe:
            done = await run(join([*command, *probe]), timeout_s=TIMEOUT_S, env=env)
            if done.exit_code != 0:
                raise no_sandbox(one_line(done.stdout, 300) or done.ending)

    def _on_event(self, event: Any) -> None:
        login, record = self._login, self._record
        answered = record.messages[-1].role == "assistant"
        login.read(event)
        if self._only_looking and login.model:
            raise Enough("it has named its model")
        if login.usage.total_tokens > record.usage.total_tokens:
            pairs = zip(astuple(login.usage)[:4], astuple(record.usage), strict=False)
            sent, written, read, cached = (now - before for now, before in pairs)
            self._charge(Usage(sent, written, read, cached, None))
        if login.offered is not None:
            self._require_offered(login.offered)
        if not login.turns or login.turns <= self._trial.max_turns:
            super()._on_event(event)
        if not self._recorder.is_empty:
            self._mcp.require_connected()
        turns = login.turns or sum(message.role == "assistant" for message in record.messages)
        record.turns = min(turns, self._trial.max_turns)
        if turns > record.turns:
            raise self._out_of_turns()
        if self._recorder.finished:
            self._replied.set()
        if answered and record.messages[-1].role == "user":  # Its next request is about to go.
            self._budget.require_room()

    def _require_offered(self, names: list[str]) -> None:
        for skill in self._trial.skills:
            if skill.role == "target" and not {skill.name, skill.folder} & set(names):
                raise self.not_offered(skill)

    def _charge(self, usage: Usage) -> None:
        if usage.total_tokens or not self._record.usage.total_tokens:
            self._budget.charge(usage)
        else:
            self._budget.lose_call(usage)
        self._record.usage += usage
