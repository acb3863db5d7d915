"""What is kept of each finished request: metrics, a log line, its usage and its trace."""

from starlette.requests import Request
from starlette.responses import Response

from briefgate.core.trace import Trace
from briefgate.governor.hub import Hub
from briefgate.server.caller import Caller
from briefgate.server.observer.logs import LogFormat, log_request
from briefgate.server.observer.metrics import Metrics
from briefgate.server.observer.recorder import Recorder

__all__ = ["LogFormat", "Observer"]


class Observer:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._metrics = Metrics()
        self.recorder = Recorder(hub.store, hub.redactor, self._metrics.traces_dropped.inc)

    def finished(self, trace: Trace, caller: Caller) -> None:
        """Runs on the event loop, so it touches neither the database nor a file but the log."""
        trace.user = caller.user
        self._metrics.count(trace)
        log_request(trace, self._hub.redactor, as_json=self._hub.settings.log == "json")
        self.recorder.add(trace, caller.key_id)

    async def run(self) -> None:
        await self.recorder.run()

    async def metrics(self, request: Request) -> Response:
        return self._metrics.response()
