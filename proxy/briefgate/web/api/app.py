"""The API by itself. A command loads it without the relay or the dashboard."""

from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.types import ASGIApp

from briefgate.core.errors import BriefgateError
from briefgate.services import Services
from briefgate.web.api.handling import json_response
from briefgate.web.api.openapi import OPERATIONS

API = Mount("/briefgate/api", routes=[operation.route for operation in OPERATIONS])


def owner_api(services: Services) -> ASGIApp:
    """Serve a command, whose user has the settings and the database anyway."""
    handlers: dict[Any, Any] = {BriefgateError: error_reply, HTTPException: error_reply}
    app = Starlette(routes=[API], exception_handlers=handlers)
    app.state.services = services
    return lambda scope, *channel: app({**scope, "caller": services.gateway.owner}, *channel)


def error_reply(request: Request, error: Exception) -> Response:
    if isinstance(error, BriefgateError):
        return json_response({"error": {"message": str(error)}}, error.status)
    assert isinstance(error, HTTPException)  # No route matched.
    message = f"{error.detail}. /briefgate/api/openapi.json lists the API's routes and methods."
    headers = dict(error.headers or {})
    return json_response({"error": {"message": message}}, error.status_code, headers)
