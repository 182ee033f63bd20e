#!/usr/bin/env bash
# The Fortran module's types and constants are those of the C headers.
set -euo pipefail
source tests/cases.sh

include=$PWD/include
cd "$TEST_TMPDIR"

# The module's types as C structs named f_*, with an assertion on each member and constant.
assertions() {
    printf '#include <%s>\n' inlay/inlay.h inlay/pblas.h
    gfortran -std=f2008 -Wall -Werror -fsyntax-only -fc-prototypes "$1" |
        sed -n '/^typedef struct/,/^}/{/^ /!s/inlay_/f_&/; s/__GFORTRAN_DOUBLE_COMPLEX/double _Complex/; p}' |
        awk '{ print }
            /^typedef/ { type = substr($3, 3); checks = "sizeof(f_" type ") == sizeof(" type ")"; next }
            /^}/ { print "_Static_assert(" checks ", \"" type " differs in inlay.f90\");"; next }
            { member = $NF; gsub(/^\*|(\[.*\])?;$/, "", member)
              checks = checks " && offsetof(f_" type ", " member ") == offsetof(" type ", " member ")" }'
    grep -oE 'INLAY_\w+ = -?[0-9]+' "$1" | sed -E 's/(.*) = (.*)/_Static_assert(\1 == \2, "\1 differs");/'
}

agrees() {
    assertions "$1" | cc -I"$include" -fsyntax-only -x c -
}

the_module_agrees_with_the_headers() {
    need gfortran
    agrees "$include/inlay/inlay.f90"
}

a_difference_would_be_seen() {
    need gfortran
    sed 's/rows = 0, columns = 0/columns = 0, rows = 0/; s/INLAY_FLOAT = /&1/' \
        "$include/inlay/inlay.f90" >planted.f90
    agrees planted.f90 2>out || true
    grep 'inlay_matrix differs' out
    grep 'INLAY_FLOAT differs' out
}

check the_module_agrees_with_the_headers the_module_agrees_with_the_headers
check a_difference_would_be_seen a_difference_would_be_seen
finish
