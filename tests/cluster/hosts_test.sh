#!/usr/bin/env bash
# Two hosts of two ranks each: shared memory within a host, and TCP between them.
set -euo pipefail
source tests/cluster/jobs.sh

on_hosts() {
    need_open_mpi_4
    tests/cluster/hosts 2 -- "$MPIRUN" --host host1:2,host2:2 "$@"
}

on_gpus() {
    need_open_mpi_4
    INLAY_BACKENDS=cuda INLAY_THREADS=1 tests/drivers/simulate cuda --devices 2 -- \
        tests/cluster/hosts 2 -- "$MPIRUN" --host host1:2,host2:2 "$@"
}

# passes [MPIRUN'S FLAGS...] PROGRAM: its own cases are not for tools/test to count again.
passes() {
    on_hosts "$@" 2>&1 | sed 's/^/    /'
}

global_memory_names_the_missing_setting() {
    local output status=0
    output=$(on_hosts --mca osc sm examples/global 2>&1) || status=$?
    echo "$output"
    ((status != 77)) || return 77
    [[ $status == 1 && $output == *'--mca osc sm,pt2pt'* ]]
}

# Nothing listens on the hosts, so the refusal of a connection takes one round trip. Only the least
# time is checked, which no load on the machine can break.
a_link_has_its_delay() {
    local start=${EPOCHREALTIME/[.,]/} output
    output=$(tests/cluster/hosts 2 --link 100 400000 -- \
        on host1 "LC_ALL=C bash -c ': >/dev/tcp/host2/9' 2>&1; true")
    [[ $output == *'Connection refused'* ]] || fail "$output"
    ((${EPOCHREALTIME/[.,]/} - start >= 4 * 400000)) || fail "it was too quick for ARP's round trip and TCP's"
}

check a_link_has_its_delay a_link_has_its_delay
check ranks_are_on_two_nodes has_layout '{"host1": [(1, "3a"), (1, "3b")], "host2": [(1, "3a"), (1, "3b")]}' on_gpus
check gemm multiplies 4 on_hosts
check gemm_on_simulated_gpus reports '(it["passed"], it["tasks"]["cpu"])' '(True, 0)' \
    on_gpus "$inlay" gemm -N 600 --placement gpu --check --json
check files passes tests/runtime/file/file_test_program
check exchanges_and_halos passes tests/runtime/exchange/exchange_test_on_world_mpi
check global_memory passes --mca osc sm,pt2pt tests/runtime/global/global_test_program
check global_memory_names_the_missing_setting global_memory_names_the_missing_setting
finish
