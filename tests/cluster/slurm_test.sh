#!/usr/bin/env bash
# What docs/cluster.md says of Slurm, on a real one with two nodes. .ci/routes has the cases for MPICH.
set -euo pipefail
source tests/cluster/jobs.sh
export INLAY_BACKENDS=cpu SLURM_TIMELIMIT=1

slurm() {
    need_open_mpi_4
    (($(nproc) > 1)) || skip "there is one core"
    tests/cluster/slurm "$@"
}

# gpu_job SRUN'S ARGUMENTS...: on two nodes that have two simulated GPUs each, at the buses 3a and 3b.
gpu_job() {
    INLAY_BACKENDS=cuda INLAY_PLACEMENT=gpu slurm tests/drivers/simulate cuda --devices 2 -- \
        srun --mpi=pmix --nodes=2 "$@"
}

on_each_node() {
    has_layout "{'host1': $1, 'host2': $1}" "${@:2}"
}

# Open MPI stops in MPI_Init. No rank may go on to multiply alone.
srun_without_pmi_fails() {
    local output status=0
    output=$(slurm srun --mpi=none --nodes=2 "$inlay" gemm -N 100 2>&1) || status=$?
    echo "$output"
    ((status != 77)) || return 77
    [[ $status != 0 && $output == *PMI* && $output != *dgemm* ]]
}

# The script's own process has Slurm's variables, but is no rank.
batch_script() {
    # sbatch --wait looks only every few seconds. Reading a pipe ends with the job.
    mkfifo "$TEST_TMPDIR/output"
    slurm sh -c "sbatch --quiet --nodes=2 --ntasks=4 --output=/dev/null --wrap '$* >$TEST_TMPDIR/output' &&
        timeout 60 cat $TEST_TMPDIR/output"
}

# groups_use BUS-OF-THE-EVEN BUS-OF-THE-ODD SRUN'S FLAGS...: each node has one rank of each group.
groups_use() {
    local output
    output=$(gpu_job --ntasks-per-node=2 --cpus-per-task=1 "${@:3}" tests/cluster/groups)
    diff <(sort <<<"$output") <(printf 'rank %d: 1 workers, c0da:%s:00.0\n' 0 "$1" 1 "$2" 2 "$1" 3 "$2")
}

two=(--ntasks-per-node=2 --cpus-per-task=1)
check srun_with_pmix multiplies 4 slurm srun --mpi=pmix --nodes=2 "${two[@]}"
check srun_without_pmi_fails srun_without_pmi_fails
check one_rank_needs_no_pmi multiplies 1 slurm srun --mpi=none --ntasks=1
check mpirun_in_an_allocation multiplies 4 slurm salloc --quiet --nodes=2 "${two[@]}" "$MPIRUN"
check a_batch_script_is_one_rank multiplies 1 batch_script
check a_rank_has_its_cpus_and_the_nodes_gpus on_each_node '[(2, "3a", "3b")]' \
    gpu_job --ntasks-per-node=1 --cpus-per-task=2 --gres=gpu:2
check an_unbound_rank_keeps_to_its_cpus on_each_node '[(1,)]' \
    slurm srun --mpi=pmix --nodes=2 --ntasks-per-node=1 --cpus-per-task=1 --cpu-bind=none
check ranks_divide_the_gpus on_each_node '[(1, "3a"), (1, "3b")]' gpu_job "${two[@]}" --gres=gpu:2
check ranks_share_one_gpu on_each_node '[(1, "3a"), (1, "3a")]' gpu_job "${two[@]}" --gres=gpu:1
check groups_divide_the_gpus groups_use 3a 3b --gres=gpu:2
check groups_see_a_gpu_each groups_use 3a 3b --gpus-per-task=1
check groups_share_one_gpu groups_use 3a 3a --gres=gpu:1
finish
