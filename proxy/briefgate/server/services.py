"""What request handlers work with. The application keeps one in `app.state.services`."""

import asyncio

from starlette.requests import HTTPConnection

from briefgate.config.settings import Settings
from briefgate.governor.hub import Hub
from briefgate.governor.planner import Planner
from briefgate.server.gateway import Gateway
from briefgate.server.observer import Observer
from briefgate.upstream.dispatch import Dispatch


class Services:
    def __init__(self, settings: Settings, *, watch: bool = True) -> None:
        self.hub = Hub(settings, watch=watch)
        self.planner = Planner(self.hub)
        self.dispatch = Dispatch(settings)
        self.gateway = Gateway(self.hub)
        self.observer = Observer(self.hub)
        self.stopping = asyncio.Event()
        """Set when shutdown begins. Endless event streams end on it, or would hold the exit."""
        self.owns_server = False
        """Nothing but uvicorn is around us. Another's middleware may need its task to send."""


def services_of(request: HTTPConnection) -> Services:
    services: Services = request.app.state.services
    return services
