"""Exit code 2 denies the call, with standard error as the reason. Exit code 0 with no output allows it."""

import json
import sys

payload = json.load(sys.stdin)
# Under specify's own dispatcher the payload is the agent's native one.
arguments = payload.get("toolInput") or payload.get("tool_input") or payload.get("toolArgs") or {}

if "--no-verify" in str(arguments.get("command", "")):
    print("Do not skip git hooks: fix what they report.", file=sys.stderr)
    sys.exit(2)
