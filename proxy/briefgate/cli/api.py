"""Where a command acts: the options that say so, and the API or checkout that they lead to.

Commands reach context through the HTTP API: a gateway's, or one run inside this process.
A command therefore has one code path, and the same checks apply wherever the context lives.
Loading the API takes half a second, so the commands that people run most read this machine's files
through `Api.workspace`, with the functions that the routes call.
"""

import functools
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click

from briefgate.config.loader import Flags, load_settings
from briefgate.config.settings import GatewaySettings, Settings
from briefgate.core.errors import ConfigError, Refusal
from briefgate.core.git import git_root
from briefgate.core.hosts import login_name
from briefgate.core.values import DEFAULT, check_workflow_name
from briefgate.workspace.projects import Origin, Workspace
from briefgate.workspace.projects.checkouts import branch_of
from briefgate.workspace.projects.folder_project import FolderProject

if TYPE_CHECKING:
    import httpx

    from briefgate.features.notes.notebook import Notebook
    from briefgate.services import Services

Command = Callable[..., Any]

_FOLDER = click.Path(file_okay=False)

config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False),
    envvar="BRIEFGATE_CONFIG",
    help="Settings file. Default: config.yaml in your config folder.",
)

component_option = click.option(
    "--component",
    envvar="BRIEFGATE_COMPONENT",
    default="",
    help="The component that the agent's notes belong to.",
)


def settings_options(command: Command) -> Command:
    """Add --config, --root and --state-dir, and pass them on as `flags`."""

    @config_option
    @click.option("--root", type=_FOLDER, help="Project folder. Default: this git checkout.")
    @click.option("--state-dir", type=_FOLDER, help="Folder for the SQLite database.")
    @functools.wraps(command)
    def run(*args: Any, config: str, root: str, state_dir: str, **kwargs: Any) -> Any:
        return command(*args, flags=Flags(config=config, root=root, state_dir=state_dir), **kwargs)

    return run


@contextmanager
def open_checkout(flags: Flags) -> Iterator[tuple[FolderProject, "Services"]]:
    from briefgate.services import Services  # A git hook has no use for notes and briefs.

    root = Path(flags.root or git_root(Path.cwd())).resolve()
    settings = load_settings(replace(flags, root=str(root)))
    with closing(Services(settings, watch=False)) as services:
        project = services.projects.holding(root)
        assert isinstance(project, FolderProject), "the root was just made a project"
        project.tree().is_frozen = True
        yield project, services


def serving(flags: Flags, settings: Settings, root: Path) -> Flags:
    """Return flags under which `root` is a project. One that the settings serve keeps its name."""
    named = (Path(source.root).resolve() for source in settings.projects.values() if source.root)
    is_covered = any(root.is_relative_to(Path(folder).resolve()) for folder in settings.discover)
    if flags.root or root in named or (is_covered and (root / ".git").exists()):
        return flags
    return replace(flags, root=str(root))


@dataclass(frozen=True)
class Target:
    """Where a command acts, as the options gave it."""

    flags: Flags
    gateway: str | None = None
    key: str | None = None
    project: str | None = None
    workflow: str = DEFAULT

    def remote(self, settings: Settings) -> GatewaySettings | None:
        """Return the gateway that the options or the settings name, or None for this machine."""
        known = settings.gateway
        if self.gateway and (not known or _base(known.url) != _base(self.gateway)):
            # The key in the settings belongs to another gateway, so it must not be sent.
            known = GatewaySettings(self.gateway)
        if not known:
            return None
        key = (self.key or known.key or "").strip()
        if not re.fullmatch(r"[!-~]*", key):
            raise ConfigError("The gateway's key holds a space or an odd character. Copy it again.")
        return GatewaySettings(_base(known.url), key or None, self.project or known.project)

    @property
    def folder(self) -> Path:
        return Path(self.flags.root or ".").resolve()

    @functools.cached_property
    def api(self) -> "Api":
        """The API stays open until the command ends."""
        return click.get_current_context().with_resource(open_api(self))


def _base(url: str) -> str:
    """Return a gateway's base URL. People often paste the agent's URL or the dashboard's."""
    found = re.fullmatch(r"(https?://[^/\s]+\S*?)(/v1|/briefgate)?/*", url.strip())
    if not found:
        raise ConfigError(f"The gateway {url!r} is not a URL such as https://gate.example.com.")
    return found[1]


def connection_options(command: Command) -> Command:
    """Add the options that say where context lives, and pass them on as `target`."""

    @click.option("--gateway", envvar="BRIEFGATE_GATEWAY", metavar="URL", help="A team gateway.")
    @click.option("--key", envvar="BRIEFGATE_KEY", help="Its key; better set BRIEFGATE_KEY.")
    @settings_options
    @functools.wraps(command)
    def run(*args: Any, flags: Flags, gateway: str, key: str, **kwargs: Any) -> Any:
        return command(*args, target=Target(flags, gateway, key), **kwargs)

    return run


