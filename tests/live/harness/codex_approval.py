"""Simulates a user who approves each hook with Codex's /hooks command."""

import hashlib
import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from .protocol import Json

_HASHED_FIELDS = ("additionalContextLimit", "command", "statusMessage", "timeout", "type")
_approvals_by_project: dict[Path, dict[str, str]] = {}


def approve_hooks(project: Path, home: Path, main_checkout: Path | None = None) -> None:
    """Approves the entries as they are now. Codex skips any that change afterwards.

    In a linked worktree, Codex reads the hooks of the main checkout.
    """
    directory = (main_checkout or project) / ".codex"
    files = [directory / "config.toml", directory / "hooks.json", home / ".codex/hooks.json"]
    _approvals_by_project[project] = {
        key: value for file in files if file.exists() for key, value in _compute_approvals(file)
    }


def _compute_approvals(file: Path) -> Iterator[tuple[str, str]]:
    document = (tomllib.loads if file.suffix == ".toml" else json.loads)(file.read_text())
    for native_event, groups in document.get("hooks", {}).items():
        event = re.sub(r"(?<=.)([A-Z])", r"_\1", native_event).lower()
        for group_index, group in enumerate(groups):
            for hook_index, hook in enumerate(group["hooks"]):
                state_key = json.dumps(f"{file}:{event}:{group_index}:{hook_index}")
                yield f"hooks.state.{state_key}.trusted_hash", _hash_hook(event, group, hook)


def _hash_hook(event: str, group: Json, hook: Json) -> str:
    fields = {"async": False} | {key: hook[key] for key in _HASHED_FIELDS if key in hook}
    identity = {"event_name": event, "hooks": [fields]}
    if "matcher" in group:
        identity["matcher"] = group["matcher"]
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def get_approvals(project: Path) -> dict[str, str]:
    """Returns the approvals of `project`, as dotted keys of the user's config.toml."""
    return _approvals_by_project.get(project, {})
