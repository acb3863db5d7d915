"""The endpoint for everything that is meant for a provider.

The event loop relays bytes and reads replies. Whatever touches a file, git or the database runs in
a thread. A request is charged before the client has the end of its reply.
"""

import asyncio
import re
import time
from dataclasses import replace
from typing import Protocol
from urllib.parse import unquote

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from briefgate.config.settings import Settings
from briefgate.core.errors import BriefgateError, Forbidden, Refusal
from briefgate.core.queues import computing
from briefgate.core.trace import CLIENT_LEFT, Trace
from briefgate.core.values import Cost, RequestInfo, Usage
from briefgate.gateway.cost.bill import Bill, ProviderCall, load_prices
from briefgate.gateway.gate import Gateway
from briefgate.gateway.keyring import Caller, holds_key
from briefgate.relay.body import Body, BodyMemory, Room, read_body
from briefgate.relay.client import Address, AsgiClient, read_address, request_info, target_of
from briefgate.relay.ledger.ledger import Ledger, own_ids
from briefgate.relay.reply.rounds import Rounds
from briefgate.relay.request.prepare import TurnPreparer
from briefgate.relay.upstream.base import Headers, Outbound, Reply, header
from briefgate.relay.upstream.dispatch import Dispatch
from briefgate.relay.upstream.relay import end_to_end, has_login, has_other_secrets
from briefgate.telemetry import Observer
from briefgate.wire import COUNTING_ROUTES, Dialect
from briefgate.wire.charges import (
    Charge,
    Meter,
    is_listing,
    is_metered,
    listed_name,
    model_in,
    only_models,
)
from briefgate.wire.codec import dumps
from briefgate.wire.errors import describe_status
from briefgate.wire.providers import ECHO, is_plan_login, stored_id_in

_NOT_FORWARDED = (b"host", b"content-length", b"expect")
_SENDING_SECONDS = 0.05


class Services(Protocol):
    """The long-lived parts of the process that the relay uses."""

    settings: Settings
    body_memory: BodyMemory
    dispatch: Dispatch
    gateway: Gateway
    ledger: Ledger
    observer: Observer
    preparer: TurnPreparer


