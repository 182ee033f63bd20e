#!/usr/bin/env bash
# The headers compile with no warning, by each compiler, before and after the headers that users
# have. The argument is gcc, clang or nvcc. Whatever is not installed is skipped.
set -euo pipefail
source tests/cases.sh

folders=()
for folder in "$TEST_SRCDIR"/*inlay_mpi/include* ${CUDA_HOME:+"$CUDA_HOME/include"}; do
    folders+=(-isystem "$folder")
done

# Sets `compile` to a compiler's command, and `suffix` to that of its source files.
choose() {
    local warnings=(-Wall -Wextra -Wpedantic -Werror)
    need "$1"
    case $1 in
    gcc | clang) compile=("$1" -std=c11 "${warnings[@]}" -pthread) suffix=c ;;
    g++ | clang++) compile=("$1" -std=c++17 "${warnings[@]}" -pthread) suffix=cc ;;
    # The line directives that nvcc itself writes do not pass -Wpedantic.
    *) compile=("$1" -std=c++17 -Werror all-warnings -Xcompiler '-Wall,-Wextra,-Werror') suffix=cu ;;
    esac
    compile+=(-Iinclude -D__HIP_PLATFORM_AMD__ -DOMPI_SKIP_MPICXX "${folders[@]}")
}

# parse HEADER...: compiles a file that includes them in that order and uses nothing.
parse() {
    local source=$TEST_TMPDIR/includes.$suffix
    printf '#include <%s>\n' "$@" >"$source"
    if [[ $suffix == cu ]]; then
        "${compile[@]}" -c "$source" -o "$source.o"
    else
        "${compile[@]}" -fsyntax-only "$source"
    fi
}

# beside COMPILER OURS THEIRS...: in both orders.
beside() {
    choose "$1"
    cc -E -D__HIP_PLATFORM_AMD__ "${folders[@]}" - <<<"#include <$3>" &>/dev/null ||
        skip "$3 is not installed"
    parse "$2" "${@:3}"
    parse "${@:3}" "$2"
}

# multiplies COMPILER FLAGS...: code is generated for all of the runtime, and it runs.
multiplies() {
    choose "$1"
    cp tests/headers/program.c "$TEST_TMPDIR/program.$suffix"
    "${compile[@]}" "${@:2}" "$TEST_TMPDIR/program.$suffix" -o "$TEST_TMPDIR/program" -ldl -lm
    INLAY_BLAS=builtin "$TEST_TMPDIR/program"
    INLAY_BLAS=system "$TEST_TMPDIR/program"
}

outputs_may_start_unset() {
    choose "$1"
    "${compile[@]}" -O2 -c tests/headers/outputs.c -o /dev/null
    "${compile[@]}" -O2 -DINLAY_LINKED -c tests/headers/outputs.c -o /dev/null
}

system=(stdio.h assert.h complex.h dirent.h dlfcn.h errno.h fcntl.h limits.h math.h pthread.h sched.h
    signal.h stdlib.h string.h sys/mman.h sys/param.h sys/stat.h sys/time.h time.h unistd.h)
vendors=(cuda.h hip/hip_runtime_api.h level_zero/ze_api.h cblas.h)

if [[ $1 == nvcc ]]; then
    # Each run of nvcc takes seconds. It puts cuda_runtime.h first, which rules out HIP's header.
    nvcc=${CUDA_HOME:+$CUDA_HOME/bin/}nvcc
    check nvcc_beside_other_headers beside "$nvcc" inlay/inlay.h "${system[@]}" cuda.h cublas_v2.h
    check nvcc_beside_mpi beside "$nvcc" inlay/inlay_mpi.h mpi.h
    check nvcc_multiplies multiplies "$nvcc"
else
    for compiler in "$1" "${1/%cc/}++"; do
        check "${compiler}_beside_system_headers" beside "$compiler" inlay/inlay.h "${system[@]}"
        for header in "${vendors[@]}"; do
            check "${compiler}_beside_${header##*/}" beside "$compiler" inlay/inlay.h "$header"
        done
        check "${compiler}_beside_mpi" beside "$compiler" inlay/inlay_mpi.h mpi.h
    done
    check "$1_outputs_may_start_unset" outputs_may_start_unset "$1"
    check "$1_multiplies_with_fast_math_and_traps" multiplies "$1" -O2 -ffast-math
fi
finish
