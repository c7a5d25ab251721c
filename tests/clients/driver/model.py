"""A scripted stand-in for the model, on loopback, in the four wire formats that the clients speak.

A conversation is a list of turns. A turn is a final answer as a string, or a list of tool calls, each
``{"name": ..., "input": ...}``. Once the list runs out, every answer is "done".

Subagents and judges hold conversations of their own. Each is scripted under a marker: a word in the
prompt that opens it.
"""

from __future__ import annotations

import contextlib
import json
import threading
import time
import uuid
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile
from typing import Any

Json = dict[str, Any]
Turn = str | list[Json]

MAIN = "main"


class Model(ThreadingHTTPServer):
    """Answers from the script, and keeps every request that the script answered."""

    def __init__(self, script: dict[str, list[Turn]]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Json] = []
        self._turns = {name: iter(turns) for name, turns in script.items()}
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def take_turn(self, body: Json, received: float) -> Turn:
        conversation = self._conversation_of(body)
        if conversation is None:
            return "ok"
        with self._lock:
            times = {"received": received, "answered": time.monotonic()}
            self.requests.append({"conversation": conversation, "body": body, **times})
            return next(self._turns[conversation], "done")

    def _conversation_of(self, body: Json) -> str | None:
        """Housekeeping, such as a request for a title, offers no tools and has no marker."""
        messages = body.get("messages", [])
        if body.get("tools"):
            messages = list(takewhile(lambda message: message["role"] != "assistant", messages))
        opening = json.dumps(messages)
        markers = (name for name in self._turns if name != MAIN and name in opening)
        return next(markers, MAIN if body.get("tools") else None)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Model

    def do_POST(self) -> None:
        received = time.monotonic()
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        stream = next((stream for end, stream in _STREAMS.items() if path.endswith(end)), None)
        if stream is None:
            # Only token counts are asked for elsewhere.
            self._send("application/json", json.dumps({"input_tokens": 10, "totalTokens": 10}))
        else:
            self._send("text/event-stream", "".join(stream(self.server.take_turn(body, received))))

    def _send(self, content_type: str, text: str) -> None:
        data = text.encode()
        with contextlib.suppress(ConnectionError):  # The client may have given up.
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def _event(kind: str, **fields: Any) -> str:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _anthropic_messages(turn: Turn) -> Iterator[str]:
    usage = {"input_tokens": 10, "output_tokens": 1}
    message = {"id": _new_id("msg"), "type": "message", "role": "assistant", "model": "scripted"}
    yield _event("message_start", message={**message, "content": [], "usage": usage})
    blocks: list[tuple[Json, Json]]
    if isinstance(turn, str):
        blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": turn})]
    else:
        blocks = [
            (
                {"type": "tool_use", "id": _new_id("toolu"), "name": call["name"], "input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(call["input"])},
            )
            for call in turn
        ]
    for index, (block, delta) in enumerate(blocks):
        yield _event("content_block_start", index=index, content_block=block)
        yield _event("content_block_delta", index=index, delta=delta)
        yield _event("content_block_stop", index=index)
    reason = "end_turn" if isinstance(turn, str) else "tool_use"
    yield _event("message_delta", delta={"stop_reason": reason, "stop_sequence": None}, usage=usage)
    yield _event("message_stop")


def _openai_responses(turn: Turn) -> Iterator[str]:
    def item_for(call: Json) -> Json:
        item = {"id": _new_id("fc"), "call_id": _new_id("call"), "name": call["name"]}
        if isinstance(call["input"], str):
            return {**item, "type": "custom_tool_call", "input": call["input"]}
        return {**item, "type": "function_call", "arguments": json.dumps(call["input"])}

    items: list[Json]
    if isinstance(turn, str):
        content = [{"type": "output_text", "text": turn}]
        items = [{"type": "message", "id": _new_id("msg"), "role": "assistant", "content": content}]
    else:
        items = [item_for(call) for call in turn]
    response = {"id": _new_id("resp"), "output": []}
    yield _event("response.created", response=response)
    for index, item in enumerate(items):
        yield _event("response.output_item.done", output_index=index, item=item)
    usage = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
    yield _event("response.completed", response={**response, "output": items, "usage": usage})


def _openai_chat(turn: Turn) -> Iterator[str]:
    choice: Json
    if isinstance(turn, str):
        choice = {"delta": {"role": "assistant", "content": turn}, "finish_reason": "stop"}
    else:
        functions = [{"name": call["name"], "arguments": json.dumps(call["input"])} for call in turn]
        calls = [
            {"index": index, "id": _new_id("call"), "type": "function", "function": function}
            for index, function in enumerate(functions)
        ]
        choice = {"delta": {"role": "assistant", "tool_calls": calls}, "finish_reason": "tool_calls"}
    chunk = {"id": _new_id("chat"), "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    yield f"data: {json.dumps({**chunk, 'choices': [{'index': 0, **choice}]})}\n\ndata: [DONE]\n\n"


def _gemini(turn: Turn) -> Iterator[str]:
    parts: list[Json]
    if isinstance(turn, str):
        parts = [{"text": turn}]
    else:
        parts = [{"functionCall": {"name": call["name"], "args": call["input"]}} for call in turn]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    yield f"data: {json.dumps({'candidates': [candidate]})}\n\n"


_STREAMS = {
    "/messages": _anthropic_messages,
    "/responses": _openai_responses,
    "/chat/completions": _openai_chat,
    ":streamGenerateContent": _gemini,
}
