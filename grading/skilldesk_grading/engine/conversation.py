"""The user's side of a conversation: the scripted messages, and then a model's answers."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.agents.user import answer_as_user
from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.outcome import Outcome, TurnState
from skilldesk_grading.core.redact import redacted
from skilldesk_schemas.results.run import Usage
from skilldesk_schemas.results.trace import Turn

MAX_ANSWERS = 10  # By the model that plays the user.
_QUESTION_MARK = "[?\uff1f\u061f]"


class UserSide:
    def __init__(
        self, attempt: Attempt, outcome: Outcome, capture: Callable[[], Awaitable[TurnState]]
    ) -> None:
        self._attempt, self._outcome, self._capture = attempt, outcome, capture
        self._trial, self._record = attempt.trial, attempt.record
        self._asked = attempt.trial.conversation
        # The message that the agent is answering.
        self._prompt: str | None = attempt.trial.prompt if self._asked.goes_on else None

    async def next_message(self) -> str | None:
        if self._prompt is None:
            return None
        self.end_turn()
        number, scripted = len(self._record.conversation), self._asked.turns
        if number <= self._asked.states:
            await self._keep_state(number)
        if number <= len(scripted):
            self._prompt = scripted[number - 1]
        elif self._asked.user:
            self._prompt = await self._answer(number)
        else:
            self._outcome.ended_by = "script"
        if self._prompt is not None:
            self._record.reply = ""
        return self._prompt

    def end_turn(self) -> None:
        """Also for one that an error cut short, which the author will want to see."""
        if self._prompt is None:
            return
        record, turns = self._record, self._record.conversation
        record.said = list(record.all_said)
        said = tuple(record.said[sum(len(turn.said) for turn in turns) :])
        if record.reply and not said:  # The same words as the reply before it.
            said = (record.reply,)
            record.said += said
        simulated = len(turns) > len(self._asked.turns)
        turns.append(Turn(self._prompt, said, record.reply, len(record.calls), simulated))
        self._prompt = None

    async def _keep_state(self, number: int) -> None:
        """The agent's servers live on, as they would between a real user's messages."""
        state, states = await self._capture(), self._outcome.turn_states
        # Unchanged files are held once, however many turns there are.
        old = states[number - 1].workspace.items if number > 1 else {}
        items = {p: old[p] if old.get(p) == i else i for p, i in state.workspace.items.items()}
        states[number] = state._replace(workspace=replace(state.workspace, items=items))

    async def _answer(self, number: int) -> str | None:
        trial, outcome, turns = self._trial, self._outcome, self._record.conversation
        if trial.script:
            later = trial.script.later[number - 1 :]
            answer = later[0].prompt if later else None
        else:
            assert trial.user_model is not None
            self._attempt.report(f"waiting for the user's answer to turn {number}")
            shown = redacted(turns, trial.secret_values())
            how = self._attempt.models, trial.user_model, trial.timeout_s
            answer = await answer_as_user(self._asked.user, shown, *how, self._count)
        if answer is None:
            outcome.ended_by = "user"
        elif sum(turn.simulated for turn in turns) >= MAX_ANSWERS:
            outcome.ended_by, answer = "answer_limit", None
            # Without a question, it is the user who would not stop, and the work can be graded.
            if re.search(_QUESTION_MARK, "".join(turns[-1].said)):
                raise TrialError(
                    f"the agent still had a question after the user's {MAX_ANSWERS} answers, the "
                    "limit; give `user` the facts that it lacks, or script the first in `turns`"
                )
        return answer

    def _count(self, usage: Usage) -> None:
        self._outcome.user_usage += usage
