"""The hook of the differential test: `probe.py RECORDS_DIRECTORY NAME [FILTER...]`.

It records its input, then prints the output that NAME selects, using only Claude Code's protocol.
It ignores a payload that does not contain every FILTER.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

records_directory, name, *payload_filters = sys.argv[1:]
payload_text = sys.stdin.read()
payload = json.loads(payload_text)
event = payload["hook_event_name"]
marker = f"output-{name}-end"


def read_messages(role: str) -> list[list[dict[str, Any]]]:
    """Returns the content blocks of each message of `role` in the transcript."""
    path = Path(payload["transcript_path"])
    lines = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    contents = (line["message"]["content"] for line in lines if line.get("type") == role)
    return [[{"type": "text", "text": content}] if isinstance(content, str) else content for content in contents]


def read_last_message(role: str) -> str:
    texts = ["".join(block.get("text", "") for block in blocks) for blocks in read_messages(role)]
    return next(filter(None, reversed(texts)), "")


def read_tool_calls() -> list[dict[str, Any]]:
    """Returns each `tool_use` block of the transcript, with its `tool_result` block under `result`."""
    results = {block.get("tool_use_id"): block for blocks in read_messages("user") for block in blocks}
    blocks = (block for blocks in read_messages("assistant") for block in blocks)
    return [block | {"result": results.get(block["id"], {})} for block in blocks if block["type"] == "tool_use"]


def format_hook_specific_output(**fields: object) -> str:
    return json.dumps({"hookSpecificOutput": {"hookEventName": event, **fields}})


def build_output(kind: str) -> tuple[str, str, int]:
    """Returns the stdout, stderr and exit code for `kind`."""
    deny = format_hook_specific_output(permissionDecision="deny", permissionDecisionReason=marker)
    arguments = payload.get("tool_input", {})
    rewritten = arguments | {"command": arguments.get("command", "").replace(name, f"new-{name}")}
    outputs = {
        "exit2": ("", marker, 2),
        "exit2stdout": (marker, "", 2),
        "exit1": ("", marker, 1),
        "deny": (deny, "", 0),
        "denyexit1": (deny, "", 1),
        "block": (json.dumps({"decision": "block", "reason": marker}), "", 0),
        "bareblock": (json.dumps({"decision": "block"}), "", 0),
        "topdeny": (json.dumps({"decision": "deny", "reason": marker}), "", 0),
        "unnamed": (json.dumps({"hookSpecificOutput": {"permissionDecision": "deny"}}), "", 0),
        "prefixed": (f"checking\n{deny}", "", 0),
        "malformed": (deny.replace('"deny"', "deny"), "", 0),
        "text": (marker, "", 0),
        "data": (json.dumps({"additionalContext": marker}), "", 0),
        "echo": (json.dumps(payload | {"note": marker}), "", 0),
        "context": (format_hook_specific_output(additionalContext=marker), "", 0),
        "rewrite": (format_hook_specific_output(updatedInput=rewritten), "", 0),
        "message": (json.dumps({"systemMessage": marker}), "", 0),
    }
    if kind == "timeout":
        time.sleep(30)
        return outputs["deny"]
    return outputs.get(kind, ("", "", 0))


if all(word in payload_text for word in payload_filters):
    record: dict[str, Any] = {"payload": payload, "directory": os.getcwd(), "environment": dict(os.environ)}
    if event == "Stop":
        record |= {"prompt": read_last_message("user"), "answer": read_last_message("assistant")}
        record["tool_calls"] = read_tool_calls()
    Path(records_directory, f"{name}.{time.time_ns()}.{os.getpid()}").write_text(json.dumps(record))
    if not payload.get("stop_hook_active"):
        stdout, stderr, exit_code = build_output(name.split("-")[-1])
        print(stdout)
        print(stderr, file=sys.stderr)
        sys.exit(exit_code)
