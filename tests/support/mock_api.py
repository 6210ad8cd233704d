"""Scriptable stand-in for the Anthropic Messages API. Stdlib only, binds 127.0.0.1.

The `claude` fixture starts one and points the pinned binary at it:

    claude.rules += [...]
    claude.requests   # [{"time", "path", "auth", "rule", "step", "body"}, ...]

A script is a list of rules. The first rule whose conditions all hold answers;
with no match the answer is the text "OK".

    [{"user": "write a haiku",
      "steps": [{"tool": "Skill", "input": {"skill": "demo:haiku"}},
                {"text": "Done."}]}]

Conditions (all optional; regular expressions, searched with DOTALL):
    user      text of any non-assistant message (tool results excluded)
    system    the system prompt
    model     the model id
    has_tool  exact name of a tool offered in the request

The step played is the number of assistant messages after the first message that
matched `user`, and the last step repeats. That needs no session state, so parallel
runs and subagents can share one server.

Step keys:
    text          a text block
    tool, input   one tool call;  tools: [{"tool", "input"}, ...] for several
    stop_reason   default: "tool_use" if there is a tool call, else "end_turn"
    usage         overrides {"input_tokens": 100, "output_tokens": 20}
    delay         seconds to wait before answering
    status        answer with this HTTP error instead (optional: message, headers)
    disconnect    true: drop the connection half-way through the answer
    stream_error  an error type to send as an SSE error event half-way through
    cycle         [step, ...]: the next one on each hit (flaky runs, judge votes)

From Python, a step may also be a function: request body -> step.
"""

import itertools
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

READING = "You review one edit"
"""Unless a rule has this as its `system`, the drafter finds no change in an edit, and its requests are not recorded."""
_NO_CHANGE = ({"tool": "StructuredOutput", "input": {"cases": []}}, {"text": "Done."})
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def text_of(content):
    """Join the text blocks of a `content` or `system` value."""
    if isinstance(content, str):
        return content
    return "\n".join(b["text"] for b in content or [] if b.get("type") == "text")


def step_index(rule, body):
    """Return which step of `rule` answers this request, or None if it does not apply."""
    for key, text in (("system", text_of(body.get("system"))), ("model", body.get("model", ""))):
        if key in rule and not re.search(rule[key], text, re.S):
            return None
    if "has_tool" in rule and rule["has_tool"] not in [t.get("name") for t in body.get("tools", [])]:
        return None
    messages = body.get("messages", [])
    for i, message in enumerate(messages):
        if message["role"] != "assistant" and re.search(rule.get("user", ""), text_of(message["content"]), re.S):
            return sum(m["role"] == "assistant" for m in messages[i:])
    return None


def build_message(step, model, serial):
    content = [{"type": "text", "text": step["text"]}] if "text" in step else []
    calls = step.get("tools", [step] if "tool" in step else [])
    for i, call in enumerate(calls):
        content.append(
            {"type": "tool_use", "id": f"toolu_{serial:04d}_{i}", "name": call["tool"], "input": call.get("input", {})}
        )
    return {
        "id": f"msg_{serial:04d}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_sequence": None,
        "stop_reason": step.get("stop_reason", "tool_use" if calls else "end_turn"),
        "usage": {"input_tokens": 100, "output_tokens": 20, **step.get("usage", {})},
    }


def stream_events(message):
    start = {**message, "content": [], "stop_reason": None, "usage": {**message["usage"], "output_tokens": 1}}
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": message["usage"]["output_tokens"]},
    }
    yield {"type": "message_stop"}


def error_body(kind, message):
    return {"type": "error", "error": {"type": kind, "message": message}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *args):
        pass

    def do_GET(self):
        self.send_json(404, error_body("not_found_error", "mock: no such endpoint"))

    def do_HEAD(self):
        self.send_bytes(200, "text/plain", b"")

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.split("?")[0]
        if path == "/v1/messages/count_tokens":
            return self.send_json(200, {"input_tokens": 100})
        if path != "/v1/messages":
            return self.do_GET()
        body = json.loads(raw)
        auth = "bearer" if "Authorization" in self.headers else "x-api-key" if "x-api-key" in self.headers else None
        step, serial = self.server.choose(body, self.path, auth)
        time.sleep(step.get("delay", 0))
        if "status" in step:
            kind = ERROR_TYPES.get(step["status"], "api_error")
            return self.send_json(
                step["status"], error_body(kind, step.get("message", f"mock {kind}")), step.get("headers")
            )
        message = build_message(step, body.get("model"), serial)
        if not body.get("stream"):
            broken = step.get("disconnect") or step.get("stream_error")
            return self.send_bytes(200, "application/json", json.dumps(message).encode(), missing=broken)
        events = list(stream_events(message))
        if step.get("disconnect"):
            events = events[:3]
        elif step.get("stream_error"):
            events = [*events[:3], error_body(step["stream_error"], "mock stream error")]
        data = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        return self.send_bytes(200, "text/event-stream", data.encode(), missing=step.get("disconnect"))

    def send_json(self, status, value, headers=None):
        self.send_bytes(status, "application/json", json.dumps(value).encode(), headers)

    def send_bytes(self, status, content_type, data, headers=None, missing=False):
        """With `missing`, promise more bytes than are sent and then hang up."""
        try:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(data) + (1000 if missing else 0)))
            for name, value in (headers or {}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:  # the client gave up first
            self.close_connection = True
        if missing:
            time.sleep(0.1)
            self.close_connection = True


class MockAPI(ThreadingHTTPServer):
    def __init__(self, rules=()):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.rules, self.requests = list(rules), []
        self._cycles, self._lock = {}, threading.Lock()

    def choose(self, body, path, auth):
        """Record the request and return (step, serial number)."""
        with self._lock:
            if READING in text_of(body.get("system")) and not any(rule.get("system") == READING for rule in self.rules):
                return _NO_CHANGE[any(message["role"] == "assistant" for message in body["messages"])], 0
            step, where = {"text": "OK"}, (None, None)
            for number, rule in enumerate(self.rules):
                index = step_index(rule, body)
                if index is not None:
                    index = min(index, len(rule["steps"]) - 1)
                    step, where = rule["steps"][index], (number, index)
                    break
            if callable(step):
                step = step(body)
            if "cycle" in step:
                step = next(self._cycles.setdefault(where, itertools.cycle(step["cycle"])))
            record = {"time": time.time(), "path": path, "auth": auth, "rule": where[0], "step": where[1], "body": body}
            self.requests.append(record)
            return step, len(self.requests)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exc):
        self.shutdown()
        self.server_close()
