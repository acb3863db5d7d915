import json
import os
import subprocess
from dataclasses import replace

import pytest

from briefgate.core.git import git_root
from briefgate.core.trace import Trace
from briefgate.core.values import Actor
from briefgate.features.checks.feature import ChecksFeature
from briefgate.governor.events import Abilities, CallResult, NewTurn, Place, ToolCall
from briefgate.governor.governor import Governor
from briefgate.governor.state import State
from briefgate.workspace.projects import Origin
from tests.workspace.paths.project import AGENTS
from tests.workspace.projects.building import commit, open_projects, write

__all__ = ["open_projects"]

CLAUDE = AGENTS.named("claude")
GIT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_EDITOR": "true"} | {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Test"), ("EMAIL", "test@example.com"))
}


def sh(root, command):
    return subprocess.run(
        ["bash", "-c", command], cwd=root, env=os.environ | GIT, capture_output=True, text=True
    )


class Session:
    """One conversation. As with hooks, each event has a governor of its own, so only facts last.

    A call returns the names of the checks that stopped it. In a checkout, it really runs.
    """

    may_warn = False

    def __init__(self, project, agent=CLAUDE, cwd="", is_sub_agent=False):
        self.project, self.root, self.state, self.traces = project, project.root, State(), []
        workspace = project.workspace(Origin(cwd=str(self.root / cwd)))
        can = Abilities(has_tools=True, stop_calls=True, save=True)
        self.place = Place(Actor("test"), agent, workspace, "main", Trace(), can, is_sub_agent)
        self.say("Begin.")

    def another(self, **options):
        return Session(self.project, **options)

    def say(self, words):
        self.told = self._event(lambda each: each.on_turn(NewTurn(typed=lambda: words))).text

    def call(self, tool, arguments, run=None, status=0, refused=False):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call = ToolCall(tool, text, self.place.finder)
        answer = self._event(lambda governor: governor.on_call(call))
        if hasattr(answer, "stop"):
            self.told, self.stop = answer.advice.text, answer.stop
            return self.stop.reason.removeprefix("it breaks the check ").split(", ")
        if run and git_root(self.root).joinpath(".git").exists():
            status = run()
        if refused or not self.place.agent.reports_status:
            status = None
        result = CallResult(call, "ok", status, was_judged=True, failed=refused or bool(status))

        def follow(governor):
            governor.on_results([result])
            return governor.on_turn(NewTurn())

        self.told = self._event(follow).text
        return []

    def bash(self, command, **options):
        run = lambda: sh(self.root, command).returncode  # noqa: E731
        return self.call("Bash", {"command": command}, run, **options)

    def write(self, path, content="x = 1\n"):
        run = lambda: write(self.root, {path: content}) and 0  # noqa: E731
        return self.call("Write", {"file_path": path, "content": content}, run)

    def finish(self):
        """Returns the names of the checks that sent the model back."""
        advice = self._event(lambda governor: governor.on_finish())
        self.told, self.last_words = advice.text, " ".join(advice.last_words)
        lines = [line for line in self.told.split("\n") if line.startswith("- ")]
        return list(dict.fromkeys(line[2:].partition(":")[0] for line in lines))

    @property
    def outcomes(self):
        """Each firing's check and outcome, which may have come in a later trace."""
        firings = [each for trace in self.traces for each in trace.firings]
        later = [each for each in firings if each.earlier]
        ended = {(each.fired_in, each.name): each.outcome for each in later}
        assert len(ended) == len(later)
        first = [each for each in firings if not each.earlier]
        return [(x.name, x.outcome or ended.get((x.fired_in, x.name), "")) for x in first]

    def _event(self, report):
        place = replace(self.place, trace=Trace())
        governor = Governor(place, self.state, [ChecksFeature(place, self.state)], str)
        answer = report(governor)
        self.state = self.state.after(governor.commit())
        self.traces.append(place.trace)
        assert self.may_warn or place.trace.warnings == []
        return answer


@pytest.fixture
def session(open_projects, tmp_path):
    """A folder without git, where only the calls are read."""

    def start(files, **options):
        return Session(open_projects(shop=write(tmp_path / "shop", files)).named("shop"), **options)

    return start


@pytest.fixture
def checkout(open_projects, tmp_path):
    def start(files, **options):
        projects = open_projects(shop=commit(tmp_path / "shop", files), watch=True)
        return Session(projects.named("shop"), **options)

    return start
