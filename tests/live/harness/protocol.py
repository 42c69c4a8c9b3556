"""The four model APIs, each reduced to parsing a request and formatting one response."""

import json
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    """A tool call. `arguments` is a string for a free-form tool."""

    name: str
    arguments: Json | str
    namespace: str | None = None


@dataclass(frozen=True)
class Conversation:
    user_text: str
    call_count: int
    tools: list[str]


Completion = ToolCall | str


@dataclass(frozen=True)
class ModelProtocol:
    """`format_response` takes the path, body, completion and token count; it returns a document or a list of events."""

    parse_request: Callable[[Json], Conversation]
    format_response: Callable[[str, Json, Completion, int], Json | list[Json]]


def _generate_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


def _extract_user_text(messages: Iterable[Json], key: str) -> str:
    texts: list[str] = []
    for message in messages:
        if message.get("role") == "user":
            body = message[key]
            texts += [body] if isinstance(body, str) else [part.get("text", "") for part in body]
    return "\n".join(texts)


def _parse_messages_request(body: Json) -> Conversation:
    messages = body.get("messages", [])
    blocks = [block for message in messages if isinstance(message["content"], list) for block in message["content"]]
    return Conversation(
        _extract_user_text(messages, "content"),
        sum(block["type"] == "tool_use" for block in blocks),
        [tool["name"] for tool in body.get("tools", [])],
    )


def _format_messages_response(path: str, body: Json, completion: Completion, token_count: int) -> Json | list[Json]:
    if "count_tokens" in path:
        return {"input_tokens": 1}
    start_block: Json
    if isinstance(completion, ToolCall):
        start_block = {
            "type": "tool_use",
            "id": _generate_id("toolu"),
            "name": completion.name,
            "input": {},
        }
        complete_block = start_block | {"input": completion.arguments}
        delta = {
            "type": "input_json_delta",
            "partial_json": json.dumps(completion.arguments),
        }
    else:
        start_block = {"type": "text", "text": ""}
        complete_block = start_block | {"text": completion}
        delta = {"type": "text_delta", "text": completion}
    stop_fields = {"stop_reason": "tool_use" if isinstance(completion, ToolCall) else "end_turn"}
    usage = {"input_tokens": token_count, "output_tokens": 1}
    message = {
        "type": "message",
        "id": _generate_id("msg"),
        "role": "assistant",
        "model": body["model"],
        "content": [],
        "usage": usage,
    }
    if not body.get("stream"):
        return message | stop_fields | {"content": [complete_block]}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": start_block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop_fields, "usage": usage},
        {"type": "message_stop"},
    ]


def _parse_chat_request(body: Json) -> Conversation:
    messages = body.get("messages", [])
    return Conversation(
        _extract_user_text(messages, "content"),
        sum(len(message.get("tool_calls") or []) for message in messages),
        [tool.get("function", {}).get("name") for tool in body.get("tools") or []],
    )


def _format_chat_response(_path: str, body: Json, completion: Completion, token_count: int) -> Json | list[Json]:
    message: Json = {"role": "assistant", "content": completion}
    if isinstance(completion, ToolCall):
        function = {"name": completion.name, "arguments": json.dumps(completion.arguments)}
        call = {
            "index": 0,
            "type": "function",
            "id": _generate_id("call"),
            "function": function,
        }
        message |= {"content": "", "tool_calls": [call]}
    stop_fields = {
        "index": 0,
        "finish_reason": "tool_calls" if "tool_calls" in message else "stop",
    }
    usage = {"usage": {"prompt_tokens": token_count, "completion_tokens": 1, "total_tokens": token_count + 1}}
    envelope = {"id": _generate_id("chat"), "created": 1, "model": body["model"]}
    if not body.get("stream"):
        return envelope | usage | {"object": "chat.completion", "choices": [stop_fields | {"message": message}]}
    envelope["object"] = "chat.completion.chunk"
    return [
        envelope | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        envelope | usage | {"choices": [stop_fields | {"delta": {}}]},
    ]


def _parse_responses_request(body: Json) -> Conversation:
    items = body.get("input", [])
    return Conversation(
        _extract_user_text(items, "content"),
        sum(item.get("type") in ("function_call", "custom_tool_call") for item in items),
        [tool.get("name", tool["type"]) for group in body.get("tools") or [] for tool in group.get("tools", [group])],
    )


def _format_responses_response(_path: str, _body: Json, completion: Completion, token_count: int) -> list[Json]:
    item: Json
    if isinstance(completion, str):
        content = [{"type": "output_text", "text": completion}]
        item = {"type": "message", "role": "assistant", "content": content}
    else:
        item = {
            "call_id": _generate_id("call"),
            "name": completion.name,
            "namespace": completion.namespace,
        }
        if isinstance(completion.arguments, str):
            item |= {"type": "custom_tool_call", "input": completion.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(completion.arguments)}
    response = {"id": _generate_id("resp")}
    usage = {"usage": {"input_tokens": token_count, "output_tokens": 1, "total_tokens": token_count + 1}}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response | usage},
    ]


def _parse_gemini_request(body: Json) -> Conversation:
    contents = body.get("contents", [])
    groups = [group.get("functionDeclarations", []) for group in body.get("tools") or []]
    return Conversation(
        _extract_user_text(contents, "parts"),
        sum("functionCall" in part for content in contents for part in content["parts"]),
        [tool["name"] for group in groups for tool in group],
    )


def _format_gemini_response(path: str, _body: Json, completion: Completion, token_count: int) -> Json | list[Json]:
    if "countTokens" in path:
        return {"totalTokens": 1}
    part: Json = {"text": completion}
    if isinstance(completion, ToolCall):
        part = {"functionCall": {"name": completion.name, "args": completion.arguments}}
    document = {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": token_count, "totalTokenCount": token_count + 1},
    }
    return [document] if "streamGenerateContent" in path else document


MESSAGES = ModelProtocol(_parse_messages_request, _format_messages_response)
CHAT = ModelProtocol(_parse_chat_request, _format_chat_response)
RESPONSES = ModelProtocol(_parse_responses_request, _format_responses_response)
GEMINI = ModelProtocol(_parse_gemini_request, _format_gemini_response)
