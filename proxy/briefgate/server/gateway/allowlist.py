"""The provider routes that may be called with the gateway's credentials.

Those credentials also open the team's files, batches and stored conversations. A name here never
starts with a dot and holds no `%`, `;` or `\\`, so no server can read the path as another route.
"""

import re

from briefgate.core.errors import Refusal

_NAME = r"[A-Za-z0-9][A-Za-z0-9_.:@=+-]*"
_ALLOWED = re.compile(
    "|".join(
        (
            r"POST /v1/(chat/completions|completions|embeddings|moderations)",
            r"POST /v1/messages(/count_tokens)?",
            r"POST /v1/responses(/compact|/input_tokens)?",
            # The relay checks that the response is the caller's own.
            rf"(GET|DELETE) /v1/responses/{_NAME}",
            rf"GET /v1/responses/{_NAME}/input_items",
            rf"POST /v1/responses/{_NAME}/cancel",
            rf"(GET|HEAD) /v1/models(/{_NAME})*",
            r"(GET|HEAD) /api/hello",
        )
    )
)


def check_route(method: str, path: str) -> None:
    if not _ALLOWED.fullmatch(f"{method} {path}"):
        raise Refusal(
            403,
            f"This gateway does not relay {method} {path!r}: only model calls, token counts, "
            "the list of models and your own responses.",
        )
