#!/usr/bin/env bash
# What is shipped as SPIR-V: it is its source's, it is valid, and Intel's compiler builds it.
set -euo pipefail
source tests/cases.sh
shipped=backends/ze/spirv.h

it_matches_its_source() {
    need clang-14
    need opt-14
    need llvm-spirv-14
    tools/spirv/update "$TMPDIR/fresh.h"
    cmp "$shipped" "$TMPDIR/fresh.h" || fail "$shipped is out of date: run tools/spirv/update"
}

# Writes 0.spv to 3.spv for GEMM and 4.spv to 7.spv for the rest, as the backend gets them.
extract() {
    cc -Iinclude -include "$shipped" -x c -o "$TMPDIR/extract" - <<<'
        int main(int argc, char **argv) {
            int i = atoi(argv[1]) % 4;
            const inlayi_shipped_images *images =
                atoi(argv[1]) < 4 ? inlayi_gemm_spirv() : inlayi_tile_spirv();
            return fwrite(images->of[i].data, images->of[i].bytes, 1, stdout) != 1;
        }'
    for i in {0..7}; do
        "$TMPDIR/extract" "$i" >"$TMPDIR/$i.spv"
    done
}

it_is_valid() {
    need spirv-val
    for i in {0..7}; do
        spirv-val --target-env spv1.1 "$TMPDIR/$i.spv"
    done
}

# builds DEVICE INDEX...: with nothing spilled to scratch memory.
builds() {
    need ocloc
    cd "$TMPDIR"
    for i in "${@:2}"; do
        ocloc compile -q -spirv_input -file "$i.spv" -device "$1" --format zebin -output "$1$i" -output_no_suffix
        grep -aq 'simd_size: *16' "$1$i"
        if grep -aqE 'type: *scratch|private_space' "$1$i"; then
            fail "kernel $i spills on $1"
        fi
    done
}

extract
check it_matches_its_source it_matches_its_source
check it_is_valid it_is_valid
check it_builds_for_pvc builds pvc 0 1 2 3 7
check its_float_kernels_build_for_dg2 builds dg2 0 2 4
finish
