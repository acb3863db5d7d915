"""The three wire formats: bytes to neutral values and back. No I/O."""

from briefgate.wire.chat.request import Chat
from briefgate.wire.dialect import Dialect
from briefgate.wire.messages.request import Messages
from briefgate.wire.responses.request import Responses

DIALECTS: dict[str, Dialect] = {each.name: each for each in (Chat(), Responses(), Messages())}

MAIN_ROUTES = {
    "/v1/chat/completions": DIALECTS["chat"],
    "/v1/responses": DIALECTS["responses"],
    "/v1/messages": DIALECTS["messages"],
}
COUNTING_ROUTES = {
    "/v1/responses/input_tokens": DIALECTS["responses"],
    "/v1/messages/count_tokens": DIALECTS["messages"],
}
SIDE_ROUTES = COUNTING_ROUTES | {"/v1/responses/compact": DIALECTS["responses"]}
"""These take a history, but do not continue it."""

__all__ = ["COUNTING_ROUTES", "DIALECTS", "MAIN_ROUTES", "SIDE_ROUTES", "Dialect"]
