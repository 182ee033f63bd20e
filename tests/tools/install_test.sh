#!/usr/bin/env bash
# Installs, moves the tree, and builds programs against it. Nothing is optimised, because only the
# tree is on trial. .ci/routes tries the routes that compile the whole library again.
set -euo pipefail
source tests/cases.sh
export CFLAGS=-O0

checkout=$PWD
prefix=$TEST_TMPDIR/moved
serial_program=$checkout/tests/headers/program.c
mpi_program=$checkout/examples/gemm.c
version=$(sed -n 's/^#define INLAY_VERSION "\(.*\)"$/\1/p' include/inlay/version.h)
cd "$TEST_TMPDIR"

installs_a_tree_that_can_be_moved() {
    MPICC=${MPICC:-} "$checkout/tools/install" "first place"
    mv "first place" "$prefix"
    "$prefix/bin/inlay" gemm -N 100 --check
    [[ -z $(find "$prefix" -type l ! -name libinlay.so) ]] || fail "it links to files elsewhere"
}

runs_on_two_ranks() {
    [[ -n ${MPICC:-} ]] || skip "MPI is not installed"
    "$MPIRUN" -n 2 "$prefix/bin/inlay" gemm -N 100 --check --json | grep '"ranks": *2'
}

builds_by_pkg_config() {
    need pkg-config
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
    "$prefix/bin/inlay" --version | grep -F "$(pkg-config --modversion inlay)"
    read -ra flags < <(pkg-config --cflags --libs inlay)
    cc "$serial_program" -o by_pkg_config "${flags[@]}"
    ./by_pkg_config
}

# configure LANGUAGES COMPONENTS: a CMake project whose further lines are on standard input.
configure() {
    need cmake
    cd "$(mktemp -d)"
    {
        echo "cmake_minimum_required(VERSION 3.13)"
        echo "project(user $1)"
        echo "find_package(inlay $version REQUIRED $2)"
        cat
    } >CMakeLists.txt
    cmake -S . -B built -DCMAKE_PREFIX_PATH="$prefix" -DMPI_C_COMPILER="${MPICC:-}"
}

# links_by_cmake TARGET SOURCE LAUNCHER...
links_by_cmake() {
    configure C "$1" <<END
add_executable(user "$2")
target_link_libraries(user inlay::$1)
END
    cmake --build built
    "${@:3}" built/user
    [[ $(nm built/user) == *'U inlay_open'* ]] || fail "it compiled the library again"
}

cmake_links_the_library() {
    links_by_cmake linked "$serial_program"
    [[ -z ${MPICC:-} ]] || links_by_cmake mpi_linked "$mpi_program" "$MPIRUN" -n 2
}

# The program names no routine of the drop-in, like one that calls it only through ScaLAPACK.
cmake_keeps_the_drop_in_in_a_fortran_program() {
    [[ -n ${MPICC:-} ]] || skip "MPI is not installed"
    need gfortran
    LDFLAGS=-Wl,--as-needed configure Fortran pblas <<'END'
file(WRITE user.f90 "end\n")
add_executable(user user.f90)
target_link_libraries(user inlay::pblas)
END
    cmake --build built
    ldd built/user | grep -F "$prefix/lib/libinlay_pblas.so"
}

the_shared_library_exports_the_public_api_alone() {
    local headers=("$prefix"/include/inlay/*.h) declared
    declared=$(cat "${headers[@]}" | tr '\n' ' ' | grep -oE 'INLAY_(API|INLINE) (__attribute__\S+ \S+ \S+ \S+ +)?[a-z0-9_ *]+\(' |
        grep -oE 'inlay_\w+\($' | tr -d '(' | sort -u)
    [[ -n ${MPICC:-} ]] || declared=$(grep -v _mpi <<<"$declared")
    diff - <(nm -D --defined-only "$prefix/lib/libinlay.so" | awk '{ print $3 }' | sort) <<<"$declared"

    cc -DINLAY_LINKED -I"$prefix/include" "$serial_program" -o linked -L"$prefix/lib" -linlay -lm
    LD_LIBRARY_PATH=$prefix/lib:${LD_LIBRARY_PATH:-} ./linked
}

# A stand-in for the BLACS keeps this apart from ScaLAPACK.
the_drop_in_works() {
    [[ -n ${MPICC:-} ]] || skip "MPI is not installed"
    if nm -D --defined-only "$prefix/lib/libinlay_pblas.so" |
        grep -vE ' T ((inlay_)?C?p[sdczi][a-z0-9]+_?|inlay_pblas_\w+)$'; then
        fail "it exports more than its own symbols"
    fi
    "$MPICC" -I"$prefix/include" -DINLAY_PBLAS_INT=int64_t "$checkout"/tests/tools/pblas/{caller,wide_blacs}.c \
        -o drop_in -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -linlay_pblas
    "$MPIRUN" -n 2 ./drop_in 9
}

the_fortran_module_works() {
    [[ -n ${MPICC:-} ]] || skip "MPI is not installed"
    need gfortran
    "${MPICC/mpicc/mpifort}" "$prefix/include/inlay/inlay.f90" "$checkout/tests/tools/pblas/module.f90" \
        -o fortran -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -linlay
    "$MPIRUN" -n 2 ./fortran
}

leaves_mpi_out_and_says_so() {
    MPICC='' "$checkout/tools/install" serial 2>&1 | grep 'no MPI wrapper'
    [[ $(ldd serial/bin/inlay serial/lib/libinlay.so) != *libmpi* ]] || fail "it links MPI"
    serial/bin/inlay gemm -N 100 --check
}

cmake_says_what_a_tree_without_mpi_lacks() {
    need cmake
    if (prefix=$PWD/serial configure C pblas </dev/null) 2>refusal; then
        fail "it found a drop-in"
    fi
    grep "No component 'pblas'" refusal
}

vendors_the_same_headers_over_older_ones() {
    mkdir -p vendored elsewhere/inlay/internal
    ln -s ../elsewhere vendored/include
    touch vendored/include/{mine.h,inlay/internal/removed_since.h}
    CC=false MPICC=false "$checkout/tools/install" --headers vendored
    diff -r -x inlay.f90 {vendored,"$prefix"}/include/inlay
    [[ -L vendored/include && -e vendored/include/mine.h ]]
}

the_bazel_module_has_the_headers_version() {
    grep -Fx "    version = \"$version\"," "$checkout/MODULE.bazel"
}

installs_nothing_after_a_failure() {
    if MPICC='' CC=false "$checkout/tools/install" failed; then
        fail "it succeeded with no compiler"
    fi
    rmdir failed
}

for name in installs_a_tree_that_can_be_moved runs_on_two_ranks builds_by_pkg_config \
    cmake_links_the_library cmake_keeps_the_drop_in_in_a_fortran_program \
    vendors_the_same_headers_over_older_ones the_bazel_module_has_the_headers_version \
    the_shared_library_exports_the_public_api_alone the_drop_in_works \
    the_fortran_module_works leaves_mpi_out_and_says_so cmake_says_what_a_tree_without_mpi_lacks \
    installs_nothing_after_a_failure; do
    check "$name" "$name"
done
finish
