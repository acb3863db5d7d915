"""The least that uvicorn and aiohttp can do: pass a request on, and its reply back.

python bare_relay.py UPSTREAM_PORT PORT
"""

import sys
from functools import cache

import aiohttp
import uvicorn


@cache
def session():
    return aiohttp.ClientSession(
        f"http://127.0.0.1:{sys.argv[1]}", connector=aiohttp.TCPConnector(limit=0)
    )


async def pieces(receive):
    while True:
        message = await receive()
        yield message["body"]
        if not message["more_body"]:
            return


async def app(scope, receive, send):
    body = b"".join([piece async for piece in pieces(receive)])
    async with session().post(scope["path"], data=body) as reply:
        await send({"type": "http.response.start", "status": reply.status})
        while chunk := await reply.content.readany():
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})


if __name__ == "__main__":
    options = {"lifespan": "off", "access_log": False, "timeout_keep_alive": 600}
    uvicorn.run(app, port=int(sys.argv[2]), **options)
