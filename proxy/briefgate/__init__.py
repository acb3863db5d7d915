"""briefgate's public Python API. Every other module is private and may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from briefgate.features.notes.format.manifest import Manifest
    from briefgate.features.notes.manager import ContextManager
    from briefgate.features.notes.update import ContextUpdate
    from briefgate.library import Director, Governor
    from briefgate.web.app import create_app

__all__ = ["ContextManager", "ContextUpdate", "Director", "Governor", "Manifest", "create_app"]

# Loaded on first use, so that `briefgate --help` does not pay for the server's imports.
_HOMES = {
    "ContextManager": "features.notes.manager",
    "ContextUpdate": "features.notes.update",
    "Director": "library",
    "Governor": "library",
    "Manifest": "features.notes.format.manifest",
    "create_app": "web.app",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'briefgate' has no attribute {name!r}")
    return getattr(import_module(f"briefgate.{_HOMES[name]}"), name)
