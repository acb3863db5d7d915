"""The models of `model_list`, reached through litellm's Router from any client dialect.

Replies come back as the bytes of the client's dialect, so nothing above treats them specially.
"""

import asyncio
import logging
import os
import re
import warnings
from collections.abc import AsyncGenerator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from briefgate.config.settings import Model, Settings
from briefgate.core.errors import ConfigError, Refusal
from briefgate.core.queues import computing
from briefgate.relay.upstream.base import Outbound, Reply, Splice
from briefgate.relay.upstream.network import authority_bundle
from briefgate.wire import Dialect
from briefgate.wire.codec import Json, dumps
from briefgate.wire.translation import OUTPUT_LIMITS, Translation

# litellm reads these when it is imported. Without them it loads `.env` and downloads price
# lists, header lists, tokenizers and images.
_OFFLINE = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "MAX_IMAGE_URL_DOWNLOAD_SIZE_MB": "0",
}
# litellm gives these a 500, as though the provider had answered, and drops their cause.
_UNREACHED = re.compile(r"Connection error|Cannot connect to host|Server disconnected")
_HIDDEN = "_hidden_params"
_WRAPPING = re.compile(r"^(?:(?:litellm\.)?\w+Error: )+|\n\nLiteLLM: .*", re.DOTALL)


class Translator:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        aliases = settings.router_settings.get("model_group_alias") or ()
        names = dict.fromkeys([*(model.model_name for model in settings.model_list), *aliases])
        self.models = [name for name in names if "*" not in name]
        self._patterns = [name for name in names if "*" in name]
        self._router: Any = None
        self._by_id = {
            str(model.model_info.get("id", f"entry-{number}")): model
            for number, model in enumerate(settings.model_list)
        }

    def serves(self, model: str) -> bool:
        return model in self.models or any(fnmatchcase(model, each) for each in self._patterns)

    async def start(self) -> None:
        if self._settings.model_list:
            self._router = await asyncio.to_thread(_make_router, self._settings, self._by_id)

    async def close(self) -> None:
        if self._router:
            self._router.discard()

    async def send(self, dialect: Dialect, outbound: Outbound) -> Reply:
        translation = dialect.translation()
        headers = {name.decode(): value.decode("latin-1") for name, value in outbound.headers}
        fields = await computing(translation.arguments, outbound.body, headers)
        is_question = outbound.path == dialect.route
        for name in translation.required:
            if is_question and name not in fields:
                raise Refusal(400, f"The request needs `{name}`.")
        try:
            if is_question:
                return await self._ask(translation, fields)
            estimate = await asyncio.to_thread(_count_tokens, translation, fields)
        except Exception as error:  # noqa: BLE001 - litellm's errors have no common base
            return _error_reply(dialect, error)
        if estimate is None:
            raise Refusal(404, f"{outbound.path} is not offered for a model from `model_list`.")
        return Reply(200, dumps({"input_tokens": estimate}))

    async def _ask(self, translation: Translation, fields: Json) -> Reply:
        # Agents ask for as much output as their usual model can write.
        group = self._router.get_model_group_info(fields["model"])
        for name in OUTPUT_LIMITS:
            if group and group.max_output_tokens and isinstance(fields.get(name), int):
                fields[name] = min(fields[name], int(group.max_output_tokens))
        result = await getattr(self._router, translation.method)(**fields)
        reply: Reply
        if fields.get("stream"):
            frames = _frames(translation, result)
            # Some providers are only called now, and their refusal should keep its status.
            reply = _Stream(await anext(frames, b""), frames)
        else:
            reply = Reply(200, dumps(translation.whole(_plain(result))))
        reply.deployment = self._answered_by(result, fields["model"])
        return reply

    def _answered_by(self, result: Any, asked: str) -> Json:
        """Describe the entry that answered. The router may have chosen it, or fallen back."""
        # In spite of its name, this is where LiteLLM documents the id to be.
        hidden = getattr(result, _HIDDEN, None)
        if isinstance(result, dict):
            hidden = result.get(_HIDDEN)
        model = self._by_id.get((hidden or {}).get("model_id", ""))
        if model is None:
            return {}
        before, star, after = model.model_name.partition("*")
        names = {"model": str(model.litellm_params.get("model")), "model_name": model.model_name}
        if star:
            matched = asked.removeprefix(before).removesuffix(after)
            names = {"model": names["model"].replace("*", matched), "model_name": asked}
        return model.model_info | model.litellm_params | names


