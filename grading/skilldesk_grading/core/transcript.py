"""What an agent did, kept as it goes so that a crash or a time limit loses none of it."""

from dataclasses import dataclass, field, replace

from skilldesk_grading.core.messages import Message, Part, Role
from skilldesk_schemas.results.run import Usage
from skilldesk_schemas.results.trace import Call, Turn

# The `stop_reason` of a trial that a silent model or judge kept from ending. It is an outage.
NO_ANSWER = "no_answer"
# A call is recorded with this output before it runs, in case the time limit cuts it off.
UNFINISHED_CALL = "The call did not finish."


@dataclass(frozen=True, slots=True)
class SkillCall:
    skill_id: str
    failed: bool
    reason: str | None = None


@dataclass(slots=True)
class Transcript:
    reply: str = ""
    said: list[str] = field(default_factory=list)  # Each message of the agent's, replies too.
    conversation: list[Turn] = field(default_factory=list)  # Only if the case asks for one.
    calls: list[Call] = field(default_factory=list)
    calls_seen: bool = True  # False for an agent that works without our tools.
    messages: list[Message] = field(default_factory=list)
    system: str = ""
    tools: tuple[str, ...] = ()
    usage: Usage = field(default_factory=Usage)
    context_tokens: int = 0  # Of the last request and its answer.
    turns: int = 0
    waited_s: float = 0.0  # For a busy model server. It is not the agent's time.
    skill_calls: list[SkillCall] = field(default_factory=list)
    printed: str = ""  # By the user's own agent, beside its reply.
    skills_in_prompt: list[str] = field(default_factory=list)  # Loaded by a client with no call.
    # PNGs of a web task, by the number of the call that led there. The start page's is 0.
    screenshots: dict[int, bytes] = field(default_factory=dict, repr=False)
    agent_version: str = ""
    stop_reason: str | None = None
    unanswered_s: float | None = None  # How long it had waited, if it was stopped mid-request.

    @property
    def all_said(self) -> tuple[str, ...]:
        """With the reply of an agent that has no other messages."""
        ends = not self.reply or self.said[-1:] == [self.reply]
        return tuple(self.said) if ends else (*self.said, self.reply)

    def add_message(self, role: Role, *parts: Part) -> None:
        """Joins it to the last one if that has the same role, since roles must alternate."""
        if parts and self.messages and self.messages[-1].role == role:
            self.messages[-1] = Message(role, self.messages[-1].parts + parts)
        elif parts:
            self.messages.append(Message(role, parts))

    def say(self, text: str) -> None:
        """A whole message of the agent's. The last one is its reply."""
        if text.strip():
            self.reply = text
            self.said.append(text)

    def add_step(self, number: int, step: "Transcript") -> None:
        self.calls += [replace(call, step=number) for call in step.calls]
        self.said += step.said
        self.conversation += step.conversation
        self.messages += step.messages
        self.skill_calls += step.skill_calls
        self.printed += step.printed
        self.screenshots |= step.screenshots
        self.skills_in_prompt += step.skills_in_prompt
        self.agent_version = step.agent_version
        self.usage += step.usage
        self.turns += step.turns
        self.waited_s += step.waited_s
        self.reply, self.system, self.tools = step.reply, step.system, step.tools
        self.context_tokens, self.stop_reason = step.context_tokens, step.stop_reason
        self.calls_seen &= step.calls_seen

    def skills_loaded(self) -> set[str]:
        """The folders of the skills whose instructions the agent was shown."""
        return {*self.skills_in_prompt, *(name for call in self.calls for name in call.skills_read)}
