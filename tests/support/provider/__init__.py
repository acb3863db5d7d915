"""A strict fake model provider on a real socket. It shares no code with briefgate.

provider.script("Hello.", [Reasoning("Look first."), Call("read", {"path": "a.py"})])
provider.responder = lambda request: ...    # when the script is empty; by default "OK."
"""

from tests.support.provider.history import Block, Request, divergence, extends
from tests.support.provider.model import Provider
from tests.support.provider.script import (
    Call,
    CustomCall,
    Die,
    Event,
    Failure,
    Native,
    Raw,
    Reasoning,
    Reply,
    Stall,
    StreamError,
)

DIALECTS = ("chat", "responses", "messages")

__all__ = [
    "DIALECTS",
    "Block",
    "Call",
    "CustomCall",
    "Die",
    "Event",
    "Failure",
    "Native",
    "Provider",
    "Raw",
    "Reasoning",
    "Reply",
    "Request",
    "Stall",
    "StreamError",
    "divergence",
    "extends",
]
