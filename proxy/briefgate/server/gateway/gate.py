"""Admission, limits, the audit log and expiry, as the rest of the server sees them."""

import asyncio
import logging
import time
from collections.abc import Mapping

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from briefgate.core.errors import Refusal, Unavailable
from briefgate.core.login import login_name
from briefgate.core.text import one_line, storable
from briefgate.governor.hub import Hub
from briefgate.server.caller import Caller
from briefgate.server.gateway import allowlist, browsers, sessions
from briefgate.server.gateway.keyring import Keyring, holds_key
from briefgate.server.gateway.limits import Allowance, Limiter
from briefgate.store import audit, keys, ledger, traces
from briefgate.store.audience import Audience
from briefgate.store.usage import DAY, HOUR

log = logging.getLogger("briefgate")

# Ours comes last: if a provider's header holds a key too, the client has no login of its own.
_KEY_HEADERS = ("authorization", "x-api-key", "x-briefgate-key")
_UNLIMITED = Allowance(None, None)


class Gateway:
    check_route = staticmethod(allowlist.check_route)

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._limiter = Limiter(hub.store)
        self.keyring = Keyring(hub.store)
        self.owner = Caller(user=login_name(), admin=True)
        """Whoever reaches a server that has no keys."""

    async def admit(self, scope: Scope, headers: Mapping[str, str]) -> Caller:
        if self._hub.settings.auth == "none":
            browsers.require_local(scope, headers)
            browsers.require_own_page(scope, headers)
            return self.owner
        if holds_key(scope["query_string"].decode("latin-1")):
            # The query would carry it to the provider.
            raise Refusal(401, "Send the briefgate key in a header, and not in the URL.")
        carriers = [name for name in _KEY_HEADERS if holds_key(headers.get(name, ""))]
        if carriers:
            secret = headers[carriers[-1]].split()[-1]
            return _caller(await self.keyring.verify(secret), carriers[0])
        if browsers.is_dashboard(scope):
            browsers.require_own_page(scope, headers)
            if key := await self._session_key(headers):
                return _caller(key, "")
        raise Refusal(
            401,
            "This gateway needs a briefgate key (bgk_...), sent as a Bearer token, as x-api-key "
            "or as X-Briefgate-Key. An admin makes one with `briefgate keys create`.",
        )

    def still_admits(self, caller: Caller) -> bool:
        """For streams that outlast the check made when they began."""
        return self._hub.settings.auth == "none" or self.keyring.known(caller.key_id) is not None

    async def refused(self, scope: Scope, receive: Receive, send: Send, error: Refusal) -> bool:
        """Offer a browser the sign-in form, or log the refusal. False if nothing was sent."""
        request = Request(scope, receive)
        is_browser = "text/html" in request.headers.get("accept", "")
        if error.status == 401 and is_browser and browsers.is_dashboard(scope):
            from briefgate.server.dashboard.signin import sign_in  # it imports us

            response = await sign_in(request, self._hub.store, self.keyring)
            await response(scope, receive, send)
            return True
        path = one_line(self._hub.redactor.text(scope["path"][:1000])[:120])
        origin = browsers.client_address(scope)
        log.info(
            "%d %s %s | refused, from %s: %s", error.status, request.method, path, origin, error
        )
        return False

    async def check_limits(self, caller: Caller) -> None:
        if (allowance := self._allowance(caller)) != _UNLIMITED:
            await self._limiter.spend_request(caller.key_id, allowance)

    def charge(self, caller: Caller, tokens: int) -> None:
        if tokens > 0 and self._allowance(caller).tokens:
            self._limiter.spend_tokens(caller.key_id, tokens)

    def audience(self, caller: Caller) -> Audience:
        """Blocks. Servers without keys often share a database, so each shows only its projects."""
        if caller.key_id and caller.projects is None:
            return Audience(caller.user, caller.admin)
        projects = self._hub.projects.all()
        return Audience(
            caller.user, caller.admin, [each.id for each in projects if caller.may_use(each.name)]
        )

    def audit(self, caller: Caller, action: str, project: str, detail: str) -> None:
        """Blocks. The change is made already, so without the database its entry goes to the log."""
        project_id = self._hub.projects.named(project).id if project else ""
        detail = storable(one_line(self._hub.redactor.text(detail))[:500])
        change = audit.Change(
            time.time(), caller.user, caller.key_id, action, project, project_id, detail
        )
        try:
            with self._hub.store.write() as connection:
                audit.append(connection, [change])
        except Unavailable as error:
            log.warning(
                "Not in the audit log: %s by %s in %r; %s", action, caller.user, project, error
            )

    async def run(self) -> None:
        if self._hub.settings.auth == "keys":  # which only a restart changes
            await asyncio.gather(self._follow_keys(), self._report_tokens(), self._expire())
        else:
            await self._expire()

    async def _session_key(self, headers: Mapping[str, str]) -> keys.Key | None:
        try:
            key_id = await asyncio.to_thread(sessions.key_id, self._hub.store, headers)
        except Unavailable:
            raise Refusal(503, "briefgate's database is down.", retry_after=5) from None
        return await self.keyring.get(key_id) if key_id else None

    def _allowance(self, caller: Caller) -> Allowance:
        if not (key := self.keyring.known(caller.key_id)):
            return _UNLIMITED
        limits = self._hub.settings.limits
        return Allowance(
            key.requests_per_minute or limits.requests_per_minute,
            key.tokens_per_minute or limits.tokens_per_minute,
        )

    async def _follow_keys(self) -> None:
        with self._hub.store.signals.follow(keys.TOPIC) as changed:
            while True:
                await self.keyring.refresh()
                await changed()

    async def _report_tokens(self) -> None:
        while True:
            await asyncio.sleep(0.5)
            await self._limiter.report()

    async def _expire(self) -> None:
        while True:
            store, retention, now = self._hub.store, self._hub.settings.retention, time.time()
            try:
                await asyncio.to_thread(traces.expire, store, now - retention.trace_days * DAY)
                await asyncio.to_thread(ledger.expire, store, now - retention.ledger_days * DAY)
            except Unavailable as error:
                log.warning("Old traces and ledger records were not deleted: %s", error)
            shortest = min(retention.trace_days, retention.ledger_days) * DAY
            await asyncio.sleep(max(1.0, min(HOUR, shortest / 10)))


def _caller(key: keys.Key, header: str) -> Caller:
    projects = None if key.projects is None else frozenset(key.projects)
    return Caller(key.user, key.admin, projects, key.id, header.encode())
