schema_version: "1.0"

extension:
  id: pipeline-guard
  name: Pipeline Guard
  version: "2.1.0"
  description: Enforces phases, scopes and verdicts for subagents, and writes an audit log. Runs only under hookboard
  license: MIT

requires:
  speckit_version: ">=1.2.3"

provides:
  config:
    - name: pipeline-guard-config.yml
      template: config-template.yml
      description: The policy

# There is no matcher, because Spec Kit would copy it to every agent, and their tool names differ.
events:
  session_start:
    command: speckit.pipeline-guard.settings
    timeout: 10
    payload: normalized
  pre_tool_use:
    command: speckit.pipeline-guard.check
    timeout: 10
    payload: normalized
    on_failure: deny
  post_tool_use:
    command: speckit.pipeline-guard.audit
    timeout: 10
    payload: normalized

# Spec Kit has no subagent events, and ignores this block.
hookboard:
  events:
    subagent_start:
      command: speckit.pipeline-guard.brief
      timeout: 10
      payload: normalized
    subagent_stop:
      command: speckit.pipeline-guard.verdict
      timeout: 10
      payload: normalized
