#!/usr/bin/env bash
# The simulate script. Runs from the root, and needs cc, the simulator's sources with the library's
# headers, and a toolkit in CUDA_HOME.
set -euo pipefail
# shellcheck source=/dev/null
source tests/cases.sh

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset INLAY_SIM_LIBRARIES
export INLAY_SIM_CACHE=$scratch/cache

# A tree whose sources may be changed.
mkdir -p "$scratch/tree/tests"
cp -RL include backends runtime "$scratch/tree"
cp -RL tests/drivers "$scratch/tree/tests"
simulate=$scratch/tree/tests/drivers/simulate

# exits STATUS COMPLAINT ARGUMENTS...
exits() {
    local status=0 output
    output=$("$simulate" "${@:3}" 2>"$scratch/stderr") || status=$?
    [[ $status == "$1" && -z $output && $(<"$scratch/stderr") == *"$2"* ]] ||
        fail "simulate ${*:3} gave $status and: $output $(<"$scratch/stderr")"
}

ranks_build_once_and_keep_stdout_clean() {
    local ranks=() rank built
    for rank in 0 1 2; do
        "$simulate" cuda -- printenv INLAY_SIM_LIBRARIES >"$scratch/$rank" &
        ranks+=($!)
    done
    for rank in 0 1 2; do
        wait "${ranks[rank]}"
        built=("$INLAY_SIM_CACHE"/simulated-*)
        [[ ${#built[@]} == 1 && $(<"$scratch/$rank") == "${built[0]}" ]] || fail "built ${built[*]}"
        [[ -e ${built[0]}/cuda/libcuda.so.1 && -e ${built[0]}/cuda/libcublas.so.13 ]] ||
            fail "no libraries"
    done
}

options_become_settings() {
    local output
    output=$("$simulate" cuda --devices 3 --memory 64M --lose-after 9 --seed 5 -- \
        printenv INLAY_SIM_{DEVICES,MEMORY,LOSE_AFTER,SEED} | xargs)
    [[ $output == '3 64M 9 5' ]] || fail "$output"
}

bad_usage() {
    exits 2 "no simulated 'metal'" cuda,metal -- true
    exits 2 "only one HIP" hip,hip7 -- true
    exits 2 "'lots' is not a value for --memory" cuda --memory lots -- true
    exits 2 "is not a value for --devices" cuda --devices
    exits 2 "unknown option 'true'" cuda true
    exits 2 "no command" cuda --
    exits 2 "name the driver"
}

a_changed_source_is_rebuilt() {
    sed -i '1i #error changed' "$scratch"/tree/tests/drivers/*/*.c
    exits 1 "#error changed" cuda -- true
}

check ranks_build_once_and_keep_stdout_clean ranks_build_once_and_keep_stdout_clean
check options_become_settings options_become_settings
check the_status_is_the_commands exits 42 '' cuda -- sh -c 'exit 42'
check bad_usage bad_usage
check a_changed_source_is_rebuilt a_changed_source_is_rebuilt
finish
