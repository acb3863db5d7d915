"""The long-lived parts of one process, put together from settings."""

from briefgate.briefs import Briefs
from briefgate.config.agents import load_agents
from briefgate.config.formats import load_formats
from briefgate.config.secrets import load_redactor
from briefgate.config.settings import Settings
from briefgate.director import Workflows
from briefgate.notes import Notebooks
from briefgate.projects import Projects
from briefgate.store import Store


class Hub:
    def __init__(self, settings: Settings, *, watch: bool = True) -> None:
        """Without `watch`, trees are read as they are now: right for a one-off command."""
        formats = load_formats(settings.rules_dir)
        self.settings = settings
        self.agents = load_agents(settings.rules_dir)
        self.redactor = load_redactor(settings.rules_dir)
        self.store = Store.open(settings)
        self.projects = Projects(settings, formats, watch=watch)
        self.briefs = Briefs(formats)
        self.workflows = Workflows(self.store, self.redactor)
        self.notebooks = Notebooks(self.store, self.redactor)

    def reload(self, settings: Settings) -> None:
        """Take new settings and rules. If any of them is wrong, nothing changes."""
        formats = load_formats(settings.rules_dir)
        agents = load_agents(settings.rules_dir)
        redactor = load_redactor(settings.rules_dir)
        self.projects.reconfigure(settings, formats)
        self.settings, self.agents, self.briefs = settings, agents, Briefs(formats)
        self.redactor.adopt(redactor)

    def close(self) -> None:
        self.projects.close()
        self.store.close()
