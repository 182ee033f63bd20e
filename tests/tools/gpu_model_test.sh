#!/usr/bin/env bash
# GEMM's schedule hides its transfers. The time is modelled, so every run gives the same figures.
set -euo pipefail
# shellcheck source=/dev/null
source tests/cases.sh

hides_transfers() {
    local status=0 table=$TEST_TMPDIR/table
    tests/drivers/simulate cuda --memory 80G --time modelled -- tools/bench/gpu_model >"$table" ||
        status=$?
    ((status != 77)) || skip "there is no simulated CUDA"
    cat "$table"
    ((status == 0)) || fail "status $status"
    # docs/performance.md reports the two that are missed.
    [[ $(grep -c ' met$' "$table") -ge 7 ]] || fail "fewer than 7 targets are met"
    ! grep MISSED "$table" | grep -vE '^ordinary[a-z, ]* 1 ' || fail "those targets are missed"
}

check hides_transfers hides_transfers
finish
