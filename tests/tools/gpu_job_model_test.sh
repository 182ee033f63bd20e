#!/usr/bin/env bash
# One rank of a job on the modelled machines. The time is modelled, so every run gives the same
# figures. The benchmark fails by itself if a call leaves work out, beats its bound, or takes more
# of the GPU than its plan says.
set -euo pipefail
# shellcheck source=/dev/null
source tests/cases.sh

table=$TEST_TMPDIR/table

# model PROFILE P N [GB/S [RANK]]: fills the table.
model() {
    local status=0
    tests/drivers/simulate cuda --time modelled --profile "$1" -- \
        tools/bench/gpu_job_model "${@:2}" >"$table" || status=$?
    ((status != 77)) || skip "there is no simulated CUDA"
    ((status == 0)) || fail "status $status on $*"
}

# has 'MEMORY MPI BETA' PATTERN: the rest of that row matches.
has() {
    tr -s ' ' <"$table" | grep -E "[0-9] $1 $2" >/dev/null || fail "no '$1 $2' in: $(<"$table")"
}

# docs/performance.md reports the cases that miss their targets.
a_large_share_hides_its_messages() {
    model "$1" "$2" "$3"
    has 'GPU GPU-aware 1' 'keep-c .* 0.00 \S+ 0.85 met$' # nothing is downloaded
    has 'GPU host 0' 'keep-c .* met$'
    has 'pinned GPU-aware 0' 'keep-c .* 1.00 \S+ 0.85 ' # C comes home once
    has 'pinned GPU-aware 1' 'keep-c .* 1.00 \S+ 0.85 '
    has 'ordinary GPU-aware 1' 'keep-c .* 1.00 \S+ 0.85 '
}

# Pinning their gigabytes anew would take ten times as long as the call.
partial_sums_use_the_pinned_memory_of_the_last_call() {
    model pcie5 64 131072 25 1549
    [[ $(grep -cE 'split-k .* 0\.[7-9][0-9]{2} +0\.85' "$table") == 12 ]] || fail "$(<"$table")"
}

# One core takes as long to add C as the GPU does to make it, and has to do that beforehand.
a_c_that_is_read_comes_home_as_fast_as_one_that_is_not() {
    model pcie5 2 32768
    has 'pinned GPU-aware 1' 'keep-c .* 1.00 \S+ 0.85 met$'
    model coherent 8 131072
    has 'pinned GPU-aware 1' 'keep-c .* 1.00 \S+ 0.85 met$'
    has 'ordinary GPU-aware 1' 'keep-c .* 1.00 \S+ 0.85 met$'
}

the_gpu_gathers_and_stores_the_pieces_of_pinned_arrays() {
    model pcie5 8 65536 25 32
    has 'GPU GPU-aware 0' 'split-k .* 0\.[89][0-9]{2} 0.85'
    has 'pinned GPU-aware 0' 'split-k .* 1.00 0\.[89][0-9]{2} 0.85'
}

# Split-k loads the ranks unevenly.
the_slowest_rank_is_reported() {
    local slowest last
    model pcie5 6 12288
    slowest=$(awk 'NR == 3 { print int(100 * $8) }' "$table")
    model pcie5 6 12288 25 35
    last=$(awk 'NR == 3 { print int(100 * $8) }' "$table")
    ((slowest > last)) || fail "$slowest is reported, and the last rank takes $last"
}

# Staging all three would give 0.69.
inputs_that_travel_are_registered() {
    model pcie5 2 32768
    has 'ordinary GPU-aware 0' 'keep-c .* 0\.[89][0-9]{2} 0.85'
}

# A share has 2^27 bytes, and each figure is in milliseconds.
the_bound_is_as_worked_out_by_hand() {
    model pcie5 8 32768 10 0
    has 'GPU GPU-aware 0' '\S+ \S+ 120.80 network' # 3 faces of 4 shares, less the 3 that it owns
    model pcie4 8 32768 1000 0
    has 'GPU GPU-aware 0' '\S+ \S+ 59.53 BLAS' # 1080 squares of 128, 32800 deep, at 19.5 TFLOP/s
    model pcie5 8 32768 1000 0
    has 'ordinary GPU-aware 0' '\S+ \S+ 33.55 host' # registered at 15 GB/s, and released at 60
}

for profile in pcie4 pcie5 coherent desktop; do
    check "one_of_4_ranks_hides_its_messages_on_$profile" a_large_share_hides_its_messages "$profile" 2 32768
done
check one_of_64_ranks_hides_its_messages a_large_share_hides_its_messages pcie4 8 65536
check partial_sums_use_the_pinned_memory_of_the_last_call partial_sums_use_the_pinned_memory_of_the_last_call
check a_c_that_is_read_comes_home_as_fast_as_one_that_is_not a_c_that_is_read_comes_home_as_fast_as_one_that_is_not
check the_gpu_gathers_and_stores_the_pieces_of_pinned_arrays the_gpu_gathers_and_stores_the_pieces_of_pinned_arrays
check the_slowest_rank_is_reported the_slowest_rank_is_reported
check inputs_that_travel_are_registered inputs_that_travel_are_registered
check the_bound_is_as_worked_out_by_hand the_bound_is_as_worked_out_by_hand
finish
