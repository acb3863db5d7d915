"""State that a provider holds: whose is it, and which record does it lead to?"""

from briefgate.core.errors import Refusal
from briefgate.core.text import storable
from briefgate.governor.ask import Ask
from briefgate.governor.ledger import Ledger
from briefgate.store.ledger import Handle


def own_handles(ledger: Ledger, ask: Ask, ids: list[str]) -> dict[str, Handle]:
    """Those of `ids` that were recorded for this user and project.

    Under a shared account the provider would serve anyone's, so any other id is refused.
    """
    found = ledger.handles(ask.user, [storable(each) for each in ids]) if ids else {}
    own = {each: handle for each, handle in found.items() if _is_open_to(ask, handle.project)}
    if ask.shared_account and (foreign := [each for each in ids if each not in own]):
        raise Refusal(
            404,
            f"{foreign[0][:100]!r} was not found. This gateway's provider account is shared, so "
            "it accepts only ids that it has recorded for your user and project.",
        )
    return own


def _is_open_to(ask: Ask, project: str) -> bool:
    if not project:
        return True
    return ask.project in ("", project) and (ask.allowed is None or project in ask.allowed)
