"""Plays logs in a project, wherever they were recorded, as the governor's events.

The model in a log never saw us, so it is taken to insist: a call that we would have sent back is
counted, and then runs.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from briefgate.cli.replay.logs import Logs
from briefgate.cli.replay.readers import LogEvent, LoggedCall, LoggedPrompt, LoggedReply, LogPlace
from briefgate.cli.replay.tally import PlayedTurn, ReplayReport, Tally
from briefgate.config.agents import Agent
from briefgate.core.trace import Trace
from briefgate.core.values import DEFAULT, Actor, Reference
from briefgate.features.checks.worktree import draft
from briefgate.features.registry import Features
from briefgate.governor.events import Abilities, CallResult, NewTurn, Place, ToolCall
from briefgate.governor.governor import Governor
from briefgate.governor.state import State
from briefgate.services import Services
from briefgate.workspace.paths.actions import FileChange
from briefgate.workspace.paths.calls import polled_job
from briefgate.workspace.paths.frame import Frame
from briefgate.workspace.projects import Origin, Workspace
from briefgate.workspace.projects.folder_project import FolderProject, real_path
from briefgate.workspace.projects.project import map_frame

_ABILITIES = Abilities(has_tools=True, instruct=True, stop_calls=True, hold_writes=True)


class PlayedHistory:
    def __init__(self, features: Features) -> None:
        self._features, self._state = features, State()
        self._texts: dict[str, str] = {}
        """It wrote these files whole, and has not changed them since."""
        self._running: dict[str, ToolCall] = {}
        """These commands went on in the background, and nothing has been written since."""
        self._references: list[Reference] = []
        self._results: list[CallResult] = []
        self._typed = ""
        """These three belong to the turn that is not yet sent."""

    def prompt(self, prompt: LoggedPrompt, place: Place) -> None:
        self._references += place.finder.in_prompt("\n".join(prompt.texts))
        if not prompt.by_agent:
            self._typed = f"{self._typed}\n{place.agent.typed(*prompt.texts)}".strip()

    def reply(self, reply: LoggedReply, place: Place) -> PlayedTurn:
        governor, turn = self._features.governor(place, self._state), PlayedTurn(place.trace)
        governor.on_results(self._results)
        new = NewTurn(self._references, declares_tools=True, typed=partial(str, self._typed))
        place.trace.preface = governor.on_turn(new).text
        self._references, self._results, self._typed = [], [], ""
        if reply.texts:
            self._references += place.finder.in_reply("\n".join(reply.texts))
        for logged in reply.calls.values():
            self._play_call(governor, logged, turn)
        if reply.texts and not (reply.calls or reply.interrupted):
            reminder = governor.on_finish().text
            if reminder:
                place.trace.answers.append(reminder)
                turn.corrections.append(reminder)
                governor.on_finish()
            turn.firings += [(each, None) for each in place.trace.firings]
        self._state = self._state.after(governor.commit())
        return turn

    def _play_call(self, governor: Governor, logged: LoggedCall, turn: PlayedTurn) -> None:
        def before(path: str) -> str:
            if logged.text_before is None:
                return self._texts.get(path, "")
            return logged.text_before

        trace = turn.trace
        call = ToolCall(logged.name, logged.arguments, governor.place.finder, text_before=before)
        briefs, firings = len(trace.briefs), len(trace.firings)
        answer = governor.answer(call)
        if answer:
            trace.answers.append(answer.advice.text)
            if not answer.stop.held_writes:
                turn.corrections.append(answer.advice.text)
        governor.release(call)
        turn.calls.append(call)
        turn.held_for += trace.briefs[briefs:]
        turn.firings += [(each, logged) for each in trace.firings[firings:]]
        self._references += call.references
        self._follow(CallResult.read(call, logged.output, logged.is_error))

    def _follow(self, result: CallResult) -> None:
        call = result.call
        self._results.append(replace(result, was_judged=True))
        if call.writes and not result.failed:
            texts = self._texts
            for change in (each for each in call.actions if isinstance(each, FileChange)):
                if change.content is not None or (change.replacements and change.path in texts):
                    texts[change.path] = draft([change], lambda path: texts.get(path, "")).after
                else:
                    texts.pop(change.path, None)
            self._running.clear()
        started = None
        if self._running:
            started = self._running.get(polled_job(call.finder.agent, call.name, call.arguments))
        if result.job:
            self._running[result.job] = started or call
        elif started and result.exit_status is not None:
            self._results.append(replace(CallResult.read(started, result.output), was_judged=True))


def play(
    logs: Logs,
    project: FolderProject,
    services: Services,
    examples: int = 0,
    *,
    priced: bool = True,
) -> ReplayReport:
    """A copied turn is played for the sake of those after it, but is not counted."""
    tally, features = Tally(project, services, examples, priced), Features(services.briefs)
    for reader, events in logs:
        place_at = _places(project, services.agents.identify({}, reader.agent))
        histories = defaultdict[str, PlayedHistory](partial(PlayedHistory, features))
        last: dict[str, LogEvent] = {}
        for event in events:
            thread, place = event.place.thread, place_at(event.place)
            last[thread] = event
            if isinstance(event, LoggedReply):
                tally.add(event, histories[thread].reply(event, place))
            elif event.texts:
                histories[thread].prompt(event, place)
            else:
                histories.pop(thread, None)
                tally.begin_history(event.place)
        for thread, event in last.items():
            is_answered = isinstance(event, LoggedReply) and not event.calls
            if not (is_answered or event.is_copy):
                turn = histories[thread].reply(LoggedReply(event.place), place_at(event.place))
                tally.request(turn)
    return tally.report(logs)


def _places(project: FolderProject, agent: Agent) -> Callable[[LogPlace], Place]:
    """Return the place at each directory of one conversation. The first one gives its root."""
    frames: list[Frame] = []

    @cache
    def workspace(cwd: str) -> Workspace:
        # A folder that is gone may have been a worktree, with a root of its own.
        folder, origin = real_path(cwd), Origin(first_cwd=cwd, cwd=cwd)
        is_here = not cwd or (folder and project.root_holding(folder) and folder.is_dir())
        if frames and (not is_here or frames[0].inside(cwd) is not None):
            frame = replace(frames[0], cwd=cwd)
        elif is_here:
            frame = project.workspace(origin).frame
        else:
            names = {project.name.lower(), project.root.name.lower()}
            frame = map_frame(origin, project.tree(), names)[0]
        if cwd:
            frames.append(frame)
        return Workspace(project, project.tree(), frame, "", is_clients_own=True)

    return lambda at: Place(
        Actor(), agent, workspace(at.cwd), DEFAULT, Trace(), _ABILITIES, bool(at.thread)
    )
