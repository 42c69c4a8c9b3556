"""The agents that can run offline, keyed by their `--agent` value."""

from harness.agent import Agent

from .claude import Claude
from .codebuddy import CodeBuddy
from .codex import Codex
from .copilot import Copilot
from .droid import Droid
from .gemini import Gemini, Qwen
from .opencode import OpenCode, OpenCode2
from .pi import Pi
from .vibe import Vibe

_AGENT_CLASSES = (Claude, CodeBuddy, Codex, Copilot, Droid, Gemini, OpenCode, OpenCode2, Pi, Qwen, Vibe)
AGENTS: dict[str, Agent] = {agent_class().name: agent_class() for agent_class in _AGENT_CLASSES}
