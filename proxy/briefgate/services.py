"""The long-lived parts of a process. This is the one place that puts them together."""

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from briefgate.config.agents import Agents, load_agents
from briefgate.config.formats import Formats, load_formats
from briefgate.config.secrets import load_redactor
from briefgate.config.settings import Settings
from briefgate.core.redaction import Redactor
from briefgate.features.briefs.search import Briefs
from briefgate.features.notes.registry import Notebooks
from briefgate.workspace.projects import Origin, Project, Projects, Workspace

if TYPE_CHECKING:
    from briefgate.relay.upstream.dispatch import Dispatch
    from briefgate.store import Store


class LoadedRules(NamedTuple):
    formats: Formats
    agents: Agents
    redactor: Redactor


def load_rules(rules_dir: str) -> LoadedRules:
    return LoadedRules(load_formats(rules_dir), load_agents(rules_dir), load_redactor(rules_dir))


class Services:
    """A new one reads projects, briefs and notes. `connect` adds all that a server needs.

    The database and the web stack are imported when they are needed, since loading them takes
    several times as long as a command that only reads files.
    """

    def __init__(
        self, settings: Settings, rules: LoadedRules | None = None, *, watch: bool = True
    ) -> None:
        """Without `watch`, trees are read as they are now: right for a one-off command."""
        rules = rules or load_rules(settings.rules_dir)
        self.settings, self.agents, self.redactor = settings, rules.agents, rules.redactor
        self.projects = Projects(settings, rules.formats, watch=watch)
        self.briefs = Briefs(rules.formats)
        self.notebooks = Notebooks(lambda: self.store, self.redactor)
        self._closing = ExitStack()

    @cached_property
    def store(self) -> "Store":
        from briefgate.store import Store

        return self._closing.enter_context(closing(Store.open(self.settings)))

    @cached_property
    def dispatch(self) -> "Dispatch":
        from briefgate.relay.upstream.dispatch import Dispatch

        return Dispatch(self.settings)

    def connect(self) -> Self:
        import asyncio

        from briefgate.features.director.workflow import Workflows
        from briefgate.gateway.gate import Gateway
        from briefgate.relay.body import BodyMemory
        from briefgate.relay.ledger.ledger import Ledger
        from briefgate.telemetry import Observer

        self.body_memory = BodyMemory(lambda: self.settings.limits.body_memory)
        self.stopping = asyncio.Event()
        """Set when shutdown begins. Endless event streams end on it, or would hold the exit."""
        try:
            self.workflows = Workflows(self.store, self.redactor)
            self.ledger = Ledger(self.store)
            self.store.health.on_recovery.append(self.ledger.catch_up)
            self._make_preparer()
            self.gateway = Gateway(self.store, self.projects, self.redactor, lambda: self.settings)
            self.observer = Observer(self.store, self.redactor, lambda: self.settings)
        except BaseException:
            self.close()
            raise
        return self

    def workspace(self, project: Project, origin: Origin) -> Workspace:
        """`origin.cwd` alone is a folder on this machine. With `origin.root`, it may be on any."""
        cwd = origin.cwd
        if cwd and not origin.root and self.projects.holding(Path(cwd)) is not project:
            origin = replace(origin, cwd="")
        return project.workspace(origin)

    def losses(self) -> list[str]:
        """Say which projects' notes have vanished. Does blocking I/O."""
        projects = list(self.projects.configured())
        # Without a label a loss reads like a request's warning, so `run` shows it once.
        if len(projects) == 1:
            return self.notebooks.losses(projects[0])
        return [f"{x.name}: {loss}" for x in projects for loss in self.notebooks.losses(x)]

    def reload(self, settings: Settings) -> None:
        """Take new settings and rules. If any of them is wrong, nothing changes."""
        rules = load_rules(settings.rules_dir)
        self.projects.reconfigure(settings, rules.formats)
        self.settings, self.agents, self.briefs = settings, rules.agents, Briefs(rules.formats)
        self.redactor.adopt(rules.redactor)
        self._make_preparer()

    def close(self) -> None:
        self.projects.close()
        self._closing.close()

    def _make_preparer(self) -> None:
        from briefgate.features.registry import Features
        from briefgate.relay.request.prepare import TurnPreparer

        features = Features(self.briefs, self.workflows, self.notebooks)
        self.preparer = TurnPreparer(self.ledger, self.projects, self.agents, features)