def target_options(command: Command) -> Command:

    @click.option("--project", "-p", envvar="BRIEFGATE_PROJECT", help="Default: this folder's.")
    @click.option(
        "--workflow",
        "-w",
        envvar="BRIEFGATE_WORKFLOW",
        default=DEFAULT,
        help="The piece of work whose plan and notes apply.",
    )
    @connection_options
    @functools.wraps(command)
    def run(*args: Any, target: Target, project: str, workflow: str, **kwargs: Any) -> Any:
        return command(*args, target=replace(target, project=project, workflow=workflow), **kwargs)

    return run


class Api:
    """A client for the routes below /briefgate/api. A refusal raises the server's own message."""

    def __init__(
        self,
        target: Target,
        gateway: GatewaySettings,
        local: "Services | None" = None,
        *,
        seconds: float = 120,
    ) -> None:
        self._target, self.gateway, self.local, self._seconds = target, gateway, local, seconds

    @functools.cached_property
    def project(self) -> str:
        if self.gateway.project:
            return self.gateway.project
        if self.local:
            found = self.local.projects.holding(self._target.folder)
            if found:
                return found.name
        names = [project["name"] for project in self.json("GET", "/projects")]
        cloned_as = git_root(self._target.folder).name
        if not self.local and cloned_as in names:
            return cloned_as
        if len(names) != 1:
            raise click.UsageError(
                f"Choose a project with --project: {', '.join(names) or 'none yet'}."
            )
        return str(names[0])

    @functools.cached_property
    def workspace(self) -> Workspace:
        assert self.local
        project = self.local.projects.named(self.project)
        return self.local.workspace(project, Origin(cwd=self.whereabouts()["cwd"]))

    @property
    def notebook(self) -> "Notebook":
        assert self.local
        workflow = check_workflow_name(self._target.workflow)
        return self.local.notebooks.get(self.workspace.project, workflow, login_name())

    @functools.cached_property
    def _connection(self) -> dict[str, Any]:
        import httpx

        if not self.local:  # Loading the certificates takes longer than a request.
            return {"verify": httpx.create_ssl_context()}
        from briefgate.web.api.app import owner_api

        return {"transport": httpx.ASGITransport(owner_api(self.local.connect()))}

    @property
    def project_path(self) -> str:
        return f"/projects/{quote(self.project, safe='')}"

    @property
    def workflow_path(self) -> str:
        return f"{self.project_path}/workflows/{check_workflow_name(self._target.workflow)}"

    def whereabouts(self) -> dict[str, str]:
        """Return the query parameters that tell the server how to read the user's paths."""
        cwd, folder = Path.cwd(), self._target.folder
        if not cwd.is_relative_to(folder):
            cwd = folder
        if self.local:
            return {"cwd": str(cwd)}
        checkout = git_root(folder)
        root = folder if self._target.flags.root else checkout
        return {"cwd": str(cwd), "root": str(root), "ref": branch_of(checkout)}

    def json(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        return self.request(method, path, body, **options).json()

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> "httpx.Response":
        import asyncio  # These are slow to load, and a git hook sends no request.

        import httpx

        sent = {"content-type": "application/json"}
        if self.gateway.key:
            sent["x-briefgate-key"] = self.gateway.key
        sent.update(headers or {})
        content = None if body is None else json.dumps(body)
        url, connection = f"{self.gateway.url}/briefgate/api{path}", self._connection

        async def send() -> httpx.Response:
            async with httpx.AsyncClient(timeout=self._seconds, **connection) as client:
                return await client.request(
                    method, url, content=content, params=params, headers=sent
                )

        try:
            response = asyncio.run(send())
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Refusal(502, f"The gateway {self.gateway.url} did not answer: {error}") from None
        if response.status_code == 401 and not self.gateway.key:
            raise Refusal(
                401,
                f"The gateway {self.gateway.url} needs a key: set BRIEFGATE_KEY. "
                "An admin makes one with `briefgate keys create`.",
            )
        if not response.is_success:
            try:
                message = response.json()["error"]["message"]
            except (ValueError, KeyError, TypeError):
                message = f"{url} answered {response.status_code}. Is that a briefgate gateway?"
            raise Refusal(response.status_code, message)
        return response


@contextmanager
def open_api(target: Target, *, watch: bool = False) -> Iterator[Api]:
    """Open the target's API. A long-running command sets `watch` to follow local changes."""
    settings = load_settings(target.flags)
    gateway = target.remote(settings)
    if gateway:
        yield Api(target, gateway)
        return
    from briefgate.services import Services

    with closing(Services(settings, watch=watch)) as services:
        api = Api(target, GatewaySettings("http://localhost", project=target.project), services)
        if watch:
            api.request("GET", "/projects")  # It loads the API before several threads ask at once.
        yield api
