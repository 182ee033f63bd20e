#!/usr/bin/env bash
# Compiles each of the given headers alone, then all of them as C++, in a tree that holds only the
# headers of their layer and of the layers below. So an include that points the wrong way fails.
set -euo pipefail

# Public functions are declared in one layer and defined in another, so here they are not static.
flags=(-fsyntax-only -Wall -Wextra -Wpedantic -Werror -Iinclude -DINLAY_IMPLEMENTATION -DOMPI_SKIP_MPICXX)
for folder in "$TEST_SRCDIR"/*inlay_mpi/include*; do
    flags+=(-isystem "$folder")
done

program() {
    printf '#include "%s"\n' "$@"
    echo 'typedef int not_empty;'
}

for header; do
    program "$header" | cc -x c -std=c11 "${flags[@]}" -
done
program "$@" | c++ -x c++ -std=c++17 "${flags[@]}" -
