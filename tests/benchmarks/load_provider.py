"""A provider that costs next to nothing, for measuring what stands in front of it.

It speaks Chat, and the model's name chooses its reply:

    paced   300 chunks, a millisecond apart, so that a proxy gets each by itself
    short   3 chunks
    held    1 chunk, and then nothing until the client leaves

A request's last message says "turn #N." Every tenth reply ends with a context update, and the
others with a tool call.
"""

import asyncio
import json
import re
import sys

CHUNKS = {b"paced": 300, b"short": 3, b"held": 1}
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def chunk(data):
    return b"%x\r\ndata: %s\n\n\r\n" % (len(data) + 8, data)


def event(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return chunk(json.dumps(head | {"choices": [choice]}).encode())


def ending(number):
    if number % 10 == 0:
        update = json.dumps({"discoveries": [f"Finding number {number}."]})
        return event({"content": f"<context_update>{update}</context_update>"}) + event({}, "stop")
    arguments = json.dumps({"file_path": f"src/part{number % 20}/code.py"})
    function = {"name": "Read", "arguments": arguments}
    call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
    return event({"tool_calls": [call]}) + event({}, "tool_calls")


WORDS = [event({"content": f" word{number}"}) for number in range(300)]


async def serve(reader, writer):
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            model = re.search(rb'"model": ?"(\w+)"', body[:200] + body[-30_000:])[1]
            turn = int(body[body.rfind(b"turn #") + 6 :][:12].partition(b".")[0])
            del body
            writer.write(HEAD + event({"role": "assistant", "content": "So,"}))
            for word in WORDS[: CHUNKS[model] - 1]:
                await asyncio.sleep(0.001)
                writer.write(word)
            if model == b"held":
                await reader.read()
            writer.write(ending(turn))
            writer.write(chunk(b"[DONE]") + b"0\r\n\r\n")
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main(port):
    server = await asyncio.start_server(serve, "127.0.0.1", port, backlog=2048, limit=8 << 20)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
