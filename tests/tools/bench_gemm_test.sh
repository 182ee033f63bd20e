#!/usr/bin/env bash
# The comparison with ScaLAPACK reports what it should, and notices a wrong result. It judges no time.
set -euo pipefail
# shellcheck source=/dev/null
source tests/cases.sh

built=$TEST_TMPDIR
cp tools/bench/{gemm,routines} tools/pblas/libinlay_pblas.so "$built"

compare() {
    [[ ${SCALAPACK_MPI:-} == openmpi ]] || skip "it needs ScaLAPACK on Open MPI"
    python3 -B tools/bench/compare.py --built "$built" --rounds 1 "$@"
}

reports_every_side() {
    compare --case z,TN,130,90,200,7 --json "$built/found.json"
    python3 - "$built/found.json" <<'END'
import json, sys
grids = json.load(open(sys.argv[1]))["groups"]["given"][0]["grids"]
assert [grid["grid"] for grid in grids] == ["1x2", "2x1"]
for grid in grids:
    assert list(grid["sides"]) == ["inlay", "stock", "tuned", "ceiling"]
    assert all(side["ratio"] > 0 and len(side["seconds"]) == 15 for side in grid["sides"].values())
    assert ("tuned" in grid["missed"]) == (grid["sides"]["tuned"]["ratio"] < 1)
END
}

times_other_routines() {
    compare --routine z,herk,UC,40,7 --routine d,sygst,L,40,8 --json "$built/found.json"
    python3 - "$built/found.json" <<'END'
import json, sys
cases = json.load(open(sys.argv[1]))["groups"]["given"]
assert [case["name"] for case in cases] == ["zherk UC N=40, block 7", "dsygst L N=40, block 8"]
for grid in cases[0]["grids"] + cases[1]["grids"]:
    assert list(grid["sides"]) == ["inlay", "stock", "tuned"]
    assert all(side["ratio"] > 0 for side in grid["sides"].values())
END
}

notices_a_routine_that_does_nothing() {
    local output status=0
    [[ ${SCALAPACK_MPI:-} == openmpi ]] || skip "it needs ScaLAPACK on Open MPI"
    mkdir "$built/idle"
    cp "$built/routines" "$built/idle"
    cc -shared -fPIC -x c - -o "$built/idle/libinlay_pblas.so" <<<'void pdtrsm_(void) {}'
    output=$(compare --built "$built/idle" --routine d,trsm,LLNN,40,8 2>&1) || status=$?
    [[ $status == 1 && $output == *idle/*"elements are wrong"* ]] || fail "$status: $output"
}

times_netlibs_lu() {
    compare --only lu --json "$built/lu.json"
    grep -q '"grid": "2x1", "sides": {"inlay": {"seconds": \[[0.]*[1-9]' "$built/lu.json" ||
        fail "it has no time"
}

doubts_a_blas_with_narrower_vectors() {
    PYTHONPATH=tools/bench python3 -B - <<'END'
from compare import blas_suits
for kernel, with_avx2, with_avx512 in [
    ("Haswell", True, False), ("Zen", True, False), ("Prescott", False, False),
    ("SkylakeX", True, True), ("Cooperlake", True, True),
]:
    blas = f"OpenBLAS 0.3.21 DYNAMIC_ARCH {kernel} MAX_THREADS=64"
    assert blas_suits(blas, "fma avx2") == with_avx2, kernel
    assert blas_suits(blas, "fma avx2 avx512f") == with_avx512, kernel
assert not blas_suits(None, "fma avx2")
END
}

# refuses_library SOURCE MESSAGE [LINKER FLAGS...]
refuses_library() {
    local output status=0
    [[ ${SCALAPACK_MPI:-} == openmpi ]] || skip "it needs ScaLAPACK on Open MPI"
    cc -shared -fPIC -x c - -o "$built/idle.so" "${@:3}" <<<"$1"
    output=$(compare --case d,NN,200,200,200,16 --library "$built/idle.so" 2>&1) || status=$?
    [[ $status == 1 && $output == *idle.so*"$2"* ]] || fail "$status: $output"
}

check reports_every_side reports_every_side
check times_other_routines times_other_routines
check notices_a_routine_that_does_nothing notices_a_routine_that_does_nothing
check times_netlibs_lu times_netlibs_lu
check doubts_a_blas_with_narrower_vectors doubts_a_blas_with_narrower_vectors
check notices_a_library_that_does_nothing refuses_library 'void pdgemm_(void) {}' "elements are wrong"
check notices_scalapack_by_another_name refuses_library 'int x;' "but ScaLAPACK's" \
    -Wl,--no-as-needed -lscalapack-openmpi
finish
