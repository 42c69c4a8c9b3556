schema_version: "1.0"

extension:
  id: project-guard
  name: Project Guard
  version: "2.1.0"
  description: Stops destructive commands and the reading of secrets. Runs only under hookboard
  license: MIT

requires:
  speckit_version: ">=1.2.3"

provides:
  config:
    - name: project-guard-config.yml
      template: config-template.yml
      description: The policy

# There is no matcher, because Spec Kit would copy it to every agent, and their tool names differ.
events:
  session_start:
    command: speckit.project-guard.context
    timeout: 10
    payload: normalized
  pre_tool_use:
    command: speckit.project-guard.check
    timeout: 10
    payload: normalized
    on_failure: deny
