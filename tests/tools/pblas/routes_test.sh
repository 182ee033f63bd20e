#!/usr/bin/env bash
# The ways in which a program comes to the library in $1, and what it then prints.
set -euo pipefail
source tests/cases.sh

checkout=$PWD here=$PWD/tests/tools/pblas library=$PWD/$1
inlay=(-L"${library%/*}" "-Wl,-rpath,${library%/*}" -linlay_pblas)
cd "$TEST_TMPDIR"
export INLAY_LOG=1 INLAY_BACKENDS=cpu OPENBLAS_NUM_THREADS=1

# build OUTPUT FLAGS...
build() {
    "$MPICC" -I"$checkout/include" "$here/caller.c" -o "$@"
}

# says STATUS PATTERN COMMAND...: leaves the output in `out`. A status of ! is any failure.
says() {
    local status=0
    "${@:3}" >out 2>&1 || status=$?
    cat out
    [[ $status == "$1" || ($1 == '!' && $status != 0) ]] || fail "the status is $status"
    grep -qE "$2" out || fail "it does not say: $2"
}

exports_only_its_own_symbols() {
    diff <(nm -D --defined-only "$library" | awk '$2 == "T" || $3 !~ /^_/ { print $3 }' | sort) \
        <(printf '%s\n' {,inlay_}p{s,d,c,z}{gemm,symm,syrk,syr2k,trmm,trsm,geadd,potrf}_ \
            {,inlay_}p{{s,d}tran,{c,z}{hemm,herk,her2k,tranu,tranc}}_ \
            {,inlay_}{p{s,d,c,z,i}gemr2d_,Cp{s,d,c,z,i}gemr2d} inlay_pblas_{trim,get_statistics} | sort)
}

# The planner's own limit is in force here.
preloading_works_and_the_summary_shows_it() {
    says 0 'rank 1: p\?gemm: 3 direct calls and 1 as tasks, in [0-9.e-]+ s' \
        env LD_PRELOAD="$library" "$MPIRUN" -n 2 ./plain 4 7 700 5
    grep -E 'rank 0: +3 of pdgemm NN on 1x2, M=4..7 N=4..7 K=4..7, direct' out
    grep -E 'rank 0: +1 of pdgemm NN on 1x2, M=700 N=700 K=700, as tasks: .* GFLOP/s' out
    grep -E 'rank 1: cpu device 0 \(.*\) ran [1-9][0-9]* tasks' out
    grep "rank 1: the CPU's GEMM is .*, for pdgemm" out
    [[ $(grep -c 'p?gemm:' out) == 2 ]] || fail "the launcher has printed a summary"
}

a_thin_call_runs_direct_on_few_workers() {
    says 0 'trsm: 2 direct calls and 0 as tasks' env INLAY_THREADS=1 INLAY_TRACE=trace.json \
        "$MPIRUN" -n 2 ./linked thin 700 thin
    says 0 'rank 0: p\?trsm: 0 direct calls and 1 as tasks' \
        "$MPIRUN" -n 1 env INLAY_THREADS=1 ./linked thin : -n 1 env INLAY_THREADS=3 ./linked thin
}

# One rank's setting or operand decides for both.
a_thin_call_runs_as_tasks_only_if_it_must_use_a_gpu() {
    [[ -d $checkout/tests/drivers/cuda ]] || skip "the CUDA toolkit is not installed"
    export INLAY_BACKENDS=cuda INLAY_THREADS=1
    local job=("$checkout/tests/drivers/simulate" cuda -- "$MPIRUN" -n 1 ./linked thin : -n 1)
    says 0 'rank 0: p\?trsm: 1 direct calls and 0 as tasks' "${job[@]}" ./linked thin
    says 0 'rank 0: p\?trsm: 0 direct calls and 1 as tasks' "${job[@]}" env INLAY_PLACEMENT=gpu ./linked thin
    says 0 'rank 0: p\?trsm: 0 direct calls and 1 as tasks' "${job[@]}" ./linked resident
}

padding_meets_no_infinity() {
    says 0 'symm: 1 direct call' "$MPIRUN" -n 1 ./linked infinite
    says 0 'symm: 1 direct call' "$MPIRUN" -n 2 ./linked infinite
}

# names_hip_once RANK COMMAND...
names_hip_once() {
    says 0 "rank $1: dropped hip: left out" env INLAY_DIRECT_LIMIT=100 "$MPIRUN" "${@:2}"
    [[ $(grep -c 'dropped hip' out) == 1 ]] || fail "several ranks name it"
}

# Rank 0 shares a large call, makes only a small one, makes none, and prints no summary.
names_an_absent_backend_once() {
    names_hip_once 0 -n 2 ./linked 9
    names_hip_once 0 -n 1 ./linked apart 4 : -n 2 ./linked apart 9
    names_hip_once 0 -n 1 ./linked apart : -n 2 ./linked apart 9
    names_hip_once 0 -n 1 ./linked fork
    names_hip_once 1 -n 1 env INLAY_LOG=0 ./linked 9 : -n 2 ./linked 9
}

# The driver is first loaded as the process exits.
names_no_backend_that_is_there() {
    [[ -d $checkout/tests/drivers/cuda ]] || skip "the CUDA toolkit is not installed"
    says 0 'rank 0: dropped hip: ' env INLAY_BACKENDS=cuda \
        "$checkout/tests/drivers/simulate" cuda -- "$MPIRUN" -n 1 ./linked 4
    [[ $(grep -c 'dropped cuda' out) == 0 ]] || fail "it names CUDA"
}

