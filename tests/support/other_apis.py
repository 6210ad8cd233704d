"""A stand-in on loopback for the three APIs that Codex, Gemini CLI and OpenCode speak.

`api.answer` is a function from a `Request` to a step: `{"text": ...}`, `{"tool": ..., "input": ...}`,
`{"status": 401}`, or `{"wait": seconds}` for no answer. `api.requests` holds all that arrived.
"""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def strings(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for each in value for text in strings(each)]
    return [value] if isinstance(value, str) else []


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        """All that the model is told, less the definitions of its tools."""
        return "\n".join(strings({key: value for key, value in self.body.items() if key != "tools"}))

    @property
    def tools(self):
        offered = self.body.get("tools") or []
        listed = [each for tool in offered for each in tool.get("functionDeclarations") or [tool.get("function", tool)]]
        return [each.get("name") or each.get("type") for each in listed]

    @property
    def results(self):
        """How many tool calls have been answered."""
        items = self.body.get("input") or self.body.get("messages") or []
        parts = [part for content in self.body.get("contents", []) for part in content["parts"]]
        answered = [each for each in items if each.get("role") == "tool" or each.get("type", "").endswith("_output")]
        return len(answered) + sum("functionResponse" in part for part in parts)


def _responses(step, serial):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step.get("text")}]}
    if isinstance(step.get("input"), str):
        item = {"type": "custom_tool_call", "call_id": serial, "name": step["tool"], "input": step["input"]}
    elif "tool" in step:
        item = {"type": "function_call", "call_id": serial, "name": step["tool"], "namespace": step.get("namespace")}
        item["arguments"] = json.dumps(step["input"])
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    return [
        {"type": "response.created", "response": {"id": serial}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": serial, "usage": usage}},
    ]


def _gemini(step, serial):
    part = {"functionCall": {"name": step["tool"], "args": step["input"]}} if "tool" in step else {"text": step["text"]}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}
    candidate = {"finishReason": "STOP", "content": {"role": "model", "parts": [part]}}
    return [{"candidates": [candidate], "usageMetadata": usage}]


def _chat(step, serial):
    delta, reason = {"role": "assistant", "content": step.get("text")}, "stop"
    if "tool" in step:
        function = {"name": step["tool"], "arguments": json.dumps(step["input"])}
        delta["tool_calls"] = [{"index": 0, "id": serial, "type": "function", "function": function}]
        reason = "tool_calls"
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    return [{"id": serial, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}], "usage": usage}]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = Request(
            self.path, dict(self.headers), json.loads(self.rfile.read(int(self.headers["content-length"])))
        )
        self.server.requests.append(request)
        step = self.server.answer(request)
        if "wait" in step:
            return self.server.closed.wait(step["wait"])
        if status := step.get("status"):
            error = {"code": status, "message": step.get("message", "The mock refuses."), "type": step.get("type")}
            return self._send(status, "application/json", json.dumps({"error": error}))
        dialect = _responses if "/responses" in self.path else _chat if "/chat/" in self.path else _gemini
        events = dialect(step, f"call_{len(self.server.requests)}")
        if ":generateContent" in self.path:
            return self._send(200, "application/json", json.dumps(events[0]))
        return self._send(200, "text/event-stream", "".join(f"data: {json.dumps(each)}\n\n" for each in events))

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class OtherAPIs(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests = []
        self.closed = threading.Event()
        self.answer = lambda request: {"text": "OK"}

    def play(self, *steps):
        """One step after each tool call. The last repeats."""
        self.answer = lambda request: steps[min(request.results, len(steps) - 1)]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()
