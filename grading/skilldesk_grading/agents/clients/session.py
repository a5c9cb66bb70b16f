"""A conversation with a client: install the skills, run it behind the proxy, read its events."""

import asyncio
import json
import posixpath
import re
import time
from shlex import join, quote
from typing import Any

from skilldesk_grading.agents.clients.catalogue import Listing, listing_of
from skilldesk_grading.agents.clients.preset import Invocation, Launch
from skilldesk_grading.agents.clients.presets import PRESETS
from skilldesk_grading.agents.clients.recorder import Recorder
from skilldesk_grading.agents.clients.tool_server import ToolServer
from skilldesk_grading.agents.clients.version import version_of
from skilldesk_grading.agents.installing import copy_shared, deeper_home
from skilldesk_grading.agents.prompt import client_note, inline_skills
from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.core.errors import FatalError, OverBudget, TrialError, Unavailable
from skilldesk_grading.core.messages import Message, Text
from skilldesk_grading.core.sandbox import File
from skilldesk_grading.core.text import last_words, one_line, theirs
from skilldesk_grading.core.threads import unless_cancelled
from skilldesk_grading.core.trial import SkillCopy
from skilldesk_grading.models.proxy import ClientRequest, Proxy
from skilldesk_grading.sandbox.advice import or_bubblewrap
from skilldesk_grading.sandbox.protocol import Completed
from skilldesk_schemas.results.run import Usage
from skilldesk_schemas.results.stored import DAMAGE

TIMEOUT_S = 120  # For our own commands around the client.
_NO_LIMIT_S = 7 * 24 * 3600  # The engine keeps the time, and stops its clock during waits.
_MAX_EVENT_BYTES = 64 * 1024 * 1024
# A client may get over such a reply. If it is the last, some take it for an answer.
_UNFINISHED = {
    **dict.fromkeys(
        ("max_tokens", "length"),
        "the model's last answer ran past the output limit; raise --max-output-tokens",
    ),
    **dict.fromkeys(("refusal", "content_filter"), "the model refused to go on"),
}


class Enough(TrialError):
    """The client has shown what the trial is for, and is stopped before it spends more."""


