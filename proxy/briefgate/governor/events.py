"""What a way in tells the governor: where the agent works, and what happens there."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from briefgate.config.agents import Agent, pattern
from briefgate.config.settings import Settings
from briefgate.core.trace import Trace
from briefgate.core.values import Actor, Reference
from briefgate.governor.state import Changes, Work
from briefgate.workspace.paths.actions import Action, CommandRun
from briefgate.workspace.projects import Workspace

if TYPE_CHECKING:
    from briefgate.workspace.paths.collector import Collector
    from briefgate.workspace.paths.finder import Finder


@dataclass(frozen=True, slots=True)
class Abilities:
    """What the way in can do in this conversation."""

    has_tools: bool = False
    """The agent acts through calls, and not through the model's text."""
    instruct: bool = False
    """The reply is free text, so the model can do what an instruction asks."""
    read_history: bool = False
    """Events carry a `Transcript`. Otherwise we go by what the agent is known to load."""
    stop_calls: bool = False
    hold_writes: bool = False
    """The model can be asked again, after it has been told what a write needs."""
    tell_person: bool = False
    save: bool = False
    """What the agent's calls reveal may be stored. A preview stores nothing."""
    note_command: str = ""
    """The model saves notes with this command, since a tag cannot be taken out of its reply."""


@dataclass(frozen=True, slots=True)
class Place:
    """Who is working where. It holds for one turn and its reply."""

    actor: Actor
    agent: Agent
    workspace: Workspace
    workflow: str
    trace: Trace
    can: Abilities = Abilities()
    is_sub_agent: bool = False

    @property
    def finder(self) -> "Finder":
        from briefgate.workspace.paths.finder import Finder  # Most commands read no call.

        return Finder(self.workspace.tree, self.workspace.frame, self.agent)

    @property
    def settings(self) -> Settings:
        return self.workspace.project.settings

    @property
    def working_folder(self) -> str:
        return self.workspace.frame.inside(".") or ""

    @property
    def holds_writes(self) -> bool:
        return self.can.hold_writes and self.settings.briefs.hold_writes

    def finder_after(self, call: "ToolCall") -> "Finder":
        """Return the finder for the next call of a reply. A sub-agent's shell keeps no folder."""
        if self.is_sub_agent:
            return call.finder
        return call.finder.after(call.name, call.arguments)

    def spell(self, path: str) -> str:
        """Return a project path as the agent knows it."""
        return self.workspace.frame.spell(path)


class Transcript(Protocol):
    """What the agent itself has sent to the model."""

    @property
    def system(self) -> str:
        """All of the system prompt."""

    @property
    def instructions(self) -> str:
        """The part of the system prompt that stands outside the messages."""

    def mentions(self, word: str) -> bool: ...

    def blocks_with(self, words: str, *, newest: bool = False) -> Iterator[tuple[str, bool]]:
        """Yield the texts of the messages that hold these words, and whether each is a result."""


@dataclass(frozen=True, slots=True)
class NewTurn:
    """The model is about to read a prompt, or the results of its calls."""

    references: Sequence[Reference] = ()
    prompt: Callable[[], str] | None = None
    """Gives the person's own words, which are worked out only if a feature needs them."""
    transcript: Callable[[], Transcript] | None = None
    declares_tools: bool = False
    can_add: bool = True
    """There is a place for our text. If not, what is called for waits for a later turn."""
    can_report: bool = True
    """There is also a place for what agents wrote."""
    offline: bool = False
    """The database is down, so a feature that needs it is to leave it alone."""
    typed: Callable[[], str] = str
    """Gives what the person typed for this turn, and nothing that an agent or a tool wrote."""
    kept: Changes = field(default_factory=Changes)
    """What was told with the turns that the agent kept when it compacted its history."""

    # The governor fills in the rest.
    for_write: bool = False
    """A write was held, and only what it needs is wanted."""
    first: bool = False
    """The history has been told nothing yet."""
    work: tuple[Work, ...] = ()


@dataclass
class ToolCall:
    """A call that the model makes. It is read once, however many features ask."""

    name: str
    """It is empty for the text of a reply, from which some agents take edits and commands."""
    arguments: str
    """JSON text, or a custom tool's raw input. It is only their start, unless `complete`."""
    finder: "Finder"
    complete: bool = True
    is_ours: bool = False
    """It calls one of the tools that a feature offered."""
    rounds_left: int = 1
    """How often the model can still be asked again in this turn."""
    transcript: Callable[[], Transcript] | None = None
    text_before: Callable[[str], str] | None = None
    """Gives a file's text before the call, if that is not what the tree holds."""

    @property
    def last_round(self) -> bool:
        return self.rounds_left == 0

    @property
    def may_write(self) -> bool:
        """This goes by the tool's name alone, and does no I/O."""
        return self.finder.may_write(self.name)

    @cached_property
    def _found(self) -> "Collector":
        return self.finder.read_call(self.name, self.arguments)

    @cached_property
    def references(self) -> list[Reference]:
        return self._found.references()

    @cached_property
    def writes(self) -> list[Reference] | None:
        """The files that it writes. It is None while that is not yet certain."""
        if not self.complete:
            return self.finder.writes_so_far(self.name, self.arguments)
        return [each for each in self.references if each.write]

    @cached_property
    def actions(self) -> list[Action]:
        """What it would do, in order."""
        if not self.name:
            return self.finder.read_reply(self.arguments).actions
        return self._found.actions


@dataclass(frozen=True, slots=True)
class CallResult:
    """A call has run."""

    call: ToolCall
    output: str | None = None
    """It is None if the agent gave no result."""
    exit_status: int | None = None
    """It is None if that is not known."""
    was_judged: bool = False
    """The governor saw the call before it ran."""
    failed: bool = False
    """It ended with an error, or was refused."""
    job: str = ""
    """The command is still running, under this id. A later result may tell how it ended."""

    @classmethod
    def read(cls, call: ToolCall, output: str | None, is_error: bool = False) -> "CallResult":
        """`is_error` is the agent's own mark on the result."""
        from briefgate.workspace.paths.calls import read_ending  # It is slow to load.

        if output is None:
            return cls(call)
        agent = call.finder.agent
        status, failed, job = read_ending(agent, call.name, call.arguments, output, is_error)
        unsure = agent.result(call.name).unsure_after
        if status == 0 and unsure and pattern(unsure).search(call.arguments):
            commands = [each for each in call.actions if isinstance(each, CommandRun)]
            if commands and pattern(unsure).match(" ".join(commands[-1].spellings[-1])):
                status = None
        return cls(call, output, status, failed=failed, job=job)
