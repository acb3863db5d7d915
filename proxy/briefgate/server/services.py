"""What request handlers work with. `create_app` puts one in `app.state.services`."""

import asyncio
from dataclasses import dataclass, field

from starlette.requests import HTTPConnection

from briefgate.governor.hub import Hub
from briefgate.server.gateway import Gateway
from briefgate.server.observer import Observer


@dataclass
class Services:
    hub: Hub
    gateway: Gateway
    observer: Observer
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when shutdown begins. Endless event streams end on it, or they would hold the exit."""


def services_of(request: HTTPConnection) -> Services:
    services: Services = request.app.state.services
    return services