class Session:
    def __init__(self, attempt: Attempt, *, only_looking: bool = False, system: str = "") -> None:
        """With `only_looking`, it ends at the client's first request, which is sent nowhere.

        With `system`, the client judges: see `Launch`.
        """
        trial, sandbox = attempt.trial, attempt.tools.sandbox
        assert trial.model is not None
        self._attempt, self._trial, self._record = attempt, trial, attempt.record
        self._sandbox, self._model, self._only_looking = sandbox, trial.model, only_looking
        self._system = system
        preset = PRESETS[trial.agent]
        self._recorder = Recorder(trial, sandbox, attempt.record, preset.tools, attempt.report)
        self._client = preset(self._recorder)
        self._mcp = ToolServer(
            trial.mcp_mocks, attempt.tools.servers, self._end, preset.drops_mcp_images
        )
        self._prompt = self._prompt_with_skills()
        self._resume: list[str] = []  # The arguments for a later turn.
        self._pending, self._loop = bytearray(), asyncio.get_running_loop()
        self._stop = asyncio.Event()
        self._reason: TrialError | None = None  # Why it was stopped.
        self.first_request: ClientRequest | None = None
        self.listings: dict[SkillCopy, Listing] = {}
        self._awaited: list[SkillCopy] = []  # Not offered yet, because of their `paths`.

    @property
    def label(self) -> str:
        return f"{self._client.title} {self._record.agent_version}".strip()

    @property
    def _has_own_image(self) -> bool:
        """Another task of the same run may then have another version of the client, or none."""
        return self._trial.is_task and self._trial.sandbox.name == "docker"

    @property
    def model_name(self) -> str:
        """Known once it has asked."""
        assert self.first_request is not None
        return self._client.router or self.first_request.model

    async def run(self) -> None:
        self._attempt.report(f"starting {self._client.title}")
        self._record.messages.append(Message("user", (Text(self._prompt),)))
        known = "" if self._has_own_image else self._trial.agent_version
        try:
            command = await self._sandbox.program(self._client.program)
            home = await self._install_skills()
            self._record.agent_version = known or await version_of(command, self._sandbox, home)
        except Unavailable as error:
            raise self._cannot_start(str(error)) from None
        self._check_version()
        await self._link_helpers(home)
        await self._turn(command, home)
        while (message := await self._attempt.next_message()) is not None:
            if not self._client.session:
                raise TrialError(f"{self.label} named no session to go on with; upgrade it")
            self._prompt = message
            self._resume = [each.format(self._client.session) for each in self._client.resume]
            self._recorder.next_turn(message)
            await self._turn(command, home)
        for skill in self._awaited if self._record.stop_reason == "end_turn" else ():
            if skill.folder not in self._record.skills_loaded():
                raise TrialError(f"{self.label}: {self.not_offered(skill)}")

    async def _turn(self, command: list[str], home: str) -> None:
        asked_before = self._record.turns
        try:
            self._conclude(await self._start(command, home), asked_before)
        except Enough:
            pass
        except OverBudget:
            raise
        except TrialError as error:
            raise type(error)(f"{self.label}: {error}", error.remedy) from None

    async def _start(self, command: list[str], home: str) -> Completed | None:
        """None if it was stopped."""
        attempt, sandbox, record = self._attempt, self._sandbox, self._record
        upstream = None if self._only_looking else attempt.models.upstream(self._model)
        proxy = Proxy(
            self._model, upstream, self._on_request, self._count, attempt.on_wait, self._end
        )
        async with (
            self._client.tidying(sandbox),
            sandbox.listen(proxy.serve) as port,
            self._mcp.listening(sandbox) as servers,
        ):
            where = home, sandbox.workspace, self._trial.sandbox.network
            launch = Launch(
                self._model, proxy.url(port), proxy.key, *where, client_note(self._trial)
            )
            launch = launch._replace(inlined=self._inlined(), plugins=await self._put_plugins())
            launch = self._client.connected(launch, servers)
            invocation = self._client.invocation(launch._replace(system=self._system))
            try:
                done = await self._execute(command, home, invocation)
            except asyncio.CancelledError:
                record.unanswered_s = proxy.asked_at and time.monotonic() - proxy.asked_at
                raise
        if done and self._client.logs:
            # A line that was cut off as the client ended is no event.
            script = f"grep -hs '}}$' {quote(home)}/{self._client.logs}"
            await sandbox.run(script, timeout_s=TIMEOUT_S, on_output=self._on_output)
            await self._read_the_rest()
        self._mcp.add_missed(self._recorder, record.calls)
        if proxy.ended_broken:
            self._recorder.fail("the model's last reply broke off")
        if unfinished := _UNFINISHED.get(proxy.last_stop):
            self._recorder.fail(unfinished)
        return done

    async def _execute(
        self, command: list[str], home: str, invocation: Invocation
    ) -> Completed | None:
        for path, text in invocation.files.items():
            await self._sandbox.write(f"{home}/{path}", text.encode())
        work = self._sandbox.run(
            f"exec {join([*command, *invocation.arguments, *self._resume])}",
            timeout_s=_NO_LIMIT_S,
            stdin=self._prompt.encode(errors="replace"),
            env={**self._attempt.env, "HOME": home, **invocation.env},
            keep_stderr_apart=True,
            on_output=self._on_output,
        )
        done = await unless_cancelled(work, self._stop)
        await self._read_the_rest()
        return done

    async def _read_the_rest(self) -> None:
        await asyncio.sleep(0)  # For the last of its output.
        self._read(b"\n")

    def _conclude(self, done: Completed | None, asked_before: int) -> None:
        recorder = self._recorder
        self._record.printed = done.stderr if done else ""
        if self._reason or done is None:
            raise self._reason or TrialError("it was stopped")
        if done.limit:
            raise TrialError(f"it {done.ending}; raise --max-{done.limit}")
        self._client.read_stderr(done.stderr)
        if recorder.error:
            said = one_line(recorder.error, 400)
            raise TrialError(said if said in _UNFINISHED.values() else theirs(said))
        if not recorder.finished:
            said = last_words(done.stderr.strip() or done.stdout)
            raise TrialError(f"it {done.ending} before its events said that it was done{said}")
        if self._record.turns == asked_before:
            raise TrialError(f"it ended without asking the model{last_words(self._record.reply)}")
        self._record.stop_reason = "end_turn"

    def _prompt_with_skills(self) -> str:
        """A skill that the user has chosen is named as they would name it, where a client can."""
        trial, client = self._trial, self._client
        chosen = [skill for skill in trial.skills if skill.inline]
        if client.mention and len(chosen) == 1:
            mention = client.mention.format(client.name_of(chosen[0]))
            return (
                trial.prompt if trial.prompt.split()[0] == mention else f"{mention} {trial.prompt}"
            )
        return "\n\n".join([*inline_skills(trial, self._sandbox), trial.prompt])

    def _inlined(self) -> tuple[str, ...]:
        folder = self._sandbox.skills_folder
        return tuple(skill.home(folder) for skill in self._trial.skills if skill.inline)

    async def _install_skills(self) -> str:
        """Return the client's home. It writes there, so that is never in the workspace."""
        sandbox, folder = self._sandbox, quote(self._client.skills_folder)
        loose = [skill.folder for skill in self._trial.skills if not skill.plugin]
        script = f"""
            set -e
            mkdir -p "$HOME" 2>/dev/null || true
            if [[ $HOME/ == {quote(sandbox.workspace.rstrip("/"))}/* || ! -w $HOME ]]; then
                HOME=${{TMPDIR:-/tmp}}/client-home
            fi
            HOME=$HOME{deeper_home(self._trial, self._client.skills_folder)}
            mkdir -p "$HOME"/{folder}
            for skill in {join(loose)}; do
                copy=$HOME/{folder}/$skill
                [[ -e $copy ]] || cp -R {quote(sandbox.skills_folder)}/"$skill" "$copy"
            done
            {copy_shared(self._trial, sandbox.skills_folder, self._client.skills_folder)}
            printf %s "$HOME"
        """
        done = await sandbox.run(
            script, timeout_s=TIMEOUT_S, env=self._attempt.env, keep_stderr_apart=True
        )
        if done.exit_code != 0:
            raise TrialError(f"could not install the skills in the home{last_words(done.stderr)}")
        return done.stdout

    async def _put_plugins(self) -> tuple[str, ...]:
        """Each with the trial's own copies of its skills, in place of its own."""
        folders: dict[str, str] = {}
        files: dict[str, File] = {}
        for skill in self._trial.skills:
            if not (plugin := skill.plugin):
                continue
            if plugin.name not in folders:
                place = skill.plugin_root or f".plugin-{len(folders) + 1}"
                root = folders[plugin.name] = f"{self._sandbox.skills_folder}/{place}"
                files |= {f"{root}/{file.path}": file for file in plugin.files}
            own = posixpath.normpath(f"{folders[plugin.name]}/{plugin.skill_path}")
            if plugin.skill_path != ".":
                files = {
                    path: file for path, file in files.items() if not path.startswith(f"{own}/")
                }
            files |= {f"{own}/{file.path}": file for file in skill.files}
        if files:
            await self._sandbox.put(file._replace(path=path) for path, file in files.items())
        return tuple(folders.values())

    async def _link_helpers(self, home: str) -> None:
        for name, path in self._client.helpers.items():
            try:
                [program, *_] = await self._sandbox.program(name)
            except Unavailable as error:
                message = f"{error}, and {self._client.title} loads no skill without it; install it"
                raise (TrialError if self._has_own_image else FatalError)(message) from None
            link = quote(f"{home}/{path}")
            script = (
                f'mkdir -p "$(dirname {link})" && ln -sf "$(command -v {quote(program)})" {link}'
            )
            await self._sandbox.run(script, timeout_s=TIMEOUT_S)

    def _check_version(self) -> None:
        oldest = self._client.oldest_version
        if tuple(map(int, re.findall(r"\d+", self._record.agent_version))) < oldest:
            raise self._cannot_start(f"{self.label} is older than {'.'.join(map(str, oldest))}")

    def _cannot_start(self, reason: str) -> TrialError:
        if node := self._client.oldest_node:  # Under an older one, npm installs an old release.
            reason += f"; it needs Node {node} or newer, both to be installed and to run"
        install = f"npm install -g {self._client.package}"
        kind = TrialError if self._has_own_image else FatalError
        if self._trial.sandbox.name == "docker":
            remedy = f"put {self._client.title} in the image, with `RUN {install}`"
            return kind(f"{reason}; {remedy}{or_bubblewrap()}", ("image", "sandbox"))
        remedy = "If PATH finds a version manager's shim, put the real program before it"
        return kind(f"{reason}; install {self._client.title} with `{install}`. {remedy}")

    def _on_request(self, request: ClientRequest) -> None:
        """Raises to keep it from being sent. One without tools, as for a title, is no turn."""
        trial, record = self._trial, self._record
        if self._reason:
            raise self._reason
        if not (request.tools or self._system):
            return
        self._mcp.require_connected()
        if self.first_request is None:
            self._check_skills(request)
        self._awaited = [
            s for s in self._awaited if not listing_of(s, request.body, trial.prompt).offered
        ]
        try:
            self._client.read_request(request.body)
        except (*DAMAGE, IndexError) as error:
            raise _unreadable("requests", error) from None
        self._stop_if_loaded()
        if request.is_retry:  # Or an outage would use up the turns, and pass for a miss.
            return
        if record.turns >= trial.max_turns:
            raise self._out_of_turns()
        record.turns += 1
        self._attempt.report(f"waiting for the model (turn {record.turns})")

    def _check_skills(self, request: ClientRequest) -> None:
        trial, record, client = self._trial, self._record, self._client
        self.first_request = request
        self._recorder.offer(client.offered(request.tools))
        self.listings = {s: listing_of(s, request.body, trial.prompt) for s in trial.skills}
        if self._only_looking:
            raise Enough("it has asked")
        for skill, listing in self.listings.items():
            if listing.in_prompt:
                record.skills_in_prompt.append(skill.folder)
            elif skill.role == "target" and (skill.inline or not listing.offered):
                if skill.inline or trial.until_read or not self._waits_for_a_file(skill):
                    raise self.not_offered(skill)
                self._awaited.append(skill)

    def _waits_for_a_file(self, skill: SkillCopy) -> bool:
        return skill.has_paths and self._client.heeds_paths

    def not_offered(self, skill: SkillCopy) -> TrialError:
        why = f"with --target set to {self._trial.agent}, `skilldesk check` may say why"
        if self._waits_for_a_file(skill) and not skill.inline:
            why = "it does so only once the agent has touched a file that matches its `paths`"
        elif self._prompt.startswith("/") and not skill.inline:
            why = f"the prompt starts with `/`, as a command does, so reword that; or {why}"
        return TrialError(f"it did not offer `{skill.name}` to the model; {why}")

    def _out_of_turns(self) -> TrialError:
        self._record.stop_reason = "turn_limit"
        late = f"it was not done after {self._trial.max_turns} turns"
        kind = Enough if self._trial.until_read else TrialError
        return kind(late if self._system else f"{late}; raise --max-turns", ("max_turns",))

    def _stop_if_loaded(self) -> None:
        if self._trial.until_read in self._record.skills_loaded():
            self._record.stop_reason = "tool_use"
            raise Enough("the skill is loaded")

    def _count(self, usage: Usage) -> None:
        self._record.usage += usage
        self._record.context_tokens = usage.total_tokens

    def _end(self, reason: TrialError) -> None:
        self._reason = self._reason or reason
        self._stop.set()

    def _on_event(self, event: Any) -> None:
        self._client.read(event)
        self._stop_if_loaded()

    def _on_output(self, data: bytes) -> None:
        self._loop.call_soon_threadsafe(self._read, data)  # docker reads in a thread.

    def _read(self, data: bytes) -> None:
        self._pending += data
        if b"\n" not in data and len(self._pending) < _MAX_EVENT_BYTES:
            return
        *lines, self._pending = self._pending.split(b"\n")
        try:
            if len(self._pending) >= _MAX_EVENT_BYTES:
                raise ValueError(f"an event is over {_MAX_EVENT_BYTES >> 20} MB, the limit")
            for line in lines:
                if line.startswith(b"{") and not self._reason:  # Some print notices there too.
                    self._on_event(json.loads(line))
        except TrialError as reason:
            self._end(reason)
        except (*DAMAGE, IndexError) as error:
            self._end(_unreadable("events", error))


def _unreadable(what: str, error: Exception) -> TrialError:
    return TrialError(f"skilldesk cannot read its {what} ({error!r}); report it as a bug")
