#!/bin/sh
# Lets the answerer read a request and write an answer without a prompt, and nothing else.
# On the calls of every other agent it says nothing, so the user's own permissions decide.
# A quote inside a JSON string is escaped, so the text of an answer cannot pass for one of these keys.
call=$(cat)
has() { printf '%s' "$call" | grep -Eq "$1"; }
has '[{,] ?"agent_type": ?"agent-audit:answerer"' || exit 0

folder='[{,] ?"file_path": ?"[^"]*[/\\]\.agent-audit-host-[a-z0-9_]+(/|\\\\)[0-9a-f]+'
decision=deny
if has "$folder"'\.answer\.txt"' || { has "$folder"'\.request\.txt"' && has '[{,] ?"tool_name": ?"Read"'; }; then
  decision=allow
fi
printf '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "%s", "permissionDecisionReason": "%s"}}\n' \
  "$decision" "The answerer may only read its request and write its answer."
