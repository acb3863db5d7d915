"""The Starlette application: the relay endpoint, the API, keys and the dashboard."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from briefgate.server.app import create_app

__all__ = ["create_app"]


def __getattr__(name: str) -> Any:
    # Commands import single modules of this package, and need not load all of it.
    if name != "create_app":
        raise AttributeError(name)
    from briefgate.server.app import create_app

    return create_app
