- id: agent-audit-lint
  name: agent-audit lint
  description: Check changed skills and agents for faults that need no model to find.
  entry: agent-audit lint
  language: python
  files: (?i)(^|/)skill\.md$|\.agent\.md$|(^|/)\.claude/agents/.+\.md$
  require_serial: true
