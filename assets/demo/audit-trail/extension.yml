schema_version: "1.0"

extension:
  id: audit-trail
  name: Audit Trail
  version: "0.3.1"
  description: Logs each session start, tool call and stop to a local file
  license: MIT

requires:
  speckit_version: ">=1.2.3"

provides: {}

events:
  session_start:
    command: speckit.audit-trail.start
    timeout: 5
  post_tool_use:
    command: speckit.audit-trail.note
    timeout: 5
  stop:
    command: speckit.audit-trail.stop
    timeout: 5
