schema_version: "1.0"

extension:
  id: "my-extension"
  name: "my-extension"
  version: "0.1.0"
  description: States a rule at the start of a session, and enforces it

requires:
  speckit_version: ">=1.2.3"

provides: {}

# Commands are found by file name in commands/. They are not listed above, so they do not become slash commands.
# The other events are user_prompt_submit, post_tool_use, stop and session_end.
events:
  session_start:
    command: speckit.my-extension.context
    timeout: 10
  pre_tool_use:
    command: speckit.my-extension.check
    matcher: Bash # matches every agent's shell tool
    payload: normalized # the same keys on every agent
    timeout: 10