names_the_kernel_of_the_type_that_ran() {
    build complex -Dpdgemm_=pcgemm_ -l:"$SCALAPACK" # the doubles pass for pairs of floats
    says 1 "the CPU's GEMM is .*, for pcgemm" "$MPIRUN" -n 1 env LD_PRELOAD="$library" ./complex 4
    [[ $(grep -c "GEMM is" out) == 1 ]] || fail "it names another type's kernel"
}

is_silent_unless_asked() {
    [[ -z $(INLAY_LOG='' INLAY_DIRECT_LIMIT=100 "$MPIRUN" -n 1 ./linked 4 9 2>&1 || echo failed) ]]
}

# The program itself never names pdgemm_, like one that only calls pdgetrf_.
linking_also_serves_the_calls_of_a_library() {
    build libcaller.so -shared -fPIC -Dmain=solve -l:"$SCALAPACK"
    "$MPICC" -x c - -x none -o indirect -Wl,--no-as-needed "${inlay[@]}" ./libcaller.so \
        <<<'int solve(int, char **); int main(int n, char **words) { return solve(n, words); }'
    says 0 '1 direct calls' "$MPIRUN" -n 1 ./indirect 4
}

linked_after_scalapack_it_says_that_it_was_not_called() {
    build after -Wl,--no-as-needed -l:"$SCALAPACK" "${inlay[@]}"
    says 0 'never called it' "$MPIRUN" -n 1 ./after 4
}

fortran_links_before_scalapack() {
    need gfortran
    gfortran -c "$checkout/include/inlay/inlay.f90"
    gfortran "$here/caller.f90" -o fortran "${inlay[@]}" -l:"$SCALAPACK"
    INLAY_DIRECT_LIMIT=0 says 0 'calls: 2' "$MPIRUN" -n 2 ./fortran
}

finds_the_scalapack_of_a_plug_in() {
    need python3
    build plug_in.so -shared -fPIC -l:"$SCALAPACK"
    says 0 '1 direct calls' "$MPIRUN" -n 1 env LD_PRELOAD="$library" python3 -c \
        'from ctypes import *; exit(CDLL("./plug_in.so").main(2, (c_char_p * 2)(b"", b"4")))'
}

takes_a_static_blacs_with_64_bit_integers() {
    "$MPICC" -c "$here/wide_blacs.c"
    ar rc libwide.a wide_blacs.o
    build wide -DINLAY_PBLAS_INT=int64_t "${inlay[@]}" libwide.a
    INLAY_DIRECT_LIMIT=100 says 0 '1 direct calls and 1 as tasks' "$MPIRUN" -n 2 ./wide 4 9
}

# The driver is lost among the first call's products.
says_when_a_device_is_lost() {
    [[ -d $checkout/tests/drivers/cuda ]] || skip "the CUDA toolkit is not installed"
    export INLAY_LOG='' INLAY_BACKENDS=cuda INLAY_PLACEMENT=gpu INLAY_DIRECT_LIMIT=0
    says 0 'rank 0: cuda device 0 \(.*\) was lost' \
        "$checkout/tests/drivers/simulate" cuda --lose-after 100 -- "$MPIRUN" -n 1 ./linked {20..40}
    [[ $(grep -c lost out) == 1 ]] || fail "it says so more than once"
}

build plain -l:"$SCALAPACK"
build linked "${inlay[@]}" -l:"$SCALAPACK"

for name in exports_only_its_own_symbols preloading_works_and_the_summary_shows_it \
    names_an_absent_backend_once names_no_backend_that_is_there \
    a_thin_call_runs_direct_on_few_workers a_thin_call_runs_as_tasks_only_if_it_must_use_a_gpu \
    padding_meets_no_infinity \
    names_the_kernel_of_the_type_that_ran is_silent_unless_asked \
    linking_also_serves_the_calls_of_a_library \
    linked_after_scalapack_it_says_that_it_was_not_called \
    fortran_links_before_scalapack finds_the_scalapack_of_a_plug_in \
    takes_a_static_blacs_with_64_bit_integers says_when_a_device_is_lost; do
    check "$name" "$name"
done
check survives_exit_with_mpi_running says 0 '1 direct calls and 1 as tasks' \
    env INLAY_DIRECT_LIMIT=100 INLAY_THREADS=3 OMPI_MCA_orte_allowed_exit_without_sync=1 \
    "$MPIRUN" -n 1 ./linked 4 9 exit
check a_bad_argument_ends_the_job_as_in_pblas says ! "PBLAS ERROR 'M is -1, but must be at least 0'" \
    "$MPIRUN" -n 1 ./linked -1
check an_overlap_ends_a_small_call says ! 'PDGEMM: C overlaps A' "$MPIRUN" -n 1 ./linked overlap 4
check an_alpha_of_0_on_some_ranks_ends_a_solve says ! 'PDTRSM: alpha is 0 on some ranks' \
    "$MPIRUN" -n 2 ./linked disagree
check an_overlap_ends_a_large_call says ! 'PDGEMM: C overlaps A' "$MPIRUN" -n 2 ./linked overlap 700
check a_bad_setting_is_named says ! 'INLAY_DIRECT_LIMIT is "lots"' \
    env INLAY_DIRECT_LIMIT=lots "$MPIRUN" -n 1 ./linked 4
check ranks_with_different_limits_do_not_hang says ! 'INLAY_DIRECT_LIMIT differs between the ranks' \
    "$MPIRUN" -n 1 ./linked 4 : -n 1 env INLAY_DIRECT_LIMIT=0 ./linked 4
finish
