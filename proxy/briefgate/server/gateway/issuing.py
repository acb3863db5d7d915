"""Making and revoking keys. An admin can hand out no more than their own key opens."""

import re
import time
from typing import Annotated

from msgspec import Meta, Struct

from briefgate.core.errors import Forbidden, InvalidInput, NotFound
from briefgate.server.caller import Caller
from briefgate.server.gateway.keyring import digest, new_secret
from briefgate.store import Store, keys
from briefgate.store.keys import Key

Limit = Annotated[int, Meta(gt=0, lt=1 << 53)]


class Application(Struct, frozen=True, forbid_unknown_fields=True):
    """What a new key is to be."""

    user: str
    projects: list[str] | None
    """None is all of them, so it has no default."""
    admin: bool = False
    requests_per_minute: Limit | None = None
    tokens_per_minute: Limit | None = None


def issue(store: Store, caller: Caller, wanted: Application) -> tuple[Key, str]:
    """The key's record, and the key itself, which is kept nowhere."""
    caller.require_admin("create keys")
    for name in (wanted.user, *(wanted.projects or ())):
        if not (0 < len(name) <= 100 and name.isprintable() and name == name.strip()):
            raise InvalidInput(f"{name[:100]!r} is not a name: use 1 to 100 printable characters.")
    if wanted.projects == []:
        raise InvalidInput("`projects` is empty. Name at least one, or give null for all.")
    if not _governs(caller, wanted.projects):
        own = ", ".join(sorted(caller.projects or ()))
        raise Forbidden(f"This key can create keys only for its own projects: {own}.")
    key_id, secret = new_secret()
    key = Key(
        key_id,
        digest(secret),
        wanted.user,
        wanted.admin,
        wanted.projects and sorted(set(wanted.projects)),
        wanted.requests_per_minute,
        wanted.tokens_per_minute,
        created=time.time(),
    )
    keys.add(store, key)
    return key, secret


def governed(store: Store, caller: Caller) -> list[Key]:
    caller.require_admin("list keys")
    return [key for key in keys.every(store) if _governs(caller, key.projects)]


def revoke(store: Store, caller: Caller, key_id: str) -> Key:
    caller.require_admin("revoke keys")
    key = keys.get(store, key_id) if re.fullmatch(r"[0-9a-f]{8}", key_id) else None
    if not key or not _governs(caller, key.projects):
        raise NotFound("No key has that id. `briefgate keys list` shows the ids.")
    return keys.revoke(store, key)


def _governs(caller: Caller, projects: list[str] | None) -> bool:
    return caller.projects is None or (projects is not None and caller.projects >= set(projects))
