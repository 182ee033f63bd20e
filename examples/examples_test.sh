#!/usr/bin/env bash
# The examples check their own results. This checks that each got its result where it should.
set -euo pipefail
# shellcheck source=/dev/null
source tests/cases.sh

launch=() programs=examples arguments=()

# says EXAMPLE PATTERN [SIMULATE'S ARGUMENTS...]: with none of those, it sees no GPU. Sets `output`.
says() {
    local status=0 on=(env INLAY_BACKENDS=cpu CUDA_VISIBLE_DEVICES=)
    (($# == 2)) || on=(tests/drivers/simulate "${@:3}" -- env "INLAY_BACKENDS=$3")
    output=$("${on[@]}" "${launch[@]}" "$programs/$1" "${arguments[@]}" 2>&1) || status=$?
    ((status != 77)) || skip "$output"
    # shellcheck disable=SC2053
    [[ $status == 0 && $output == *$2* ]] || fail "status $status, and no '$2' in: $output"
}

# on RANKS COMMAND...
on() {
    [[ -n ${MPIRUN:-} ]] || skip "MPI is not installed"
    launch=("$MPIRUN" -n "$1")
    "${@:2}"
}

module_runs_spirv() {
    need clang-14
    need llvm-spirv-14
    clang-14 -c -target spir64 -O2 -emit-llvm examples/module.cl -o "$TEST_TMPDIR/module.bc"
    llvm-spirv-14 "$TEST_TMPDIR/module.bc"
    says module 'right on ze' ze <"$TEST_TMPDIR/module.spv"
}

drop_in_is_taken_over() {
    [[ -n ${SCALAPACK:-} ]] || skip "ScaLAPACK is not installed"
    need gfortran
    programs=$TEST_TMPDIR
    gfortran -std=f2008 -Wall -Werror examples/drop_in.f90 -o "$programs/drop_in" -l:"$SCALAPACK"
    launch+=(env INLAY_LOG=1 "LD_PRELOAD=$PWD/tools/pblas/libinlay_pblas.so")
    # The two lines come on different streams, and so in either order.
    says drop_in 'right on a 2 x 2 grid'
    says drop_in '1 of pdgemm NN on 2x2, M=700'
}

files_go_there_and_back() {
    printf '%s\n' '%%MatrixMarket matrix coordinate integer symmetric' '70 70 1' '70 1 5' >"$TEST_TMPDIR/a.mtx"
    arguments=("$TEST_TMPDIR"/a.{mtx,npy})
    says files converted
    arguments=("$TEST_TMPDIR"/{a.npy,b.mtx})
    says files converted
    [[ $(grep -n '5\.0*e+00' "$TEST_TMPDIR/b.mtx" | cut -d: -f1 | xargs) == '72 4833' ]]
}

# cg_converges STEPS WAITS [SIMULATE'S ARGUMENTS...]: for the 1-D Laplacian of 2 STEPS rows, b lies in
# the span of half of the eigenvectors.
cg_converges() {
    arguments=("$TEST_TMPDIR/laplacian.mtx")
    awk -v n=$((2 * $1)) 'BEGIN {
        print "%%MatrixMarket matrix coordinate real symmetric"; print n, n, 2 * n - 1
        for (i = 1; i <= n; i++) { print i, i, 2; if (i > 1) print i, i - 1, -1 }
    }' >"${arguments[0]}"
    says cg "converged on ${3:-cpu} in $1 steps, with $2 waits" "${@:3}"
}

# Ten more steps take twenty more waits.
cg_waits_twice_a_step() {
    cg_converges 10 '*' cuda --compilers real
    local waits=${output##*with }
    cg_converges 20 $((${waits%% *} + 20)) cuda --compilers real
}

# BUILD runs two of them itself.
every_example_is_run() {
    local source name
    for source in examples/*.{c,cc,f90}; do
        name=$(basename "${source%.*}")
        [[ $name =~ ^(gemm|heat3d)$ ]] || grep -q "says $name " "$0" || fail "nothing runs $source"
    done
}

check every_example_is_run every_example_is_run
check first_task_has_under_40_lines test "$(wc -l <examples/first_task.c)" -lt 40
check first_task_without_a_gpu says first_task 'cpu device 0 (*) ran 1 task'
check vendor_library_calls_cublas says vendor_library 'made by cuBLAS' cuda
check vendor_library_without_a_gpu says vendor_library 'not on cuda: *made by the CPU'
check vendor_library_declines says vendor_library 'does not start*the CPU' cuda --hide blas
check saxpy_without_a_gpu says saxpy 'right on cpu'
check custom_gemm_without_a_gpu says custom_gemm 'GEMM on cpu'
for vendor in cuda hip ze; do
    check "custom_gemm_on_$vendor" says custom_gemm "GEMM on $vendor" "$vendor" --compilers real
    check "saxpy_on_$vendor" says saxpy "right on $vendor" "$vendor" --compilers real
done
check first_task_on_cuda says first_task 'cuda device 0 (*) ran 1 task' cuda
check jacobi_without_a_gpu says jacobi 'right on cpu'
check jacobi_on_cuda says jacobi 'right on cuda' cuda --compilers real
check orthogonalise_without_a_gpu says orthogonalise 'orthogonalised on cpu'
check orthogonalise_on_cuda says orthogonalise 'orthogonalised on cuda' cuda
check module_runs_spirv module_runs_spirv
check datatypes_moves_a_row says datatypes 'the row is right'
check backend_gets_copies says backend '24 bytes went to the toy, and 24 came back'
check interop_uses_the_current_gpu says interop "application's GPU 1" cuda --devices 2 --compilers real
check interop_without_a_gpu says interop 'nothing to show'
# 8 factorisations, 28 solves and 84 updates.
for ranks in 1 4; do
    check "cholesky_on_$ranks" on $ranks says cholesky 'right; CPUs ran 120 tasks, and GPUs 0'
done
check cholesky_updates_on_gpus on 3 says cholesky 'right; CPUs ran 36 tasks, and GPUs 84' cuda
check assemble_without_a_gpu on 3 says assemble 'right on cpu'
check assemble_on_cuda on 2 says assemble 'right on cuda' cuda
check cg_without_a_gpu on 3 cg_converges 30 '*'
check cg_waits_twice_a_step on 2 cg_waits_twice_a_step
for vendor in hip ze; do
    check "cg_on_$vendor" on 2 cg_converges 10 '*' "$vendor" --compilers real
done
check ghosts_are_imported on 3 says ghosts 'right on 3 ranks'
check files_go_there_and_back on 3 files_go_there_and_back
check global_passes_rows_on on 3 says global 'right on 3 ranks'
check gram_from_cxx on 3 says gram 'right on 3 ranks'
check drop_in_is_taken_over on 4 drop_in_is_taken_over
finish
