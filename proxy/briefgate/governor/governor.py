"""Briefing without a proxy, for a program that calls its model itself."""

import logging
import os
from pathlib import Path

from briefgate.briefs import Briefs, banner
from briefgate.config.agents import load_agents
from briefgate.config.formats import load_formats
from briefgate.config.settings import ProjectSource, Settings
from briefgate.core.errors import NotFound
from briefgate.core.values import DEFAULT
from briefgate.paths import Finder
from briefgate.projects import Hints, Projects

log = logging.getLogger("briefgate")


class Governor:
    """Puts the briefs of a project in front of a prompt. Each call sees the files as they are."""

    def __init__(self, project_root: str | os.PathLike[str]) -> None:
        self.project_root = Path(os.path.abspath(Path(project_root).expanduser()))  # noqa: PTH100
        if not self.project_root.is_dir():
            raise NotFound(f"The project root {self.project_root} is not a folder.")
        self._formats = load_formats("")
        self._agent = load_agents("").general

    def process_request(self, text: str, target_file: str | os.PathLike[str] | None = None) -> str:
        """`text`, after the briefs for `target_file` and for the files that `text` refers to.

        A relative `target_file` is taken from the project's root.
        """
        root = str(self.project_root)
        settings = Settings(projects={DEFAULT: ProjectSource(root=root)})
        projects = Projects(settings, self._formats, watch=False)
        try:
            place = projects.locate(Hints(project=DEFAULT, first_cwd=root, cwd=root))
            assert place, "a named project is always found"
            target = None if target_file is None else place.frame.inside(os.fspath(target_file))
            named = Finder(place.tree, place.frame, self._agent).in_prompt(text)
            paths = [*([] if target is None else [target]), *(each.path for each in named)]
            briefs, wanted = Briefs(self._formats), place.project.settings.briefs
            found = [briefs.always(place.tree, wanted)]
            found += (briefs.for_path(place.tree, path, wanted) for path in paths)
        finally:
            projects.close()
        for skip in dict.fromkeys(skip for each in found for skip in each.skipped):
            log.warning("%s was skipped: %s", skip.what, skip.why)
        due = {brief.path: brief for each in found for brief in each.briefs}
        return "\n\n".join([*(banner(b, place.frame.spell(b.path)) for b in due.values()), text])