class _Stream(Reply):
    def __init__(self, first: bytes, rest: AsyncGenerator[bytes]) -> None:
        super().__init__(200, first, "text/event-stream")
        self._rest = rest

    async def read(self, splice: Splice | None = None) -> bytes:
        try:
            return await super().read() or await anext(self._rest, b"")
        except Exception as error:
            raise Refusal(502, _message(error)) from error

    async def close(self) -> None:
        await self._rest.aclose()


async def _frames(translation: Translation, events: Any) -> AsyncGenerator[bytes]:
    try:
        async for event in events:
            if not isinstance(event, bytes):
                event = translation.frames(_plain(event))
            if event:
                yield event
        yield translation.last_frame
    finally:
        if hasattr(events, "aclose"):
            await events.aclose()


def _make_router(settings: Settings, models: Mapping[str, Model]) -> Any:
    os.environ.update(_OFFLINE)
    warnings.filterwarnings("ignore", "Pydantic serializer warnings")
    import litellm

    litellm.suppress_debug_info = True
    litellm.ssl_verify = authority_bundle()
    for name in ("LiteLLM", "LiteLLM Router"):
        # Without handlers of their own, they write in the format of our log.
        logging.getLogger(name).handlers.clear()
    # Agents retry by themselves, and each try here would multiply theirs.
    defaults = {"num_retries": 0, "timeout": settings.limits.upstream_silence_seconds}
    try:
        deployments = [_deployment(name, model, settings) for name, model in models.items()]
        return litellm.Router(model_list=deployments, **defaults | settings.router_settings)
    except Exception as error:
        problem = f"`model_list` or `router_settings` is wrong: {_message(error)}"
        raise ConfigError(problem) from error


def _deployment(entry_id: str, model: Model, settings: Settings) -> Json:
    given = model.litellm_params
    defaults: Json = {"drop_params": True}
    twins = sum(other.model_name == model.model_name for other in settings.model_list) > 1
    fallbacks = settings.router_settings.get("fallbacks") or ()
    # With nothing to turn to, resting a deployment would only hide its real error behind a 429.
    if not (twins or any(model.model_name in each or "*" in each for each in fallbacks)):
        defaults["cooldown_time"] = 0
    # A server that calls itself OpenAI-compatible has Chat, and seldom Responses or the web
    # search that Codex always asks for.
    if given.get("api_base") and str(given.get("model")).startswith(("openai/", "hosted_vllm/")):
        defaults["use_chat_completions_api"] = True
        defaults["additional_drop_params"] = ["web_search_options"]
    return {
        "model_name": model.model_name,
        "litellm_params": defaults | given,
        "model_info": model.model_info | {"id": entry_id},
    }


def _count_tokens(translation: Translation, fields: Json) -> int | None:
    import litellm

    messages = translation.to_count(fields)
    if messages is None:
        return None
    return int(litellm.token_counter(messages=messages, use_default_image_token_count=True))


def _plain(value: Any) -> Json:
    if isinstance(value, dict):
        return {key: item for key, item in value.items() if key != _HIDDEN}
    return dict(value.model_dump(mode="json", exclude_none=True, warnings=False))


def _error_reply(dialect: Dialect, error: Exception) -> Reply:
    import litellm

    if isinstance(error, litellm.Timeout):
        limit = "limits.upstream_silence_seconds, or the model's own `timeout`"
        raise Refusal(504, f"The provider was silent for too long ({limit}).") from None
    status = getattr(error, "status_code", None)
    cause = _UNREACHED.search(str(error))
    if status == 500 and cause:
        raise Refusal(502, f"The provider could not be reached: {cause[0].lower()}.") from None
    if not (isinstance(status, int) and 400 <= status < 600):
        status = 502
    body = dialect.error(status, _message(error))
    if isinstance(error, litellm.ContextWindowExceededError):
        # Claude Code compacts on these words, and Codex on this code.
        body["error"]["message"] = f"prompt is too long: {_message(error)}"
        body["error"]["code"] = "context_length_exceeded"
    reply = Reply(status, dumps(body))
    headers = getattr(error, "litellm_response_headers", None) or {}
    if headers.get("retry-after"):
        reply.headers.append((b"retry-after", str(headers["retry-after"]).encode()))
    return reply


def _message(error: Exception) -> str:
    return _WRAPPING.sub("", str(error)).strip() or type(error).__name__
