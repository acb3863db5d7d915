"""What agents have learned, as Markdown: CONTEXT.md, DECISIONS.md and components/."""

from briefgate.notes.manager import ContextManager
from briefgate.notes.manifest import Manifest
from briefgate.notes.notebook import Notebook, Recorded
from briefgate.notes.notebooks import Notebooks
from briefgate.notes.update import UPDATE_KEYS, ContextUpdate, parse_update
from briefgate.notes.work import Work

__all__ = [
    "UPDATE_KEYS",
    "ContextManager",
    "ContextUpdate",
    "Manifest",
    "Notebook",
    "Notebooks",
    "Recorded",
    "Work",
    "parse_update",
]