class Exchange:
    """One client request, and the one or more provider requests that answer it."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.services: Services = scope["app"].state.services
        self.caller: Caller = scope["caller"]
        self.scope, self.receive = scope, receive
        self.headers: dict[str, str] = scope["header_map"]
        self.address: Address = read_address(scope["method"], target_of(scope), self.headers)
        run = self.address.said.get("run", "")[:64]
        self.trace = Trace(
            method=scope["method"], path=self.address.path, user=self.caller.user, run=run
        )
        self.client = AsgiClient(scope, send, self.trace)
        self.room = Room(self.services.body_memory)
        self.bill = Bill()
        self.project = ""
        """This project's budget pays, as well as the user's."""
        self.was_sent = False

    async def run(self) -> None:
        trace = self.trace
        try:
            await self._relay()
        except BriefgateError as error:
            if self.client.started:
                # Returning without an end closes the connection, so the client sees the failure.
                trace.status = error.status
            else:
                await self.client.refuse(error, self.address.error_dialect)
            trace.failure = str(error)
            trace.refused = not self.was_sent
            trace.skip("the reply" if error.status >= 500 else "the whole request", str(error))
        except ClientDisconnect:
            trace.status = CLIENT_LEFT
        finally:
            self.room.close()
            # Only a key has a budget, for whose sake the reply's end would wait for the prices.
            if self.bill.calls and not (self.caller.key_id or load_prices().done()):
                try:
                    await self.client.flush()
                finally:
                    self._finish()
            else:
                try:
                    self._finish()
                finally:
                    await self.client.flush()

    def _finish(self) -> None:
        trace, bill = self.trace, self.bill
        trace.seconds, trace.usage = time.time() - trace.started, bill.usage
        trace.usage_reported, cost = bill.unreported == Usage(), Cost()
        with trace.shield("the request was not priced"):
            costs = bill.costs()
            if costs and not trace.own_login:
                cost, trace.added_cost = costs
                trace.cost, trace.cost_estimated = cost.dollars, cost.estimated
        spent = bill.usage + bill.unreported
        self.services.gateway.charge(self.caller, self.project, spent.input + spent.output, cost)
        self.services.observer.finished(trace, self.caller)
        if spans := self.services.observer.spans:
            spans.add(trace, bill.calls, self.headers)

    async def _relay(self) -> None:
        services, address = self.services, self.address
        if self.headers.get("upgrade", "").lower() == "websocket":
            raise Refusal(426, "briefgate does not relay WebSockets. Use HTTP.")
        plain = unquote(address.path)
        if {".", ".."} & set(re.split(r"[/\\]", plain)):
            raise Refusal(400, "The path may not hold . or .. segments.")
        outbound = self._outbound()
        info = request_info(address, self.headers, self.caller)
        info = replace(info, translated=services.dispatch.translates)
        if services.settings.auth == "keys":
            upstream = services.dispatch.upstream(outbound.provider)
            shared = not outbound.own_login or has_other_secrets(upstream)
            info = replace(info, shared_account=shared, shared_models=services.dispatch.translates)
            info = replace(info, on_gateway=True, budgeted=services.gateway.budgeted_projects())
        if info.shared_account:
            outbound.provider.check_allowed(outbound.method, plain)
        await services.gateway.check_limits(self.caller)
        # The reply to a metered request is decoded, so that its tokens can be counted.
        metered = outbound.method == "POST" and not address.dialect and is_metered(plain)
        # The project that the URL, a header or the key names pays even for a request that gets no
        # context, or turning briefgate off would be a way round its budget.
        named = info.project
        if not named and info.allowed and len(info.allowed) == 1:
            [named] = info.allowed
        if named in services.settings.projects:
            self.project = named
        limit = services.settings.limits.max_body
        body = await read_body(self.receive, self.headers, limit, self.room)
        self.bill.client_size = len(body.content)
        if self.caller.models is not None:
            await computing(_require_model, self.caller, outbound.method, plain, body.content)
        async with self.client.while_connected(self.receive):
            if address.dialect and body.readable:
                await self._relay_model(address.dialect, outbound, body, info)
            elif address.dialect and info.shared_account:
                raise Refusal(415, "Send the body plain, or compressed with gzip or zstd.")
            else:
                if info.shared_account and stored_id_in(plain):
                    await asyncio.to_thread(own_ids, services.ledger, info, [stored_id_in(plain)])
                if address.dialect:
                    self.trace.skip("the whole request", "its Content-Encoding is not one we read")
                if metered:
                    self.trace.model = model_in(plain, body.content)[:200]
                    await self._check_budgets(outbound.own_login, outbound.headers)
                model = self.trace.model
                outbound = replace(outbound, body=body.take(), model=model, decode=metered)
                await self._relay_bytes(outbound, plain)

    async def _check_budgets(self, own_login: bool, headers: Headers) -> None:
        gateway, status = self.services.gateway, self.address.error_dialect.over_budget_status
        self.trace.own_login = own_login and is_plan_login(dict(headers))
        if not self.trace.own_login:
            await gateway.check_budgets(self.caller, self.project, status)

    async def _relay_model(
        self, dialect: Dialect, outbound: Outbound, body: Body, info: RequestInfo
    ) -> None:
        dispatch, trace, began = self.services.dispatch, self.trace, time.perf_counter()
        # An untouched request needs the database only to check whose stored replies it names.
        in_thread = computing if info.off else asyncio.to_thread
        try:
            async with self.services.body_memory.parsing(len(body.content)):
                turn = await in_thread(
                    self.services.preparer.prepare, dialect, body.content, info, trace
                )
        finally:
            info.abandoned.set()
        self.project = turn.project or self.project
        if self.address.path not in COUNTING_ROUTES:
            own_login = outbound.own_login and not dispatch.translates(turn.model)
            await self._check_budgets(own_login, outbound.headers)
        outbound = replace(
            outbound, dialect=dialect, model=turn.model, stream=turn.stream, preface=turn.preface
        )
        plain = _without(outbound.headers, b"content-encoding")
        is_edited = turn.body is not body.content
        is_rewritten = is_edited or turn.model == ECHO or dispatch.translates(turn.model)
        if body.sent is body.content or is_rewritten:
            upcoming = replace(outbound, headers=plain)
        else:
            upcoming = replace(outbound, body=body.sent)  # It leaves compressed, as it came.
        body.take()
        # A hidden round is another request, which must not be taken for a repeat of the first.
        later = replace(outbound, headers=_without(plain, b"idempotency-key"))

        async def send(content: bytes) -> Reply:
            nonlocal upcoming
            request = replace(upcoming, body=upcoming.body or content)
            upcoming = later  # This also frees the first body.
            if self.address.path in COUNTING_ROUTES:
                return await self._send(request)
            reply = await self._send_billed(request, len(content))
            for name in outbound.provider.turn_headers:
                value = header(reply.headers, name)
                if value and not header(later.headers, name):
                    later.headers.append((name, value))
            return reply

        trace.added_seconds = time.perf_counter() - began
        self.bill.preface_size = len(turn.preface)
        rounds = Rounds(turn, send, self.client)
        try:
            # The rounds get their own task, so that a chunk wakes them without the layers above.
            await asyncio.create_task(rounds.run())
        finally:
            for call, reader in zip(self.bill.calls, rounds.readers, strict=False):
                call.charges, call.reply_id, call.failed = reader.charges, reader.id, reader.failed
                call.written, call.interrupted = reader.written, not reader.complete

    async def _send(self, outbound: Outbound) -> Reply:
        """The body is kept until the provider answers, in case it must be sent again."""
        self.was_sent = True
        self.room.resize(len(outbound.body))
        try:
            return await self.services.dispatch.send(outbound)
        finally:
            self.room.close()

    async def _send_billed(self, outbound: Outbound, size: int) -> Reply:
        services = self.services
        model, url = outbound.model[:200], services.dispatch.upstream(outbound.provider).base_url
        call = ProviderCall(outbound.provider.name, size, model, services.settings.prices, url)
        if not load_prices.cache_info().currsize:  # They load while the provider thinks.
            asyncio.get_running_loop().call_later(_SENDING_SECONDS, load_prices)
        self.bill.calls.append(call)
        try:
            reply = await self._send(outbound)
        except asyncio.CancelledError:
            call.abandoned = True
            raise
        call.status = reply.status
        if reply.deployment:
            call.url, call.deployment = reply.deployment.get("api_base") or "", reply.deployment
        return reply

    async def _relay_bytes(self, outbound: Outbound, path: str) -> None:
        meter = Meter()
        if outbound.decode:
            reply = await self._send_billed(outbound, self.bill.client_size)
        elif self.caller.models is not None and outbound.method == "GET" and is_listing(path):
            reply = await self._send(replace(outbound, decode=True))
            if reply.status == 200:
                listing = only_models(await reply.read_object(), self.caller.may_call)
                reply = Reply(200, dumps(listing))
        else:
            reply = await self._send(outbound)
        length, received, last = header(reply.headers, b"content-length"), 0, b""
        try:
            await self.client.start(reply.status, reply.headers, length)
            while chunk := await reply.read():
                if reply.status >= 400 and not self.trace.failure:
                    self.trace.failure = describe_status(reply.status, chunk)
                if outbound.decode:
                    meter.feed(chunk)
                received += len(chunk)
                if length.isdigit() and received == int(length):
                    last = chunk  # This would complete the reply, so it waits for the charge.
                else:
                    await self.client.write(chunk)
            await self.client.end(last)
        finally:
            if outbound.decode:
                call = self.bill.calls[-1]
                call.charges, call.written = [Charge(meter.usage)], meter.written
            await reply.close()

    def _outbound(self) -> Outbound:
        headers: Headers = [
            (name, value)
            for name, value in end_to_end(self.scope["headers"])
            if name not in _NOT_FORWARDED
            and not name.startswith(b"x-briefgate")
            and not holds_key(value.decode("latin-1"))
        ]
        own_login = self.caller.key_header == b"x-briefgate-key" and has_login(headers)
        query = self.scope["query_string"].decode("latin-1")
        method, path = self.scope["method"], self.address.path
        provider = self.services.dispatch.serving(self.address.provider)
        return Outbound(method, path, query, headers, b"", provider, own_login=own_login)


def _without(headers: Headers, name: bytes) -> Headers:
    return [each for each in headers if each[0] != name]


def _require_model(caller: Caller, method: str, path: str, body: bytes) -> None:
    """Refuse a call for a model that the key does not allow, or whose model cannot be read."""
    if method == "POST" and not (stored_id_in(path) and path.endswith("/cancel")):
        model = model_in(path, body)
    else:
        model = listed_name(path)
        if not model:
            return
    if not (model and caller.may_call(model)):
        asked = f"the model {model[:200]!r}" if model else "a request that names no model"
        raise Forbidden(
            f"This briefgate key does not allow {asked}. "
            f"It allows: {', '.join(caller.models or ())}."
        )
