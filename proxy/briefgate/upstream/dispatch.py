"""Choose how a request reaches its model."""

import asyncio
from dataclasses import replace
from urllib.parse import unquote

from briefgate.config.settings import Settings, Upstream
from briefgate.core.errors import ConfigError, Refusal
from briefgate.upstream.base import Outbound, ReadyReply, Reply, read_all
from briefgate.upstream.echo import ECHO, echo
from briefgate.upstream.relay import CREDENTIALS, Relay
from briefgate.upstream.translate import Translator
from briefgate.wire import MAIN_ROUTES
from briefgate.wire.codec import Json, as_dict, as_list, dumps, try_loads

_LIST_SECONDS = 5


class Dispatch:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._relay = Relay()
        self._translator = Translator(settings)
        self._loading: asyncio.Task[None] | None = None

    def translates(self, model: str) -> bool:
        return self._translator.serves(model)

    def upstream(self, provider: str) -> Upstream:
        upstream: Upstream = getattr(self._settings.upstreams, provider)
        return upstream

    def load(self) -> "asyncio.Task[None]":
        """Start loading litellm, if there are models for it. Other requests do not wait."""
        self._loading = self._loading or asyncio.create_task(self._translator.start())
        return self._loading

    async def reconfigure(self, settings: Settings) -> None:
        """If the new models are wrong, nothing changes."""
        old = self._settings
        if (settings.model_list, settings.router_settings) != (old.model_list, old.router_settings):
            translator = Translator(settings)
            await (loading := asyncio.create_task(translator.start()))
            self._translator, translator, self._loading = translator, self._translator, loading
            await translator.close()
        self._settings = settings

    async def send(self, outbound: Outbound) -> Reply:
        if outbound.model == ECHO:
            return echo(outbound)
        if outbound.dialect and self.translates(outbound.model):
            try:
                await asyncio.shield(self.load())
            except ConfigError as error:
                raise Refusal(503, str(error)) from None
            return await self._translator.send(outbound)
        if (outbound.method, outbound.path) == ("GET", "/v1/models") and self._translator.models:
            return await self._list_models(outbound)
        named = unquote(outbound.path).removeprefix("/v1/models/")
        if outbound.method == "GET" and named in self._translator.models:
            return ReadyReply(200, dumps(_listed(named)))
        silence = self._settings.limits.upstream_silence_seconds
        return await self._relay.send(outbound, self.upstream(outbound.provider), silence)

    async def complete(self, model: str, prompt: str) -> str:
        """Ask a model one question of our own, under the configured credentials."""
        anthropic = model.startswith("claude") and not self.translates(model)
        path, provider = (
            ("/v1/messages", "anthropic") if anthropic else ("/v1/chat/completions", "openai")
        )
        fields = {"model": model, "messages": [{"role": "user", "content": prompt}]}
        headers = [(b"content-type", b"application/json")]
        headers += [(b"anthropic-version", b"2023-06-01")] if anthropic else []
        body, dialect = (
            dumps(fields | ({"max_tokens": 1024} if anthropic else {})),
            MAIN_ROUTES[path],
        )
        reply = await self.send(
            Outbound("POST", path, "", headers, body, provider, dialect.name, model)
        )
        try:
            data = as_dict(try_loads(await read_all(reply)))
        finally:
            await reply.close()
        if reply.status != 200:
            raise Refusal(502, f"The provider answered {reply.status} for the model {model}.")
        reader = dialect.reader()
        reader.read_whole(data)
        return "".join(part.visible_text for part in reader.parts())

    async def close(self) -> None:
        if self._loading:
            self._loading.cancel()
            await asyncio.gather(self._loading, return_exceptions=True)
        await self._relay.close()
        await self._translator.close()

    async def _list_models(self, outbound: Outbound) -> Reply:
        """Ours, and the provider's if it will list them."""
        upstream, listing = self.upstream(outbound.provider), {}
        if (
            upstream.api_key
            or upstream.headers
            or any(n in CREDENTIALS for n, _ in outbound.headers)
        ):
            try:
                reply = await self._relay.send(
                    replace(outbound, decode=True), upstream, _LIST_SECONDS
                )
                try:
                    listing = (
                        as_dict(try_loads(await read_all(reply))) if reply.status == 200 else {}
                    )
                finally:
                    await reply.close()
            except Refusal:
                pass  # a gateway may have no provider but those of its own list
        names = self._translator.models
        theirs = [
            each for each in as_list(listing.get("data")) if as_dict(each).get("id") not in names
        ]
        ours = list(map(_listed, names))
        merged = {"object": "list", "has_more": False} | listing | {"data": ours + theirs}
        return ReadyReply(200, dumps(merged))


def _listed(name: str) -> Json:
    """A model of ours, with the fields of both providers' lists."""
    openai = {"object": "model", "owned_by": "briefgate", "created": 0}
    anthropic = {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    return {"id": name, **openai, **anthropic}
