# Read by bash before a command check, through BASH_ENV. `!`, a pipe, `||` or a redirection would hide that a
# program crashed, so that is written down in /dev/shm as it happens.

command_not_found_handle() { echo "$1" >> /dev/shm/missing; echo "$1: command not found" >&2; return 127; }

# The agent's own scripts run as they are.
case $0 in check | /opt/evals/*) ;; *) return ;; esac

_keep_errors() {
    local errors=/dev/shm/errors-$BASHPID-$RANDOM code=0
    command "$@" 2> "$errors" || code=$?
    command cat "$errors" >&2
    [ "$code" = 0 ] || command cat "$errors" >> /dev/shm/errors
    # With -s, only the exit code shows it.
    case $1$code in *grep2) [ -s "$errors" ] || echo "grep: a file: No such file" >> /dev/shm/errors ;; esac
    return "$code"
}
for _program in python python3 node ruby perl bash sh grep egrep rg jq sed awk cat head tail timeout xargs \
    env cut sort wc tr find diff cmp /usr/bin/python3 /usr/bin/env $OWN_SCRIPTS; do
    type -P "$_program" > /dev/null && eval "$_program() { _keep_errors $_program \"\$@\"; }"
done

set -o functrace
trap 'case ${PIPESTATUS[*]} in *[1-9]*) echo "${PIPESTATUS[*]}" >> /dev/shm/codes ;; esac' DEBUG EXIT
