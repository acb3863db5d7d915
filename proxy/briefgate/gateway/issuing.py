"""Making and revoking keys: by admins, who hand out no more than they have, and after a sign-on.

A sign-in is held as a key that nobody is shown, so it is checked, listed and revoked like any.
"""

import math
import re
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from briefgate.config.settings import ROLES, Dollars, Oidc, Role
from briefgate.core.errors import Forbidden, InvalidInput, NotFound
from briefgate.core.text import seconds_in
from briefgate.gateway.browsers import SESSION_SECONDS
from briefgate.gateway.keyring import Caller, digest
from briefgate.store import Store, budgets, keys
from briefgate.store.budgets import Payer
from briefgate.store.keys import Key, KeyOrigin

Limit = Annotated[int, Meta(gt=0, lt=1 << 53)]

NOT_ALL_YOURS = (
    "A budget holds for all of a user's keys. This key can set it only if {user} has keys, and "
    "all of them are within its own projects."
)
MOST_OWN_KEYS = 10

GATEWAY = Caller("", admin=True)


class Application(Struct, frozen=True, forbid_unknown_fields=True):
    """What a new key is to be."""

    user: str
    projects: list[str] | None
    """None opens every project, so this field has no default."""
    admin: bool = False
    requests_per_minute: Limit | None = None
    tokens_per_minute: Limit | None = None
    curator: bool = False
    models: list[str] | None = None
    expires: str | None = None
    """This is a length of time from now, such as 90d."""
    budget: Dollars | None = None
    """The budget covers all of the user's keys. None leaves it as it is."""


class Subject(Struct, frozen=True, forbid_unknown_fields=True):
    kind: Literal["user", "project"]
    name: str


class Budget(Subject, frozen=True):
    budget: Dollars | None


def issue(
    store: Store, caller: Caller, wanted: Application, origin: KeyOrigin = "admin"
) -> tuple[Key, str]:
    """Return the new key's record, and the key itself, which is kept nowhere."""
    caller.require_admin("create keys")
    for name in (wanted.user, *(wanted.projects or ()), *(wanted.models or ())):
        check_name(name)
    for field in ("projects", "models"):
        if getattr(wanted, field) == []:
            raise InvalidInput(f"`{field}` is empty. Name at least one, or give null for all.")
    if not covers(caller.projects, wanted.projects):
        own = ", ".join(sorted(caller.projects or ()))
        raise Forbidden(f"This key can create keys only for its own projects: {own}.")
    expires = caller.expires  # A key expires no later than the key that makes it.
    if wanted.expires is not None:
        expires = min(time.time() + seconds_in(wanted.expires, "expires"), expires or math.inf)
    key_id = secrets.token_hex(4)
    secret = f"bgk_{key_id}{secrets.token_hex(24)}"
    key = Key(
        key_id,
        digest(secret),
        wanted.user,
        wanted.admin,
        wanted.projects and sorted(set(wanted.projects)),
        wanted.requests_per_minute,
        wanted.tokens_per_minute,
        created=time.time(),
        models=_models(caller, wanted.models),
        expires=expires,
        curator=wanted.curator,
        origin=origin,
    )
    if wanted.budget is not None:
        if wanted.user in _users_elsewhere(keys.every(store), caller):
            raise Forbidden(NOT_ALL_YOURS.format(user=wanted.user))
        # The budget is stored first, so that the key never works without it.
        budgets.put(store, Payer("user", wanted.user), wanted.budget)
    keys.add(store, key)
    return key, secret


def check_name(name: str) -> None:
    if not (0 < len(name) <= 100 and name.isprintable() and name == name.strip()):
        raise InvalidInput(f"{name[:100]!r} is not a name: use 1 to 100 printable characters.")


def governed(store: Store, caller: Caller) -> list[Key]:
    caller.require_admin("list keys")
    return [key for key in keys.every(store) if covers(caller.projects, key.projects)]


def governed_users(store: Store, caller: Caller) -> set[str]:
    """Return the users whose budgets an admin may see and change."""
    every = keys.every(store)
    users = {key.user for key in every if covers(caller.projects, key.projects)}
    if caller.projects is None:
        users |= {payer.name for payer in budgets.every(store) if payer.kind == "user"}
    return users - _users_elsewhere(every, caller)


def revoke(store: Store, caller: Caller, key_id: str) -> Key:
    caller.require_admin("revoke keys")
    key = keys.get(store, key_id) if re.fullmatch(r"[0-9a-f]{8}", key_id) else None
    if not key or not covers(caller.projects, key.projects):
        raise NotFound("No key has that id. `briefgate keys list` shows the ids.")
    return keys.revoke(store, key)


def covers(opened: frozenset[str] | None, wanted: list[str] | None) -> bool:
    """Say whether `opened` holds every wanted project. None stands for all projects."""
    if opened is None:
        return True
    return wanted is not None and opened >= set(wanted)


def _users_elsewhere(every: list[Key], caller: Caller) -> set[str]:
    return {key.user for key in every if key.in_force and not covers(caller.projects, key.projects)}


def _models(caller: Caller, wanted: list[str] | None) -> list[str] | None:
    if caller.models is None:
        return wanted
    for pattern in wanted or ():
        is_plain = not re.search(r"[*?[]", pattern)
        if pattern not in caller.models and not (is_plain and caller.may_call(pattern)):
            own = ", ".join(caller.models)
            raise Forbidden(f"This key can create keys only for its own models: {own}.")
    return wanted or list(caller.models)


