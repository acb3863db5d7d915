"""Every request but the health checks passes here first. This is the one part that fails closed."""

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from briefgate.core.errors import Refusal
from briefgate.core.trace import Trace
from briefgate.server.address import read_address, read_headers, target_of
from briefgate.server.client import AsgiClient
from briefgate.server.lingering import lingering
from briefgate.server.services import Services

_OPEN = ("/healthz", "/readyz")


class Admission:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._gateway = app, services.gateway

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            error = {"error": {"message": "briefgate does not relay WebSockets. Use HTTP."}}
            return await JSONResponse(error, 426)(scope, receive, send)
        if scope["type"] == "http" and not (
            scope["path"] in _OPEN and scope["method"] in ("GET", "HEAD")
        ):
            headers = scope["header_map"] = read_headers(scope)
            receive, send = lingering(scope, headers, receive, send)
            try:
                scope["caller"] = await self._gateway.admit(scope, headers)
            except Refusal as refusal:
                if not await self._gateway.refused(scope, receive, send, refusal):
                    address = read_address(scope["method"], target_of(scope), headers)
                    await AsgiClient(send, Trace()).refuse(refusal, address.error_dialect)
                return None
        return await self._app(scope, receive, send)
