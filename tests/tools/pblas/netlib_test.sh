#!/usr/bin/env bash
# Netlib's installed testers, with the library in $1 preloaded, on inputs of their own.
set -euo pipefail
source tests/cases.sh

checkout=$PWD library=$PWD/$1
installed=(/usr/lib/*/scalapack)
cd "$TEST_TMPDIR"
export INLAY_LOG=1 INLAY_BACKENDS=cpu OPENBLAS_NUM_THREADS=1

# grids RANKS: the three lines that list them.
grids() {
    if (($1 == 4)); then printf '%s\n' 2 '2 1' '2 3'; else printf '%s\n' 1 1 2; fi
}

# pblas_input LETTER RANKS. The tester wants its own list of routines.
pblas_input() {
    local name=P${1^^}BLAS3TST.dat alpha=2.0 beta=3.0 matrix
    [[ $1 == [sd] ]] || alpha='(2.0, -4.0)' beta='(3.0, -2.0)'
    {
        printf '%s\n' "'Level 3'" "'Inlay'" "'unused'" 6 F T 0 10 16.0 10 "$(grids "$2")" "$alpha" "$beta" 6
        printf '%s\n' "'N' 'U' 'N' 'N' 'U' 'N'" "'L' 'R' 'R' 'R' 'L' 'L'" \
            "'N' 'T' 'C' 'N' 'C' 'T'" "'N' 'N' 'T' 'C' 'C' 'T'" "'U' 'L' 'U' 'L' 'L' 'U'" \
            '22 5 8 20 1 17' '23 6 7 2 9 19' '24 7 19 22 13 1'
        for matrix in 1 2 3; do
            # Sizes, first blocks, blocks, sources (-1 replicates) and offsets: rows, then columns.
            printf '%s\n' 6*35 6*34 "4 $matrix 6 3 2 1" "4 5 $matrix 9 2 1" "4 5 $matrix 3 2 1" \
                "4 $matrix 6 3 7 1" '0 0 0 -1 0 0' "0 1 $((matrix - 2)) 0 1 -1" "5 1 $matrix 7 1 12" \
                "5 $matrix 7 7 1 11"
        done
        grep -E '^P.{7}T' "/usr/share/scalapack/PBLAS/$name"
    } >"$name"
}

factorisation_inputs() {
    local start=("'Inlay'" "'Inlay'" "'unused'" 6)
    printf '%s\n' "${start[@]}" 2 '31 17' '31 23' 2 '3 5' 1 3 1 2 "$(grids 4)" 1.0 F >LU.dat
    printf '%s\n' "${start[@]}" "'L'" 1 41 2 '3 5' 1 3 1 2 "$(grids 4)" 3.0 F >LLT.dat
    printf '%s\n' "${start[@]}" 5 "'GEN' 'UTR' 'LTR' 'UPD' 'LPD'" 1 31 2 '3 5' "$(grids 4)" 1.0 >INV.dat
    printf '%s\n' "${start[@]}" 1 15 7 1 3 2 '2 5' 1 2 "$(grids 4)" 4.0 >LS.dat
    printf '%s\n' "'Inlay'" "' '" "'unused'" 6 4 "'N'" "' '" "'Generalised'" 1 27 2 "'L' 'U'" \
        2 '2 1' '2 3' '3 5' 1 8 "'N'" 50.0 -1 "' '" "'End'" -1 >SEP.dat
}

# run_tester MPI TESTER LIBRARY LAUNCHER...: leaves the output in `out`.
run_tester() {
    local tester=${installed[0]}/$1-tests/$2
    [[ -x $tester ]] || skip "scalapack-mpi-test is not installed"
    "${@:4}" env LD_PRELOAD="$3" "$tester" >out 2>&1 || { cat out && fail "$2 failed"; }
    cat out
}

# on_both_paths COMMAND...
on_both_paths() {
    INLAY_DIRECT_LIMIT=0 "$@"
    INLAY_DIRECT_LIMIT=1G "$@"
}

# took_the_path ROUTINE... A call that changes nothing always counts as direct.
took_the_path() {
    local routine calls='[1-9][0-9]* direct calls and 0'
    [[ $INLAY_DIRECT_LIMIT != 0 ]] || calls='[0-9]+ direct calls and [1-9][0-9]*'
    for routine; do
        grep -qE "rank 0: p\?$routine: $calls as tasks" out ||
            fail "the summary does not have p?$routine on the path of limit $INLAY_DIRECT_LIMIT"
    done
}

# pblas_passes MPI LETTER RANKS LIBRARY LAUNCHER...
pblas_passes() {
    pblas_input "$2" "$3"
    run_tester "$1" "PBLAS/$2pb3tst" "${@:4}" -n "$3"
    grep -q 'Error-exit tests completed' out
    local routine routines=(gemm symm syrk syr2k trmm trsm geadd)
    [[ $2 == [sd] ]] || routines+=(hemm herk her2k)
    for routine in "${routines[@]}"; do
        # Total, passed, failed and skipped. A complex rank update skips one kind of transpose.
        grep -qE "\|  P${2^^}${routine^^} +[0-9]+ +[1-9][0-9]* +0 +[0-4] *$" out ||
            fail "not every result of p$2$routine was right"
    done
    took_the_path "${routines[@]}"
    [[ $(<out) != *ERROR* ]] || fail "an error exit was wrong"
}

# factorisation_passes TESTER ROUTINE...
factorisation_passes() {
    factorisation_inputs
    run_tester "$SCALAPACK_MPI" "$1" "$library" "$MPIRUN" -n 4
    grep -qE ' [1-9][0-9]* tests completed and passed' out
    grep -qE ' 0 tests completed and failed' out
    grep -qE ' 0 tests skipped' out
    took_the_path "${@:2}"
}

passes_on_mpich() {
    need mpicc.mpich
    mpicc.mpich -std=c11 -shared -fPIC -DINLAY_LINKED -DINLAYI_WITH_MPI -I"$checkout" -I"$checkout/include" \
        -Wl,--version-script="$checkout/tools/pblas/exports.lds" "$checkout/runtime/library.c" \
        "$checkout"/tools/pblas/*.c -o for_mpich.so -pthread -ldl -lm
    UCX_TLS=self,posix on_both_paths pblas_passes mpich d 2 "$PWD/for_mpich.so" \
        mpirun.mpich -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1
}

# names_both LIBRARY MPI BUILT-FOR USED
names_both() {
    local tester=${installed[0]}/$2-tests/xdlu status=0
    [[ -x $tester && -e $1 ]] || skip "scalapack-mpi-test or MPICH is not installed"
    LD_PRELOAD=$1 "$tester" 2>out || status=$?
    cat out
    ((status == 1)) && grep -q "was built for $3.*but this program uses $4" out
}

for letter in s d c z; do
    ranks=2
    [[ $letter == [sc] ]] || ranks=4
    check "${letter}pb3tst_passes" on_both_paths pblas_passes "$SCALAPACK_MPI" $letter $ranks "$library" "$MPIRUN"
done
check xdlu_passes on_both_paths factorisation_passes xdlu gemm trsm
check xdllt_passes on_both_paths factorisation_passes xdllt potrf trsm
check xdinv_passes on_both_paths factorisation_passes xdinv gemm trsm trmm syrk
check xdls_passes on_both_paths factorisation_passes xdls gemm trsm
check xdgsep_passes on_both_paths factorisation_passes xdgsep potrf trsm symm syr2k gemr2d
check xzgsep_passes on_both_paths factorisation_passes xzgsep potrf trsm hemm her2k
check dpb3tst_passes_on_mpich passes_on_mpich
check open_mpi_is_named_to_a_library_for_mpich names_both "$PWD/for_mpich.so" openmpi MPICH 'Open MPI'
if [[ $SCALAPACK_MPI == openmpi ]]; then
    check mpich_is_named_to_a_library_for_open_mpi names_both "$library" mpich 'Open MPI' MPICH
fi
finish