@dataclass(frozen=True, slots=True)
class Grant:
    role: Role
    projects: frozenset[str] | None
    """None opens every project."""

    def covers(self, key: Key) -> bool:
        if ROLES.index(role_of(key)) > ROLES.index(self.role):
            return False
        return covers(self.projects, key.projects)


def role_of(holder: Key | Caller) -> Role:
    if holder.admin:
        return "admin"
    if holder.curator:
        return "curator"
    return "member"


def user_in(claims: Mapping[str, Any], settings: Oidc) -> str:
    user = claim(claims, settings.user_claim)
    if not isinstance(user, str):
        raise Forbidden(
            f"The issuer did not give your `{settings.user_claim}`. An admin can change "
            "`oidc.user_claim` or `oidc.scopes`."
        )
    # Entra ID says it with a claim of its own.
    verified = claims.get("email_verified", claims.get("xms_edov"))
    if settings.user_claim == "email" and verified not in (True, "true", "1"):
        raise Forbidden(
            "The issuer has not verified your email address. It must send `email_verified`, or "
            "for Entra ID the optional claim `xms_edov`. An admin can also set `oidc.user_claim`."
        )
    check_name(user)
    return user


def claim(claims: Mapping[str, Any], name: str) -> Any:
    """A name with dots that is no claim is a path, such as `realm_access.roles`."""
    outer, _, inner = name.partition(".")
    if name not in claims and isinstance(claims.get(outer), dict):
        return claim(claims[outer], inner)
    return claims.get(name)


def known_as(store: Store, user: str) -> str:
    """An address is one person in any case. Their keys and budget keep the stored spelling."""
    if not ("@" in user and user.isascii()):
        return user
    stored = [key.user for key in keys.every(store)]
    stored += [payer.name for payer in budgets.every(store) if payer.kind == "user"]
    if user in stored:
        return user
    return next((x for x in stored if x.isascii() and x.lower() == user.lower()), user.lower())


def grants_in(claims: Mapping[str, Any], settings: Oidc) -> list[Grant]:
    """Return, for each role, the projects in which the person has it or a higher one. A role in
    one project must not spread to another, so someone may have several grants to choose from."""
    given = claim(claims, settings.groups_claim)
    if given is None:
        cause = "You may be in no group, or `oidc.groups_claim` or `oidc.scopes` may be wrong."
        if settings.groups_claim in claims.get("_claim_names", ()):
            cause = "You are in too many. It should send only those assigned to this application."
        raise Forbidden(f"The issuer did not give your `{settings.groups_claim}`. {cause}")
    names = given if isinstance(given, list) else [given]
    # Keycloak gives a group's path.
    names = names + [name.removeprefix("/") for name in names if isinstance(name, str)]
    groups = [group for name, group in settings.groups.items() if name in names]
    highest: dict[frozenset[str] | None, Role] = {}
    for rank, role in enumerate(ROLES):
        opened = [group.projects for group in groups if ROLES.index(group.role) >= rank]
        if "all" in opened:
            highest[None] = role
        elif opened:
            highest[frozenset().union(*opened)] = role
    return [Grant(role, projects) for projects, role in highest.items()]


def revoke_beyond(store: Store, user: str, grants: list[Grant]) -> list[Key]:
    """End what earlier sign-ins gave, where the person's groups have stopped allowing it."""
    return [
        keys.revoke(store, key)
        for key in keys.every(store, user=user)
        if key.origin != "admin" and key.in_force and not any(each.covers(key) for each in grants)
    ]


def sign_in(store: Store, user: str, grant: Grant, settings: Oidc) -> Key:
    payer = Payer("user", user)
    if settings.budget is not None and payer not in budgets.every(store):
        budgets.put(store, payer, settings.budget)
    wanted = _application(user, grant, f"{SESSION_SECONDS}s", settings)
    return issue(store, GATEWAY, wanted, "session")[0]


def own_keys(store: Store, caller: Caller) -> list[Key]:
    mine = keys.every(store, user=caller.user)
    return [key for key in mine if key.origin == "self" and key.in_force]


def roles_open_to(caller: Caller) -> tuple[Role, ...]:
    return ROLES[: ROLES.index(role_of(caller)) + 1]


def own_application(
    store: Store, caller: Caller, role: str, expires: str, settings: Oidc
) -> Application:
    """Describe the key that someone asks for, if they may have it."""
    allowed = [each for each in roles_open_to(caller) if each == role]
    if not allowed:
        raise Forbidden(f"Your groups do not give you the role {role[:20]!r}.")
    if seconds_in(expires, "Expires in") > seconds_in(settings.key_expires, "oidc.key_expires"):
        raise InvalidInput(f"A key that you make can last {settings.key_expires} at most.")
    if len(own_keys(store, caller)) >= MOST_OWN_KEYS:
        raise InvalidInput(f"You have {MOST_OWN_KEYS} keys already. Revoke one first.")
    return _application(caller.user, Grant(allowed[0], caller.projects), expires, settings)


def _application(user: str, grant: Grant, expires: str, settings: Oidc) -> Application:
    return Application(
        user,
        None if grant.projects is None else list(grant.projects),
        admin=grant.role == "admin",
        curator=grant.role == "curator",
        models=None if settings.models is None else list(settings.models),
        expires=expires,
    )
