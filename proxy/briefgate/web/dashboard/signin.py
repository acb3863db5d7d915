"""Sign in with a key or through an OpenID Connect issuer, and get keys of one's own.

The form for a key posts to the page that was asked for. The issuer's two routes need no key, and a
cookie carries what the second must know of the first, so each may reach another replica. Making a
key passes through the issuer too, so that it rests on the person's groups of that moment.
"""

import asyncio
import base64
import logging
from contextlib import closing, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from briefgate.config.settings import Oidc
from briefgate.core.errors import BriefgateError, Forbidden, InvalidInput, NotFound, Refusal
from briefgate.core.text import one_line
from briefgate.gateway import browsers, issuing
from briefgate.gateway.gate import caller_of
from briefgate.gateway.keyring import Caller, digest
from briefgate.relay.body import Room, read_body
from briefgate.store import keys
from briefgate.web.api.handling import Call
from briefgate.web.dashboard.pages import HOME, error_page, fields, live_page, render, with_query
from briefgate.web.dashboard.requests import own_budgets

if TYPE_CHECKING:
    from briefgate.gateway.issuer import Issuer

log = logging.getLogger("briefgate")

SSO = f"{HOME}sso"
KEYS = f"{HOME}keys"
CALLBACK = f"{SSO}/callback"

_MAX_FORM = 1 << 16
_COOKIE = "briefgate_sso_{}"
"""Each attempt has its own, by its state, so that two tabs can sign in at once."""
_NEW_KEY = "briefgate_new_key"
_ATTEMPT_SECONDS = 600


async def sign_in(request: Request) -> Response:
    """Answer a browser that has no session."""
    services, client = Call(request).services, browsers.client_address(request.scope)
    try:
        browsers.require_own_page(request.scope, request.headers)
        with closing(Room(services.body_memory)) as room:
            body = await read_body(request.receive, request.headers, _MAX_FORM, room)
        secret = fields(body.content).get("key", "").strip()
        if request.method != "POST" or not secret:
            return await _sign_in_page(request, "", 401)
        key = await services.gateway.keyring.verify(secret)
        token = await run_in_threadpool(browsers.begin_session, services.store, key.id)
    except BriefgateError as error:
        return await _refused(request, error, "Dashboard sign-in")
    log.info("Dashboard sign-in by %s with key %s, from %s", key.user, key.id, client)
    # Behind a proxy that ends TLS, only the browser knows the scheme.
    secure = request.headers.get("origin", "").startswith("https:")
    return _signed_in(_page_asked_for(request), token, secure=secure)


async def _sign_in_page(request: Request, message: str, status: int) -> Response:
    page = _page_asked_for(request)
    sso = Call(request).services.settings.oidc and with_query(SSO, {"next": page})
    values = {"message": message, "sso": sso, "page": page}
    return await run_in_threadpool(render, "signin", values, status)


def _signed_in(page: str, token: str, *, secure: bool) -> Response:
    response, seconds = RedirectResponse(page, 303), browsers.SESSION_SECONDS
    response.set_cookie(browsers.COOKIE, token, seconds, path=HOME, httponly=True, secure=secure)
    return response


def _page_asked_for(request: Request) -> str:
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    if path in (f"{HOME}sign-out", HOME.rstrip("/")) or path.startswith(SSO):
        return HOME
    return "?".join(filter(None, [quote(path), query]))


def sign_out(call: Call, given: dict[str, str]) -> Response:
    browsers.end_session(call.services.store, call.request.headers)
    response = RedirectResponse(HOME, 303)
    response.delete_cookie(browsers.COOKIE, path=HOME)
    return response


class _Attempt(msgspec.Struct):
    nonce: str
    verifier: str
    page: str
    """The person was going to this page."""
    role: str
    expires: str
    """If this is set, the person wants a key of that role, and no new session."""


async def begin_sso(request: Request) -> Response:
    query = request.query_params
    return await _to_issuer(request, query.get("next", "")[:1000], query.get("role", "")[:20])


async def _to_issuer(request: Request, page: str, role: str, expires: str = "") -> Response:
    try:
        settings = _settings(request)
        made = await (await _issuer(settings)).begin()
    except BriefgateError as error:
        return await _refused(request, error, "Single sign-on")
    attempt = _Attempt(made["nonce"], made["code_verifier"], page, role, expires)
    response: Response = RedirectResponse(made["url"], 303, {"cache-control": "no-store"})
    if request.method == "POST":  # Our policy forbids a form's redirect to another site.
        response = await run_in_threadpool(render, "leaving", {"url": made["url"]})
    packed = base64.urlsafe_b64encode(msgspec.json.encode(attempt)).decode().rstrip("=")
    name, secure = _COOKIE.format(made["state"]), settings.is_https
    response.set_cookie(name, packed, _ATTEMPT_SECONDS, path=SSO, httponly=True, secure=secure)
    return response


async def finish_sso(request: Request) -> Response:
    query = request.query_params
    try:
        settings, attempt = _settings(request), _attempt(request)
        if "code" not in query:
            cause = one_line(query.get("error_description") or query.get("error", ""))[:200]
            raise Refusal(401, f"The issuer did not sign you in. {cause}")
        issuer = await _issuer(settings)
        claims = await issuer.claims(query["code"], attempt.nonce, attempt.verifier)
        response = await asyncio.to_thread(_admit, request, settings, claims, attempt)
    except BriefgateError as error:
        return await _refused(request, error, "Single sign-on")
    response.delete_cookie(_COOKIE.format(query["state"]), path=SSO)
    return response


