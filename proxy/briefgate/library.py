"""The public `Governor` and `Director`, for a program that calls its model itself."""

import copy
import logging
import os
import weakref
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

from briefgate.config.loader import Flags, load_settings
from briefgate.config.settings import ProjectSource, Settings
from briefgate.core.errors import InvalidInput, NotFound
from briefgate.core.hosts import login_name
from briefgate.core.trace import Trace
from briefgate.core.values import DEFAULT, Actor, Reference, check_workflow_name
from briefgate.features.briefs.feature import BriefsFeature
from briefgate.features.director.reading import Reading, Viewer
from briefgate.features.director.shapes import VERSIONED, Kind
from briefgate.governor import governor
from briefgate.governor.entries import assemble
from briefgate.governor.events import NewTurn, Place
from briefgate.governor.state import State
from briefgate.services import Services, load_rules
from briefgate.workspace.projects import Origin

log = logging.getLogger("briefgate")

PathLike = str | os.PathLike[str]


class Governor:
    """Puts the briefs of a project in front of a prompt. Each call sees the files as they are."""

    def __init__(self, project_root: PathLike) -> None:
        self.project_root = Path(os.path.abspath(Path(project_root).expanduser()))  # noqa: PTH100
        if not self.project_root.is_dir():
            raise NotFound(f"The project root {self.project_root} is not a folder.")
        self._rules = load_rules("")

    def process_request(self, text: str, target_file: PathLike | None = None) -> str:
        """`text`, after the briefs for `target_file` and for the files that `text` refers to.

        A relative `target_file` is taken from the project's root. Briefs past the project's
        `briefs.budget_kb` are named instead.
        """
        root, trace, state = str(self.project_root), Trace(), State()
        settings = Settings(projects={DEFAULT: ProjectSource(root=root)})
        with closing(Services(settings, self._rules, watch=False)) as services:
            workspace = services.projects.named(DEFAULT).workspace(Origin(first_cwd=root, cwd=root))
            place = Place(Actor(), services.agents.general, workspace, DEFAULT, trace)
            references = place.finder.in_prompt(text)
            if target_file is not None:
                target = workspace.frame.inside(os.fspath(target_file))
                if target is not None:
                    references.insert(0, Reference(target))
            briefs = BriefsFeature(place, state, services.briefs)
            only_briefs = governor.Governor(place, state, [briefs], briefs.folder_of)
            advice = only_briefs.on_turn(NewTurn(references))
        for skip in trace.skipped:
            log.warning("%s was skipped: %s", skip.what, skip.why)
        if not advice.text:
            return text
        return f"{advice.text}\n\n{text}"


class Director(AbstractContextManager["Director"]):
    """One workflow of a project, in the same store that `briefgate serve` uses.

    Missing data reads as None. If the store fails, reads give the last known state.
    """

    def __init__(
        self,
        project_root: PathLike,
        workflow: str = DEFAULT,
        *,
        state_dir: PathLike | None = None,
        config: PathLike | None = None,
    ) -> None:
        check_workflow_name(workflow)
        flags = Flags(config, os.fspath(project_root), state_dir=state_dir)
        services = Services(load_settings(flags), watch=False)
        self._close = weakref.finalize(self, services.close)
        project = services.projects.holding(Path(project_root).expanduser().resolve())
        if project is None:
            raise NotFound(f"{project_root} is not in a project.")
        self._actor = Actor(login_name())
        self._workflow = services.connect().workflows.get(project, workflow)
        self._workflow.refresh()

    def get_current_plan(self) -> dict[str, Any] | None:
        """The newest plan, with agents' todo lists as its last phases."""
        return copy.deepcopy(self._read().plan())

    def get_workflow_description(self) -> dict[str, Any] | None:
        """The newest description, with its revision history."""
        return copy.deepcopy(self._read().description())

    def get_workflow_nodes(
        self, range: str | int = "all", type: str | None = None
    ) -> list[dict[str, Any]] | None:
        """`range` is "all", "recent" (the last ten of that type), a position, or "a-b"."""
        return copy.deepcopy(self._read().nodes(range, type))

    def get_browser_state(self) -> str:
        """The open tabs, as the text that begins `BROWSER STATE:`."""
        return self._workflow.call("get_browser_state", {}, self._read())

    def get_workflow_variables(self) -> dict[str, Any] | None:
        """The variables as they were saved, secret ones included."""
        return copy.deepcopy(self._read().variables())

    def get_context(self) -> str:
        """The director context as a model is given it."""
        self._read()
        return assemble(self._workflow.view(self._actor).entries)

    def save(self, kind: str, data: Any, reason: str = "", *, if_version: int | None = None) -> int:
        """Replace the plan, description, nodes, variables or browser; returns the new version.

        With `if_version`, it is refused unless that is the current version (0 if there is none).
        """
        chosen, based_on = _kind(kind, list(Kind)), None if if_version is None else {if_version}
        author = self._actor.user
        saved = self._workflow.change(chosen, lambda _: data, author, reason, based_on=based_on)
        return saved.version(chosen)

    def history(self, kind: str) -> list[dict[str, Any]]:
        """The version, date, author and reason of each plan or description, newest first."""
        return self._workflow.history(_kind(kind, VERSIONED))

    def diff(self, kind: str, old: int, new: int) -> str:
        """A unified diff between two versions of the plan or the description."""
        return self._workflow.diff(_kind(kind, VERSIONED), old, new)

    def close(self) -> None:
        self._close()

    def __exit__(self, *error: object) -> None:
        self.close()

    def _read(self) -> Reading:
        return self._workflow.read(Viewer(self._actor.user), fresh=True)


def _kind(name: str, allowed: list[Kind]) -> Kind:
    if name not in allowed:
        raise InvalidInput(f"`kind` is wrong: {name!r}. Use one of: {', '.join(allowed)}.")
    return Kind(name)
