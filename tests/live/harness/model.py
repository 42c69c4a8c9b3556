"""A mock model server on loopback that returns a fixed list of tool calls and records each request."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal

from .protocol import Completion, Json, ModelProtocol, ToolCall

PROMPT = "live-user-prompt"
SUBAGENT_TASK = "live-subagent-task"

# A callable step builds its call from the request text, for calls that depend on an earlier result.
Step = ToolCall | Callable[[str], ToolCall]
RequestSource = Literal["main", "subagent", "other"]


@dataclass(frozen=True)
class Request:
    source: RequestSource
    body: Json
    completion: Completion

    @property
    def text(self) -> str:
        return json.dumps(self.body)


@dataclass
class MockModel:
    protocol: ModelProtocol
    main_steps: Sequence[Step]
    subagent_steps: Sequence[Step]
    # If a request contains a key, its value is appended to the final text.
    conditional_replies: Mapping[str, str]
    # If nonzero, the last step reports this token count, which triggers a compaction.
    final_token_count: int
    requests: list[Request] = field(default_factory=list)

    def complete(self, body: Json) -> Completion:
        """Returns the conversation's next step, or a final text when no steps remain."""
        conversation = self.protocol.parse_request(body)
        source: RequestSource = "other"
        steps: Sequence[Step] = ()
        if conversation.tools and PROMPT in conversation.user_text:
            source, steps = "main", self.main_steps
        elif conversation.tools and SUBAGENT_TASK in conversation.user_text:
            source, steps = "subagent", self.subagent_steps
        # The text is numbered, because some agents detect a repeated response as a loop.
        suffixes = [text for trigger, text in self.conditional_replies.items() if trigger in json.dumps(body)]
        completion: Completion = "\n".join([f"live-answer-{len(self.requests)}", *suffixes])
        if conversation.call_count < len(steps) and not self._has_triggered_compaction():
            step = steps[conversation.call_count]
            completion = step if isinstance(step, ToolCall) else step(json.dumps(body))
        self.requests.append(Request(source, body, completion))
        return completion

    def _has_triggered_compaction(self) -> bool:
        return bool(self.final_token_count) and any(
            request.completion is self.main_steps[-1] for request in self.requests
        )

    def get_token_count(self, completion: Completion) -> int:
        return self.final_token_count if self.final_token_count and completion is self.main_steps[-1] else 1

    @contextmanager
    def serve(self) -> Iterator[str]:
        """Yields the base URL."""
        model = self

        class RequestHandler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                completion = model.complete(body)
                response = model.protocol.format_response(
                    self.path, body, completion, model.get_token_count(completion)
                )
                is_stream = isinstance(response, list)
                text = _format_event_stream(response) if isinstance(response, list) else json.dumps(response)
                self.send_response(200)
                content_type = "text/event-stream" if is_stream else "application/json"
                self.send_header("Content-Type", content_type)
                self.send_header("Content-Length", str(len(text)))
                self.end_headers()
                self.wfile.write(text.encode())

            def do_GET(self) -> None:
                self.send_error(404)

            def log_message(self, format: str, *args: object) -> None:
                """Disables logging: `run_turn` saves the requests."""

        with ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler) as server:
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()


def _format_event_stream(events: list[Json]) -> str:
    frames = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n" for event in events
    ]
    if "choices" in events[0]:
        frames.append("data: [DONE]\n\n")
    return "".join(frames)