def _admit(request: Request, settings: Oidc, claims: dict[str, Any], attempt: _Attempt) -> Response:
    store, gateway = Call(request).services.store, Call(request).services.gateway
    user = issuing.known_as(store, issuing.user_in(claims, settings))
    grants = issuing.grants_in(claims, settings)
    for key in issuing.revoke_beyond(store, user, grants):
        gateway.key_changed(Caller(user, admin=False), "keys.revoke", key)
    if not grants:
        raise Forbidden(
            f"{user} is in no group that may use this gateway. Ask to be added to one. "
            f"(The issuer's `{settings.groups_claim}` must name one of `oidc.groups`.)"
        )
    if attempt.expires:
        return _make_key(request, settings, user, attempt)
    page = attempt.page if attempt.page.startswith(HOME) else HOME
    chosen = [grant for grant in grants if grant.role == attempt.role] or grants
    if len(chosen) > 1:
        choices = [(each, with_query(SSO, {"next": page, "role": each.role})) for each in grants]
        return render("roles", {"user": user, "choices": choices})
    key = issuing.sign_in(store, user, chosen[0], settings)
    gateway.key_changed(Caller(user, admin=False, key_id=key.id), "sign-in", key)
    log.info("Dashboard sign-in by %s through the issuer, as %s", user, chosen[0].role)
    return _signed_in(page, browsers.begin_session(store, key.id), secure=settings.is_https)


def _make_key(request: Request, settings: Oidc, user: str, attempt: _Attempt) -> Response:
    """A session that the groups no longer allow has just been revoked."""
    store, gateway = Call(request).services.store, Call(request).services.gateway
    session = keys.get(store, browsers.session_key_id(store, request.headers))
    if not (session and session.in_force and (session.user, session.origin) == (user, "session")):
        raise Forbidden("No key was made, since your sign-in or your groups have changed.")
    caller = caller_of(session, "")
    wanted = issuing.own_application(store, caller, attempt.role, attempt.expires, settings)
    key, secret = issuing.issue(store, issuing.GATEWAY, wanted, "self")
    gateway.key_changed(caller, "keys.create", key)
    response = RedirectResponse(KEYS, 303, {"cache-control": "no-store"})
    response.set_cookie(_NEW_KEY, secret, 60, path=KEYS, httponly=True, secure=settings.is_https)
    return response


def _settings(request: Request) -> Oidc:
    settings = Call(request).services.settings.oidc
    if settings is None:
        raise NotFound("This server has no single sign-on. An admin can set it up under `oidc`.")
    return settings


async def _issuer(settings: Oidc) -> "Issuer":
    module = await asyncio.to_thread(import_module, "briefgate.gateway.issuer")
    issuer: Issuer = module.Issuer(settings, settings.public_url.rstrip("/") + CALLBACK)
    return issuer


def _attempt(request: Request) -> _Attempt:
    """Only the browser that began a sign-in may finish it."""
    packed = request.cookies.get(_COOKIE.format(request.query_params.get("state")), "")
    with suppress(ValueError, msgspec.DecodeError):
        attempt = msgspec.json.decode(base64.urlsafe_b64decode(packed + "=="), type=_Attempt)
        if attempt.nonce:
            return attempt
    raise Refusal(
        400,
        "This sign-in took too long, or began in another browser or at another address than "
        f"{_settings(request).public_url}. Try again.",
    )


async def _refused(request: Request, error: BriefgateError, way: str) -> Response:
    log.info("%s refused, from %s: %s", way, browsers.client_address(request.scope), error)
    return await _sign_in_page(request, str(error), error.status)


def keys_page(call: Call) -> Response:
    """Let someone who signed in through the issuer make and revoke their own keys."""
    _own_keys_settings(call)
    response = live_page(call, "keys", _keys_view)
    response.delete_cookie(_NEW_KEY, path=KEYS)
    return response


def _keys_view(call: Call) -> dict[str, Any]:
    settings, own = _own_keys_settings(call), issuing.own_keys(call.services.store, call.caller)
    secret = call.request.cookies.get(_NEW_KEY, "")
    return {
        "keys": [(key, issuing.role_of(key)) for key in own],
        "secret": any(key.digest == digest(secret) for key in own) and secret,
        "roles": issuing.roles_open_to(call.caller),
        "longest": settings.key_expires,
        "public_url": settings.public_url.rstrip("/"),
        "budgets": own_budgets(call),
    }


def change_keys(call: Call, given: dict[str, str]) -> Response:
    caller, store, gateway = call.caller, call.services.store, call.services.gateway
    settings = _own_keys_settings(call)
    if "revoke" in given:
        own = {key.id: key for key in issuing.own_keys(store, caller)}
        if given["revoke"] not in own:
            raise NotFound("You have no such key. It may be revoked already.")
        gateway.key_changed(caller, "keys.revoke", keys.revoke(store, own[given["revoke"]]))
        return RedirectResponse(KEYS, 303)
    role, expires = given.get("role", "member"), given.get("expires", settings.key_expires)
    try:
        issuing.own_application(store, caller, role, expires, settings)
    except InvalidInput as error:
        return error_page(call, error.status, str(error), "keys", **_keys_view(call))
    return asyncio.run(_to_issuer(call.request, KEYS, role, expires))


def _own_keys_settings(call: Call) -> Oidc:
    settings = call.services.settings.oidc
    # Otherwise each key could make the next, and its user would never meet the issuer again.
    if settings is None or not call.caller.single_sign_on:
        raise Forbidden("To make keys of your own, sign in through single sign-on.")
    return settings
