#!/usr/bin/env bash
# Compiles each of the given headers alone, as C and as C++, in a tree that holds only the headers
# of its layer and of the layers below. So an include that points the wrong way fails.
set -euo pipefail

# Public functions are declared in one layer and defined in another, so here they are not static.
flags=(-fsyntax-only -Wall -Wextra -Wpedantic -Werror -Iinclude -DINLAY_API= -DOMPI_SKIP_MPICXX)
for folder in "$TEST_SRCDIR"/inlay_mpi/include*; do
    flags+=(-isystem "$folder")
done

for header; do
    program="#include \"$header\""$'\n''typedef int not_empty;'
    cc -x c -std=c11 "${flags[@]}" - <<<"$program"
    c++ -x c++ -std=c++17 "${flags[@]}" - <<<"$program"
done
