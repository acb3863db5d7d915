"""A provider that costs next to nothing, for measuring what stands in front of it.

It speaks all three dialects, and the model's name chooses its reply: see `MODELS`. A request's last
message says "turn #N." Every tenth reply ends with a context update, and the others with a call.
"""

import asyncio
import json
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple


class Pace(NamedTuple):
    wait: float
    """Seconds until the first chunk."""
    chunks: int
    gap: float


MODELS = {
    # A millisecond apart, so that a proxy gets each chunk by itself.
    "paced": Pace(0.02, 300, 0.001),
    # Its calls edit a file. Only Messages has it.
    "editing": Pace(0.02, 300, 0.001),
    "real": Pace(1.0, 300, 0.02),
    "short": Pace(0, 3, 0.001),
    # After its chunk, nothing comes until the client leaves.
    "held": Pace(0, 1, 0),
}
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def update(number):
    tag = json.dumps({"discoveries": [f"Finding number {number}."]})
    return f"<context_update>{tag}</context_update>"


def arguments(number):
    return json.dumps({"file_path": f"src/part{number % 20}/code.py"})


class Chat:
    def __init__(self):
        self.opening = self.event({"role": "assistant", "content": "So,"})
        self.words = [self.event({"content": f" word{number}"}) for number in range(300)]

    def event(self, delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
        return chunk(b"data: %s\n\n" % json.dumps(head | {"choices": [choice]}).encode())

    def ending(self, number):
        if number % 10 == 0:
            last = self.event({"content": update(number)}) + self.event({}, "stop")
        else:
            function = {"name": "Read", "arguments": arguments(number)}
            call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
            last = self.event({"tool_calls": [call]}) + self.event({}, "tool_calls")
        return last + chunk(b"data: [DONE]\n\n")


class Messages:
    def __init__(self):
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m"}
        message |= {"content": [], "usage": {"input_tokens": 1, "output_tokens": 1}}
        self.opening = (
            self.event("message_start", message=message)
            + self.event("content_block_start", index=0, content_block={"type": "text", "text": ""})
            + self.text("So,")
        )
        self.words = [self.text(f" word{number}") for number in range(300)]

    def event(self, kind, **fields):
        return chunk(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())

    def text(self, text):
        delta = {"type": "text_delta", "text": text}
        return self.event("content_block_delta", index=0, delta=delta)

    def call(self, number):
        return "Read", arguments(number)

    def ending(self, number):
        if number % 10 == 0:
            last = self.text(update(number)) + self.event("content_block_stop", index=0)
            reason = "end_turn"
        else:
            name, given = self.call(number)
            call = {"type": "tool_use", "id": f"call_{number}", "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": given}
            last = (
                self.event("content_block_stop", index=0)
                + self.event("content_block_start", index=1, content_block=call)
                + self.event("content_block_delta", index=1, delta=delta)
                + self.event("content_block_stop", index=1)
            )
            reason = "tool_use"
        usage = {"output_tokens": 300}
        last += self.event("message_delta", delta={"stop_reason": reason}, usage=usage)
        return last + self.event("message_stop")


class Editing(Messages):
    def call(self, number):
        change = {"old_string": "", "new_string": f"step_{number} = 1"}
        return "Edit", json.dumps({"file_path": f"src/part{number % 3}/code.py"} | change)


class Responses(Messages):
    def __init__(self):
        self.message = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
        self.opening = (
            self.event("response.created", response={"id": "resp_1", "output": []})
            + self.event("response.output_item.added", output_index=0, item=self.message)
            + self.text("So,")
        )
        self.words = [self.text(f" word{number}") for number in range(300)]

    def text(self, text):
        place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
        return self.event("response.output_text.delta", **place, delta=text)

    def ending(self, number):
        """The reply's items repeat its words, so only a model with all 300 chunks suits it."""
        text, last, calls = "So," + "".join(f" word{n}" for n in range(299)), b"", []
        if number % 10 == 0:
            text, last = text + update(number), self.text(update(number))
        else:
            call = {"type": "function_call", "call_id": f"call_{number}", "name": "Read"}
            calls.append(call | {"arguments": arguments(number)})
        output = [self.message | {"content": [{"type": "output_text", "text": text}]}, *calls]
        for index, item in enumerate(output):
            last += self.event("response.output_item.done", output_index=index, item=item)
        response = {"id": "resp_1", "output": output, "status": "completed"}
        return last + self.event("response.completed", response=response)


DIALECTS = {b"completions": Chat(), b"messages": Messages(), b"responses": Responses()}
EDITING = Editing()


async def serve(reader, writer):
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            dialect = DIALECTS[re.search(rb"/(completions|messages|responses)", head)[1]]
            model = re.search(rb'"model": ?"(\w+)"', body[:200] + body[-30_000:])[1].decode()
            turn = int(body[body.rfind(b"turn #") + 6 :][:12].partition(b".")[0])
            del body
            pace = MODELS[model]
            if model == "editing":
                dialect = EDITING
            await asyncio.to_thread(time.sleep, pace.wait)  # the loop's timers are too coarse
            writer.write(HEAD + dialect.opening)
            for word in dialect.words[: pace.chunks - 1]:
                await asyncio.sleep(pace.gap)
                writer.write(word)
            if model == "held":
                await reader.read()
            writer.write(dialect.ending(turn) + chunk(b""))
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main(port):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(200))
    server = await asyncio.start_server(serve, "127.0.0.1", port, backlog=2048, limit=8 << 20)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
