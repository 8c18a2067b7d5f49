"""A model on loopback that speaks the APIs of Anthropic and OpenAI. It makes the calls it is given, and ends."""

import json
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWER = "Done."
TITLE = "Zoo chores"
"""The chat API's reply to a request on the side."""
REFUSAL = "The zoo is closed"
"""Among the calls, it makes the model refuse that request and all later ones, in these words."""
TOKENS_IN = 70
TOKENS_OUT = 7
TOKENS_CACHED = 30
"""These three are what the chat API reports for each request. Its prompt is `TOKENS_IN` plus `TOKENS_CACHED`."""


@contextmanager
def mock_model(calls=()):
    """Yield a server whose `requests` fill with the bodies that it is sent. `calls` are in the API's own form."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.requests = []
    server.side_requests = []
    server.calls = list(calls)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        if path not in (*_EVENT_APIS, _CHAT_API):
            self.send_error(404)
            return
        if body.get("tools") and self.server.calls[:1] == [REFUSAL]:
            error = {"error": {"type": "invalid_request_error", "message": REFUSAL}}
            self._send("application/json", json.dumps(error), HTTPStatus.BAD_REQUEST)
            return
        call = None
        if body.get("tools"):
            self.server.requests.append(body)
            call = self.server.calls.pop(0) if self.server.calls else None
            call = call(body) if callable(call) else call
        else:  # such as a request for a title
            self.server.side_requests.append(body)
        name = f"id{uuid.uuid4().hex}"
        if path in _EVENT_APIS:
            events = _EVENT_APIS[path](call, name)
            self._stream(f"event: {event['type']}\ndata: {json.dumps(event)}" for event in events)
        elif body.get("stream"):
            chunks = map(json.dumps, _chunks(_completion(body, call, name)))
            self._stream(f"data: {data}" for data in (*chunks, "[DONE]"))
        else:
            self._send("application/json", json.dumps(_completion(body, call, name)))

    def do_CONNECT(self):
        """Refuse an agent that has the mock as its proxy. It may hang up before it has the answer."""
        with suppress(ConnectionError):
            self.send_error(HTTPStatus.FORBIDDEN)

    def _stream(self, events):
        self._send("text/event-stream", "".join(f"{event}\n\n" for event in events))

    def _send(self, content_type, text, status=HTTPStatus.OK):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _messages(call, name):
    block = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": ANSWER}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{name}", "name": call["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call["input"])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": name, "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(call, name):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]}
    if call:
        item = call | {"call_id": name}
    return [
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"id": name}},
    ]


def _completion(request, call, name):
    message = {"role": "assistant", "content": ANSWER if request.get("tools") else TITLE}
    if call:
        function = {"name": call["name"], "arguments": json.dumps(call["input"])}
        message["content"] = None
        message["tool_calls"] = [{"index": 0, "id": f"call_{name}", "type": "function", "function": function}]
    usage = {
        "prompt_tokens": TOKENS_IN + TOKENS_CACHED,
        "completion_tokens": TOKENS_OUT,
        "total_tokens": TOKENS_IN + TOKENS_CACHED + TOKENS_OUT,
        "prompt_tokens_details": {"cached_tokens": TOKENS_CACHED},
    }
    return {
        "id": name,
        "object": "chat.completion",
        "created": int(time.time()),
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if call else "stop"}],
        "usage": usage,
    }


def _chunks(completion):
    """Return a completion as it is streamed: the message, and then the reason for stopping with the usage."""
    (choice,) = completion["choices"]
    chunk = completion | {"object": "chat.completion.chunk"}
    return [
        chunk | {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}], "usage": None},
        chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
    ]


_EVENT_APIS = {"/v1/messages": _messages, "/v1/responses": _responses}
_CHAT_API = "/v1/chat/completions"
