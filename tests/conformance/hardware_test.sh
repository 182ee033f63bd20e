#!/usr/bin/env bash
# A test that needs a real GPU skips without one, and fails instead if INLAY_REQUIRE names its
# backend. Runs from the root, under `tests/drivers/simulate cuda`.
set -euo pipefail
# shellcheck source=/dev/null
source tests/cases.sh

# gives STATUS PATTERN [NAME=VALUE...]: and no case has run.
gives() {
    local status=0 output
    output=$(env -u INLAY_REQUIRE "${@:3}" tests/conformance/conformance_test_program \
        --hardware cuda 2>&1) || status=$?
    # shellcheck disable=SC2053
    [[ $status == "$1" && $output == *$2* && $output != *' OK ]'* ]] ||
        fail "status $status, and no '$2' in: ${output//[/(}"
}

skipped=$'\n''\[  SKIPPED \]'
check skips_without_a_device gives 0 "needs a real GPU*cuInit*$skipped" INLAY_SIM_DEVICES=0
check skips_on_a_simulated_device gives 0 "needs a real GPU*simulated*$skipped"
check skips_if_others_are_required gives 0 "$skipped" INLAY_REQUIRE=hip,ze
check fails_without_a_required_device gives 1 'INLAY_REQUIRE*cuda*cuInit' \
    INLAY_REQUIRE=hip,cuda INLAY_SIM_DEVICES=0
check a_simulated_device_is_not_enough gives 1 'INLAY_REQUIRE*simulated' INLAY_REQUIRE=cuda
check a_misspelt_requirement_fails gives 1 'INLAY_REQUIRE*"nvidia"' INLAY_REQUIRE=nvidia
finish
