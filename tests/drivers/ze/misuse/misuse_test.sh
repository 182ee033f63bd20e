#!/usr/bin/env bash
# The simulated Level Zero driver catches what it claims to. Runs from the root under `simulate ze`.
set -euo pipefail
# shellcheck source=/dev/null
source tests/cases.sh
ulimit -c 0

# ends ACT STATUS [COMPLAINT]
ends() {
    local status=0 said
    said=$(tests/drivers/ze/misuse/misuse "$1" 2>&1) || status=$?
    [[ $status == "$2" && $said == *"${3-}"* ]] || fail "status $status: $said"
}

while read -r act status complaint; do
    check "$act" ends "$act" "$status" "$complaint"
done <<'END'
proper               0
validated            0
touch                139
unordered            70  race
barrier_with_events  70  race
signalled_twice      70  was not reset
reset_under_a_waiter 70  still waits for the event
narrow_scope         70  scope
no_stype             70  stype
busy_list            70  unfinished work
other_context        70  wrong context
leak                 70  the context still has a live allocation
END
finish
